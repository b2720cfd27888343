"""Filtering switching dynamics whose continuous state is not wholly seen.

The exact filter is a mixture over all paths. This one keeps a Gaussian for each state, and mixes
them by the transitions before each step (interacting multiple models, Blom and Bar-Shalom 1988).
Its predictions integrate to one, and are exact if every value is seen without noise.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.gaussian.rows import LOG_TURN
from franchise.models.jit import inline, kernel


class Belief(NamedTuple):
    chance: np.ndarray  # (state,)
    mean: np.ndarray  # (state, column)
    covariance: np.ndarray

    @classmethod
    def blank(cls, states: int, columns: int) -> "Belief":
        return cls(
            np.zeros(states), np.zeros((states, columns)), np.zeros((states, columns, columns))
        )


@kernel
def switching_filter(
    values: np.ndarray,
    begins: np.ndarray,
    weights: np.ndarray,
    coefficients: np.ndarray,
    covariance: np.ndarray,
    noise: np.ndarray,
    belief: Belief,
) -> tuple[np.ndarray, np.ndarray]:
    """(step, state) filtered probabilities and each step's log predictive. `belief` moves on."""
    size, columns = belief.mean.shape
    filtered, logs = np.empty((len(values), size), np.float32), np.empty(len(values))
    now = Belief(np.zeros(size), np.zeros((size, columns)), np.zeros((size, columns, columns)))
    work = np.zeros((2, columns + 1, columns))
    for t in range(len(values)):
        top, total = -np.inf, 0.0
        for k in range(size):
            chance = weights[size, k] if begins[t] else _mix(belief, weights, k, work)
            _predict(coefficients, covariance, k, begins[t], work, now)
            now.chance[k] = math.log(chance)
            for i in range(columns):
                if abs(values[t, i]) < np.inf:
                    now.chance[k] += _observe(now, k, i, values[t, i], noise[i], work)
            top = max(top, now.chance[k])
        for k in range(size):
            total += math.exp(now.chance[k] - top)
        logs[t] = top + math.log(total)
        for k, i, j in np.ndindex(now.covariance.shape):
            belief.mean[k, i], belief.covariance[k, i, j] = now.mean[k, i], now.covariance[k, i, j]
        for k in range(size):
            belief.chance[k] = filtered[t, k] = math.exp(now.chance[k] - logs[t])
    return filtered, logs


@inline
def _mix(belief: Belief, weights: np.ndarray, k: int, work: np.ndarray) -> float:
    """State k's probability. The moments of the last x given that go in `work[0]`, mean last."""
    size, columns = belief.mean.shape
    total = 0.0
    for j in range(size):
        total += belief.chance[j] * weights[j, k]
    for a in range(columns + 1):
        for b in range(columns):
            work[0, a, b] = 0
    for j in range(size):
        for a in range(columns):
            work[0, columns, a] += belief.chance[j] * weights[j, k] / total * belief.mean[j, a]
    for j in range(size):
        share = belief.chance[j] * weights[j, k] / total
        for a in range(columns * (share > 1e-9)):
            gap = belief.mean[j, a] - work[0, columns, a]
            for b in range(columns):
                apart = gap * (belief.mean[j, b] - work[0, columns, b])
                work[0, a, b] += share * (belief.covariance[j, a, b] + apart)
    return total


@inline
def _predict(
    coefficients: np.ndarray,
    covariance: np.ndarray,
    k: int,
    first: bool,
    work: np.ndarray,
    now: Belief,
) -> None:
    columns = now.mean.shape[1]
    for a in range(columns + 1):
        for b in range(columns):
            work[1, a, b] = 0
            for c in range(columns):
                work[1, a, b] += work[0, a, c] * coefficients[k, 1 + c, b]
    for a in range(columns):
        now.mean[k, a] = 0.0 if first else coefficients[k, 0, a] + work[1, columns, a]
        for b in range(columns):
            total = covariance[k, a, b]
            for c in range(columns):
                total += coefficients[k, 1 + c, a] * work[1, c, b]
            now.covariance[k, a, b] = 1.0 * (a == b) if first else total


@inline
def _observe(now: Belief, k: int, i: int, value: float, noise: float, work: np.ndarray) -> float:
    """Condition on one column, and return its log density."""
    columns = now.mean.shape[1]
    spread, miss = max(now.covariance[k, i, i] + noise, 1e-12), value - now.mean[k, i]
    for a in range(columns):
        work[1, 0, a] = now.covariance[k, i, a]
    for a in range(columns):
        now.mean[k, a] += work[1, 0, a] / spread * miss
        for b in range(columns):
            now.covariance[k, a, b] -= work[1, 0, a] * work[1, 0, b] / spread
    return -(LOG_TURN + math.log(spread) + miss**2 / spread) / 2
