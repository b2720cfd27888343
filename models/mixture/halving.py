"""Fitting two dishes to the example rows of one, to suggest how it might be split."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import softmax

from franchise.models.discrete import conjugate as discrete
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, log_densities
from franchise.models.gaussian.starting import first_seats

MOST_ROWS = 2_000
STEPS = 6  # of EM, and of the search for a direction
DISCRETE_STEPS = 15  # of EM with categories or counts, whose halves overlap more
DIRECTIONS = 4  # that are tried for skewness, and again for kurtosis


class Examples(NamedTuple):
    """Some rows that are at hand without asking a shard, with 0 in their empty cells."""

    rows: Rows
    groups: np.ndarray
    codes: np.ndarray

    def seats(
        self,
        dishes: Gaussians,
        weights: np.ndarray,
        slots: np.ndarray,
        others: discrete.Posterior | None = None,
    ) -> np.ndarray:
        """Each one's likeliest of some slots."""
        found = log_densities(self.rows, dishes.mean[slots], dishes.covariance[slots])
        if others and self.codes.size:
            found += others.dishes(others.expected_logs()[slots]).log_likelihoods(
                self.codes, len(slots)
            )
        return slots[(found + np.log(weights[:, slots]).astype(np.float32)[self.groups]).argmax(1)]


class Halves(NamedTuple):
    moments: np.ndarray  # (half, entry, entry)
    counts: np.ndarray  # (group, half)
    gain: float  # in log likelihood, over one dish
    totals: np.ndarray  # (half, bin)


def halve(
    rng: Generator,
    prior: Prior,
    examples: Examples,
    members: np.ndarray,
    groups: int,
    others: discrete.Prior = discrete.NO_COLUMNS,
) -> Halves | None:
    """None if the members, a mask of the examples, are too few or all alike."""
    chosen = np.flatnonzero(members)
    chosen = chosen[:: len(chosen) // MOST_ROWS + 1]
    values, codes = examples.rows.values[chosen].astype(float), examples.codes[chosen]
    if len(values) < 2:
        return None
    points = np.hstack([values, others.features(codes)]) if others.columns else values
    if not (sides := first_seats(rng, points, 2)).any():
        return None
    vectors, statistics = np.insert(values, 0, 1, 1).T, None
    starts = [sides, _cut_across_valley(rng, prior, vectors)] if values.size else [sides]
    if others.columns:
        starts.append(_cut_across_correlation(rng, points))
        statistics = others.statistics(codes)
    rows = _Rows(prior, vectors, others, statistics)
    gain, (moments, totals), chances = max((_fit_two(rows, s) for s in starts), key=lambda x: x[0])
    counts = [np.bincount(examples.groups[chosen], own, groups) for own in chances]
    return Halves(moments, np.transpose(counts), gain, totals)


def _cut_across_valley(rng: Generator, prior: Prior, vectors: np.ndarray) -> np.ndarray:
    """Each row's side of the best cut in a direction that is far from Gaussian, as in FastICA.

    k-means misses two halves that are apart in a direction of no great variance.
    """
    dish = prior.given((vectors @ vectors.T)[None]).expected()
    white = np.linalg.solve(np.linalg.cholesky(dish.covariance[0]), vectors[1:] - dish.mean.T)
    directions, rows = rng.standard_normal((2 * DIRECTIONS, len(white))), white.shape[1]
    for _ in range(STEPS):
        along = directions @ white
        along /= along.std(1, keepdims=True) + 1e-12
        powers = along * along
        powers[DIRECTIONS:] = along[DIRECTIONS:] * (powers[DIRECTIONS:] - 3)
        directions = powers @ white.T
    ranked, below = np.sort(along - along.mean(1, keepdims=True)), np.arange(1, rows)
    between = np.square(ranked.cumsum(1)[:, :-1]) / (below * (rows - below))
    best, last = divmod(int(between.argmax()), rows - 1)
    return (np.argsort(np.argsort(along[best])) > last).astype(int)


def _cut_across_correlation(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Along the first principal axis. Two halves make their categories and counts correlated."""
    points = (points - points.mean(0)) / (points.std(0) + 0.1)
    along = rng.standard_normal(len(points))
    for _ in range(DISCRETE_STEPS):
        along = points @ (along @ points)
        along /= np.abs(along).max() + 1e-300
    return (along > 0).astype(int)


Sums = tuple[np.ndarray, np.ndarray]  # each dish's moments and totals


class _Rows(NamedTuple):
    prior: Prior
    vectors: np.ndarray  # (entry, row)
    others: discrete.Prior
    statistics: sparse.csr_array | None  # (row, bin)

    def sums(self, chances: np.ndarray) -> Sums:
        totals = chances[:, :0] if self.statistics is None else chances @ self.statistics
        return (chances[:, None] * self.vectors) @ self.vectors.T, totals

    def fits(self, moments: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """(dish, row): the log of size times density, up to a term that all dishes share."""
        dishes = self.prior.given(moments).expected()
        whiten = np.linalg.inv(np.linalg.cholesky(dishes.covariance))
        squares = np.square(whiten @ (self.vectors[1:] - dishes.mean[..., None])).sum(1)
        fits = (np.log(moments[:, 0, 0]) + np.linalg.slogdet(whiten)[1])[:, None] - squares / 2
        if self.statistics is None:
            return fits
        found = self.others.given(totals)
        return fits + (found.expected_logs() * found.units) @ self.statistics.T


def _fit_two(rows: _Rows, sides: np.ndarray) -> tuple[float, Sums, np.ndarray]:
    """By EM: the gain, the halves' sums, and the (half, row) chances."""
    chances = np.eye(2)[:, sides].clip(1e-12)
    for _ in range(DISCRETE_STEPS if rows.others.columns else STEPS):
        sums = rows.sums(chances)
        fits = rows.fits(*sums)
        chances = softmax(fits, 0).clip(1e-12)
    gain = np.logaddexp(*fits) - rows.fits(*(one.sum(0, keepdims=True) for one in sums))
    return gain.sum(), sums, chances
