"""-log p(φ, ψ) along a sequence, and its gradient: exactly, or from tables.

Both take (conformation, residue, 2) angles in units of `radians` each, and write the energy and
its gradient in those units. A residue with an angle that is not finite gets zeros.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from franchise.models.jit import inline, kernel
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Contexts, Predictive
from franchise.models.ramachandran.torus import PEAK, PHI, PHI_PHI, PHI_PSI, PSI, PSI_PSI, TURN

LOWEST_BITS = -100.0  # of an image's density, as in the fit
REACH = 12.0  # standard deviations, by which it is that low; fewer would leave a step at ±π


class Mixtures(NamedTuple):
    """The draws pooled into one mixture for each context."""

    shape: np.ndarray  # (6, image)
    dish: np.ndarray  # (image,)
    weights: np.ndarray  # (context, dish)


def pool_draws(predictive: Predictive, groups: list[Contexts]) -> Mixtures:
    """The contexts are numbered through the groups in turn."""
    draws = predictive.draws
    weights = np.block([[predictive.weights(draw, group) for draw in draws] for group in groups])
    capacity = weights.shape[1] // len(draws)
    images = [precise_images(draw.dishes) for draw in draws]
    dish = np.concatenate([found.dish + i * capacity for i, found in enumerate(images)])
    shape = np.hstack([found.shape for found in images])
    return Mixtures(shape, dish, weights / np.float32(len(draws)))


def precise_images(dishes: torus.Dishes) -> torus.Images:
    dish, shape = torus.unwrap(dishes, REACH)
    shape, means = shape.astype(float), dishes.mean[dish].T
    shape[:2] = means + TURN * np.rint((shape[:2] - means) / TURN)  # so would float32
    return torus.Images(dish, shape)


@kernel
def exact(
    mixtures: Mixtures,
    context: np.ndarray,
    radians: float,
    angles: np.ndarray,
    energy: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for i, j in np.ndindex(energy.shape):
        phi, psi = angles[i, j, 0] * radians, angles[i, j, 1] * radians
        if abs(phi + psi) < math.inf:
            density, by_phi, by_psi = _mixture(mixtures, context[j], _wrap(phi), _wrap(psi))
            scale = 2 * math.log(2) * radians / density
            energy[i, j] = -math.log(density)
            gradient[i, j, 0], gradient[i, j, 1] = scale * by_phi, scale * by_psi


@inline
def _wrap(angle: float) -> float:
    return (angle + math.pi) % TURN - math.pi


@inline
def _mixture(
    mixtures: Mixtures, context: int, phi: float, psi: float
) -> tuple[float, float, float]:
    """The density, and its slopes over -2 log 2."""
    shape, density, by_phi, by_psi = mixtures.shape, 2.0**LOWEST_BITS, 0.0, 0.0
    for image in range(shape.shape[1]):
        height, down_phi, down_psi = _image(shape, image, phi, psi)
        if height:
            height *= mixtures.weights[context, mixtures.dish[image]]
            density += height
            by_phi += height * down_phi
            by_psi += height * down_psi
    return density, by_phi, by_psi


@inline
def _image(shape: np.ndarray, image: int, phi: float, psi: float) -> tuple[float, float, float]:
    """Its density, and the slopes of its log over -2 log 2."""
    d_phi, d_psi = phi - shape[PHI, image], psi - shape[PSI, image]
    along = shape[PHI_PHI, image] * d_phi + shape[PHI_PSI, image] * d_psi
    across = shape[PSI_PSI, image] * d_psi
    bits = shape[PEAK, image] - along * along - across * across
    if bits <= LOWEST_BITS:
        return 0.0, 0.0, 0.0
    down_psi = along * shape[PHI_PSI, image] + across * shape[PSI_PSI, image]
    return math.exp(bits * math.log(2)), along * shape[PHI_PHI, image], down_psi


@kernel
def dish_slopes(images: torus.Images, capacity: int, angles: np.ndarray) -> np.ndarray:
    """(point, 3, dish): each dish's density, and its slopes by φ and ψ in radians."""
    out = np.zeros((len(angles), 3, capacity))
    for point in range(len(angles)):
        phi, psi = _wrap(angles[point, 0]), _wrap(angles[point, 1])
        for image, dish in enumerate(images.dish):
            height, down_phi, down_psi = _image(images.shape, image, phi, psi)
            if height:
                out[point, 0, dish] += height
                out[point, 1, dish] -= 2 * math.log(2) * height * down_phi
                out[point, 2, dish] -= 2 * math.log(2) * height * down_psi
    return out


def tabulate(predictive: Predictive, groups: list[Contexts], cells: int) -> np.ndarray:
    """(context, φ, ψ): coefficients of periodic cubic B-splines, padded so that no index wraps."""
    tables = []
    for group in groups:
        values = -np.log(predictive.on_grid(group, torus.grid(cells))).reshape(-1, cells, cells)
        for axis in (1, 2):
            values = ndimage.spline_filter1d(values, 3, axis, np.float32, "grid-wrap")
        tables.append(np.pad(values, [(0, 0), (1, 3), (1, 3)], "wrap"))
    return np.concatenate(tables)


@kernel
def interpolated(
    tables: np.ndarray,
    context: np.ndarray,
    radians: float,
    angles: np.ndarray,
    energy: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """The gradient is the spline's own, so a minimizer sees one smooth surface."""
    cells, turns = tables.shape[1] - 4, radians / TURN
    for first in range(0, len(energy), 1024):  # a residue's table stays in the cache for a block
        for j, c in enumerate(context):
            for i in range(first, min(first + 1024, len(energy))):
                phi, psi = angles[i, j, 0] * turns + 0.5, angles[i, j, 1] * turns + 0.5
                if abs(phi + psi) < math.inf:
                    x, y = (phi - np.floor(phi)) * cells, (psi - np.floor(psi)) * cells
                    energy[i, j], by_x, by_y = _spline(tables, np.uint64(c), x, y)
                    gradient[i, j, 0] = by_x * cells * turns
                    gradient[i, j, 1] = by_y * cells * turns


@inline
def _spline(tables: np.ndarray, c: np.uint64, x: float, y: float) -> tuple[float, float, float]:
    row, column = int(x), int(y)
    (down, down_slope), (across, across_slope) = _basis(x - row), _basis(y - column)
    value = by_x = by_y = 0.0
    for a in range(4):
        level = slope = 0.0
        for b in range(4):
            coefficient = tables[c, np.uint64(row + a), np.uint64(column + b)]
            level, slope = level + across[b] * coefficient, slope + across_slope[b] * coefficient
        value, by_x = value + down[a] * level, by_x + down_slope[a] * level
        by_y += down[a] * slope
    return value, by_x, by_y


@inline
def _basis(t: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The four cubic B-splines at `t` of the way across a cell, and their slopes."""
    s, sixth = 1 - t, 1 / 6
    heights = (
        s**3 * sixth,
        4 * sixth - t * t * (1 - t / 2),
        4 * sixth - s * s * (1 - s / 2),
        t**3 * sixth,
    )
    return heights, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)
