"""The five basins of (φ, ψ), and intervals for what lies in each that allow for correlated rows.

A posterior takes rows as independent, which frames and the residues of one chain are not. So rows
are put into blocks that are nearly independent, and an interval comes from how the blocks differ.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

BASINS = "alpha", "beta", "ppii", "left", "epsilon"
MEASURES = "share", "phi", "psi"
QUANTILE = 0.975  # of the upper end of a 95% interval
FEWEST_ROWS, FEWEST_BLOCKS = 20, 3  # in a basin, for its mean angles to have intervals


class Estimates(NamedTuple):
    """Each is (site, basin, measure), and NaN where the rows are too few."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def minus(self, other: "Estimates") -> "Estimates":
        """Of independent samples, by Newcombe's (1998) combination of their two intervals."""
        value = self.value - other.value
        down = np.hypot(self.value - self.low, other.high - other.value)
        up = np.hypot(self.high - self.value, other.value - other.low)
        return Estimates(value, value - down, value + up)


def locate(degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's basin, and its angles with ψ moved by a turn where a basin crosses 180°."""
    phi, psi = degrees.T
    psi = np.where(psi < np.where(phi < 0, -120, -50), psi + 360, psi)
    tests = [(phi < 0) & (psi < 50), phi < -100, phi < 0, psi < 100]
    return np.select(tests, range(4), 4), np.column_stack([phi, psi])


def from_blocks(sums: np.ndarray) -> Estimates:
    """From (block, site, basin, 3) sums of 1, φ and ψ."""
    counts = sums[..., :1]
    sizes = np.broadcast_to(counts.sum(2, keepdims=True), counts.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        share, variance, blocks = _ratio(counts, sizes)
        spread = share * (1 - share)
        effective = np.fmin(sizes.sum(0), spread / variance)
        # A basin that few blocks visit, or leave, says little of how the rows are correlated.
        telling = np.minimum(_even(counts), _even(sizes - counts)) > blocks / 2
        effective = np.where(telling, effective, _least(effective, spread > 0, blocks))
        shares = _wilson(share, effective, stdtrit(blocks - 1, QUANTILE))

        mean, variance, blocks = _ratio(sums[..., 1:], counts)
        enough = (counts.sum(0) >= FEWEST_ROWS) & (blocks >= FEWEST_BLOCKS)
        reach = stdtrit(blocks - 1, QUANTILE) * np.sqrt(variance)
    return _join(shares, np.where(enough, mean, np.nan), reach)


def from_moments(moments: np.ndarray, rows: np.ndarray, inflation: np.ndarray) -> Estimates:
    """From a density's (site, basin, 5) integrals of 1, φ, ψ, φ² and ψ², and each site's rows.

    `inflation` is how many rows count as one, by (site, basin, measure).
    """
    share, size = moments[..., :1], np.where(rows > 0, rows, np.nan)[:, None, None]
    mean, square = np.split(moments[..., 1:] / share, 2, -1)
    shares = _wilson(share + 0 * size, size / inflation[..., :1], ndtri(QUANTILE))
    variance = np.maximum(square - mean**2, 0) * inflation[..., 1:] / (size * share)
    mean = np.where(size * share >= FEWEST_ROWS, mean, np.nan)
    return _join(shares, mean, ndtri(QUANTILE) * np.sqrt(variance))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A ratio of sums over blocks, its variance, and the number of blocks that count toward it.

    The variance is Bell and McCaffrey's (2002), which allows for blocks of unequal size. So does
    the number: one large block among small ones counts as little more than one.
    """
    ratio, leverage = top.sum(0) / bottom.sum(0), bottom / bottom.sum(0)
    variance = ((top - ratio * bottom) ** 2 / (1 - leverage)).sum(0) / bottom.sum(0) ** 2
    return ratio, variance, np.maximum(_even(bottom), 2)


def _even(sizes: np.ndarray) -> np.ndarray:
    """The number of equal blocks that these are worth, by Kish's rule."""
    return sizes.sum(0) ** 2 / (sizes**2).sum(0)


def _least(effective: np.ndarray, known: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The least effective size among a site's basins, or one row for each block if none has any."""
    least = np.where(known, effective, np.inf).min(1, keepdims=True)
    return np.where(np.isfinite(least), least, blocks)


def _wilson(share: np.ndarray, size: np.ndarray, quantile: np.ndarray) -> Estimates:
    pull = quantile**2 / size
    middle = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimates(share, np.minimum(middle - reach, share), np.maximum(middle + reach, share))


def _join(shares: Estimates, mean: np.ndarray, reach: np.ndarray) -> Estimates:
    angles = mean, mean - reach, mean + reach
    return Estimates(*(np.concatenate(pair, -1) for pair in zip(shares, angles, strict=True)))
