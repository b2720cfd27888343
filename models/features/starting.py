"""What some rows say before any sampling: how low the noise can be, and first patterns."""

import numpy as np
from numpy.random import Generator

ICA_STEPS = 100
LEAST_NOISE = 1e-6


def covariance_of(values: np.ndarray) -> np.ndarray:
    """Of the complete rows if they are enough, and else pair by pair."""
    whole = ~np.isnan(values).any(1)
    values = values[whole] if whole.sum() > 5 * values.shape[1] else values
    seen = (~np.isnan(values)).astype(float)
    centered = np.nan_to_num(values - np.nansum(values, 0) / seen.sum(0).clip(1))
    return centered.T @ centered / (seen.T @ seen).clip(1)


def unexplained(values: np.ndarray) -> float:
    """The mean variance of a column given all the others, by least squares."""
    variances, axes = np.linalg.eigh(covariance_of(values))
    return float(np.mean(1 / (axes**2 @ (1 / variances.clip(LEAST_NOISE)))))


def first_patterns(rng: Generator, values: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """Independent components of what stands above the noise, and that noise's variance.

    Rows choose their features independently, so these are the features if they are few. Gibbs steps
    alone would keep whatever blend of them they met first.
    """
    rows, columns = values.shape
    variances, axes = (x[..., ::-1] for x in np.linalg.eigh(covariance_of(values)))
    edge, rank = (1 + (columns / rows) ** 0.5) ** 2, 0
    while rank < min(most, columns - 1, rows - 1) and variances[rank] > 1.1 * edge * max(
        variances[rank:].mean(), LEAST_NOISE
    ):
        rank += 1
    noise, center = max(variances[rank:].mean(), LEAST_NOISE), np.nan_to_num(values).mean(0)
    loadings = (axes[:, :rank] * variances[:rank] ** 0.5).T
    filled = np.where(np.isnan(values), center, values) - center
    white, turn = filled @ np.linalg.pinv(loadings), rng.standard_normal((rank, rank))
    for _ in range(ICA_STEPS if rank else 0):  # symmetric FastICA
        left, _, right = np.linalg.svd(turn)
        bent = np.tanh(white @ (turn := left @ right).T)
        turn = bent.T @ white / rows - (1 - bent**2).mean(0)[:, None] * turn
    left, _, right = np.linalg.svd(turn)
    patterns = left @ right @ loadings
    outside = center - center @ np.linalg.pinv(patterns) @ patterns
    return np.vstack([patterns, outside])[:most], float(noise)
