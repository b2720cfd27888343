"""Undoing blends of features, which Gibbs steps would keep. None of this samples.

Adding one pattern to another, and taking the same from the weights, leaves every row's fit as it
was. Of all such blends, the features are the one in which most weights are 0.
"""

import numpy as np

AMOUNTS = np.linspace(-1.5, 1.5, 31, dtype=np.float32)  # of one standardized weight, for another
ROWS, MOST_FEATURES, PASSES = 600, 32, 4
LEAST_GAIN = 0.03  # nats a row
FILLING_STEPS = 8


def weights_in(patterns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(row, feature) by least squares, with empty cells filled from the fit."""
    empty, inverse = np.isnan(values), np.linalg.pinv(patterns)
    weights = np.nan_to_num(values) @ inverse
    for _ in range(FILLING_STEPS * empty.any()):
        weights = np.where(empty, weights @ patterns, values) @ inverse
    return weights


def unmixed(patterns: np.ndarray, values: np.ndarray, noise: float) -> np.ndarray | None:
    """Patterns with sparser weights, or None if there are none, or too many to tell apart."""
    if not 1 < len(patterns) <= min(MOST_FEATURES, patterns.shape[1] / 2):
        return None
    weights = weights_in(patterns, values[:: -(-len(values) // ROWS)]).astype(np.float32)
    filters, changed = np.linalg.pinv(patterns).T, False
    for _ in range(PASSES):
        if not sum(_sparsify(k, weights, filters, noise) for k in range(len(patterns))):
            break
        changed = True
    return np.linalg.pinv(filters.T) if changed else None


def _sparsify(k: int, weights: np.ndarray, filters: np.ndarray, noise: float) -> bool:
    """Add the best amount of another's weights to feature k's. A filter gives weights from rows."""
    scale = np.sqrt(np.square(weights).mean(0)).clip(1e-9)
    amounts = AMOUNTS[:, None] * scale[k] / scale * (np.arange(len(scale)) != k)
    blur = noise * np.square(filters[k] + amounts[..., None] * filters).sum(2)
    trials = weights[:, k, None, None] + amounts * weights[:, None]
    costs = np.log(blur.astype(np.float32) + np.square(trials)).mean(0) / 2
    at, other = np.unravel_index(costs.argmin(), costs.shape)
    if better := bool(costs[at, other] < costs[0, k] - LEAST_GAIN):
        weights[:, k] = trials[:, at, other]
        filters[k] += amounts[at, other] * filters[other]
    return better
