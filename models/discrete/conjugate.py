"""A dish of categories and counts under its conjugate prior. Its columns are independent.

    a category      ~ Categorical(θ)            θ ~ Dirichlet(η · the column's overall shares)
    a count y       ~ NegativeBinomial(r, p)    p ~ Beta(η · (1 + m/r), 1 + η · (1 + r/m))
    each column's   log η ~ Normal(1, 1.5²)     log r ~ Normal(1, 3²)

A count has the probability Γ(r + y) / (Γ(r) · y!) · (1 − p)ʳ · pʸ, and the mean r·p / (1 − p).
Under that beta the dishes' means average to the column's own mean m, and their logs have a variance
of about 1/η. All dishes share a column's *dispersion* r; the larger it is, the nearer to Poisson.

So a count is a column of two categories, to which each row adds r and y. `codes` has the layout.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import gammaln

from franchise.models.counts import log_rising
from franchise.models.discrete.codes import Dishes, add_rows, side_by_side
from franchise.models.discrete.learning import Evidence, learn
from franchise.models.draws import TINY, log_gamma
from franchise.models.simulating import choose

LOG_CONCENTRATION, LOG_DISPERSION = (1.0, 1.5), (1.0, 3.0)  # mean and standard deviation
UNSEEN = 0.5  # rows that are added to each category's, and stand for all that were not seen
COMMON = 0.02  # the least share of a category that is given a feature


class Histogram(NamedTuple):
    """The distinct counts of all the rows: all that the dispersion needs beside the bins."""

    column: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    times: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Histogram":
        """From each column's distinct counts, and how often each is seen."""
        owners = np.repeat(np.arange(len(columns)), [len(own) for own, _ in columns])
        return cls(owners, *(np.concatenate([[], *(one[i] for one in columns)]) for i in (0, 1)))

    @classmethod
    def of_counts(cls, codes: np.ndarray) -> "Histogram":
        return cls.of([np.unique(own[own >= 0], return_counts=True) for own in codes.T])

    def means(self) -> np.ndarray:
        """Above 0, even for a column of zeros."""
        sums = np.bincount(self.column, self.count * self.times)
        return np.maximum(sums, UNSEEN) / np.bincount(self.column, self.times)

    def log_bases(self, dispersion: np.ndarray) -> np.ndarray:
        """(count column,): the sum of its rows' bases."""
        each = log_rising(dispersion[self.column], self.count) - gammaln(self.count + 1)
        return np.bincount(self.column, each * self.times, len(dispersion))


