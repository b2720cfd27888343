"""Fitting two Gaussians to the example rows of one dish, to suggest how it might be split."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, log_densities
from franchise.models.gaussian.starting import first_seats

MOST_ROWS = 2_000
STEPS = 6  # of EM, and of the search for a direction
DIRECTIONS = 4  # that are tried for skewness, and again for kurtosis


class Examples(NamedTuple):
    """Some rows that are at hand without asking a shard, with 0 in their empty cells."""

    rows: Rows
    groups: np.ndarray

    def seats(self, dishes: Gaussians, weights: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Each one's likeliest of some slots."""
        found = log_densities(self.rows, dishes.mean[slots], dishes.covariance[slots])
        return slots[(found + np.log(weights[:, slots]).astype(np.float32)[self.groups]).argmax(1)]


class Halves(NamedTuple):
    moments: np.ndarray  # (half, entry, entry)
    counts: np.ndarray  # (group, half)
    gain: float  # in log likelihood, over one Gaussian


def halve(
    rng: Generator, prior: Prior, examples: Examples, members: np.ndarray, groups: int
) -> Halves | None:
    """None if the members, a mask of the examples, are too few or all alike."""
    chosen = np.flatnonzero(members)
    chosen = chosen[:: len(chosen) // MOST_ROWS + 1]
    values = examples.rows.values[chosen].astype(float)
    if len(values) < 2 or not (sides := first_seats(rng, values, 2)).any():
        return None
    vectors = np.insert(values, 0, 1, 1).T
    starts = sides, _cut_across_valley(rng, prior, vectors)
    gain, moments, chances = max((_fit_two(prior, vectors, s) for s in starts), key=lambda x: x[0])
    counts = [np.bincount(examples.groups[chosen], own, groups) for own in chances]
    return Halves(moments, np.transpose(counts), gain)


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


def _fit_two(
    prior: Prior, vectors: np.ndarray, sides: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """By EM: the gain, the halves' moments, and the (half, row) chances."""
    chances = np.eye(2)[:, sides]
    for _ in range(STEPS):
        moments = (chances[:, None] * vectors) @ vectors.T
        fits = _fits(prior, moments, vectors)
        chances = softmax(fits, 0).clip(1e-12)
    gain = np.logaddexp(*fits) - _fits(prior, moments.sum(0, keepdims=True), vectors)
    return gain.sum(), moments, chances


def _fits(prior: Prior, moments: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(dish, row): the log of size times density, up to a constant."""
    dishes = prior.given(moments).expected()
    whiten = np.linalg.inv(np.linalg.cholesky(dishes.covariance))
    squares = np.square(whiten @ (vectors[1:] - dishes.mean[..., None])).sum(1)
    return (np.log(moments[:, 0, 0]) + np.linalg.slogdet(whiten)[1])[:, None] - squares / 2
