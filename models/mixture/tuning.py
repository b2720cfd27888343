"""Greedy moves for dishes too large for exact ones. None of this samples."""

import numpy as np
from numpy.random import Generator

from franchise.models.gaussian.conjugate import Prior, log_root

DRAWS = 256  # with which a pair is compared with its union


def choose_merges(rng: Generator, prior: Prior, moments: np.ndarray) -> list[tuple[int, int]]:
    """Disjoint pairs that one Gaussian fits as well, by BIC.

    A pair's gain is its rows times its divergence from that Gaussian. The evidence of the seats
    would not do: it favors merging any two dishes that overlap.
    """
    sizes, columns = moments[:, 0, 0], len(prior.scale)
    if len(slots := np.flatnonzero(sizes)) < 2:
        return []
    pairs = slots[_nearest_pairs(prior, moments[slots])]
    rows = sizes[pairs].sum(1)
    gain = rows * _divergence(rng, prior, moments[pairs])
    margin = gain / ((columns + 1) * (columns + 2) / 4 * np.log(rows))
    merges: list[tuple[int, int]] = []
    for a, b in pairs[np.argsort(margin)][np.sort(margin) < 1]:
        if not {a, b} & {slot for pair in merges for slot in pair}:
            merges.append((a, b))
    return merges


def _nearest_pairs(prior: Prior, moments: np.ndarray) -> np.ndarray:
    """Each dish with the two others that are nearest in its own metric."""
    mean, covariance = (dishes := prior.given(moments).expected()).mean, dishes.covariance
    gaps = mean[None] - mean[:, None]
    distance = (gaps @ np.linalg.inv(covariance) * gaps).sum(2) + np.diag(
        np.full(len(mean), np.inf)
    )
    nearest = np.argsort(distance, 1)[:, : min(2, len(mean) - 1)]
    pairs = np.column_stack([np.repeat(np.arange(len(mean)), nearest.shape[1]), nearest.ravel()])
    return np.unique(np.sort(pairs, 1), axis=0)


def _divergence(rng: Generator, prior: Prior, pairs: np.ndarray) -> np.ndarray:
    """Of each pair's mixture from its union, by Monte Carlo. `pairs` is (pair, 2, …) moments."""
    dishes = [prior.given(m).expected() for m in (pairs[:, 0], pairs[:, 1], pairs.sum(1))]
    roots = [np.linalg.cholesky(dish.covariance) for dish in dishes]
    inverses, shares = np.linalg.inv(roots), pairs[:, :, 0, 0].T / pairs[:, :, 0, 0].sum(1)
    noise, divergence = rng.standard_normal((DRAWS, len(prior.scale))), np.zeros(len(pairs))
    for dish, root, share in zip(dishes, roots, shares, strict=False):
        points = dish.mean[:, None] + noise @ root.mT
        first, second, union = (
            -np.square((points - other.mean[:, None]) @ inverse.mT).sum(2) / 2
            + log_root(inverse)[:, None]
            for other, inverse in zip(dishes, inverses, strict=True)
        )
        gain = (
            np.logaddexp(first + np.log(shares[0])[:, None], second + np.log(shares[1])[:, None])
            - union
        )
        # Near 0 this form has far less noise. Far from it, it would miss what the union adds.
        divergence += share * np.maximum(
            gain.mean(1) * (gain.mean(1) > 0.1), (np.expm1(-gain.clip(-3)) + gain).mean(1)
        )
    return divergence


def halves(moments: np.ndarray) -> np.ndarray:
    """The moments of a dish's two halves, as if it were a Gaussian cut across its longest axis."""
    size, mean = moments[0, 0], moments[0, 1:] / moments[0, 0]
    variances, axes = np.linalg.eigh(moments[1:, 1:] / size - np.outer(mean, mean))
    step = np.append(0, axes[:, -1] * np.sqrt(2 / np.pi * max(variances[-1], 0)))
    shift = np.outer(moments[0], step)
    return np.array([moments + shift + shift.T, moments - shift - shift.T]) / 2
