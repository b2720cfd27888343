"""The Gibbs steps that every hierarchical Dirichlet process shares.

    stick_weights    β    ~ Dirichlet(γ/K, …, γ/K)
    group j's weights π_j ~ Dirichlet(α · β)
    α, γ                  ~ Gamma(shape, rate), unless fixed

With π integrated out, each group is a Chinese restaurant, and its table counts are what it
tells the level above.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from franchise.models.draws import dirichlet, log_beta_draw, log_gamma, slice_positive, uniform
from franchise.models.jit import inline, kernel
from franchise.models.tags import stored


class Concentration(NamedTuple):
    """A Gamma(shape, rate) prior, or a `fixed` value."""

    shape: float = 1.0
    rate: float = 0.01
    fixed: float | None = None

    def start(self, guess: float) -> float:
        """A first value: the fixed one, or else the guess."""
        return guess if self.fixed is None else self.fixed

    def step(self, rng: Generator, value: float, log_likelihood: Callable[[float], float]) -> float:
        """Move it under any likelihood, by slice sampling."""

        def log_posterior(x: float) -> float:
            return log_likelihood(x) + (self.shape - 1) * math.log(x) - self.rate * x

        return slice_positive(rng, log_posterior, value) if self.fixed is None else self.fixed

    def given(self, rng: Generator, tables: float, exposure: float) -> float:
        """Draw it under the likelihood value**tables · exp(-value · exposure)."""
        if self.fixed is not None:
            return self.fixed
        return float(rng.gamma(self.shape + tables) / (self.rate + exposure))

    def draw(self, rng: Generator, value: float, tables: float, customers: ArrayLike) -> float:
        """Draw it given the tables of all its restaurants, and each one's number of customers."""
        sizes = np.array(customers, np.int64).ravel()
        return self.given(rng, tables, _total_exposure(rng, float(value), sizes))


@inline
def exposure(rng: Generator, concentration: float, customers: int) -> float:
    """-log Beta(α, n): the auxiliary that turns Γ(α) / Γ(α + n) into exp(-α · it)."""
    return -log_beta_draw(rng, concentration, float(customers)) if customers else 0.0


@kernel
def _total_exposure(rng: Generator, concentration: float, customers: np.ndarray) -> float:
    return sum([exposure(rng, concentration, size) for size in customers], 0.0)


def exposures(rng: Generator, concentration: np.ndarray, customers: np.ndarray) -> np.ndarray:
    """`exposure` for restaurants that each have their own concentration."""
    log_odds = log_gamma(rng, np.maximum(customers, 1)) - log_gamma(rng, concentration)
    return np.logaddexp(0, log_odds) * (customers > 0)


@inline
def count_tables(rng: Generator, customers: int, mass: float) -> int:
    """The tables that some customers of one dish open, when a new one has weight `mass`."""
    if customers < 2:
        return customers
    tables, seated = 1, int(min(customers, 32 * mass + 16))
    key = np.uint64(rng.random() * 2.0**53)
    for before in range(1, seated):  # by `uniform`, so that it vectorizes
        tables += uniform(key, before) * (mass + before) < mass
    while seated < customers:
        # New tables are now rare: jump to the next candidate at today's rate, and thin.
        rate = mass / (mass + seated)
        skipped = rng.standard_exponential() / -math.log1p(-rate)
        if not skipped < customers - seated:
            break
        seated += int(skipped)
        tables += rng.random() * rate * (mass + seated) < mass
        seated += 1
    return tables


@kernel
def _count_all_tables(rng: Generator, customers: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return np.array([count_tables(rng, customers[i], mass[i]) for i in range(len(mass))])


def table_counts(rng: Generator, customers: ArrayLike, mass: ArrayLike) -> np.ndarray:
    """Draw the number of tables, CRT(customers, mass), for each restaurant and dish.

    `customers` must be a restaurant's complete counts: tables do not add across its pieces.
    """
    counts, masses = np.broadcast_arrays(customers, mass)
    flat = np.array(counts, np.int64).ravel(), np.array(masses, float).ravel()
    return _count_all_tables(rng, *flat).reshape(counts.shape)


def draw_stick_weights(
    rng: Generator, tables: np.ndarray, gamma: float, prior: Concentration
) -> tuple[np.ndarray, float]:
    """Draw γ and then β, given each dish's tables.

    γ needs a second level of tables. The number of occupied dishes would do only if K were
    infinite.
    """
    capacity = len(tables)
    top_tables = table_counts(rng, tables, gamma / capacity).sum()
    gamma = prior.draw(rng, gamma, top_tables, tables.sum())
    return dirichlet(rng, gamma / capacity + tables), gamma


@stored("hierarchy", 1)
class Levels(NamedTuple):
    """Every level's weights, for a model that holds them in its shared state."""

    weights: np.ndarray  # (group, dish): π
    stick_weights: np.ndarray
    alpha: float
    gamma: float


class Hierarchy(NamedTuple):
    """Without `alpha` there is one group, whose weights are the stick weights."""

    alpha: Concentration | None
    gamma: Concentration

    def start(self, groups: int, capacity: int) -> Levels:
        even = np.full((groups, capacity), 1 / capacity)
        return Levels(even, even[0], (self.alpha or self.gamma).start(10.0), self.gamma.start(1.0))

    def update(self, rng: Generator, state: Levels, counts: np.ndarray) -> Levels:
        """Given the (group, dish) counts of customers."""
        if self.alpha is None:
            sticks, gamma = draw_stick_weights(rng, counts[0], state.gamma, self.gamma)
            return Levels(sticks[None], sticks, state.alpha, gamma)
        tables = table_counts(rng, counts, state.alpha * state.stick_weights).sum(0)
        alpha = self.alpha.draw(rng, state.alpha, tables.sum(), counts.sum(1))
        sticks, gamma = draw_stick_weights(rng, tables, state.gamma, self.gamma)
        return Levels(dirichlet(rng, alpha * sticks + counts), sticks, alpha, gamma)

    def mass(self, state: Levels) -> np.ndarray:
        """Each dish's pseudo-count in a group."""
        if self.alpha is None:
            return np.full_like(state.stick_weights, state.gamma / len(state.stick_weights))
        return state.alpha * state.stick_weights

    def trace(self, state: Levels) -> dict[str, float]:
        return {"gamma": state.gamma} | ({"alpha": state.alpha} if self.alpha else {})
