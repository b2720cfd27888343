"""The images that matter in one box of angles, with a bound on all the others."""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.choice import whole_lanes
from franchise.models.jit import inline, kernel
from franchise.models.lanes import WIDTH, Lanes, exp2, greater, lesser, load, spread, store, total
from franchise.models.ramachandran.torus import (
    NO_MASS,
    PEAK,
    PHI,
    PHI_PHI,
    PHI_PSI,
    PSI,
    PSI_PSI,
    Images,
    distance,
)
from franchise.models.ramachandran.weights import Weights

Box = tuple[float, float, float, float]  # least φ, greatest φ, least ψ, greatest ψ


class Menu(NamedTuple):
    """Images with one residue type's weights. The factors are at most 1."""

    shape: np.ndarray  # (6, image), as in `Images`, with the weight in the peak
    left: np.ndarray  # (neighbor, image)
    right: np.ndarray
    link: np.ndarray  # (region, image), with no regions unless the rows are linked


class Menus(NamedTuple):
    full: Menu  # whose `link` has room for only one region's factors
    short: Menu  # the near images of the present box, at its start
    order: np.ndarray  # (image,): places in `full`, near images first
    bound: np.ndarray  # (image,): highest weighted density in the present box
    dish: np.ndarray  # (image,)
    link: np.ndarray  # (region, dish)


@kernel
def write_menus(images: Images, weights: Weights, link: np.ndarray) -> Menus:
    """`weights` holds the rows of one residue type, `scaled`."""
    shape = images.shape.copy()
    for image, k in enumerate(images.dish):
        shape[PEAK, image] += math.log2(weights.residue[k])
    left, right = _by_image(weights.left, images.dish), _by_image(weights.right, images.dish)
    full = Menu(shape, left, right, _by_image(link[:1], images.dish))
    for image, peak in enumerate(images.shape[PEAK]):
        if peak == NO_MASS:  # padding, to which the floor of `exp2` would give a chance
            full.left[:, image] = 0.0
    by_region = np.empty((len(link), len(images.dish)), np.float32)
    short = Menu(np.empty_like(shape), np.empty_like(left), np.empty_like(right), by_region)
    order = np.empty(len(images.dish), np.uint32)
    return Menus(full, short, order, np.empty_like(shape[0]), images.dish, link)


@kernel
def _by_image(factors: np.ndarray, dish: np.ndarray) -> np.ndarray:
    columns = np.empty((len(factors), len(dish)), np.float32)
    for row in range(len(factors)):
        for image in range(len(dish)):
            columns[row, image] = factors[row, np.uint64(dish[image])]
    return columns


@inline
def shorten(menus: Menus, box: Box, cutoff: float) -> tuple[int, float]:
    """Copy to the short menu the images that can reach `cutoff` of the box's least density.

    Return their number, in whole lanes, and the sum of the others' bounds.
    """
    full, short, order, bound, dish, link = menus
    threshold = cutoff * _bound_images(full.shape, box, bound)
    near, far = 0, len(bound) - 1
    for image in range(len(bound)):  # written to both ends, to spare a branch
        order[np.uint64(near)] = order[np.uint64(far)] = image
        is_near = bound[image] >= threshold
        near, far = near + is_near, far - (not is_near)
    near = whole_lanes(max(near, 1))
    _copy_columns(full.shape, order, near, short.shape)
    _copy_columns(full.left, order, near, short.left)
    _copy_columns(full.right, order, near, short.right)
    for region in range(len(link)):
        for place in range(near):
            short.link[region, place] = link[region, np.uint64(dish[order[place]])]
    for place in range(near):
        bound[order[place]] = 0
    slack = spread(0.0)
    for image in range(0, len(bound), WIDTH):
        slack = slack + load(bound, (image,))
    return near, total(slack)


@inline
def _copy_columns(source: np.ndarray, order: np.ndarray, count: int, target: np.ndarray) -> None:
    for place in range(count):
        column = order[place]
        for row in range(len(source)):
            target[row, place] = source[row, column]


@inline
def _bound_images(shape: np.ndarray, box: Box, bound: np.ndarray) -> float:
    """Fill `bound` with each image's highest density in a box, and sum their lowest."""
    least = spread(0.0)
    for image in range(0, len(bound), WIDTH):
        phi, psi = load(shape, (PHI, image)), load(shape, (PSI, image))
        around = box[0] - phi, box[1] - phi, box[2] - psi, box[3] - psi
        peak = load(shape, (PEAK, image))
        store(bound, (image,), exp2(peak - _nearest(shape, image, around)))
        least = least + exp2(peak - _farthest(shape, image, around))
    return total(least)


@inline
def _nearest(shape: np.ndarray, image: int, around: tuple[Lanes, ...]) -> Lanes:
    """The highest point lies on one of the two lines through the box that are nearest the peak."""
    west, east, south, north = around
    a, b = load(shape, (PHI_PHI, image)), load(shape, (PHI_PSI, image))
    c = load(shape, (PSI_PSI, image))
    phi, psi = _clip(spread(0.0), west, east), _clip(spread(0.0), south, north)
    best_psi = _clip(0 - phi * a * b / (b * b + c * c), south, north)
    best_phi = _clip(0 - psi * b / a, west, east)
    return lesser(distance(shape, image, phi, best_psi), distance(shape, image, best_phi, psi))


@inline
def _farthest(shape: np.ndarray, image: int, around: tuple[Lanes, ...]) -> Lanes:
    west, east, south, north = around
    return greater(
        greater(distance(shape, image, west, south), distance(shape, image, west, north)),
        greater(distance(shape, image, east, south), distance(shape, image, east, north)),
    )


@inline
def _clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return lesser(greater(value, low), high)
