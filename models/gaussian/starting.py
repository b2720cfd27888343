"""First seats for rows of numbers."""

import numpy as np
from numpy.random import Generator


def first_seats(rng: Generator, values: np.ndarray, count: int) -> np.ndarray:
    """k-means++, and a few of Lloyd's steps."""
    centers, nearest = list[np.ndarray](), np.full(len(values), 1e30)
    while len(centers) < count and nearest.any():
        centers.append(values[rng.choice(len(values), p=nearest / nearest.sum())])
        nearest = np.minimum(nearest, np.square(values - centers[-1]).sum(1))
    means = np.array(centers, float)
    for _ in range(3):
        seats = (np.square(means).sum(1) - 2 * values @ means.T).argmin(1)
        means = np.array([values[seats == k].mean(0) for k in np.unique(seats)])
    return seats
