"""The factors by which the region of a residue's history, s in zone z, rescales its weights.

    link[c, s, k] = single[z, k] · pair[c, z, k] · region[s, k]

The first two are a `Side`, and `region` has the prior of a `single`. A *context* is a triplet in
a region. As in `joint`, an auxiliary for each context makes every factor conjugate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import gamma_draw
from franchise.models.jit import kernel
from franchise.models.ramachandran import joint
from franchise.models.ramachandran.joint import Joint, Side
from franchise.models.ramachandran.regions import Regions
from franchise.models.ramachandran.tiles import Residues
from franchise.models.ramachandran.weights import Weights, move_factors
from franchise.models.tags import stored

LOOSE = Joint(stiffness=(2.0, 1.5))  # angles say more than names do
LEAST_LINK, LEAST_WEIGHT = 1e-12, 1e-20  # so that their product is a normal float32


class RegionCounts(NamedTuple):
    """The contexts that one residue type's rows have, in order of their neighbors."""

    pair: np.ndarray  # uint16: left · neighbors + right
    region: np.ndarray  # uint16
    rows: np.ndarray  # int32

    @classmethod
    def of(cls, rows: Residues, region: np.ndarray, neighbors: int) -> "RegionCounts":
        pair = rows.left.astype(int) * neighbors + rows.right
        keys, sizes = np.unique(pair << 16 | region, return_counts=True)
        return cls((keys >> 16).astype(np.uint16), keys.astype(np.uint16), sizes.astype(np.int32))


@stored("ramachandran/link", 1)
class LinkState(NamedTuple):
    zones: Side  # with zones in the place of neighbors
    region: np.ndarray  # (region, 1, dish)
    stiffness: np.ndarray  # (region,)

    def regroup(self, residue: np.ndarray, shares: np.ndarray) -> "LinkState":
        region = move_factors(self.region, residue.sum(0), shares)
        return LinkState(self.zones.regroup(residue, shares), region, self.stiffness)


class Exposures(NamedTuple):
    """Serves as the `Auxiliaries` of triplets, each of which is here one number for each dish."""

    u: np.ndarray  # (residue, left, right, dish), float32: u · link, summed over regions

    def over_right(self, factors: np.ndarray) -> np.ndarray:
        return np.einsum("clrk,crk->clk", self.u, factors.astype(np.float32)).astype(float)

    def over_left(self, factors: np.ndarray) -> np.ndarray:
        return np.einsum("clrk,clk->crk", self.u, factors.astype(np.float32)).astype(float)


@dataclass(frozen=True)
class Link:
    regions: Regions
    contexts: dict[int, RegionCounts]  # by residue type
    prior: Joint = LOOSE

    def start(self, residues: int, dishes: int) -> LinkState:
        zone = self.regions.zone
        zones = self.prior.even_side(residues, zone[-1] + 1, dishes)
        stiffness = np.full(len(zone), self.prior.stiffness[0])
        return LinkState(zones, np.ones((len(zone), 1, dishes)), stiffness)

    def product(self, zones: np.ndarray, region: np.ndarray) -> np.ndarray:
        """(region, dish), from one type's (zone, dish) factors and the (region, dish) ones."""
        product = zones.astype(np.float32)[self.regions.zone]
        product *= region.astype(np.float32, copy=False)
        return np.maximum(product, LEAST_LINK, out=product)

    def update(
        self,
        rng: Generator,
        state: LinkState,
        weights: Weights,
        live: np.ndarray,
        counts: tuple[np.ndarray, np.ndarray],
    ) -> tuple[LinkState, Exposures, float]:
        """From (residue, zone, dish) and (region, dish) counts of seats among the `live` slots.

        Also return what the other factors' update needs, and the log of the rows' total weights.
        """
        u, exposure, log_totals = self._draw_auxiliaries(rng, state, weights.take(live), live)
        by_zone, by_region = (np.zeros(x.shape) for x in counts)
        region = np.take(state.region[:, 0], live, 1).astype(np.float32)
        for c, own in exposure.items():
            by_zone[c][:, live] = self.regions.sum_by_zone(own * region)
        zones = self.prior.draw_side(rng, state.zones, counts[0], by_zone)
        factors = np.take(zones.factors(), live, 2).astype(np.float32)
        by_region[:, live] = sum(own * factors[c][self.regions.zone] for c, own in exposure.items())
        drawn = joint.draw_factors(
            rng,
            counts[1][:, None].copy(),
            by_region[:, None].copy(),
            state.region,
            state.stiffness,
            self.prior.stiffness,
            joint.SINGLE_CHANCES,
            joint.IDLE_EXPOSURE,
        )
        state = LinkState(zones, *drawn)
        return state, self._expose(state, u, weights), log_totals

    def _draw_auxiliaries(
        self, rng: Generator, state: LinkState, weights: Weights, live: np.ndarray
    ) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray], float]:
        """By type: each context's u, and the (region, live dish) counts expected at a link of 1."""
        zones = np.take(state.zones.factors(), live, 2)
        region = np.take(state.region[:, 0], live, 1).astype(np.float32)
        u, exposure, log_totals = {}, {}, 0.0
        for c, contexts in self.contexts.items():
            left, right = weights.left[c] * weights.residue[c], weights.right[c]
            link = self.product(zones[c], region)
            u[c], exposure[c], logs = _draw_contexts(rng, contexts, left, right, link)
            log_totals += logs
        return u, exposure, log_totals

    def _expose(self, state: LinkState, u: dict[int, np.ndarray], weights: Weights) -> Exposures:
        residues, neighbors, dishes = weights.left.shape
        zones, region = state.zones.factors(), state.region[:, 0].astype(np.float32)
        sums = np.zeros((residues, neighbors**2, dishes), np.float32)
        for c, contexts in self.contexts.items():
            _sum_regions(contexts, u[c], self.product(zones[c], region), sums[c])
        return Exposures(sums.reshape(residues, neighbors, neighbors, dishes))


@kernel
def _draw_contexts(
    rng: Generator, contexts: RegionCounts, left: np.ndarray, right: np.ndarray, link: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    u, exposure = np.empty(len(contexts.rows), np.float32), np.zeros_like(link)
    weights, last, log_totals = np.empty(link.shape[1], np.float32), -1, 0.0
    for i, rows in enumerate(contexts.rows):
        s, total = contexts.region[i], np.float32(0.0)
        if contexts.pair[i] != last:
            last = contexts.pair[i]
            a, b = last // len(left), last % len(left)
            for k in range(len(weights)):
                weights[k] = max(left[a, k] * right[b, k], LEAST_WEIGHT)
        for k in range(len(weights)):
            total += weights[k] * link[s, k]
        u[i] = own = np.float32(gamma_draw(rng, float(rows)) / total)
        for k in range(len(weights)):
            exposure[s, k] += own * weights[k]
        log_totals += rows * math.log(total)
    return u, exposure, log_totals


@kernel
def _sum_regions(contexts: RegionCounts, u: np.ndarray, link: np.ndarray, out: np.ndarray) -> None:
    for i, own in enumerate(u):
        pair, s = contexts.pair[i], contexts.region[i]
        for k in range(link.shape[1]):
            out[pair, k] += own * link[s, k]
