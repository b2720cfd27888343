"""Draws for many rows at once, each from a distribution of its own."""

import numpy as np
from numpy.random import Generator


def choose(rng: Generator, chances: np.ndarray) -> np.ndarray:
    """One option for each row of (row, option) weights."""
    sums = chances.cumsum(1, float)
    return (sums[:, :-1] < rng.random((len(sums), 1)) * sums[:, -1:]).sum(1)


def normal(
    rng: Generator, mean: np.ndarray, covariance: np.ndarray, dish: np.ndarray
) -> np.ndarray:
    """(row, column), from each row's Gaussian. A covariance may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    roots = axes * np.sqrt(variances.clip(0))[:, None]
    values = rng.standard_normal((len(dish), mean.shape[1]))
    for k in np.unique(dish):
        values[dish == k] = mean[k] + values[dish == k] @ roots[k].T
    return values
