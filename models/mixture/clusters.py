"""Joining components that have no real valley between them, by Hennig's (2010) ridgeline rule."""

import numpy as np
from scipy.special import expit

SHALLOW = 0.5  # of the lower peak: a valley that stays above this does not part two clusters
_PATH = np.r_[0, expit(np.linspace(-12, 12, 61)), 1][:, None, None]


def join(
    sizes: np.ndarray, mean: np.ndarray, covariance: np.ndarray, apart: np.ndarray | None = None
) -> np.ndarray:
    """Each component's cluster, named by one of its members.

    The pair with the shallowest valley is refitted as one Gaussian, until all valleys are deep.
    No cluster holds a pair that is marked as `apart`.
    """
    sizes, mean, covariance = (np.array(x, float) for x in (sizes, mean, covariance))
    cluster, ratios = np.arange(len(sizes)), np.zeros((len(sizes), len(sizes)))
    for a in range(1, len(sizes)):
        ratios[a, :a] = ridgeline_ratios(sizes, mean, covariance, a, np.arange(a))
    allowed = np.ones(ratios.shape, bool) if apart is None else ~apart
    while (ratios * allowed).max() >= SHALLOW:
        b, a = divmod(int((ratios * allowed).argmax()), len(ratios))
        allowed[a] = allowed[:, a] = allowed[a] & allowed[b]
        share, gap = sizes[b] / (sizes[a] + sizes[b]), mean[b] - mean[a]
        covariance[a] += share * (covariance[b] - covariance[a] + (1 - share) * np.outer(gap, gap))
        mean[a], sizes[a], cluster[cluster == b] = mean[a] + share * gap, sizes[a] + sizes[b], a
        ratios[[a, b]] = ratios[:, [a, b]] = 0
        others = np.setdiff1d(cluster, a)
        ratios[np.maximum(a, others), np.minimum(a, others)] = ridgeline_ratios(
            sizes, mean, covariance, a, others
        )
    return cluster


def ridgeline_ratios(
    sizes: np.ndarray, mean: np.ndarray, covariance: np.ndarray, one: int, others: np.ndarray
) -> np.ndarray:
    """Valley over lower peak, along the curve that holds all of a pair's peaks (Ray and Lindsay).

    A pair with one peak gets 1, and a little more the more its two overlap.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(covariance[one]))
    variances, axes = np.linalg.eigh(whiten @ covariance[others] @ whiten.T)
    variances = variances.clip(1e-12)
    gap = (((mean[others] - mean[one]) @ whiten.T)[:, None] @ axes)[:, 0]
    points = _PATH * gap / ((1 - _PATH) * variances + _PATH)
    other = (
        np.log(sizes[others]) - (np.square(points - gap) / variances + np.log(variances)).sum(2) / 2
    )
    height = np.logaddexp(np.log(sizes[one]) - np.square(points).sum(2) / 2, other)
    peaks = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    spread = np.log((1 + variances) / 2 / np.sqrt(variances)) / 2
    bhattacharyya = (np.square(gap) / (1 + variances) / 4 + spread).sum(1)
    return np.exp((height - peaks).min(0)) + 1e-6 / (1 + bhattacharyya)
