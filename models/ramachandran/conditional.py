"""The predictive density of a linked fit, given each residue's history.

It is the mean over the kept draws, and the blend over the nearest regions, of a mixture of dishes.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key, uniform
from franchise.models.jit import inline, kernel
from franchise.models.ramachandran import energy, torus
from franchise.models.ramachandran.density import Predictive, dish_densities, on_square
from franchise.models.ramachandran.regions import BLENDED, Regions, histories
from franchise.models.ramachandran.weights import Weights

CHUNK = 256  # rows whose dish densities are held at once


class LinkDraw(NamedTuple):
    """Logs that are added to those of an unlinked `Draw`."""

    weights: Weights
    zone: np.ndarray  # (residue, zone, dish)
    region: np.ndarray  # (region, dish)


class Sites(NamedTuple):
    """Residues that each have one triplet, or one of two: a proline may be trans or cis."""

    triplets: np.ndarray  # (triplet, 3): residue, left and right
    forms: np.ndarray  # (site, 2): its triplets, which are mostly the same
    second: np.ndarray  # (region,): the chance of the second of two


class _Chances(NamedTuple):
    """A triplet's weights in a region are `own`, and `rest` times the normalized product."""

    shared: np.ndarray  # (draw, triplet, dish)
    own: np.ndarray  # likewise: from the customers of its restaurant, if it has one
    rest: np.ndarray  # (draw, triplet)
    residue: np.ndarray  # (triplet,)
    zone: np.ndarray  # (draw, residue, zone, dish)
    region: np.ndarray  # (draw, region, dish)
    zone_of: np.ndarray  # (region,)
    second: np.ndarray


