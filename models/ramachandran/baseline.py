"""One wrapped normal for all residues: what a mixture has to beat.

It may be wider than a dish, and as good as flat, so that evenly spread angles show no structure.
"""

import itertools

import numpy as np

from franchise.models.ramachandran import torus

STEPS = 8  # of EM, from the circular moments
FLAT = 3.5  # a standard deviation, at which the density is even to within 1%
_WINDINGS = torus.TURN * np.array(list(itertools.product(range(-2, 3), repeat=2)))


def one_component(histogram: np.ndarray, scale: float, angles: np.ndarray) -> np.ndarray:
    """The log density at some angles, fitted to a square histogram with a dish's prior `scale`."""
    cells = np.flatnonzero(histogram)
    points, counts = torus.grid(round(len(histogram) ** 0.5), 0.5)[cells], histogram[cells]
    resultant, prior = counts @ np.exp(1j * points) / counts.sum(), scale * np.eye(2)
    variance = -2 * np.log(np.maximum(np.abs(resultant), np.exp(-(FLAT**2) / 2)))
    mean, covariance = np.angle(resultant), np.diag(variance) + prior / counts.sum()
    for _ in range(STEPS):
        away, logs = _images(points, mean, covariance)
        shares = np.exp(logs - logs.max(1, keepdims=True))
        weights = (shares * (counts / shares.sum(1))[:, None]).ravel()
        step = weights @ (away := away.reshape(-1, 2)) / counts.sum()
        scatter = (away - step).T * weights @ (away - step)
        mean, covariance = mean + step, (prior + scatter) / counts.sum()
    return np.logaddexp.reduce(_images(angles, mean, covariance)[1], 1)


def _images(
    angles: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's offset from each image, (point, image, 2), and its log density there."""
    away = torus.wrap(angles - mean)[:, None] + _WINDINGS
    distance = (away @ np.linalg.inv(covariance) * away).sum(2)
    return away, -distance / 2 - np.log(torus.TURN * np.sqrt(np.linalg.det(covariance)))
