"""Weights that have a stored fit as their prior: its dishes are inherited, and new ones are added.

Of an inherited dish k, whose stored weights are `base` and whose shape is fixed:

    residue[c, k]  ~ Gamma(κ base[c, k], κ)        normalized, a Dirichlet process around the base
    left[c, l, k]  = base_left[c, l, k] · single[l, k] · pair[c, l, k], and likewise on the right

Of a new dish, as in `joint`, but for a rate that sets their weight against the inherited ones':

    residue[c, k]  ~ Gamma(α ρ[c] mass[k], λ)
    κ, λ           ~ Gamma(1, 0.001)               `prior_alpha` and `new_rate`

The two kinds have stiffnesses of their own, since the stored factors explain the inherited dishes
already. In a fit, those who choose by these weights are the tables of `restaurants`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from franchise.models.draws import TINY, log_gamma
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.ramachandran.density import Draw
from franchise.models.ramachandran.joint import Joint, JointState, Side, Top
from franchise.models.ramachandran.weights import Auxiliaries, Counts, Weights
from franchise.models.tags import stored

USUAL, STIFF = Joint(), Joint(stiffness=(100.0, 1.0))
FIRST_PRIOR_ALPHA = 1000.0


@stored("ramachandran/inherited", 1)
class Inherited(NamedTuple):
    source: int  # which of the stored draws is this chain's prior
    residue: np.ndarray  # (residue, inherited dish)
    left: Side
    right: Side
    prior_alpha: float


@stored("ramachandran/adapted", 1)
class AdaptedState(NamedTuple):
    weights: Weights  # of the inherited dishes, and then of the new ones
    old: Inherited
    new: JointState  # whose `residue` is not normalized
    new_rate: float


@dataclass(frozen=True)
class Adapted:
    """Each chain takes one of the stored `draws`, so pooled chains carry their uncertainty."""

    draws: Sequence[Draw]
    old: Joint = STIFF  # for the factors of inherited dishes
    new: Joint = USUAL
    prior_alpha: Concentration = Concentration(rate=0.001)
    new_rate: Concentration = Concentration(rate=0.001)

    @property
    def inherited(self) -> int:
        return len(self.draws[0].dishes.mean)

    def base(self, source: int) -> Weights:
        residue, left, right = (np.exp(x, dtype=float) for x in self.draws[source].log_weights)
        return Weights(np.maximum(residue / residue.sum(1, keepdims=True), TINY), left, right)

    def start(self, source: int, shares: np.ndarray) -> AdaptedState:
        """New dishes start with `shares`, which is as much weight as the inherited ones have."""
        base = self.base(source)
        side = self.old.even_side(*base.left.shape)
        old = Inherited(source, base.residue, side, side, FIRST_PRIOR_ALPHA)
        residues, neighbors, _ = base.left.shape
        new = self.new.start(residues, neighbors, shares)
        return self.join(old, new, new.top.alpha)

    def join(self, old: Inherited, new: JointState, new_rate: float) -> AdaptedState:
        base = self.base(old.source)
        own = old.residue, base.left * old.left.factors(), base.right * old.right.factors()
        both = (np.concatenate(parts, -1) for parts in zip(own, new.weights, strict=True))
        return AdaptedState(Weights(*both), old, new, new_rate)

    def update(self, rng: Generator, state: AdaptedState, counts: Counts) -> AdaptedState:
        u, base, cut = Auxiliaries.draw(rng, counts), self.base(state.old.source), self.inherited
        from_right = u.over_right(state.weights.right)
        exposure = np.einsum("clk,clk->ck", from_right, state.weights.left)
        (n_old, n_new), (e_old, e_new) = (
            np.split(x, [cut], 1) for x in (counts.left.sum(1), exposure)
        )
        kept, prior_alpha = self._draw_old(rng, state.old.prior_alpha, base.residue, n_old, e_old)
        added, top, new_rate = self._draw_new(rng, state, n_new, e_new)
        residue = np.hstack([kept, added])[:, None]

        before = state.old.left, state.new.left
        lefts, left = self._draw_sides(rng, before, base.left, counts.left, from_right * residue)
        before, exposure = (state.old.right, state.new.right), u.over_left(left) * residue
        rights, right = self._draw_sides(rng, before, base.right, counts.right, exposure)
        old = Inherited(state.old.source, kept, lefts[0], rights[0], prior_alpha)
        new = JointState(
            Weights(added, left[..., cut:], right[..., cut:]), top, lefts[1], rights[1]
        )
        return AdaptedState(Weights(residue[:, 0], left, right), old, new, new_rate)

    def _draw_old(
        self,
        rng: Generator,
        prior_alpha: float,
        base: np.ndarray,
        counts: np.ndarray,
        exposure: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """κ with the weights integrated out, and then the weights."""
        seen, seated = base[counts > 0], counts[counts > 0]

        def evidence(value: float) -> float:
            rising = gammaln(value * seen + seated) - gammaln(value * seen)
            return rising.sum() + _rate_evidence(value, value * base, counts, exposure)

        prior_alpha = self.prior_alpha.step(rng, prior_alpha, evidence)
        return _gamma(rng, prior_alpha * base + counts, prior_alpha + exposure), prior_alpha

    def _draw_new(
        self, rng: Generator, state: AdaptedState, counts: np.ndarray, exposure: np.ndarray
    ) -> tuple[np.ndarray, Top, float]:
        """λ and the levels above with the weights integrated out, and then the weights."""
        shape = state.new.top.residue_shapes()
        rate = self.new_rate.step(
            rng, state.new_rate, lambda rate: _rate_evidence(rate, shape, counts, exposure)
        )
        tables = table_counts(rng, counts, shape)
        top = self.new.draw_top(rng, state.new.top, tables, np.log1p(exposure / rate))
        return _gamma(rng, top.residue_shapes() + counts, rate + exposure), top, rate

    def _draw_sides(
        self,
        rng: Generator,
        sides: tuple[Side, Side],
        base: np.ndarray,
        counts: np.ndarray,
        exposure: np.ndarray,
    ) -> tuple[tuple[Side, Side], np.ndarray]:
        """One side's factors for the inherited dishes and for the new, and all their products."""
        cut = self.inherited
        old = self.old.draw_side(rng, sides[0], counts[..., :cut], exposure[..., :cut] * base)
        new = self.new.draw_side(rng, sides[1], counts[..., cut:], exposure[..., cut:])
        return (old, new), np.concatenate([base * old.factors(), new.factors()], -1)

    def trace(self, state: AdaptedState) -> dict[str, float]:
        return self.new.trace(state.new) | {"prior_alpha": state.old.prior_alpha}


def _rate_evidence(
    rate: float, shape: np.ndarray, counts: np.ndarray, exposure: np.ndarray
) -> float:
    """The terms of negative binomial counts' log likelihood that have the rate in them."""
    return -((shape + counts) * np.log1p(exposure / rate)).sum() - counts.sum() * math.log(rate)


def _gamma(rng: Generator, shape: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(log_gamma(rng, shape)) / rate, TINY)
