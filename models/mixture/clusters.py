"""Joining components that have no real valley between them, by Hennig's (2010) ridgeline rule."""

import numpy as np
from scipy.special import expit

SHALLOW = 0.5  # of the lower peak: a valley that stays above this does not part two clusters
ADDED = 0.5  # rows of each component in an average group, so that small groups part nothing
_PATH = np.r_[0, expit(np.linspace(-12, 12, 61)), 1][:, None, None]


def join(
    counts: np.ndarray, mean: np.ndarray, covariance: np.ndarray, apart: np.ndarray | None = None
) -> np.ndarray:
    """Each component's cluster, named by one of its members. `counts` is (component, group).

    The pair with the shallowest valley is refitted as one Gaussian, until all valleys are deep.
    No cluster holds a pair that is marked as `apart`.
    """
    counts, mean, covariance = (np.array(x, float) for x in (counts, mean, covariance))
    sizes, added = counts.sum(1), ADDED * counts.shape[1] * counts.sum(0) / counts.sum()
    roots = np.sqrt((counts + added) / (sizes + added.sum())[:, None])

    def valleys(one: int, others: np.ndarray) -> np.ndarray:
        by_group = -np.log((roots @ roots[one])[others].clip(max=1))
        return ridgeline_ratios(sizes, mean, covariance, one, others, by_group)

    cluster, ratios = np.arange(len(sizes)), np.zeros((len(sizes), len(sizes)))
    for a in range(1, len(sizes)):
        ratios[a, :a] = valleys(a, np.arange(a))
    allowed = np.ones(ratios.shape, bool) if apart is None else ~apart
    while (ratios * allowed).max() >= SHALLOW:
        b, a = divmod(int((ratios * allowed).argmax()), len(ratios))
        allowed[a] = allowed[:, a] = allowed[a] & allowed[b]
        share, gap = sizes[b] / (sizes[a] + sizes[b]), mean[b] - mean[a]
        covariance[a] += share * (covariance[b] - covariance[a] + (1 - share) * np.outer(gap, gap))
        mean[a], sizes[a], cluster[cluster == b] = mean[a] + share * gap, sizes[a] + sizes[b], a
        counts[a] += counts[b]
        roots[a] = np.sqrt((counts[a] + added) / (sizes[a] + added.sum()))
        ratios[[a, b]] = ratios[:, [a, b]] = 0
        others = np.setdiff1d(cluster, a)
        ratios[np.maximum(a, others), np.minimum(a, others)] = valleys(a, others)
    return cluster


def ridgeline_ratios(
    sizes: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    one: int,
    others: np.ndarray,
    by_group: np.ndarray,
) -> np.ndarray:
    """Valley over lower peak, along the curve that holds all of a pair's peaks (Ray and Lindsay).

    A pair with one peak gets 1, and a little more the more its two overlap. `by_group` is
    Bhattacharyya's distance between the groups that their rows are in. It counts as one more
    column, in which both have a variance of 1 and are that far apart.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(covariance[one]))
    variances, axes = np.linalg.eigh(whiten @ covariance[others] @ whiten.T)
    variances = np.column_stack([variances.clip(1e-12), np.ones(len(others))])
    gap = (((mean[others] - mean[one]) @ whiten.T)[:, None] @ axes)[:, 0]
    gap = np.column_stack([gap, np.sqrt(8 * by_group)])
    points = _PATH * gap / ((1 - _PATH) * variances + _PATH)
    other = (
        np.log(sizes[others]) - (np.square(points - gap) / variances + np.log(variances)).sum(2) / 2
    )
    height = np.logaddexp(np.log(sizes[one]) - np.square(points).sum(2) / 2, other)
    peaks = np.minimum(np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1])
    spread = np.log((1 + variances) / 2 / np.sqrt(variances)) / 2
    bhattacharyya = (np.square(gap) / (1 + variances) / 4 + spread).sum(1)
    return np.exp((height - peaks).min(0)) + 1e-6 / (1 + bhattacharyya)
