"""Regions of a residue's *history*: the angles of the few residues before it in its chain.

A history is (lag, 2) radians, nearest residue first, with NaN from the start of its run on. A fit
puts it in the region of the nearest center. A prediction blends the nearest few, so that it is
continuous in the history. The last region is for the first residue of a run, and has no center.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.jit import kernel

LAG_WEIGHTS = np.array([1.0, 0.5, 0.35, 0.25])  # of each earlier residue in a distance
LAGS = len(LAG_WEIGHTS)
BLENDED, POWER = 4, 2
MOST_REGIONS, ZONES, ROUNDS = 256, 16, 15


class Blend(NamedTuple):
    """A region's share falls to 0 as it comes to be no nearer than the first that is left out."""

    regions: np.ndarray  # (row, BLENDED + 1), nearest first; the last is that one
    margins: np.ndarray  # (row, BLENDED): by how much each squared distance is less than its

    def shares(self) -> np.ndarray:
        return self.margins**POWER / (self.margins**POWER).sum(1, keepdims=True)


class Regions(NamedTuple):
    centers: np.ndarray  # (region - 1, feature)
    zone: np.ndarray  # (region,), rising: a coarser division, whose last zone is the last region
    lag_weights: np.ndarray = LAG_WEIGHTS

    def blend(self, history: np.ndarray) -> Blend:
        regions, distances = _nearest(self.centers.T.copy(), features(history, self.lag_weights))
        margins = np.maximum(distances[:, -1:] - distances[:, :-1], 1e-30)
        first = np.isnan(history[:, 0, 0])
        regions[first], margins[first] = len(self.centers), 1.0
        return Blend(regions, margins)

    def locate(self, history: np.ndarray) -> np.ndarray:
        return self.blend(history).regions[:, 0].astype(np.uint16)

    def slopes(self, history: np.ndarray, blend: Blend, values: np.ndarray) -> np.ndarray:
        """(row, lag, 2): the slopes of the blend of some (row, BLENDED) values, by the history."""
        shares, centers = blend.shares(), np.vstack([self.centers, self.centers[:1]])
        excess = values - (shares * values).sum(1, keepdims=True)
        toward = centers[blend.regions[:, :-1]] - centers[blend.regions[:, -1:]]
        by_feature = np.einsum("rm,rmf->rf", 2 * POWER * excess * shares / blend.margins, toward)
        turned = features(history + np.pi / 2, self.lag_weights)  # the features' own slopes
        return (by_feature * turned).reshape(*history.shape, 2).sum(3)

    def sum_by_zone(self, values: np.ndarray) -> np.ndarray:
        """Over the first axis, which is by region."""
        parts = np.split(values, np.flatnonzero(np.diff(self.zone)) + 1)
        return np.array([part.sum(0, values.dtype) for part in parts])  # `reduceat` is far slower


def histories(angles: np.ndarray, follows: np.ndarray, lags: int = LAGS) -> np.ndarray:
    """(row, lag, 2). `follows` marks the rows that are bonded to the row before."""
    history = np.full((len(angles), lags, 2), np.nan, angles.dtype)
    linked = follows[1:] & np.isfinite(angles[:-1]).all(1)
    np.copyto(history[1:, 0], angles[:-1], where=linked[:, None])
    for lag in range(1, lags):
        np.copyto(history[1:, lag], history[:-1, lag - 1], where=linked[:, None])
    return history


def features(history: np.ndarray, lag_weights: np.ndarray) -> np.ndarray:
    """(row, feature): each angle's weighted cosine and sine, or zeros if it is missing."""
    circle = np.stack([np.cos(history), np.sin(history)], 3) * lag_weights[:, None, None]
    circle[np.isnan(circle)] = 0.0
    return circle.reshape(len(history), 4 * len(lag_weights))


def find_regions(history: np.ndarray, rows: int) -> Regions:
    """By k-means, from a sample of the histories of so many rows. The seed is fixed."""
    rng, count = np.random.default_rng(0), int(np.clip(rows**0.4, 2 * BLENDED, MOST_REGIONS))
    points = features(history[~np.isnan(history[:, 0, 0])], LAG_WEIGHTS)
    centers = _k_means(rng, points, count)
    coarse = _k_means(rng, points, int(np.clip(count // 4, BLENDED + 1, ZONES)))
    zone = np.unique(_nearest(coarse.T.copy(), centers)[0][:, 0], return_inverse=True)[1]
    order = np.argsort(zone, kind="stable")
    return Regions(centers[order], np.r_[zone[order], zone.max() + 1])


def _k_means(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    """Not a library's, since a fit that is resumed after an upgrade must find the same centers."""
    centers, away = np.empty((count, points.shape[1])), np.full(len(points), 100.0)
    for k in range(count):  # as in k-means++
        sums = np.cumsum(away + 1e-9)
        centers[k] = points[np.searchsorted(sums, rng.random() * sums[-1])]
        away = np.minimum(away, np.einsum("pf,pf->p", step := points - centers[k], step))
    for _ in range(ROUNDS):
        owner = _nearest(centers.T.copy(), points)[0][:, 0]
        sizes = np.bincount(owner, minlength=count)[:, None]
        totals = np.transpose([np.bincount(owner, column, count) for column in points.T])
        centers = np.where(sizes > 0, totals / np.maximum(sizes, 1), centers)
    return centers + 1e-3 * (rng.random(centers.shape) - 0.5)  # so that no two are the same


@kernel
def _nearest(centers: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (feature, center), each point's nearest few in order, and their squared distances."""
    found = np.zeros((len(points), BLENDED + 1), np.int64)
    least, distance = np.full(found.shape, np.inf), np.empty(centers.shape[1])
    for row in range(len(points)):
        distance[:] = 0.0
        for f in range(0, len(centers), 4):  # one residue's four at a time, to store less often
            a, b, c, d = points[row, f], points[row, f + 1], points[row, f + 2], points[row, f + 3]
            for s in range(len(distance)):
                by_phi = (a - centers[f, s]) ** 2 + (b - centers[f + 1, s]) ** 2
                distance[s] += by_phi + (c - centers[f + 2, s]) ** 2 + (d - centers[f + 3, s]) ** 2
        for s, value in enumerate(distance):
            if value < least[row, BLENDED]:
                m = BLENDED
                while m and value < least[row, m - 1]:
                    found[row, m], least[row, m] = found[row, m - 1], least[row, m - 1]
                    m -= 1
                found[row, m], least[row, m] = s, value
    return found, least
