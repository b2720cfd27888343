"""Random draws that stay accurate at the tiny shapes that unused components have.

Gamma(shape, rate) has mean shape / rate throughout the package.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from franchise.models.jit import inline, int64, kernel

TINY = 1e-100  # the floor of a weight, so that products of a few stay positive


def new_key(rng: Generator) -> np.uint64:
    """Names a sequence of uniform numbers for `uniform`."""
    return np.uint64(rng.bit_generator.random_raw())


@inline
def uniform(key: np.uint64, index: int) -> float:
    """Number `index` of a key's sequence, in [0, 1), by SplitMix64.

    An inner loop has no state to wait for, and makes no call as it would to a `Generator`.
    """
    bits = key + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@inline
def gamma_draw(rng: Generator, shape: float) -> float:
    """A Gamma(shape, 1) draw by Marsaglia and Tsang's method.

    The squeeze tightens as the shape grows, so that logs are seldom taken, unlike in NumPy's.
    """
    if shape < 1:
        return rng.standard_gamma(shape)
    d = shape - 1 / 3
    scale = 1 / math.sqrt(9 * d)
    while True:
        x = rng.standard_normal()
        root = 1 + scale * x
        if root <= 0:
            continue
        chance, cube, square = rng.random(), root * root * root, x * x
        if square * square < 108 * d * min(root, 1.0) * chance:
            return d * cube
        if math.log1p(-chance) < square / 2 + d * (1 - cube + math.log(cube)):
            return d * cube


@inline
def log_gamma_draw(rng: Generator, shape: float) -> float:
    """The log of a Gamma(shape, 1) draw, which itself is often 0 in floating point."""
    if shape >= 1:
        return math.log(rng.standard_gamma(shape))
    return math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / max(shape, TINY)


@inline
def log_beta_draw(rng: Generator, a: float, b: float) -> float:
    first, second = log_gamma_draw(rng, a), log_gamma_draw(rng, b)
    return min(first - second, 0.0) - math.log1p(math.exp(-abs(first - second)))


@kernel
def _log_gamma_draws(rng: Generator, shapes: np.ndarray) -> np.ndarray:
    return np.array([log_gamma_draw(rng, shape) for shape in shapes])


def log_gamma(rng: Generator, shape: ArrayLike) -> np.ndarray:
    """Logs of Gamma(shape, 1) draws."""
    shapes = np.array(shape, float, order="C")
    return _log_gamma_draws(rng, shapes.ravel()).reshape(shapes.shape)


def dirichlet(rng: Generator, shape: ArrayLike) -> np.ndarray:
    """Dirichlet draws along the last axis."""
    logs = log_gamma(rng, shape)
    weights = np.exp(logs - logs.max(-1, keepdims=True))
    return np.maximum(weights / weights.sum(-1, keepdims=True), TINY)


def gamma_between(
    rng: Generator, shape: float, rate: ArrayLike, low: float = 0.0, high: float = math.inf
) -> np.ndarray:
    """Gamma draws that are at least `low`, or else at most `high`."""
    rate, chance = np.asarray(rate), 1 - rng.random(np.shape(rate))
    bound, tail, inverse = (
        (low, special.gammaincc, special.gammainccinv)
        if low
        else (high, special.gammainc, special.gammaincinv)
    )
    share = tail(shape, rate * bound) * chance
    # Where that underflows, the density falls exponentially from the bound.
    far = bound + rng.standard_exponential(rate.shape) / (rate - (shape - 1) / bound)
    return np.where(share > 0, inverse(shape, share) / rate, far)


def slice_positive(rng: Generator, log_density: Callable[[float], float], value: float) -> float:
    """One slice-sampling step (Neal 2003) for a positive number, taken on its logarithm."""

    def height(position: float) -> float:
        return log_density(math.exp(position)) + position

    here = math.log(value)
    level = height(here) - rng.standard_exponential()
    low = here - 2 * rng.random()
    high = low + 2  # a fixed window needs no stepping out, and moves by up to a factor of seven
    while height(trial := rng.uniform(low, high)) < level:
        low, high = (trial, high) if trial < here else (low, trial)
    return math.exp(trial)
