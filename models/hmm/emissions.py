"""What a state emits: a Gaussian row or a symbol in each column. `dynamics` has the others."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from franchise.models.counts import log_rising
from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, completed, log_densities, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Concentration, table_counts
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


@stored("hmm/dishes", 1)
class Dishes(NamedTuple):
    prior: Any
    drawn: Any  # each state's parameters
    noise: Any = None  # (column,) variances, for a hidden continuous state


class Emission(Protocol):
    """`hidden` is (step, column) values that states are conditioned on, with no columns if none."""

    @property
    def settling(self) -> float:
        """The part of tuning in which merges would join states that have yet to differ."""

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes: ...

    def first_hidden(self, steps: Steps) -> np.ndarray: ...

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        """(step, state) log likelihoods in float32."""

    def tally(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        """Draw `hidden` in place, except at `pinned`. Give statistics by state, and the noise's."""

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes: ...

    def log_evidence(self, dishes: Dishes, totals: np.ndarray) -> np.ndarray:
        """(state,)"""

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        """Posterior means, by state."""

    def trace(self, dishes: Dishes) -> dict[str, float]: ...


class Gaussian:
    """`gaussian.conjugate`. Empty cells are integrated out of the path, and then drawn."""

    settling = 0.15

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes:
        values = np.nan_to_num(examples.values).astype(float)
        (rows, columns), most = values.shape, max(capacity * 7 // 8, 1)
        seats = first_seats(rng, values, min(most, 1 + rows // (columns + 8)))
        prior = Prior.usual(columns, 0.1)
        return Dishes(prior, prior.given(moments_of(values, seats, capacity)).draw(rng))

    def first_hidden(self, steps: Steps) -> np.ndarray:
        return steps.values[:, :0]

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        return log_densities(Rows.of(steps.values), dishes.drawn.mean, dishes.drawn.covariance)

    def tally(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        values, path, drawn = run.steps.values[run.counted], run.path[run.counted], dishes.drawn
        if np.isnan(values).any():
            values = completed(rng, Rows.of(values), path, drawn.mean, drawn.covariance)
        return moments_of(values, path, len(drawn.mean)), 0.0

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

    def tally(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        symbols, size = dishes.drawn.shape
        cells = (run.path[:, None] * symbols + run.steps.values + 1)[run.counted]
        return np.bincount(cells.ravel(), minlength=size * symbols).reshape(size, -1)[:, 1:], 0.0

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes:
        tables = table_counts(rng, totals, dishes.prior * self.shares).sum()
        eta = self.eta.draw(rng, dishes.prior, tables, self._by_column(totals))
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
