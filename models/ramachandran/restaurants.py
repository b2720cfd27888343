"""One more level: each triplet of each group is a restaurant, around the weights of `families`.

    own[g, l, c, r]  ~ Dirichlet(triplet_alpha · weights(· | g, l, c, r))
    triplet_alpha    ~ Gamma(1, 0.1)

In a protein family a triplet is mostly one position, whose rows repeat each other. With this level
they count as a few tables in the weights above, which therefore stay good for other triplets.

`own` is integrated out, so rows are seated in turn, and a shard holds whole residue types.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key, uniform
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.jit import inline, kernel
from franchise.models.ramachandran import families, torus
from franchise.models.ramachandran.density import CHUNK, dish_densities
from franchise.models.ramachandran.families import Families
from franchise.models.ramachandran.model import Shard, View
from franchise.models.ramachandran.tiles import Residues
from franchise.models.ramachandran.torus import NO_MASS, PEAK, Images
from franchise.models.ramachandran.weights import Weights
from franchise.models.tags import stored

Seats = dict[int, np.ndarray]  # by type: each row's slot
ENTRIES = "own_group", "own_triplet", "own_slot", "own_count"  # the rows of `State.customers`


@stored("ramachandran/restaurants", 1)
class State(NamedTuple):
    above: families.State
    triplet_alpha: float
    customers: np.ndarray  # (4, entry): the counts that are not 0, as `ENTRIES` names them


class Restaurants:
    rounds = 1

    def __init__(self, above: Families, alpha: Concentration = Concentration(rate=0.1)) -> None:
        self.above, self.alpha = above, alpha

    def start(self, rng: Generator) -> State:
        return State(self.above.start(rng), self.alpha.start(10.0), np.zeros((4, 0), np.int32))

    def share(self, state: State, shard: int) -> tuple[View, float]:
        return self.above.share(state.above, shard), state.triplet_alpha

    def sweep(
        self, rng: Generator, shard: Shard, local: Seats | None, shared: tuple[View, float]
    ) -> tuple[Seats, tuple]:
        (view, alpha), seats, entries, log_density = shared, Seats(), {}, 0.0
        moments = np.zeros((len(view.live), torus.MOMENTS))
        place = np.full(self.above.capacity, -1)
        place[view.live] = np.arange(len(view.live))
        for key, (rows, *_) in shard.items():
            dish = place[local[key]] if local else np.full(len(rows.left), -1)
            entries[key], found = _seat(
                rng, rows, view.images, view.weights[key], alpha, dish, moments
            )
            seats[key], log_density = view.live[dish], log_density + found
        return seats, (entries, moments, log_density)

    def update(self, rng: Generator, state: State, statistics: tuple, tuned: float) -> State:
        (entries, moments, log_density), sizes = statistics, self.above.by_group
        (_, residues, neighbors, _), live = sizes.shape, state.above.view.live
        by_type, tables, customers = {}, np.zeros(sizes.shape), []
        seated = np.zeros_like(state.above.seated)
        for key, (pair, dish, count, opened) in sorted(entries.items()):
            (group, c), sides = divmod(key, residues), np.divmod(pair, neighbors)
            by_type[key] = np.zeros((2, neighbors, len(live)), np.int32)
            for counts, side in zip(by_type[key], sides, strict=True):
                np.add.at(counts, (side, dish), opened)
            np.add.at(tables[group, c], sides, opened)
            np.add.at(seated[c], live[dish], count)
            customers.append(
                [np.full_like(pair, group), c * neighbors**2 + pair, live[dish], count]
            )
        alpha = self.alpha.draw(rng, state.triplet_alpha, tables.sum(), sizes[sizes > 0])
        above = self.above.given(rng, state.above, (by_type, moments, 0.0), tables, tuned)
        above = above._replace(seated=seated, log_likelihood=log_density)
        return State(above, alpha, np.hstack(customers).astype(np.int32))

    def sizes(self, state: State) -> np.ndarray:
        return self.above.sizes(state.above)

    def trace(self, state: State) -> dict[str, float]:
        sizes = self.sizes(state)
        new_share = sizes[self.above.inherited :].sum() / max(sizes.sum(), 1)
        own = {"triplet_alpha": state.triplet_alpha, "new_share": new_share}
        return self.above.trace(state.above) | own

    def draw(self, state: State) -> dict[str, np.ndarray]:
        live = state.above.view.live
        group, triplet, slot, count = state.customers[:, np.isin(state.customers[2], live)]
        entries = group, triplet, np.searchsorted(live, slot).astype(np.int32), count
        own: dict = dict(
            zip(ENTRIES, entries, strict=True), own_alpha=np.array(state.triplet_alpha)
        )
        return self.above.draw(state.above) | own

    def describe(self, state: State) -> dict[str, np.ndarray]:
        return self.above.describe(state.above)


def _seat(
    rng: Generator,
    rows: Residues,
    images: Images,
    weights: Weights,
    alpha: float,
    dish: np.ndarray,
    moments: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Seat one type's rows anew, changing `dish`, where -1 is no seat, and adding to `moments`.

    Return (4, entry) pairs of neighbors, dishes, customers and tables; and the sum of each row's
    log density given the others.
    """
    neighbors, dishes = weights.left.shape
    pairs, which = np.unique(rows.left.astype(int) * neighbors + rows.right, return_inverse=True)
    mass = weights.residue * weights.left[pairs // neighbors] * weights.right[pairs % neighbors]
    mass *= alpha / mass.sum(1, keepdims=True)
    counts = np.zeros(mass.shape)
    np.add.at(counts, (which[dish >= 0], dish[dish >= 0]), 1.0)
    log_density = 0.0
    for first in range(0, len(dish), CHUNK):
        run = slice(first, first + CHUNK)
        densities = np.ascontiguousarray(dish_densities(images, dishes, rows.angles[run]).T)
        log_density += _seat_in_turn(new_key(rng), densities, which[run], mass, counts, dish[run])
    _add_moments(new_key(rng), images, rows.angles, dish, moments)
    used = np.nonzero(counts)
    tables = table_counts(rng, counts[used], mass[used])
    log_density -= np.log(counts.sum(1)[which] - 1 + alpha).sum()
    return np.array([pairs[used[0]], used[1], counts[used], tables], np.int64), log_density


@kernel
def _seat_in_turn(
    key: np.uint64,
    densities: np.ndarray,
    restaurant: np.ndarray,
    mass: np.ndarray,
    counts: np.ndarray,
    dish: np.ndarray,
) -> float:
    sums, log_total = np.empty(mass.shape[1]), 0.0
    for row, j in enumerate(restaurant):
        if dish[row] >= 0:
            counts[j, dish[row]] -= 1
        total = 0.0
        for k in range(len(sums)):
            total += (mass[j, k] + counts[j, k]) * densities[row, k]
            sums[k] = total
        dish[row] = min(np.searchsorted(sums, uniform(key, row) * total, "right"), len(sums) - 1)
        counts[j, dish[row]] += 1
        log_total += math.log(total)
    return log_total


@kernel
def _add_moments(
    key: np.uint64, images: Images, angles: np.ndarray, dish: np.ndarray, moments: np.ndarray
) -> None:
    """Draw each row's winding numbers, among the images of its dish, which lie together."""
    owners = images.dish[: np.count_nonzero(images.shape[PEAK] != NO_MASS)]
    edges, sums = np.searchsorted(owners, np.arange(len(moments) + 1)), np.empty(len(owners))
    for row, k in enumerate(dish):
        total, image = 0.0, edges[k]
        for other in range(edges[k], edges[k + 1]):
            total += _height(images.shape, other, angles[row, 0], angles[row, 1])
            sums[other] = total
        target = uniform(key, row) * total
        while image < edges[k + 1] - 1 and sums[image] <= target:
            image += 1
        d_phi = np.float64(angles[row, 0] - images.shape[torus.PHI, image])
        d_psi = np.float64(angles[row, 1] - images.shape[torus.PSI, image])
        torus.add_moments(moments, np.uint64(k), d_phi, d_psi)


@inline
def _height(shape: np.ndarray, image: int, phi: float, psi: float) -> float:
    """An image's density, up to a factor that those of one dish share."""
    d_phi, d_psi = phi - shape[torus.PHI, image], psi - shape[torus.PSI, image]
    along = shape[torus.PHI_PHI, image] * d_phi + shape[torus.PHI_PSI, image] * d_psi
    across = shape[torus.PSI_PSI, image] * d_psi
    return 2.0 ** -np.float64(along * along + across * across)
