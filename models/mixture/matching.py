"""Two Gaussians as the one that has their mean and covariance, and what tells them apart.

For shares w, means μ, and covariances Σ with the mean W = C·Cᵀ, and the union's covariance L·Lᵀ:

    d = √(w₀·w₁) · (μ₀ − μ₁)            gap   = L⁻¹d · √(1 + dᵀW⁻¹d)
    S = C⁻¹ΣC⁻ᵀ, for each of the two    ratio = S₀·S₁⁻¹

Any vector is a gap and any positive definite matrix a ratio, so every proposal is a valid pair.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.gaussian.conjugate import Gaussians


class Difference(NamedTuple):
    gap: np.ndarray
    ratio: np.ndarray


def unite(shares: np.ndarray, pair: Gaussians) -> tuple[Gaussians, Difference]:
    apart = np.sqrt(shares.prod()) * (pair.mean[0] - pair.mean[1])
    within = np.tensordot(shares, pair.covariance, 1)
    covariance, whiten = within + np.outer(apart, apart), np.linalg.inv(np.linalg.cholesky(within))
    gap = np.linalg.solve(np.linalg.cholesky(covariance), apart)
    gap *= np.sqrt(1 + np.square(whiten @ apart).sum())
    first, second = whiten @ pair.covariance @ whiten.T
    ratio = np.linalg.solve(second, first)
    union = Gaussians((shares @ pair.mean)[None, None], covariance[None])
    return union, Difference(gap, (ratio + ratio.T) / 2)


def divide(shares: np.ndarray, union: Gaussians, difference: Difference) -> Gaussians:
    """The inverse of `unite`."""
    (gap, ratio), covariance = difference, union.covariance[0]
    apart = np.linalg.cholesky(covariance) @ gap / np.sqrt(1 + gap @ gap)
    root = np.linalg.cholesky(covariance - np.outer(apart, apart))
    second = np.linalg.inv(shares[0] * ratio + shares[1] * np.eye(len(gap)))
    pair = root @ np.array([ratio @ second, second]) @ root.T
    means = union.mean + np.outer([shares[1], -shares[0]], apart) / np.sqrt(shares.prod())
    return Gaussians(means[:, None], (pair + pair.mT) / 2)


def log_jacobian(shares: np.ndarray, union: Gaussians, difference: Difference) -> float:
    """Of `divide`, for given shares."""
    (gap, ratio), columns = difference, len(difference.gap)
    mixed = np.linalg.slogdet(shares[0] * ratio + shares[1] * np.eye(columns))[1]
    return (
        (columns + 2) / 2 * np.linalg.slogdet(union.covariance[0])[1]
        - (2 * columns + 3) / 2 * np.log1p(gap @ gap)
        - columns / 2 * np.log(shares).sum()
        - (columns + 1) * mixed
    )
