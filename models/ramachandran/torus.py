"""Dishes: correlated normal densities, wrapped around the torus of (φ, ψ) in radians.

    mean        ~ Uniform(torus)
    covariance  ~ InverseWishart(DEGREES, scale · I), cut off at WIDEST in either angle
    angles      = Normal(mean, covariance), modulo 2π

On the square [-π, π]² a wrapped normal is a sum of plain ones, its *images*, a whole number of
turns apart. Seating a point at an image draws its dish and its winding numbers at once, and
given those the prior is conjugate.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.choice import whole_lanes
from franchise.models.jit import inline, kernel
from franchise.models.lanes import Lanes, load
from franchise.models.tags import stored

TURN = 2 * math.pi
DEGREES = 3.0
WIDEST = 1.5  # a standard deviation; wider dishes are nearly flat, and need ever more images
REACH = 7.0  # standard deviations to the farthest image kept; the rest hold under 1e-10

# Rows of `Images.shape`. In bits, an image's log density is
# PEAK - (PHI_PHI·dφ + PHI_PSI·dψ)² - (PSI_PSI·dψ)², at a distance (dφ, dψ) from (PHI, PSI).
PHI, PSI, PHI_PHI, PHI_PSI, PSI_PSI, PEAK = range(6)
NO_MASS = -1e4  # as a peak

# Columns of the moments: sums over a dish's points of 1, dφ, dψ, dφ², dφ·dψ and dψ².
MOMENTS = 6


@stored("ramachandran/dishes", 1)
class Dishes(NamedTuple):
    mean: np.ndarray  # (dish, 2)
    covariance: np.ndarray  # (dish, 2, 2)

    def take(self, dishes: np.ndarray | list[int]) -> "Dishes":
        return Dishes(self.mean[dishes], self.covariance[dishes])


@stored("ramachandran/images", 1)
class Images(NamedTuple):
    """Padded to whole lanes with images that have no mass."""

    dish: np.ndarray  # (image,)
    shape: np.ndarray  # (6, image), float32


def wrap(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % TURN - np.pi


def grid(cells: int, offset: float = 0.0) -> np.ndarray:
    """(cells², 2) evenly spaced points from -π on, with ψ fastest. `offset` counts cells."""
    axis = (np.arange(cells) + offset) * TURN / cells - np.pi
    return np.stack(np.meshgrid(axis, axis, indexing="ij"), -1).reshape(-1, 2)


def cell_of(angles: np.ndarray, cells: int) -> np.ndarray:
    """Each point's cell in a square grid over the torus, numbered with ψ fastest."""
    return (np.floor((angles + np.pi) * (cells / TURN)).astype(int) % cells) @ [cells, 1]


@inline
def log2_density(shape: np.ndarray, image: int, phi: Lanes, psi: Lanes) -> Lanes:
    """Of one point under the lanes of images that start at `image`."""
    d_phi, d_psi = phi - load(shape, (PHI, image)), psi - load(shape, (PSI, image))
    return load(shape, (PEAK, image)) - distance(shape, image, d_phi, d_psi)


@inline
def distance(shape: np.ndarray, image: int, d_phi: Lanes, d_psi: Lanes) -> Lanes:
    """The bits by which the density falls at a step away from each image's peak."""
    along = load(shape, (PHI_PHI, image)) * d_phi + load(shape, (PHI_PSI, image)) * d_psi
    across = load(shape, (PSI_PSI, image)) * d_psi
    return along * along + across * across


@inline
def _turns(mean: float, variance: float, deviations: float) -> range:
    """The winding numbers whose image comes within reach of [-π, π]."""
    reach = math.pi + deviations * math.sqrt(variance)
    return range(math.ceil((-reach - mean) / TURN), math.floor((reach - mean) / TURN) + 1)


def unwrap(dishes: Dishes, reach: float = REACH) -> Images:
    """List the images of every dish that reach the square."""
    return _unwrap(dishes, reach)


@kernel
def _unwrap(dishes: Dishes, reach: float) -> Images:
    mean, covariance = dishes
    found = [
        (k, mean[k, 0] + TURN * i, mean[k, 1] + TURN * j)
        for k in range(len(mean))
        for i in _turns(mean[k, 0], covariance[k, 0, 0], reach)
        for j in _turns(mean[k, 1], covariance[k, 1, 1], reach)
    ]
    size = whole_lanes(len(found))
    dish, shape = np.zeros(size, np.int64), np.ones((6, size), np.float32)
    shape[PEAK] = NO_MASS
    bits = 0.5 / math.log(2)
    for image, (k, phi, psi) in enumerate(found):
        slope = covariance[k, 0, 1] / covariance[k, 1, 1]
        residual = covariance[k, 0, 0] - slope * covariance[k, 0, 1]
        dish[image], shape[PHI, image], shape[PSI, image] = k, phi, psi
        shape[PHI_PHI, image] = math.sqrt(bits / residual)
        shape[PHI_PSI, image] = -slope * math.sqrt(bits / residual)
        shape[PSI_PSI, image] = math.sqrt(bits / covariance[k, 1, 1])
        shape[PEAK, image] = -math.log2(TURN * math.sqrt(residual * covariance[k, 1, 1]))
    return Images(dish, shape)


@inline
def add_moments(moments: np.ndarray, dish: np.uint64, d_phi: float, d_psi: float) -> None:
    moments[dish, 0] += 1
    moments[dish, 1] += d_phi
    moments[dish, 2] += d_psi
    moments[dish, 3] += d_phi * d_phi
    moments[dish, 4] += d_phi * d_psi
    moments[dish, 5] += d_psi * d_psi


@inline
def _inverse_wishart(
    rng: Generator, degrees: float, a: float, b: float, c: float
) -> tuple[float, float, float]:
    """Draw with scale matrix [[a, b], [b, c]], as a regression of ψ on φ."""
    variance = a / rng.chisquare(degrees - 1)
    residual = (c - b * b / a) / rng.chisquare(degrees)
    slope = b / a + math.sqrt(residual / a) * rng.standard_normal()
    return variance, slope * variance, residual + slope * slope * variance


@kernel
def draw_dishes(rng: Generator, dishes: Dishes, moments: np.ndarray, scale: float) -> Dishes:
    """Draw each dish given the moments of its points about its present mean."""
    mean, covariance = dishes.mean.copy(), dishes.covariance.copy()
    for k in range(len(mean)):
        n, x, y, xx, xy, yy = moments[k]
        share = 1 / max(n, 1.0)
        a, b, c = _inverse_wishart(
            rng,
            DEGREES + max(n - 1, 0.0),  # the mean is integrated out
            scale + xx - x * x * share,
            xy - x * y * share,
            scale + yy - y * y * share,
        )
        if max(a, c) <= WIDEST**2:  # Metropolis-Hastings, proposing from the uncut posterior
            covariance[k, 0, 0], covariance[k, 1, 1] = a, c
            covariance[k, 0, 1] = covariance[k, 1, 0] = b
        a, b, c = covariance[k, 0, 0], covariance[k, 0, 1], covariance[k, 1, 1]
        if n > 0:
            step = math.sqrt(a * share) * rng.standard_normal()
            rest = math.sqrt((c - b * b / a) * share) * rng.standard_normal()
            phi, psi = mean[k, 0] + x * share + step, mean[k, 1] + y * share + b / a * step + rest
        else:
            phi, psi = TURN * rng.random(), TURN * rng.random()
        mean[k, 0], mean[k, 1] = (phi + math.pi) % TURN - math.pi, (psi + math.pi) % TURN - math.pi
    return Dishes(mean, covariance)
