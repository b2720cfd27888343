"""Weights that depend on one neighbor: the nested HDP of Ting et al. (2010).

    stick_weights    ~ Dirichlet(γ/K, …, γ/K)
    residue[c]       ~ Dirichlet(α · stick_weights)
    pair[c, n]       ~ Dirichlet(neighbor_alpha · residue[c])

A residue whose neighbor is absent draws its dish from `residue[c]`, the mean of the pairs.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, dirichlet
from franchise.models.hierarchy import Concentration, draw_stick_weights, table_counts
from franchise.models.ramachandran.weights import Counts, Weights, move_factors, move_weights
from franchise.models.tags import stored


@stored("ramachandran/nested", 1)
class NestedState(NamedTuple):
    weights: Weights
    stick_weights: np.ndarray
    neighbor_alpha: float
    alpha: float
    gamma: float


@dataclass(frozen=True)
class Nested:
    side: Literal["left", "right"]
    alpha: Concentration = Concentration()
    gamma: Concentration = Concentration()
    neighbor_alpha: Concentration = Concentration(rate=0.001)

    def start(self, residues: int, neighbors: int, shares: np.ndarray) -> NestedState:
        """Every pair starts with the same weights, `shares`."""
        ones, used = np.ones((residues, neighbors, len(shares))), float((shares > TINY).sum())
        priors = self.neighbor_alpha, self.alpha, self.gamma
        weights = Weights(np.tile(shares, (residues, 1)), ones, ones)
        return NestedState(weights, shares, *(prior.start(used) for prior in priors))

    def regroup(self, state: NestedState, shares: np.ndarray) -> NestedState:
        """Follow a merge or split of dishes, whose weights pass from slot to slot by `shares`."""
        residue, *sides = state.weights
        left, right = (move_factors(side, residue[:, None], shares) for side in sides)
        return state._replace(
            weights=Weights(move_weights(residue, shares), left, right),
            stick_weights=move_weights(state.stick_weights, shares),
        )

    def update(self, rng: Generator, state: NestedState, counts: Counts) -> NestedState:
        """Pass table counts up the hierarchy, then draw the weights down it."""
        seated = getattr(counts, self.side)
        pairs, alone = seated[:, :-1], seated[:, -1]
        lower = table_counts(rng, pairs, state.neighbor_alpha * state.weights.residue[:, None])
        neighbor_alpha = self.neighbor_alpha.draw(
            rng, state.neighbor_alpha, lower.sum(), pairs.sum(2)
        )
        customers = lower.sum(1) + alone
        upper = table_counts(rng, customers, state.alpha * state.stick_weights)
        alpha = self.alpha.draw(rng, state.alpha, upper.sum(), customers.sum(1))

        stick_weights, gamma = draw_stick_weights(rng, upper.sum(0), state.gamma, self.gamma)
        residue = dirichlet(rng, alpha * stick_weights + customers)
        factors = np.ones(seated.shape)
        factors[:, :-1] = (
            dirichlet(rng, neighbor_alpha * residue[:, None] + pairs) / residue[:, None]
        )
        weights = state.weights._replace(residue=residue, **{self.side: factors})
        return NestedState(weights, stick_weights, neighbor_alpha, alpha, gamma)

    def trace(self, state: NestedState) -> dict[str, float]:
        return {"alpha": state.alpha, "gamma": state.gamma, "neighbor_alpha": state.neighbor_alpha}
