"""Seat every residue at a dish, given the dishes and weights.

    p(image of dish k) ∝ residue[c, k] · left[c, l, k] · right[c, r, k] · Normal(angles | image)

Linked rows have one more factor, link[region, k].

A tile's points are weighed against its short menu. The *slack*, a bound on the mass of all other
images, stands in for those. Only a point that falls in the slack has them weighed, so the draw is
exact however loose the bound is.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models import choice
from franchise.models.draws import uniform
from franchise.models.jit import inline, kernel, uint16
from franchise.models.lanes import WIDTH, exp2, load, spread, store
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.menu import Menu, Menus, shorten, write_menus
from franchise.models.ramachandran.tiles import Tiles
from franchise.models.ramachandran.torus import PEAK, PHI, PSI, Images
from franchise.models.ramachandran.weights import Weights

CUTOFF = 0.0005  # trades the length of menus against the chance of the slack; only speed changes
BATCH = 8  # few enough that the product of their masses stays within a float

NO_LINK = np.zeros((0, 0), np.float32)

Point = tuple[int, int, int, float, float]  # left neighbor, right neighbor, region, φ, ψ


class Seated(NamedTuple):
    left: np.ndarray  # (left neighbor, dish): counts
    right: np.ndarray  # (right neighbor, dish)
    region: np.ndarray  # (region, dish)
    moments: np.ndarray  # (dish, 6), about the dish's mean
    log_mass: np.ndarray  # (1,): the points' log density, before weights are normalized


class _Batch(NamedTuple):
    sums: np.ndarray  # (point + 1, image); the last row is for far images
    mass: np.ndarray  # (point,): of the near images
    target: np.ndarray  # (point,): uniform up to mass + slack
    image: np.ndarray  # (point,)


@kernel
def seat(
    key: np.uint64, tiles: Tiles, images: Images, weights: Weights, link: np.ndarray, cutoff: float
) -> Seated:
    """Seat the tiles of one residue type, whose rows `weights` and `link` hold."""
    menus = write_menus(images, weights, link)
    sums = np.empty((BATCH + 1, len(images.dish)), np.float32)
    batch = _Batch(sums, np.empty(BATCH), np.empty(BATCH), np.empty(BATCH, np.uint32))
    counts = np.zeros(weights.left.shape, np.int32)
    moments = np.zeros((len(weights.residue), torus.MOMENTS))
    seated = Seated(counts, counts.copy(), np.zeros(link.shape, np.int32), moments, np.zeros(1))
    _seat_tiles(key, tiles, images, cutoff, menus, batch, seated)
    return seated


@inline
def _seat_tiles(
    key: np.uint64,
    tiles: Tiles,
    images: Images,
    cutoff: float,
    menus: Menus,
    batch: _Batch,
    seated: Seated,
) -> None:
    _, edges, low, high, _ = tiles
    for tile in range(len(low)):
        box = low[tile, 0], high[tile, 0], low[tile, 1], high[tile, 1]
        near, slack = shorten(menus, box, cutoff)
        for first in range(edges[tile], edges[tile + 1], BATCH):
            # Each step runs over a batch, so that the CPU overlaps the points' long waits.
            count = min(BATCH, edges[tile + 1] - first)
            for i in range(count):
                _weigh(menus.short, near, _point(tiles, first + i), batch.sums, i)
                batch.target[i] = uniform(key, 2 * (first + i))
            seated.log_mass[0] += _seat_near(menus, near, slack, batch, count)
            for i in range(count):
                point = _point(tiles, first + i)
                if batch.target[i] >= batch.mass[i]:
                    again = uniform(key, 2 * (first + i) + 1)
                    seated.log_mass[0] += _seat_in_slack(again, menus, near, slack, batch, i, point)
                _count(seated, images, batch.image[i], point)


@inline
def _point(tiles: Tiles, row: int) -> Point:
    rows, at = tiles.rows, np.uint64(row)
    region = tiles.region[at] if len(tiles.region) else uint16(0)
    return rows.left[at], rows.right[at], region, rows.angles[at, 0], rows.angles[at, 1]


@inline
def _weigh(menu: Menu, size: int, point: Point, sums: np.ndarray, row: int) -> None:
    if len(menu.link):  # The loop is inlined twice, since a branch inside it slows every sweep.
        _add_up(menu, size, point, sums, row, True)
    else:
        _add_up(menu, size, point, sums, row, False)


@inline
def _add_up(menu: Menu, size: int, point: Point, sums: np.ndarray, row: int, linked: bool) -> None:
    left, right, region, phi, psi = point
    weights = spread(0.0)
    for image in range(0, size, WIDTH):
        density = exp2(torus.log2_density(menu.shape, image, spread(phi), spread(psi)))
        factor = load(menu.left, (left, image)) * load(menu.right, (right, image))
        if linked:
            factor = factor * load(menu.link, (region, image))
        weights = weights + density * factor
        store(sums, (row, image), weights)


@inline
def _seat_near(menus: Menus, near: int, slack: float, batch: _Batch, count: int) -> float:
    """Seat a weighed batch on the short menu, and return the log of its mass there."""
    product = 1.0
    for i in range(count):
        batch.mass[i] = max(choice.mass(batch.sums, i, near), 1e-36)
        batch.target[i] *= batch.mass[i] + slack
        product *= batch.mass[i]
    for i in range(count):
        batch.image[i] = menus.order[np.uint64(choice.find(batch.sums, i, near, batch.target[i]))]
    return math.log(product)


@inline
def _seat_in_slack(
    again: float, menus: Menus, near: int, slack: float, batch: _Batch, i: int, point: Point
) -> float:
    """Seat a point anew, going far often enough that its chance in all is far / (mass + far).

    Return what makes up, on average, for the far mass that other points leave out of `log_mass`.
    """
    mass, size = batch.mass[i], len(menus.order)
    _weigh_far(menus, near, point, batch.sums)
    far = choice.mass(batch.sums, BATCH, size)
    if (batch.target[i] - mass) * (mass + far) < far * (mass + slack):
        batch.image[i] = choice.find(batch.sums, BATCH, size, again * far)
    else:
        batch.image[i] = menus.order[choice.find(batch.sums, i, near, again * mass)]
    return math.log1p(far / mass) * (mass + slack) / slack


@inline
def _weigh_far(menus: Menus, near: int, point: Point, sums: np.ndarray) -> None:
    """Weigh the full menu with the near images struck off."""
    (full, short, order, _, dish, link), (left, right, region, phi, psi) = menus, point
    for image in range(len(dish) if len(link) else 0):
        full.link[0, image] = link[region, np.uint64(dish[image])]
    for place in range(near):
        full.shape[PEAK, order[place]] = torus.NO_MASS
    _weigh(full, len(order), (left, right, uint16(0), phi, psi), sums, BATCH)
    for place in range(near):
        full.shape[PEAK, order[place]] = short.shape[PEAK, place]


@inline
def _count(seated: Seated, images: Images, image: int, point: Point) -> None:
    left, right, region, phi, psi = point
    dish = np.uint64(images.dish[image])
    seated.left[left, dish] += 1
    seated.right[right, dish] += 1
    if len(seated.region):
        seated.region[region, dish] += 1
    d_phi, d_psi = phi - images.shape[PHI, image], psi - images.shape[PSI, image]
    torus.add_moments(seated.moments, dish, np.float64(d_phi), np.float64(d_psi))
