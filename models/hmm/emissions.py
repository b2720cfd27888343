"""What a state emits: a Gaussian row or a symbol in each column. `dynamics` has the others."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from franchise.models.counts import log_rising
from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import LEAST_SCALE, Gaussians, Prior
from franchise.models.gaussian.rows import Rows, completed, log_densities, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Concentration
from franchise.models.hmm.families import Family, draw_eta
from franchise.models.tags import stored


class Steps(NamedTuple):
    values: np.ndarray  # (step, column): float32 with NaN, or symbols with -1
    begins: np.ndarray  # (step,): whether a sequence does

    def part(self, cut: slice | np.ndarray) -> "Steps":
        return Steps(self.values[cut], self.begins[cut])


class Run(NamedTuple):
    """A shard's steps, with their states."""

    steps: Steps
    hidden: np.ndarray
    path: np.ndarray
    pinned: list[int]  # steps that are held fixed
    counted: slice  # those that no other shard counts


@stored("hmm/dishes", 2)
class Dishes(NamedTuple):
    prior: Any
    drawn: Any  # each state's parameters
    noise: Any = None  # (column,) variances, for a hidden continuous state
    rounding: Any = None  # (column,) variances, of the error with which values were recorded


class Emission(Protocol):
    """`hidden` is (step, column) values that states are conditioned on, with no columns if none."""

    @property
    def settling(self) -> float:
        """The part of tuning in which merges would join states that have yet to differ."""

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes: ...

    def first_hidden(self, steps: Steps) -> np.ndarray: ...

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        """(step, state) log likelihoods in float32."""

    def complete(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        """Draw `hidden` in place, except at `pinned`.

        Give the values as `families` has them, and the noise's statistics.
        """

    def tally(self, dishes: Dishes, values: np.ndarray, path: np.ndarray) -> np.ndarray:
        """Each state's statistics of those values."""

    def family(self, dishes: Dishes) -> Family: ...

    def with_prior(self, dishes: Dishes, family: Family) -> Dishes:
        """Take back a prior that kernels have moved."""

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes: ...

    def log_evidence(self, dishes: Dishes, totals: np.ndarray) -> np.ndarray:
        """(state,)"""

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        """Posterior means, by state."""

    def trace(self, dishes: Dishes) -> dict[str, float]: ...


class Gaussian:
    """`gaussian.conjugate`. Empty cells are integrated out of the path, and then drawn.

    A step's log likelihood is averaged over the rounding errors of its values. Otherwise each value
    that is often repeated, such as a day without rain, would make states of no breadth.
    """

    settling = 0.15

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes:
        values = np.nan_to_num(examples.values).astype(float)
        (rows, columns), most = values.shape, max(capacity * 7 // 8, 1)
        seats = first_seats(rng, values, min(most, 1 + rows // (columns + 8)))
        prior = Prior.usual(columns, 0.1)
        drawn = prior.given(moments_of(values, seats, capacity)).draw(rng)
        return Dishes(prior, drawn, rounding=rounding_of(examples.values))

    def first_hidden(self, steps: Steps) -> np.ndarray:
        return steps.values[:, :0]

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        fits = log_densities(Rows.of(steps.values), dishes.drawn.mean, dishes.drawn.covariance)
        return fits if dishes.rounding is None else fits - rounding_losses(dishes)

    def complete(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        values, drawn = run.steps.values, dishes.drawn
        if np.isnan(values).any():
            values = completed(rng, Rows.of(values), run.path, drawn.mean, drawn.covariance)
        return np.insert(values, 0, 1, 1), 0.0

    def tally(self, dishes: Dishes, values: np.ndarray, path: np.ndarray) -> np.ndarray:
        totals = moments_of(values[:, 1:], np.where(values[:, 0], path, -1), len(dishes.drawn.mean))
        return totals + totals[:, :1, :1] * np.diag(self.family(dishes).rounding)

    def family(self, dishes: Dishes) -> Family:
        precision, scale, degrees = dishes.prior
        prior, edges = np.append(precision, scale), np.zeros(0, np.int64)
        rounding = np.zeros(len(prior))
        rounding[len(precision) :] = 0 if dishes.rounding is None else dishes.rounding
        return Family(len(precision), prior, float(degrees), rounding, edges, 1.0, 1.0, LEAST_SCALE)

    def with_prior(self, dishes: Dishes, family: Family) -> Dishes:
        return dishes._replace(prior=dishes.prior._replace(scale=family.prior[family.inputs :]))

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes:
        prior = dishes.prior.rescaled(rng, totals)
        return dishes._replace(prior=prior, drawn=prior.given(totals).draw(rng))

    def log_evidence(self, dishes: Dishes, totals: np.ndarray) -> np.ndarray:
        return dishes.prior.log_evidence(totals)

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        found: Gaussians = dishes.prior.given(totals).expected()
        return found._asdict()

    def trace(self, dishes: Dishes) -> dict[str, float]:
        return {}


def rounding_of(values: np.ndarray) -> np.ndarray | None:
    """Each column's variance of a uniform error, or None if no column is rounded.

    Its width is the median, over the cells, of the gap to the nearest other value. A value that is
    seen once counts as exact. Every step is charged this variance, so it is scaled by the share of
    cells that are filled.
    """
    widths = np.zeros(values.shape[1])
    for i, column in enumerate(values.T):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(levels) > 1:
            gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
            widths[i] = np.median(np.repeat(np.minimum(gaps[1:], gaps[:-1]) * (counts > 1), counts))
    return widths**2 / 12 * np.mean(~np.isnan(values), 0) if widths.any() else None


def rounding_losses(dishes: Dishes) -> np.ndarray:
    """(state,): what the average over rounding errors takes from a step's log likelihood."""
    precisions = np.linalg.inv(dishes.drawn.covariance).diagonal(0, 1, 2)
    return (precisions @ dishes.rounding / 2).astype(np.float32)


@dataclass(frozen=True)
class Categorical:
    """In each column, a state's probabilities ~ Dirichlet(η · shares). The `prior` is η.

    The columns' symbols are numbered end to end.
    """

    shares: np.ndarray  # (symbol,)
    edges: np.ndarray  # (column + 1,)
    eta: Concentration = Concentration(1.0, 0.1)

    settling = 0.5

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes:
        """Each state is drawn toward the symbols of a short run of steps."""
        firsts = rng.integers(len(examples.values), size=capacity)
        runs = [examples.values[t : t + 4 ** (k % 3)] for k, t in enumerate(firsts)]
        totals = np.array([np.bincount(run[run >= 0], minlength=len(self.shares)) for run in runs])
        return Dishes(self.eta.start(1.0), symbol_logs(self._means(1.0, totals)))

    def first_hidden(self, steps: Steps) -> np.ndarray:
        return np.zeros((len(steps.values), 0), np.float32)

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        return symbol_fits(dishes.drawn, steps.values)

    def complete(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        return run.steps.values.astype(np.float32), 0.0

    def tally(self, dishes: Dishes, values: np.ndarray, path: np.ndarray) -> np.ndarray:
        symbols, size = dishes.drawn.shape
        cells = path[:, None] * symbols + values.astype(np.int64) + 1
        return np.bincount(cells.ravel(), minlength=size * symbols).reshape(size, -1)[:, 1:]

    def family(self, dishes: Dishes) -> Family:
        shape, rate = map(float, self.eta[:2] if self.eta.fixed is None else (0, 0))
        edges = np.array(self.edges, np.int64)
        return Family(0, dishes.prior * self.shares, 0.0, np.zeros(0), edges, shape, rate, 0.0)

    def with_prior(self, dishes: Dishes, family: Family) -> Dishes:
        return dishes._replace(prior=float(family.prior[0] / self.shares[0]))

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes:
        if (family := self.family(dishes)).shape:
            draw_eta(rng, family, np.array(totals, float, order="C"))
        eta = self.with_prior(dishes, family).prior
        columns = np.split(eta * self.shares + totals, self.edges[1:-1], 1)
        return Dishes(eta, symbol_logs(np.hstack([dirichlet(rng, column) for column in columns])))

    def log_evidence(self, dishes: Dishes, totals: np.ndarray) -> np.ndarray:
        own = log_rising(dishes.prior * self.shares, totals).sum(1)
        return own - log_rising(dishes.prior, self._by_column(totals)).sum(1)

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        return {"probability": self._means(dishes.prior, totals)}

    def trace(self, dishes: Dishes) -> dict[str, float]:
        return {"eta": dishes.prior}

    def _by_column(self, totals: np.ndarray) -> np.ndarray:
        return np.add.reduceat(totals, self.edges[:-1], 1)

    def _means(self, eta: float, totals: np.ndarray) -> np.ndarray:
        sizes = np.repeat(self._by_column(totals), np.diff(self.edges), 1)
        return (eta * self.shares + totals) / (eta + sizes)


def symbol_logs(probability: np.ndarray) -> np.ndarray:
    """(symbol, state), with a last row of zeros for an empty cell."""
    return np.array(np.pad(np.log(probability.T), [(0, 1), (0, 0)]), np.float32, order="C")


def symbol_fits(logs: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    fits = logs[symbols[:, 0]]
    for column in symbols.T[1:]:
        fits += logs[column]
    return fits
