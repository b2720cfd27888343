"""Which dishes to merge while tuning, judged by an approximate marginal likelihood.

Dishes that overlap trade customers by a random walk, so the Gibbs sampler needs about as many
sweeps to empty a spare one as it has customers. Here similar dishes are joined into a tree, and a
branch becomes one dish if the likelihood that this loses is less than the Occam factors of the
parameters that it saves. Whole branches are judged, because no two of the many pieces of one bump
need look like a normal density.

The loss is a divergence from the present mixture, so it needs the counts but not the rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import linkage

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import dish_densities
from franchise.models.ramachandran.torus import Dishes

POINTS = 48  # from the merged dish, and as many from its members, at which the two are compared
REACH = 4.0  # standard deviations to the farthest image that those comparisons use
PRIOR_CUSTOMERS = 4.0  # roughly what the hierarchy's prior for one dish in one context is worth

# These three are set so that the exact sampler keeps about the count that merging leaves, on
# planted bumps and on proteins. They change where tuning ends, and not the posterior.
SIZE_COST = 1.5  # times log(size): Laplace's method gives 3, if no other dish overlaps
WEIGHT_COST = 0.6  # for each free weight that the data determines: Laplace's method gives 1/2
NEIGHBOR_TIMES = 3.0  # a neighbor's margin shows its `single` factors, and stands for `pair` too

_STRATA = (np.arange(POINTS) + 0.5) / POINTS


class Margins(NamedTuple):
    """Customers by residue type, by left neighbor, by right neighbor, and in all."""

    counts: np.ndarray  # (context, dish)
    times: np.ndarray  # (context,): how often its loss counts

    @classmethod
    def of(cls, left: np.ndarray, right: np.ndarray) -> "Margins":
        """Each margin's loss includes that of the total, which the last context takes back."""
        counts = np.vstack([left.sum(1), left.sum(0), right.sum(0), left.sum((0, 1))])
        sizes = len(left), 2 * left.shape[1], 1
        times = np.repeat([1, NEIGHBOR_TIMES, -2 * NEIGHBOR_TIMES], sizes)
        return cls(counts[seen := counts.any(1)].astype(float), times[seen])

    def with_regions(self, regions: np.ndarray) -> "Margins":
        regions = regions[regions.any(1)]
        times = np.r_[np.ones(len(regions)), self.times[:-1], self.times[-1] - 1]
        return Margins(np.vstack([regions, self.counts]), times)


def choose_merges(rng: Generator, dishes: Dishes, margins: Margins) -> list[list[int]]:
    """The partition of some occupied dishes into branches that gains the most."""
    count = len(dishes.mean)
    members, gains = [[k] for k in range(count)], [0.0] * count
    best = [[branch] for branch in members]
    if count == 1:
        return best[0]
    judge = _Judge(dishes, margins)
    distances = _bhattacharyya(dishes)[np.triu_indices(count, 1)]
    for a, b in linkage(distances, "average")[:, :2].astype(int):
        members.append(members[a] + members[b])
        whole, apart = judge.gain(rng, members[-1]), gains[a] + gains[b]
        gains.append(max(whole, apart))
        best.append([members[-1]] if whole > apart else best[a] + best[b])
    return best[-1]


def merge(dishes: Dishes, sizes: np.ndarray) -> Dishes:
    """The one dish with the mean and covariance of them all."""
    shares, center = sizes / sizes.sum(), dishes.mean[sizes.argmax()]
    step = shares @ (away := torus.wrap(dishes.mean - center))
    between = (away - step).T * shares @ (away - step)
    within = np.einsum("k,kij->ij", shares, dishes.covariance)
    return Dishes(torus.wrap(center + step)[None], (between + within)[None])


