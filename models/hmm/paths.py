"""Forward filtering, and then backward sampling or smoothing, in float32.

`weights` is (K + 1, K), and `begins` marks the steps that are drawn from its last row. A transition
has at least RAREST, so that a message under NEGLIGIBLE cannot matter and is skipped.
"""

import math

import numpy as np

from franchise.models.draws import uniform
from franchise.models.jit import float32, kernel

RAREST, NEGLIGIBLE = 1e-12, 1e-19
FARTHEST = -58.0  # nats under a step's best state, past which products would be subnormal


def floored(weights: np.ndarray) -> np.ndarray:
    return np.array(np.maximum(weights, RAREST), np.float32, order="C")


def relative(log_fit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(step, state) likelihoods over each step's largest, in place, and the log of that."""
    top = _lower(log_fit)
    return np.exp(log_fit, out=log_fit), top


@kernel
def _lower(log_fit: np.ndarray) -> np.ndarray:
    tops = np.empty(len(log_fit))
    for t in range(len(log_fit)):
        top = log_fit[t, 0]
        for k in range(log_fit.shape[1]):
            top = max(top, log_fit[t, k])
        for k in range(log_fit.shape[1]):
            gap = log_fit[t, k] - top
            log_fit[t, k] = gap if gap > float32(FARTHEST) else float32(-np.inf)
        tops[t] = top
    return tops


@kernel
def forward(
    fits: np.ndarray, weights: np.ndarray, begins: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Turn `fits` into filtered probabilities, and return each step's log predictive.

    `last` is the message of the step before, if that is of the same sequence.
    """
    size = fits.shape[1]
    expected, logs = np.empty(size, np.float32), np.empty(len(fits))
    before = last.copy()
    for t in range(len(fits)):
        for k in range(size):
            expected[k] = weights[size, k] if begins[t] else float32(0)
        for j in range(size * (not begins[t])):
            message = before[j]
            if message > float32(NEGLIGIBLE):
                for k in range(size):
                    expected[k] += message * weights[j, k]
        total = float32(0)
        for k in range(size):
            expected[k] *= fits[t, k]
            total += expected[k]
        logs[t], scale = math.log(total), float32(1) / total
        for k in range(size):
            message = expected[k] * scale
            before[k] = fits[t, k] = message if message > float32(NEGLIGIBLE) else float32(0)
    return logs


@kernel
def sample_backward(
    key: np.uint64, filtered: np.ndarray, into: np.ndarray, begins: np.ndarray
) -> np.ndarray:
    """`into` is the transposed weights."""
    steps, size = filtered.shape
    path, chances = np.empty(steps, np.int64), np.empty(size, np.float32)
    for t in range(steps - 1, -1, -1):
        ends, total = t == steps - 1 or begins[t + 1], float32(0)
        later = 0 if ends else path[t + 1]
        for k in range(size):
            chances[k] = filtered[t, k] * (float32(1) if ends else into[later, k])
            total += chances[k]
        # Staying is the likeliest outcome, so the search starts there.
        rest, chosen = uniform(key, t) * total - chances[later], later
        chances[later], k = 0, 0
        while rest >= 0 and k < size:
            rest, chosen, k = rest - chances[k], k if chances[k] else chosen, k + 1
        path[t] = chosen
    return path


@kernel
def smooth_backward(
    filtered: np.ndarray, weights: np.ndarray, ends: np.ndarray, later: np.ndarray
) -> None:
    """Turn filtered probabilities into posterior ones. `later` is that of the next step."""
    size = filtered.shape[1]
    ratio, after = np.empty(size, np.float32), later.copy()
    for t in range(len(filtered) - 1, -1, -1):
        ratio[:] = 0
        for j in range(size):
            for k in range(size * (filtered[t, j] > 0)):
                ratio[k] += filtered[t, j] * weights[j, k]
        for k in range(size):
            ratio[k] = after[k] / ratio[k]
        total = float32(0)
        for j in range(size):
            support = float32(ends[t])
            for k in range(size * (filtered[t, j] > 0 and not ends[t])):
                support += weights[j, k] * ratio[k]
            after[j] = filtered[t, j] * support
            total += after[j]
        for j in range(size):
            after[j] = filtered[t, j] = after[j] / total if after[j] > NEGLIGIBLE else 0
