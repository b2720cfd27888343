"""Weights that depend on both neighbors: an HDP over residue types, rescaled by factors.

    mass[k]          ~ Gamma(γ/K, γ)               the stick weights, summing to about 1
    residue[c, k]    ~ Gamma(α · mass[k], 1)       normalized, a Dirichlet process around them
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

from franchise.models.draws import TINY, log_gamma, slice_positive
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.jit import inline, kernel
from franchise.models.ramachandran.weights import Counts, Weights

STIFFNESS_STEP = 0.4  # of the Metropolis proposal for log s
# Chances, each sweep, that a block of factors is drawn, and that its s is then proposed anew.
# The pairs are many and weakly informed, so drawing them all each time would be waste.
SINGLE_CHANCES, PAIR_CHANCES = (1.0, 0.5), (0.4, 0.3)
LEAST_FACTOR = 1e-30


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


class JointState(NamedTuple):
    weights: Weights
    mass: np.ndarray  # (dish,)
    alpha: float
    gamma: float
    left: Side
    right: Side


@dataclass(frozen=True)
class Joint:
    alpha: Concentration = Concentration()
    gamma: Concentration = Concentration()
    stiffness: tuple[float, float] = 10.0, 1.5  # its median, and the deviation of its log

    def start(self, residues: int, neighbors: int, capacity: int) -> JointState:
        single, pair = (
            np.ones((neighbors - 1, 1, capacity)),
            np.ones((residues, neighbors - 1, capacity)),
        )
        median = self.stiffness[0]
        side = Side(single, pair, np.full(len(single), median), np.full(len(pair), median))
        weights = Weights(np.ones((residues, capacity)), side.factors(), side.factors())
        alpha, gamma = self.alpha.start(capacity), self.gamma.start(capacity)
        return JointState(weights, np.full(capacity, 1 / capacity), alpha, gamma, side, side)

    def update(self, rng: Generator, state: JointState, counts: Counts) -> JointState:
        u = rng.standard_gamma(counts.triplets) / counts.totals
        from_right = u @ state.weights.right
        exposure = np.einsum("clk,clk->ck", from_right, state.weights.left)
        residue, mass, alpha, gamma = self._draw_residues(rng, state, counts.left.sum(1), exposure)
        left = self._draw_side(rng, state.left, counts.left, from_right * residue[:, None])
        left_factors = left.factors()
        from_left = u.transpose(0, 2, 1) @ left_factors
        right = self._draw_side(rng, state.right, counts.right, from_left * residue[:, None])
        # The data says nothing of a residue's total weight, so draw that from the prior.
        total = np.exp(log_gamma(rng, np.full((len(residue), 1), alpha * mass.sum())))
        residue = np.maximum(residue * (total / residue.sum(1, keepdims=True)), TINY)
        weights = Weights(residue, left_factors, right.factors())
        return JointState(weights, mass, alpha, gamma, left, right)

    def _draw_residues(
        self, rng: Generator, state: JointState, counts: np.ndarray, exposure: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float, float]:
        """Each dish's tables are Poisson(α · mass · load), once `residue` is integrated out."""
        tables = table_counts(rng, counts, state.alpha * state.mass).sum(0)
        load, capacity = np.log1p(exposure).sum(0), len(tables)

        def evidence(alpha: float, gamma: float) -> float:  # with `mass` integrated out too
            shape = gamma / capacity
            return (
                (gammaln(shape + tables) - (shape + tables) * np.log(gamma + alpha * load)).sum()
                + capacity * (shape * math.log(gamma) - math.lgamma(shape))
                + tables.sum() * math.log(alpha)
            )

        alpha, gamma = state.alpha, state.gamma
        if self.alpha.fixed is None:
            alpha = slice_positive(
                rng, lambda a: evidence(a, gamma) + self.alpha.log_prior(a), alpha
            )
        if self.gamma.fixed is None:
            gamma = slice_positive(
                rng, lambda g: evidence(alpha, g) + self.gamma.log_prior(g), gamma
            )
        mass = np.exp(log_gamma(rng, gamma / capacity + tables)) / (gamma + alpha * load)
        residue = np.exp(log_gamma(rng, alpha * mass + counts)) / (1 + exposure)
        return np.maximum(residue, TINY), np.maximum(mass, TINY), alpha, gamma

    def _draw_side(
        self, rng: Generator, side: Side, counts: np.ndarray, exposure: np.ndarray
    ) -> Side:
        """`exposure` is the expected count of each (residue, neighbor, dish) at factors of 1."""
        counts, exposure = counts[:, :-1], exposure[:, :-1]
        single, single_stiffness = _draw_factors(
            rng,
            counts.sum(0, dtype=np.int32)[:, None].copy(),
            np.einsum("cnk,cnk->nk", exposure, side.pair)[:, None].copy(),
            side.single,
            side.single_stiffness,
            self.stiffness,
            SINGLE_CHANCES,
        )
        pair, pair_stiffness = _draw_factors(
            rng,
            np.ascontiguousarray(counts),
            exposure * single[:, 0],
            side.pair,
            side.pair_stiffness,
            self.stiffness,
            PAIR_CHANCES,
        )
        return Side(single, pair, single_stiffness, pair_stiffness)

    def trace(self, state: JointState) -> dict[str, float]:
        typical = {
            f"{name}_stiffness": float(np.exp(np.log(side.single_stiffness).mean()))
            for name, side in (("left", state.left), ("right", state.right))
        }
        return {"alpha": state.alpha, "gamma": state.gamma, **typical}


@kernel
def _draw_factors(
    rng: Generator,
    counts: np.ndarray,
    exposure: np.ndarray,
    factors: np.ndarray,
    stiffness: np.ndarray,
    prior: tuple[float, float],
    chances: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """Each block on the first axis has one s: draw it, with the factors integrated out, first."""
    factors, stiffness = factors.copy(), stiffness.copy()
    for block, s in enumerate(stiffness):
        if rng.random() >= chances[0]:
            continue
        n, e, out = counts[block].ravel(), exposure[block].ravel(), factors[block].ravel()
        if rng.random() < chances[1]:
            trial = s * math.exp(STIFFNESS_STEP * rng.standard_normal())
            gain = _log_posterior(trial, n, e, prior) - _log_posterior(s, n, e, prior)
            if gain > -rng.standard_exponential():
                stiffness[block] = s = trial
        _fill_gamma(rng, s, n, e, out)
    return factors, stiffness


@inline
def _fill_gamma(
    rng: Generator, s: float, counts: np.ndarray, exposure: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        out[i] = max(rng.standard_gamma(s + counts[i]) / (s + exposure[i]), LEAST_FACTOR)


@inline
def _log_posterior(
    s: float, counts: np.ndarray, exposure: np.ndarray, prior: tuple[float, float]
) -> float:
    """Of log s: negative binomial counts under a normal prior."""
    value = len(counts) * s * math.log(s) - 0.5 * (math.log(s / prior[0]) / prior[1]) ** 2
    base = math.lgamma(s)
    for i in range(len(counts)):
        value -= (s + counts[i]) * math.log(s + exposure[i])
        if counts[i]:
            value += math.lgamma(s + counts[i]) - base
    return value