def _bhattacharyya(dishes: Dishes) -> np.ndarray:
    """(dish, dish)"""
    x, y = torus.wrap(dishes.mean[:, None] - dishes.mean).T
    (a, b), (_, c) = (dishes.covariance[:, None] + dishes.covariance).T / 2
    own = np.log(np.diagonal(area := a * c - b * b))
    apart = (c * x * x - 2 * b * x * y + a * y * y) / area
    return np.maximum(apart / 8 + np.log(area) / 2 - (own[:, None] + own) / 4, 0)


class _Judge:
    def __init__(self, dishes: Dishes, margins: Margins) -> None:
        self.dishes, self.images = dishes, torus.unwrap(dishes, REACH)
        self.counts, self.times = margins
        self.sizes = self.counts[-1]
        self.costs = _dish_costs(dishes, self.sizes)
        self.factors = np.linalg.cholesky(dishes.covariance)

    def gain(self, rng: Generator, members: list[int]) -> float:
        """The log marginal likelihood with these dishes merged, less that with them apart."""
        sizes, counts = self.sizes[members], self.counts[:, members]
        merged, shares = merge(self.dishes.take(members), sizes), sizes / sizes.sum()
        if merged.covariance.max() > torus.WIDEST**2:
            return -np.inf
        points = self._points(rng, members, merged)
        each = dish_densities(self.images, len(self.sizes), points).astype(float)
        [joined] = dish_densities(torus.unwrap(merged, REACH), 1, points)
        pooled = shares @ each[members]
        area = 1 / (POINTS * (joined + pooled))  # that each point stands for

        before = self.counts @ each
        change = np.outer(counts.sum(1), joined) - counts @ each[members]
        loss = self.times @ (change - before * np.log1p(np.maximum(change / before, -1 + 1e-12)))
        contrast = sizes @ (each[members] - pooled) ** 2 / before[-1] @ area
        saved = self.costs[members].sum() - _dish_costs(merged, sizes.sum())[0]
        spare = len(members) - 1
        saved -= spare * np.log(len(self.sizes))  # γ grows with the count, and favors each dish
        return saved + _weight_costs(counts[:-1].sum(1), spare, contrast) - loss @ area

    def _points(self, rng: Generator, members: list[int], merged: Dishes) -> np.ndarray:
        """Evenly spread draws from the merged dish, and then from the mixture of its members."""
        normal, sums = _normal_spiral(rng), np.cumsum(self.sizes[members])
        chosen = np.take(members, np.searchsorted(sums, rng.permutation(_STRATA) * sums[-1]))
        own = merged.mean + normal @ np.linalg.cholesky(merged.covariance[0]).T
        theirs = self.dishes.mean[chosen] + np.einsum("pij,pj->pi", self.factors[chosen], normal)
        return np.ascontiguousarray(torus.wrap(np.vstack([own, theirs])), np.float32)


def _normal_spiral(rng: Generator) -> np.ndarray:
    """(point, 2): a standard normal's radial quantiles, a golden angle apart."""
    turn = np.pi * (3 - 5**0.5) * np.arange(POINTS) + torus.TURN * rng.random()
    return (np.sqrt(-2 * np.log(_STRATA)) * [np.cos(turn), np.sin(turn)]).T


def _dish_costs(dishes: Dishes, sizes: np.ndarray) -> np.ndarray:
    """The log Occam factor of each dish's place on the torus, its shape and its weight."""
    places = torus.TURN / np.sqrt(np.linalg.det(dishes.covariance))
    return np.log(places) + SIZE_COST * np.log(sizes)


def _weight_costs(customers: np.ndarray, spare: int, contrast: float) -> float:
    """The loss that some spare dishes show by chance, since each context weighs them freely.

    `contrast` is from 0 to `spare`: how well a customer's angles tell the dishes apart. A context
    adds the share of its weights that the data determines, and its counts' sampling noise.
    """
    information = contrast / spare * customers[customers > 0] / PRIOR_CUSTOMERS
    return WEIGHT_COST * (spare * information / (1 + information) + contrast).sum()
