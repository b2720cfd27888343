"""Drawing which features a row has, and their weights, with its empty cells integrated out."""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.draws import uniform
from franchise.models.jit import float32, inline, kernel
from franchise.models.tags import stored


@stored("features/dishes", 1)
class Buffet(NamedTuple):
    patterns: np.ndarray  # (feature, column), float32
    mean: np.ndarray  # (feature,): of its weights
    variance: np.ndarray
    noise: float  # a variance


class Choices(NamedTuple):
    """By row. The last three are means over the sweeps at a heat of 1."""

    log_weight: np.ndarray  # of annealed importance sampling
    misfit: np.ndarray  # the squared residual at the end
    presence: np.ndarray  # (row, feature)
    weight: np.ndarray


@kernel
def choose(
    key: np.uint64,
    stride: int,
    values: np.ndarray,
    groups: np.ndarray,
    log_odds: np.ndarray,
    buffet: Buffet,
    heats: np.ndarray,
    weights: np.ndarray,
) -> Choices:
    """One Gibbs sweep of `weights` for each heat, which is a power of the likelihood.

    A weight of 0 is a feature that the row lacks. With a `stride` of 0, all rows use the same
    random numbers, so that a row's outcome does not depend on its place.
    """
    (rows, size), columns = weights.shape, values.shape[1]
    found = Choices(np.zeros(rows), np.zeros(rows), np.zeros_like(weights), np.zeros_like(weights))
    rest, seen = np.empty(columns, np.float32), np.empty(columns, np.float32)
    sizes, share = np.empty(size, np.float32), 1 / max((heats == 1).sum(), 1)
    for row in range(rows):
        for i in range(columns):
            seen[i] = abs(values[row, i]) < np.inf
            rest[i] = values[row, i] if seen[i] else 0
        for k in range(size):
            total = float32(0)
            for i in range(columns):
                total += buffet.patterns[k, i] ** 2 * seen[i]
            sizes[k] = total
            _take(rest, seen, buffet.patterns, k, weights[row, k])
        height, before = -seen.sum() * math.log(2 * math.pi * buffet.noise) / 2, 0.0
        for sweep, heat in enumerate(heats):
            found.log_weight[row] += (heat - before) * (height - _square(rest) / buffet.noise / 2)
            index = 3 * size * (stride * row * len(heats) + sweep)
            trust = heat / buffet.noise
            before = heat
            for k in range(size):
                fit, old = float32(0), weights[row, k]
                for i in range(columns):
                    fit += buffet.patterns[k, i] * rest[i]
                pull, mass = trust * (fit + old * sizes[k]), trust * sizes[k]
                new = _draw(key, index + 3 * k, buffet, k, log_odds[groups[row], k], pull, mass)
                _take(rest, seen, buffet.patterns, k, new - old)
                weights[row, k] = new
                if heat == 1 and new:
                    found.presence[row, k] += share
                    found.weight[row, k] += share * new
        found.misfit[row] = _square(rest)
    return found


@inline
def _draw(
    key: np.uint64, index: int, buffet: Buffet, k: int, log_odds: float, pull: float, mass: float
) -> float:
    """A weight whose log likelihood is pull · w − mass · w² / 2."""
    mean, variance = buffet.mean[k], buffet.variance[k]
    widened = 1 + variance * mass
    gain = log_odds + (variance * pull**2 + 2 * mean * pull - mean**2 * mass) / widened / 2
    if gain < -30 or uniform(key, index) * (1 + math.exp(-gain) * math.sqrt(widened)) >= 1:
        return float32(0)
    radius = math.sqrt(-2 * math.log(1 - uniform(key, index + 1)) * variance / widened)
    noise = radius * math.cos(2 * math.pi * uniform(key, index + 2))
    return float32((mean + variance * pull) / widened + noise)


@inline
def _take(rest: np.ndarray, seen: np.ndarray, patterns: np.ndarray, k: int, weight: float) -> None:
    if weight:
        for i in range(len(rest)):
            rest[i] -= weight * patterns[k, i] * seen[i]


@inline
def _square(vector: np.ndarray) -> float:
    total = float32(0)
    for i in range(len(vector)):
        total += vector[i] ** 2
    return total