class Posterior(NamedTuple):
    """A Dirichlet for each dish and column."""

    edges: np.ndarray  # (column + 1,): of the bins
    dispersion: np.ndarray  # (count column,)
    mass: np.ndarray  # (dish, bin)

    @property
    def categories(self) -> int:
        """The number of such columns."""
        return len(self.edges) - 1 - len(self.dispersion)

    @property
    def first_count(self) -> int:
        """Its first bin."""
        return int(self.edges[self.categories])

    @property
    def units(self) -> np.ndarray:
        """(bin,): the mass that a unit of its statistic adds."""
        units = np.ones(self.edges[-1])
        units[self.first_count :: 2] = self.dispersion
        return units

    def only(self, dishes: np.ndarray | slice) -> "Posterior":
        return self._replace(mass=self.mass[dishes])

    def by_column(self, bins: np.ndarray, reduce: np.ufunc = np.add) -> np.ndarray:
        return reduce.reduceat(bins, self.edges[:-1], -1)

    def by_bin(self, columns: np.ndarray) -> np.ndarray:
        return np.repeat(columns, np.diff(self.edges), -1)

    def expected_logs(self) -> np.ndarray:
        """(dish, bin): the logs of the posterior means."""
        return np.log(self.mass / self.by_bin(self.by_column(self.mass)))

    def draw_logs(self, rng: Generator) -> np.ndarray:
        logs = log_gamma(rng, self.mass)
        logs -= self.by_bin(self.by_column(logs, np.logaddexp))
        return np.maximum(logs, np.log(TINY))

    def dishes(self, logs: np.ndarray) -> Dishes:
        return Dishes(side_by_side(logs * self.units), self.dispersion)

    def simulate(self, rng: Generator, logs: np.ndarray) -> np.ndarray:
        """The codes of one row for each row of (row, bin) parameters."""
        codes, first = np.empty((len(logs), len(self.edges) - 1), np.float32), self.first_count
        for i in range(self.categories):
            own = slice(*self.edges[i : i + 2])
            codes[:, i] = own.start + choose(rng, np.exp(logs[:, own]))
        odds = np.exp(logs[:, first + 1 :: 2] - logs[:, first::2])
        codes[:, self.categories :] = draw_counts(rng, self.dispersion * odds, self.dispersion)
        return codes

    def distances(self, one: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Bhattacharyya's, between dishes with these logs."""
        powers = np.append(np.ones(self.categories), self.dispersion)
        first, middle = self.first_count, (one + others) / 2
        overlap = np.log(self.by_column(np.exp(middle)))
        stays = -np.expm1(np.minimum(middle[..., first + 1 :: 2], -TINY))
        overlap[..., self.categories :] = middle[..., first::2] - np.log(stays)
        return np.maximum(-overlap @ powers, 0)


class Prior(NamedTuple):
    edges: np.ndarray  # (column + 1,): of the bins
    shares: np.ndarray  # (category,)
    means: np.ndarray  # (count column,)
    concentration: np.ndarray  # (column,): η
    dispersion: np.ndarray  # (count column,): r

    @classmethod
    def of(cls, categories: Sequence[np.ndarray], histogram: Histogram) -> "Prior":
        """From the rows in each column's categories. Each column gets one more, for any other."""
        rows, means = [np.append(own, 0) + UNSEEN for own in categories], histogram.means()
        edges = edges_of(list(map(len, categories)), len(means))
        shares = np.concatenate([[], *(own / own.sum() for own in rows)])
        return cls(edges, shares, means, np.full(len(edges) - 1, 2.0), np.full(len(means), 2.0))

    @property
    def columns(self) -> int:
        return len(self.concentration)

    @property
    def categories(self) -> int:
        return self.columns - len(self.means)

    @property
    def parameters(self) -> int:
        """Of a dish, without the categories that no row has."""
        return len(self.shares) - 2 * self.categories + len(self.means)

    @property
    def mass(self) -> np.ndarray:
        """(bin,)"""
        ratio = self.means / self.dispersion
        counts = np.column_stack([1 + 1 / ratio, 1 + ratio]).ravel()
        mass = np.append(self.shares, counts) * np.repeat(self.concentration, np.diff(self.edges))
        mass[len(self.shares) :: 2] += 1
        return mass

    def given(self, totals: np.ndarray) -> Posterior:
        """From (dish, bin) statistics."""
        found = Posterior(self.edges, self.dispersion, totals)
        return found._replace(mass=self.mass + totals * found.units)

    def totals_of(self, codes: np.ndarray, seats: np.ndarray, capacity: int) -> np.ndarray:
        """Each dish's statistics. The seat -1 is none."""
        totals = np.zeros((capacity, self.edges[-1]))
        if self.columns:
            codes, seats = np.require(codes, "f4", ["C", "W"]), np.require(seats, "i8", ["C", "W"])
            add_rows(len(self.means), codes, seats, totals)
        return totals

    def statistics(self, codes: np.ndarray) -> sparse.csr_array:
        """(row, bin)"""
        categories, counts = np.hsplit(codes, [self.categories])
        pairs = np.stack([counts >= 0, counts.clip(0)], 2).reshape(len(codes), -1)
        return sparse.hstack(
            [one_hot(categories, len(self.shares)), sparse.csr_array(pairs)], "csr"
        )

    def features(self, codes: np.ndarray) -> np.ndarray:
        """The rows as points for k-means, with a variance of about 1 in each column."""
        categories, counts = np.hsplit(codes, [self.categories])
        common = np.flatnonzero(self.shares > COMMON)
        own = categories[:, np.searchsorted(self.edges, common, "right") - 1]
        logs = np.ma.log(np.ma.masked_less(counts, 0) + 1)
        scaled = ((logs - logs.mean(0)) / (logs.std(0) + 1e-9)).filled(0)
        return np.hstack([1.4 * ((own == common) - self.shares[common]) * (own >= 0), scaled])

    def log_evidence(self, totals: np.ndarray) -> np.ndarray:
        """(dish, column): of its rows, without their bases, with its parameters integrated out."""
        found, mass = self.given(totals), self.mass
        own = found.by_column(gammaln(found.mass) - gammaln(mass))
        return own - gammaln(found.by_column(found.mass)) + gammaln(found.by_column(mass))

    def updated(self, rng: Generator, totals: np.ndarray, histogram: Histogram) -> "Prior":
        """Draw η and r with the dishes integrated out. Then draw the dishes anew."""
        if not self.columns:
            return self
        given = self.edges, self.shares, self.means, totals[totals.any(1)], *histogram
        seen = Evidence(*(np.require(one, None, ["C", "W"]) for one in given))
        logs = np.zeros((self.columns, 2))
        logs[:, 0], logs[self.categories :, 1] = np.log(self.concentration), np.log(self.dispersion)
        learn(rng, seen, np.array([LOG_CONCENTRATION, LOG_DISPERSION]), logs)
        return self._replace(
            concentration=np.exp(logs[:, 0]), dispersion=np.exp(logs[self.categories :, 1])
        )


def draw_counts(rng: Generator, means: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """(row, count column)"""
    rates = rng.standard_gamma(dispersion, means.shape) * means / dispersion
    return rng.poisson(np.minimum(rates, 1e15))


def edges_of(categories: Sequence[int], counts: int) -> np.ndarray:
    """Of the bins, from the number of categories that were seen in each column."""
    return np.cumsum([0, *(size + 1 for size in categories), *[2] * counts])


NO_COUNTS = Histogram.of([])
NO_COLUMNS = Prior.of([], NO_COUNTS)


def codes_of(values: np.ndarray, edges: np.ndarray, counts: int) -> np.ndarray:
    """From values that number each column's categories from 0, with NaN for an empty cell."""
    firsts = np.append(edges[: len(edges) - 1 - counts], np.zeros(counts)).astype(np.float32)
    return np.array(np.nan_to_num(values + firsts, nan=-1), np.float32, order="C")


def one_hot(codes: np.ndarray, size: int) -> sparse.csr_array:
    """(row, code), without those of -1."""
    filled = codes >= 0
    ends = np.append(0, filled.sum(1).cumsum())
    ones = np.ones(ends[-1], np.float32)
    return sparse.csr_array((ones, codes[filled].astype(np.int64), ends), (len(codes), size))
