"""Weights that depend on both neighbors: an HDP over residue types, rescaled by factors.

    mass[k]          ~ Gamma(γ/K, γ)               the stick weights, summing to about 1
    ρ[c]             ~ Gamma(2, 2)                 `conformity`: low for glycine and proline
    residue[c, k]    ~ Gamma(α ρ[c] mass[k], 1)    normalized, a Dirichlet process around them
    single[n, k]     ~ Gamma(s[n], s[n])           on each side: what neighbor n does to any residue
    pair[c, n, k]    ~ Gamma(s[c], s[c])           on each side: what it does to residue c besides
    s                ~ LogNormal                   `stiffness`: the larger, the less the effect

    p(dish k | l, c, r) ∝ residue[c, k] · single[l, k] pair[c, l, k] · single[r, k] pair[c, r, k]

An absent neighbor's factors are 1, their prior mean. One auxiliary for each triplet,
u ~ Gamma(its size, rate = its total weight), makes the counts Poisson, and every factor conjugate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from franchise.models.draws import TINY, gamma_draw, log_gamma
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.jit import inline, kernel
from franchise.models.ramachandran.weights import (
    Auxiliaries,
    Counts,
    Sums,
    Weights,
    move_factors,
    move_weights,
)
from franchise.models.tags import stored

CONFORMITY = 2.0  # the shape and rate of its prior
STIFFNESS_STEP = 0.4  # of the Metropolis proposal for log s
# Chances, each sweep, that a block of factors is drawn, and that its s is then proposed anew.
# The pairs are many and weakly informed, so drawing them all each time would be waste.
SINGLE_CHANCES, PAIR_CHANCES = (1.0, 0.5), (0.35, 0.2)
# A factor that expects fewer customers than this is drawn only when s changes. That choice does
# not look at the factor, so it is exact, and it spares most of the draws for empty slots.
IDLE_EXPOSURE = 1e-6
LEAST_FACTOR = 1e-30


@stored("ramachandran/side", 1)
class Side(NamedTuple):
    single: np.ndarray  # (neighbor, 1, dish), without the absent neighbor
    pair: np.ndarray  # (residue, neighbor, dish), likewise
    single_stiffness: np.ndarray  # (neighbor,)
    pair_stiffness: np.ndarray  # (residue,)

    def factors(self) -> np.ndarray:
        """(residue, neighbor, dish), with the absent neighbor last."""
        residues, neighbors, dishes = self.pair.shape
        product = np.ones((residues, neighbors + 1, dishes))
        np.multiply(self.pair, self.single[:, 0], out=product[:, :-1])
        return product

    def regroup(self, residue: np.ndarray, shares: np.ndarray) -> "Side":
        single = move_factors(self.single, residue.sum(0), shares)
        product = move_factors(self.pair * self.single[:, 0], residue[:, None], shares)
        return self._replace(single=single, pair=product / single[:, 0])


@stored("ramachandran/top", 1)
class Top(NamedTuple):
    mass: np.ndarray  # (dish,)
    conformity: np.ndarray  # (residue,)
    alpha: float
    gamma: float

    def residue_shapes(self) -> np.ndarray:
        return self.alpha * np.outer(self.conformity, self.mass)


@stored("ramachandran/joint", 1)
class JointState(NamedTuple):
    weights: Weights
    top: Top
    left: Side
    right: Side


@dataclass(frozen=True)
class Joint:
    alpha: Concentration = Concentration()
    gamma: Concentration = Concentration()
    stiffness: tuple[float, float] = 10.0, 1.5  # its median, and the deviation of its log

    def start(self, residues: int, neighbors: int, shares: np.ndarray) -> JointState:
        """Every triplet starts with the same weights, `shares`."""
        used = float((shares > TINY).sum())
        side = self.even_side(residues, neighbors, len(shares))
        weights = Weights(np.tile(shares, (residues, 1)), side.factors(), side.factors())
        top = Top(shares, np.ones(residues), self.alpha.start(used), self.gamma.start(used))
        return JointState(weights, top, side, side)

    def even_side(self, residues: int, neighbors: int, dishes: int) -> Side:
        """One whose factors are all 1."""
        single = np.ones((neighbors - 1, 1, dishes))
        pair = np.ones((residues, neighbors - 1, dishes))
        median = self.stiffness[0]
        return Side(single, pair, np.full(len(single), median), np.full(len(pair), median))

    def regroup(self, state: JointState, shares: np.ndarray) -> JointState:
        """Follow a merge or split of dishes, whose weights pass from slot to slot by `shares`."""
        residue = state.weights.residue
        left, right = state.left.regroup(residue, shares), state.right.regroup(residue, shares)
        weights = Weights(move_weights(residue, shares), left.factors(), right.factors())
        top = state.top._replace(mass=move_weights(state.top.mass, shares))
        return JointState(weights, top, left, right)

    def update(self, rng: Generator, state: JointState, counts: Counts) -> JointState:
        return self.given(rng, state, counts, Auxiliaries.draw(rng, counts))

    def given(self, rng: Generator, state: JointState, counts: Counts, u: Sums) -> JointState:
        from_right = u.over_right(state.weights.right)
        exposure = np.einsum("clk,clk->ck", from_right, state.weights.left)
        residue, top = self._draw_residues(rng, state, counts.left.sum(1), exposure)
        left = self.draw_side(rng, state.left, counts.left, from_right * residue[:, None])
        left_factors = left.factors()
        from_left = u.over_left(left_factors)
        right = self.draw_side(rng, state.right, counts.right, from_left * residue[:, None])
        residue = np.maximum(residue / residue.sum(1, keepdims=True), TINY)
        return JointState(Weights(residue, left_factors, right.factors()), top, left, right)

    def _draw_residues(
        self, rng: Generator, state: JointState, counts: np.ndarray, exposure: np.ndarray
    ) -> tuple[np.ndarray, Top]:
        """Draw `residue` and the levels above it, on the scale that `exposure` was found on.

        The state holds `residue` normalized. Its total is independent of that and of the data, so
        it is drawn afresh, and in logs: it can be far too small for a float.
        """
        shape = state.top.residue_shapes()
        log_total = log_gamma(rng, shape.sum(1, keepdims=True))
        with np.errstate(divide="ignore"):
            log_exposure = np.log(exposure)
        load = np.logaddexp(0, log_exposure - log_total)
        top = self.draw_top(rng, state.top, table_counts(rng, counts, shape), load)
        logs = log_gamma(rng, top.residue_shapes() + counts) - np.logaddexp(log_total, log_exposure)
        unseen = ~counts.any(1)  # nothing ties their scale to that of `exposure`
        logs[unseen] -= logs[unseen].max(1, keepdims=True)
        return np.exp(logs), top

    def draw_top(self, rng: Generator, top: Top, tables: np.ndarray, load: np.ndarray) -> Top:
        """With `residue` integrated out, tables[c, k] is Poisson(its shape · load[c, k])."""
        dish_tables, dish_load, capacity = tables.sum(0), top.conformity @ load, len(top.mass)

        def evidence(alpha: float, gamma: float) -> float:  # with `mass` integrated out too
            prior, shape = gamma / capacity, gamma / capacity + dish_tables
            return (
                (gammaln(shape) - shape * np.log(gamma + alpha * dish_load)).sum()
                + capacity * (prior * math.log(gamma) - math.lgamma(prior))
                + dish_tables.sum() * math.log(alpha)
            )

        alpha = self.alpha.step(rng, top.alpha, lambda alpha: evidence(alpha, top.gamma))
        gamma = self.gamma.step(rng, top.gamma, lambda gamma: evidence(alpha, gamma))
        mass = np.exp(log_gamma(rng, gamma / capacity + dish_tables)) / (gamma + alpha * dish_load)
        conformity = rng.gamma(CONFORMITY + tables.sum(1)) / (CONFORMITY + alpha * load @ mass)
        return Top(np.maximum(mass, TINY), conformity, alpha, gamma)

    def draw_side(
        self, rng: Generator, side: Side, counts: np.ndarray, exposure: np.ndarray
    ) -> Side:
        """`exposure` is the expected count of each (residue, neighbor, dish) at factors of 1."""
        counts, exposure = counts[:, :-1], exposure[:, :-1]
        single, single_stiffness = draw_factors(
            rng,
            counts.sum(0, dtype=np.int32)[:, None].copy(),
            np.einsum("cnk,cnk->nk", exposure, side.pair)[:, None].copy(),
            side.single,
            side.single_stiffness,
            self.stiffness,
            SINGLE_CHANCES,
            IDLE_EXPOSURE,
        )
        pair, pair_stiffness = draw_factors(
            rng,
            np.ascontiguousarray(counts),
            exposure * single[:, 0],
            side.pair,
            side.pair_stiffness,
            self.stiffness,
            PAIR_CHANCES,
            IDLE_EXPOSURE,
        )
        return Side(single, pair, single_stiffness, pair_stiffness)

    def trace(self, state: JointState) -> dict[str, float]:
        typical = {
            f"{name}_stiffness": float(np.exp(np.log(side.single_stiffness).mean()))
            for name, side in (("left", state.left), ("right", state.right))
        }
        return {"alpha": state.top.alpha, "gamma": state.top.gamma, **typical}


@kernel
def draw_factors(
    rng: Generator,
    counts: np.ndarray,
    exposure: np.ndarray,
    factors: np.ndarray,
    stiffness: np.ndarray,
    prior: tuple[float, float],
    chances: tuple[float, float],
    idle: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each block on the first axis has one s: draw it, with the factors integrated out, first."""
    factors, stiffness = factors.copy(), stiffness.copy()
    for block, s in enumerate(stiffness):
        if rng.random() >= chances[0]:
            continue
        n, e, out = counts[block].ravel(), exposure[block].ravel(), factors[block].ravel()
        least = idle
        if rng.random() < chances[1]:
            trial = s * math.exp(STIFFNESS_STEP * rng.standard_normal())
            gain = _log_posterior(trial, n, e, prior) - _log_posterior(s, n, e, prior)
            if gain > -rng.standard_exponential():
                stiffness[block], s, least = trial, trial, 0.0
        _fill_gamma(rng, s, n, e, least, out)
    return factors, stiffness


@inline
def _fill_gamma(
    rng: Generator,
    s: float,
    counts: np.ndarray,
    exposure: np.ndarray,
    least: float,
    out: np.ndarray,
) -> None:
    for i in range(len(out)):
        if exposure[i] >= least:
            out[i] = max(gamma_draw(rng, s + counts[i]) / (s + exposure[i]), LEAST_FACTOR)


@kernel
def _log_posterior(
    s: float, counts: np.ndarray, exposure: np.ndarray, prior: tuple[float, float]
) -> float:
    """Of log s: negative binomial counts under a normal prior."""
    value = len(counts) * s * math.log(s) - 0.5 * (math.log(s / prior[0]) / prior[1]) ** 2
    rising, base = np.zeros(min(len(counts) // 8 + 1, 512)), math.lgamma(s)
    for n in range(1, len(rising)):  # most counts are small, and `lgamma` is slow
        rising[n] = rising[n - 1] + math.log(s + n - 1)
    for i, n in enumerate(counts):
        value += rising[n] if n < len(rising) else math.lgamma(s + n) - base
        value -= (s + n) * math.log(s + exposure[i])
    return value
