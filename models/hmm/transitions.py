"""The sticky hierarchy over the rows of the transition matrix (Fox et al. 2011).

    stick_weights β ~ Dirichlet(γ/K, …, γ/K)
    row j           ~ Dirichlet(α · ((1 − ρ) · β + ρ at j))
    a first state   ~ one more row, Dirichlet(α · β)
    stickiness ρ    ~ Beta(1, 1)

Counts and weights are (K + 1, K), with the row of first states last.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.counts import log_rising
from franchise.models.draws import TINY, dirichlet, log_beta_draw, log_gamma_draw
from franchise.models.hierarchy import Concentration, count_tables, exposure
from franchise.models.jit import inline, kernel
from franchise.models.tags import stored


class RowPrior(NamedTuple):
    """What is left when the rows are integrated out, as kernels take it."""

    sticks: np.ndarray
    alpha: float
    gamma: float
    stickiness: float


@stored("hmm/transitions", 1)
class Transitions(NamedTuple):
    weights: np.ndarray
    stick_weights: np.ndarray
    alpha: float
    gamma: float
    stickiness: float

    @property
    def prior(self) -> RowPrior:
        return RowPrior(np.array(self.stick_weights), *map(float, self[2:]))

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

    @property
    def hyperpriors(self) -> np.ndarray:
        """The two parameters of the priors of α, γ and ρ, or zeros for one that is fixed."""
        priors = [*self[:2], (1, 1, self.stickiness)]
        return np.array([own if fixed is None else [0, 0] for *own, fixed in priors], float)

    def update(self, rng: Generator, state: Transitions, counts: np.ndarray) -> Transitions:
        prior = draw_row_prior(rng, state.prior, np.array(counts), self.hyperpriors)
        state = Transitions(state.weights, *prior)
        return state._replace(weights=dirichlet(rng, state.mass + counts))


@inline
def cell_mass(prior: RowPrior, j: int, k: int) -> float:
    """One entry of `Transitions.mass`."""
    rho = prior.stickiness if j < len(prior.sticks) else 0.0
    return prior.alpha * ((1 - rho) * prior.sticks[k] + (rho if j == k else 0.0))


@kernel
def draw_row_prior(
    rng: Generator, prior: RowPrior, counts: np.ndarray, hyperpriors: np.ndarray
) -> RowPrior:
    """Draw the tables, and given them α, ρ, γ and the stick weights."""
    sticks, alpha, gamma, rho = prior
    served = np.zeros(len(sticks), np.int64)  # the tables that speak of each stick weight
    tables, firsts, overrides, exposed = 0, 0, 0, 0.0
    for j in range(len(counts)):
        customers, firsts = 0, 0
        for k in range(len(sticks)):
            if counts[j, k]:
                own = count_tables(rng, counts[j, k], cell_mass(prior, j, k))
                overridden = _overrides(rng, own, rho, sticks[k]) if j == k else 0
                served[k] += own - overridden
                tables, firsts, overrides = tables + own, firsts + own, overrides + overridden
                customers += counts[j, k]
        exposed += exposure(rng, alpha, customers)
    alpha = _concentration(rng, alpha, hyperpriors[0], tables, exposed)
    if hyperpriors[2, 0]:
        others = tables - firsts - overrides
        rho = math.exp(
            log_beta_draw(rng, hyperpriors[2, 0] + overrides, hyperpriors[2, 1] + others)
        )
    top_tables = 0
    for k in range(len(sticks)):
        top_tables += count_tables(rng, served[k], gamma / len(sticks))
    exposed = exposure(rng, gamma, tables - overrides)
    gamma = _concentration(rng, gamma, hyperpriors[1], top_tables, exposed)
    return RowPrior(_draw_sticks(rng, served, gamma), alpha, gamma, rho)


@inline
def _overrides(rng: Generator, tables: int, rho: float, stick: float) -> int:
    """Of the tables that serve a state itself, those that say nothing of its stick weight."""
    found = 0
    for _ in range(tables):
        found += rng.random() * (rho + stick * (1 - rho)) < rho
    return found


@inline
def _concentration(
    rng: Generator, value: float, prior: np.ndarray, tables: int, exposed: float
) -> float:
    if not prior[0]:
        return value
    return math.exp(log_gamma_draw(rng, prior[0] + tables)) / (prior[1] + exposed)


@kernel
def _draw_sticks(rng: Generator, tables: np.ndarray, gamma: float) -> np.ndarray:
    """The first step of a sequence has a table, so the sum cannot underflow."""
    sticks, whole = np.empty(len(tables)), 0.0
    for k in range(len(tables)):
        sticks[k] = math.exp(log_gamma_draw(rng, gamma / len(tables) + tables[k]))
        whole += sticks[k]
    for k in range(len(tables)):
        sticks[k] = max(sticks[k] / whole, TINY)
    return sticks
