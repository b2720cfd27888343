"""The sticky hierarchy over the rows of the transition matrix (Fox et al. 2011).

    stick_weights β ~ Dirichlet(γ/K, …, γ/K)
    row j           ~ Dirichlet(α · ((1 − ρ) · β + ρ at j))
    a first state   ~ one more row, Dirichlet(α · β)
    stickiness ρ    ~ Beta(1, 1)

Counts and weights are (K + 1, K), with the row of first states last.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.counts import log_rising
from franchise.models.draws import dirichlet
from franchise.models.hierarchy import Concentration, draw_stick_weights, table_counts
from franchise.models.tags import stored


@stored("hmm/transitions", 1)
class Transitions(NamedTuple):
    weights: np.ndarray
    stick_weights: np.ndarray
    alpha: float
    gamma: float
    stickiness: float

    @property
    def mass(self) -> np.ndarray:
        own = np.eye(*self.weights.shape) * self.stickiness
        return self.alpha * (own + (1 - own.sum(1, keepdims=True)) * self.stick_weights)

    def log_evidence(self, counts: np.ndarray) -> float:
        """Of a path with these counts, with the rows integrated out."""
        rows = log_rising(self.alpha, counts.sum(1))
        return float(log_rising(self.mass, counts).sum() - rows.sum())

    def merge_gains(self, counts: np.ndarray, a: int, others: np.ndarray) -> np.ndarray:
        """What that gains if state `a` takes in each of some others, with its stick weight."""
        mass, sizes, each = self.mass, counts.sum(1), np.arange(len(others))
        cells, rest = log_rising(mass, counts), np.ones((len(others), len(counts)))
        rest[:, a] = rest[each, others] = 0
        columns = log_rising(mass[:, [a]] + mass[:, others], counts[:, [a]] + counts[:, others])
        gain = ((columns - cells[:, [a]] - cells[:, others]).T * rest).sum(1)
        joined = counts[a] + counts[others]
        gain += (log_rising(mass[a], joined) * rest[:, :-1]).sum(1)
        gain += log_rising(mass[a, a] + mass[a, others], joined[:, a] + joined[each, others])
        totals = log_rising(self.alpha, sizes)
        gain += totals[a] + totals[others] - log_rising(self.alpha, sizes[a] + sizes[others])
        return gain - cells[a].sum() - cells[others].sum(1)


class Sticky(NamedTuple):
    alpha: Concentration
    gamma: Concentration
    stickiness: float | None = None  # fixes it

    def start(self, capacity: int) -> Transitions:
        even, stickiness = np.full(capacity, 1 / capacity), self.stickiness
        state = Transitions(
            np.empty((capacity + 1, capacity)),
            even,
            self.alpha.start(capacity),
            self.gamma.start(capacity / 4),
            0.5 if stickiness is None else stickiness,
        )
        return state._replace(weights=state.mass / state.alpha)

    def update(self, rng: Generator, state: Transitions, counts: np.ndarray) -> Transitions:
        tables, rho = table_counts(rng, counts, state.mass), state.stickiness
        alpha = self.alpha.draw(rng, state.alpha, tables.sum(), counts.sum(1))
        overrides = _overrides(rng, tables.diagonal(), rho, state.stick_weights)
        if self.stickiness is None:
            rho = rng.beta(1 + overrides.sum(), 1 + tables[:-1].sum() - overrides.sum())
        sticks, gamma = draw_stick_weights(rng, tables.sum(0) - overrides, state.gamma, self.gamma)
        state = Transitions(state.weights, sticks, alpha, gamma, rho)
        return state._replace(weights=dirichlet(rng, state.mass + counts))


def _overrides(rng: Generator, own: np.ndarray, rho: float, sticks: np.ndarray) -> np.ndarray:
    """Of the tables that serve a state itself, those that say nothing of its stick weight."""
    return rng.binomial(own, rho / (rho + sticks * (1 - rho)))
