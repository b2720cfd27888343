"""What some rows say before any sampling: how low the noise can be, and first patterns."""

import numpy as np
from numpy.random import Generator

ICA_STEPS, FILLING_STEPS = 100, 12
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
    empty, rows = np.isnan(values), len(values)
    values = np.where(empty, np.nansum(values, 0) / (~empty).sum(0).clip(1), values)
    for _ in range(FILLING_STEPS if empty.any() else 1):  # stochastic EM
        center = values.mean(0)
        loadings, noise = _principal(values - center, most)
        white = (values - center) @ np.linalg.pinv(loadings)
        values[empty] = rng.normal((center + white @ loadings)[empty], noise**0.5)
    rank = len(loadings)
    turn = rng.standard_normal((rank, rank))
    for _ in range(ICA_STEPS if rank else 0):  # symmetric FastICA
        left, _, right = np.linalg.svd(turn)
        bent = np.tanh(white @ (turn := left @ right).T)
        turn = bent.T @ white / rows - (1 - bent**2).mean(0)[:, None] * turn
    left, _, right = np.linalg.svd(turn)
    patterns = left @ right @ loadings
    outside = center - center @ np.linalg.pinv(patterns) @ patterns
    return np.vstack([patterns, outside])[:most], noise


def _principal(centered: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """The components above the largest variance that noise would have (Marchenko and Pastur)."""
    rows, columns = centered.shape
    variances, axes = (x[..., ::-1] for x in np.linalg.eigh(centered.T @ centered / rows))
    rest = (np.cumsum(variances[::-1]) / np.arange(1, columns + 1))[::-1].clip(LEAST_NOISE)
    above = variances > 1.1 * (1 + (columns / rows) ** 0.5) ** 2 * rest
    rank = min(int(above.argmin()), most, rows - 1)
    return (axes[:, :rank] * variances[:rank] ** 0.5).T, float(rest[rank])