class Conditional:
    def __init__(
        self, unlinked: Predictive, links: Sequence[LinkDraw], regions: Regions, counts: np.ndarray
    ) -> None:
        """`counts` is of the training rows, by (residue, region)."""
        self.unlinked, self.links, self.regions, self.counts = unlinked, links, regions, counts

    def chances(self, sites: Sites) -> _Chances:
        (c, a, b), draws = sites.triplets.T, self.unlinked.draws
        shared, own = np.zeros((2, len(draws), len(c), len(draws[0].dishes.mean)))
        rest = np.ones(shared.shape[:2])
        for d, (draw, link) in enumerate(zip(draws, self.links, strict=True)):
            logs = sum(w.residue[c] + w.left[c, a] + w.right[c, b] for w in (draw[2], link.weights))
            shared[d] = np.exp(logs, dtype=float)
            if draw.customers is None:
                continue
            for residue in np.unique(c):
                rows = c == residue
                counts = draw.customers.of_type(residue, *link.weights.left.shape[1:])
                counts = counts[a[rows], b[rows]]
                sizes = counts.sum(1) + draw.customers.alpha
                own[d, rows], rest[d, rows] = counts / sizes[:, None], draw.customers.alpha / sizes
        zone = np.exp([link.zone for link in self.links], dtype=float)
        region = np.exp([link.region for link in self.links], dtype=float)
        zone_of = np.array(self.regions.zone, np.int64)
        return _Chances(shared, own, rest, np.array(c, np.int64), zone, region, zone_of, sites[2])

    def at_points(self, sites: Sites, history: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """The density of one point at each site."""
        chances, blend, angles = self.chances(sites), self.regions.blend(history), on_square(angles)
        each = np.zeros((len(angles), BLENDED, 1))
        for d, draw in enumerate(self.unlinked.draws):
            for rows in _chunks(len(angles)):
                basis = dish_densities(draw.images, len(draw.dishes.mean), angles[rows])
                values = basis.T.astype(float, "C")[:, None]
                _mix(chances, d, sites.forms[rows], blend.regions[rows], values, each[rows])
        return (blend.shares() * each[..., 0]).sum(1) / len(self.links)


class Chain:
    """One sequence under a linked fit."""

    def __init__(self, model: Conditional, sites: Sites) -> None:
        self.regions, self.forms, self.chances = model.regions, sites.forms, model.chances(sites)
        self.dishes = [draw.dishes for draw in model.unlinked.draws]

    @functools.cached_property
    def _images(self) -> list[torus.Images]:
        return list(map(energy.precise_images, self.dishes))

    def energy(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (chain, site, 2) radians: each site's energy, and the gradient of a chain's sum."""
        sites, flat = len(self.forms), angles.reshape(-1, 2)
        flat = np.where(np.isfinite(flat), flat, np.nan)
        history = histories(flat, np.arange(len(flat)) % sites > 0, len(self.regions.lag_weights))
        values, gradient = np.zeros(len(flat)), np.zeros(flat.shape)
        whole = np.flatnonzero(~np.isnan(flat).any(1))
        for rows in (whole[chunk] for chunk in _chunks(len(whole))):
            values[rows], own, earlier = self._energy(rows % sites, history[rows], flat[rows])
            gradient[rows] += own
            for lag in range(history.shape[1]):
                known = ~np.isnan(history[rows, lag, 0])
                gradient[rows[known] - lag - 1] += earlier[known, lag]
        return values.reshape(angles.shape[:2]), gradient.reshape(angles.shape)

    def _energy(
        self, site: np.ndarray, history: np.ndarray, angles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With its slopes by each row's own angles, and by its history."""
        blend, each = self.regions.blend(history), np.zeros((len(site), BLENDED, 3))
        for d, images in enumerate(self._images):
            values = energy.dish_slopes(images, len(self.dishes[d].mean), angles)
            _mix(self.chances, d, self.forms[site], blend.regions, values, each)
        found = np.einsum("rm,rmv->rv", blend.shares(), each)
        density = found[:, :1] + 2.0**energy.LOWEST_BITS
        earlier = self.regions.slopes(history, blend, each[..., 0] / density)
        return -np.log(density[:, 0] / len(self.dishes)), -found[:, 1:] / density, -earlier

    def sample(self, rng: Generator, size: int, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(chain, site, 2) radians, and (chain, site) whether each took its second form.

        `held` has (site, 2) angles that take the place of the draws, or NaN.
        """
        mean, covariance = map(np.array, zip(*self.dishes, strict=True))
        factor, lags = np.linalg.cholesky(covariance), len(self.regions.lag_weights)
        angles = np.full((lags + len(self.forms), size, 2), np.nan, np.float32)
        second, every = np.zeros((len(self.forms), size), bool), np.arange(size)
        for site, forms in enumerate(self.forms):
            blend = self.regions.blend(angles[site : site + lags][::-1].swapaxes(0, 1))
            place = (blend.shares().cumsum(1)[:, :-1] < rng.random((size, 1))).sum(1)
            region, draw = blend.regions[every, place], rng.integers(len(mean), size=size)
            second[site] = (rng.random(size) < self.chances.second[region]) & (forms[0] != forms[1])
            dish = _choose(new_key(rng), self.chances, draw, forms[second[site] * 1], region)
            noise = np.einsum("pij,pj->pi", factor[draw, dish], rng.standard_normal((size, 2)))
            drawn = torus.wrap(mean[draw, dish] + noise)
            angles[lags + site] = np.where(np.isnan(held[site]), drawn, held[site])
        return angles[lags:].swapaxes(0, 1).astype(float, "C"), second.T


def _chunks(rows: int) -> list[slice]:
    return [slice(first, first + CHUNK) for first in range(0, rows, CHUNK)]


@inline
def _weigh(chances: _Chances, draw: int, triplet: int, region: int, out: np.ndarray) -> None:
    d, t, s = np.uint64(draw), np.uint64(triplet), np.uint64(region)
    c, z, total = np.uint64(chances.residue[t]), np.uint64(chances.zone_of[s]), 0.0
    for k in range(len(out)):
        weight = chances.shared[d, t, k] * chances.zone[d, c, z, k] * chances.region[d, s, k]
        out[k], total = weight, total + weight
    scale = chances.rest[d, t] / total
    for k in range(len(out)):
        out[k] = chances.own[d, t, k] + scale * out[k]


@kernel
def _mix(
    chances: _Chances,
    draw: int,
    forms: np.ndarray,
    regions: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to (row, region, value) the weighted sums of (row, value, dish)."""
    weights = np.empty(values.shape[2])
    for row, m in np.ndindex(out.shape[:2]):
        region, count = int(regions[row, m]), 1 + (forms[row, 0] != forms[row, 1])
        share = 1 - chances.second[region] * (count - 1)
        for form in range(count):
            _weigh(chances, draw, forms[row, form], region, weights)
            for v in range(values.shape[1]):
                total = 0.0
                for k in range(len(weights)):
                    total += weights[k] * values[row, v, k]
                out[row, m, v] += share * total
            share = 1 - share


@kernel
def _choose(
    key: np.uint64, chances: _Chances, draw: np.ndarray, triplet: np.ndarray, region: np.ndarray
) -> np.ndarray:
    weights, dish = np.empty(chances.shared.shape[2]), np.empty(len(draw), np.int64)
    for i in range(len(dish)):
        _weigh(chances, draw[i], triplet[i], region[i], weights)
        left, k = uniform(key, i) - weights[0], 0
        while left >= 0 and k < len(weights) - 1:
            k += 1
            left -= weights[k]
        dish[i] = k
    return dish
