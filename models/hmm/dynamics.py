"""Switching linear dynamics.

    x[t] ~ Normal(Bᵀ · (1, x[t−1]), Σ) of the state at t    (`gaussian.conjugate`)
    a sequence's first x ~ Normal(0, I)

The scale of Σ's prior is BREADTH times the residual variances of one autoregression for all steps.
Learned, it shrinks, and each manner of moving splits into several states.

Autoregression sees x itself, apart from empty cells. With `noisy`, it sees x plus noise, whose
variance in each column ~ InverseGamma(NOISE_SHAPE, NOISE_SCALE).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.ndimage import uniform_filter1d

from franchise.models.gaussian.conjugate import MEAN_PRECISION, Gaussians, Prior, log_root
from franchise.models.gaussian.rows import LOG_TURN, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hmm.emissions import (
    Dishes,
    Gaussian,
    Run,
    Steps,
    rounding_losses,
    rounding_of,
)
from franchise.models.hmm.families import Family

SLOPE_PRECISION, BREADTH = 0.3, 4.0
NOISE_SHAPE, NOISE_SCALE = 1.0, 0.01
CELLS = 1 << 18  # of residuals at a time
RUN = 24  # steps that share a first state, and two more for each column


@dataclass(frozen=True)
class Dynamics(Gaussian):
    noisy: bool

    def start(self, rng: Generator, examples: Steps, capacity: int) -> Dishes:
        """Short runs of steps are clustered by their moments."""
        hidden = self.first_hidden(examples)
        columns, pairs = hidden.shape[1], _pairs(hidden)
        precision = np.append(MEAN_PRECISION, np.full(columns, SLOPE_PRECISION))
        prior = Prior.usual(columns, 0.1)._replace(precision=precision)
        pooled = prior._replace(scale=prior.scale / 100).given(
            moments_of(pairs, -1 * examples.begins, 1)
        )
        prior = prior._replace(scale=BREADTH * pooled.expected().covariance[0].diagonal())
        run = np.arange(len(hidden)) // (RUN + 2 * columns)
        moments = moments_of(pairs, np.where(examples.begins, -1, run), run[-1] + 1)
        features = prior.given(moments).coefficients.reshape(len(moments), -1)
        seats = first_seats(rng, features, min(max(capacity // 2, 1), len(moments)))[run]
        totals = moments_of(pairs, np.where(examples.begins, -1, seats), capacity)
        noise = np.mean(np.nan_to_num(examples.values - hidden) ** 2, 0, float) + NOISE_SCALE
        errors = (noise, None) if self.noisy else (None, rounding_of(examples.values))
        return Dishes(prior, prior.given(totals).draw(rng), *errors)

    def first_hidden(self, steps: Steps) -> np.ndarray:
        """An empty cell repeats the one before."""
        at = np.arange(len(steps.values))[:, None] * ~np.isnan(steps.values)
        filled = np.nan_to_num(np.take_along_axis(steps.values, np.maximum.accumulate(at), 0))
        return (filled + uniform_filter1d(filled, 3, 0)) / 2 if self.noisy else filled

    def weigh(self, dishes: Dishes, steps: Steps, hidden: np.ndarray) -> np.ndarray:
        fits = step_fits(dishes.drawn, hidden, steps.begins)
        if dishes.rounding is not None:
            fits[~steps.begins] -= rounding_losses(dishes)
        return fits

    def complete(self, rng: Generator, dishes: Dishes, run: Run) -> tuple[np.ndarray, Any]:
        steps, hidden, path, pinned, counted = run
        seen = ~np.isnan(steps.values)
        fixed = seen & (not self.noisy)
        fixed[pinned] = True
        if not fixed.all():
            trust = seen / dishes.noise if self.noisy else 0.0
            hidden[:] = draw_hidden(rng, dishes.drawn, steps, path, trust, fixed, hidden)
        values = np.insert(_pairs(hidden), 0, 1, 1) * ~steps.begins[:, None]
        squares = np.nansum(np.square(steps.values - hidden)[counted], 0, float)
        return values, np.array([seen[counted].sum(0), squares])

    def family(self, dishes: Dishes) -> Family:
        return super().family(dishes)._replace(shape=0.0)

    def update(self, rng: Generator, dishes: Dishes, totals: np.ndarray, misses: Any) -> Dishes:
        dishes = dishes._replace(drawn=dishes.prior.given(totals).draw(rng))
        count, squares = misses
        noise = (NOISE_SCALE + squares / 2) / rng.gamma(NOISE_SHAPE + count / 2)
        return dishes._replace(noise=noise) if self.noisy else dishes

    def expected(self, dishes: Dishes, totals: np.ndarray) -> dict[str, np.ndarray]:
        return super().expected(dishes, totals) | ({"noise": dishes.noise} if self.noisy else {})

    def trace(self, dishes: Dishes) -> dict[str, float]:
        return {"noise": float(dishes.noise.mean())} if self.noisy else {}


def _pairs(hidden: np.ndarray) -> np.ndarray:
    return np.hstack([np.roll(hidden, 1, 0), hidden])


def step_fits(dishes: Gaussians, values: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """(step, state) log densities. The first step's is right only if a sequence begins there."""
    size, _, columns = dishes.coefficients.shape
    root = np.linalg.cholesky(dishes.covariance)
    whiten = np.linalg.inv(root).mT
    maps = np.concatenate([-dishes.coefficients @ whiten, whiten], 1).astype(np.float32)
    maps = maps.transpose(1, 2, 0).reshape(-1, columns * size)
    pairs, fits = np.insert(_pairs(values), 0, 1, 1), np.empty((len(values), size), np.float32)
    for first in range(0, len(values), rows := CELLS // maps.shape[1] + 1):
        misses = (pairs[first : first + rows] @ maps).reshape(-1, columns, size)
        np.einsum("tik,tik->tk", misses, misses, out=fits[first : first + rows])
    fits += 2 * log_root(root).astype(np.float32)
    fits[begins] = np.square(values[begins]).sum(1, keepdims=True)
    return (fits + columns * LOG_TURN) * -0.5


def draw_hidden(
    rng: Generator,
    dishes: Gaussians,
    steps: Steps,
    path: np.ndarray,
    trust: np.ndarray | float,
    fixed: np.ndarray,
    known: np.ndarray,
) -> np.ndarray:
    """x given the path, where `fixed` cells are as `known`. `trust` is each value's precision.

    The precision of x is block tridiagonal. Its Cholesky factor is the forward filter in
    information form, and solving by that factor is the backward sampling.
    """
    (length, columns), linked = known.shape, ~steps.begins
    linked[0] = False
    inverse = np.linalg.inv(dishes.covariance)
    across = dishes.coefficients[:, 1:] @ inverse  # (state, earlier, later)
    own = np.where(linked[:, None, None], inverse[path], np.eye(columns))
    link = across[path] * linked[:, None, None]
    offset = dishes.mean[path] * linked[:, None]
    pull = _times(own, offset) + trust * np.nan_to_num(steps.values)
    pull[:-1] -= _times(link, offset)[1:]
    own[:-1] += link[1:] @ dishes.coefficients[path[1:], 1:].mT
    given, free, index = np.where(fixed, known, 0), ~fixed, np.arange(columns)
    pull -= _times(own, given)
    pull[:-1] += _times(link[1:], given[1:])
    pull[1:] += _times(link[1:].mT, given[:-1])
    own *= free[:, :, None] & free[:, None]
    own[:, index, index] += np.where(fixed, 1, trust)
    blocks = np.zeros((length, columns, 3 * columns))
    blocks[:, :, :columns] = own
    blocks[:-1, :, columns : 2 * columns] = -link[1:] * (free[:-1, :, None] & free[1:, None])
    band = blocks[:, index[:, None], index[:, None] + np.arange(2 * columns)]
    factor = linalg.cholesky_banded(band.reshape(-1, 2 * columns).T, lower=True)
    white = linalg.lapack.dtbtrs(factor, (pull * free).ravel(), "L")[0]
    drawn = linalg.lapack.dtbtrs(factor, white + rng.standard_normal(white.shape), "L", "T")[0]
    return np.where(fixed, known, drawn.reshape(length, columns))


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("tij,tj->ti", matrices, vectors)
