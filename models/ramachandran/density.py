"""The posterior predictive density: the mean of the kept draws' mixtures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.choice import whole_lanes
from franchise.models.jit import float32, inline, kernel
from franchise.models.lanes import WIDTH, exp2, load, spread, store, total
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.torus import Dishes, Images
from franchise.models.ramachandran.weights import Weights

CHUNK = 1024  # points whose dish densities are held at once


class Customers(NamedTuple):
    """The training rows in each triplet's own restaurant, if it has one (`restaurants`)."""

    triplet: np.ndarray  # (entry,): a place in the flattened (residue, left, right)
    dish: np.ndarray
    rows: np.ndarray
    alpha: float

    def of_type(self, residue: int, neighbors: int, dishes: int) -> np.ndarray:
        """(left, right, dish)"""
        counts, own = np.zeros((neighbors**2, dishes)), self.triplet // neighbors**2 == residue
        np.add.at(counts, (self.triplet[own] % neighbors**2, self.dish[own]), self.rows[own])
        return counts.reshape(neighbors, neighbors, dishes)


class Draw(NamedTuple):
    dishes: Dishes
    images: Images
    log_weights: Weights
    customers: Customers | None = None

    @classmethod
    def of(cls, dishes: Dishes, log_weights: Weights) -> "Draw":
        dishes = Dishes(*(np.array(x, float) for x in dishes))
        return cls(dishes, torus.unwrap(dishes), log_weights)


class Contexts(NamedTuple):
    """Triplets around one residue type. The last neighbor is an unknown one."""

    residue: Mapping[int, float]  # one type, or the shares of those that it may be
    left: np.ndarray  # (context,)
    right: np.ndarray


class Predictive:
    def __init__(self, draws: Sequence[Draw], triplets: np.ndarray) -> None:
        """`triplets` counts the training rows. An unknown neighbor is averaged over by them."""
        self.draws, self.triplets = draws, triplets
        known = triplets[:, :-1, :-1]
        left, right = triplets.sum(2)[:, :-1] + 1, triplets.sum(1)[:, :-1] + 1
        usual = left[:, :, None] * right[:, None]  # stands in where a triplet is rare or unseen
        self.frequency = known + 100 * usual / usual.sum((1, 2), keepdims=True)

    def weights(self, draw: Draw, contexts: Contexts) -> np.ndarray:
        """(context, dish): each context's normalized weights in one draw."""
        shares, a, b = contexts
        of_type = self._weights if draw.customers is None else self._own_weights
        mixed = sum(share * of_type(draw, c, a, b) for c, share in shares.items())
        return np.asarray(mixed, np.float32)

    def _own_weights(self, draw: Draw, c: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """A triplet's next customer joins its others, or chooses by the shared weights."""
        assert draw.customers
        residue, left, right = (np.exp(logs[c], dtype=float) for logs in draw.log_weights)
        counts, alpha = draw.customers.of_type(c, *left.shape), draw.customers.alpha
        sizes, frequency = counts.sum(2, keepdims=True) + alpha, self.frequency[c]
        weights = (left * residue)[:, None] * right
        weights /= weights.sum(2, keepdims=True)
        known = (counts + alpha * weights)[:-1, :-1] * (frequency[..., None] / sizes[:-1, :-1])
        weights[:-1, -1] = known.sum(1) / frequency.sum(1)[:, None]
        weights[-1, :-1] = known.sum(0) / frequency.sum(0)[:, None]
        weights[-1, -1] = known.sum((0, 1)) / frequency.sum()
        return (counts[a, b] + alpha * weights[a, b]) / sizes[a, b]

    def _weights(self, draw: Draw, c: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        residue, left, right = (np.exp(logs[c], dtype=float) for logs in draw.log_weights)
        left, right = left[:-1] * residue, right[:-1]
        frequency, unknown = self.frequency[c], len(left)
        share = frequency / (left @ right.T)
        given_left = left * (share @ right) / frequency.sum(1)[:, None]
        given_right = right * (share.T @ left) / frequency.sum(0)[:, None]
        neither = frequency.sum(1) @ given_left / frequency.sum()

        weights = left[a % unknown] * right[b % unknown]
        weights /= weights.sum(1, keepdims=True)
        weights[b == unknown] = given_left[a[b == unknown] % unknown]
        weights[a == unknown] = np.vstack([given_right, neither])[b[a == unknown]]
        return weights

    def at_points(self, contexts: Contexts, which: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """The density of each point in its own context, `which[point]`. Sorted is fastest."""
        density, which, angles = np.zeros(len(which)), np.array(which, np.int64), on_square(angles)
        for draw in self.draws:
            weights = np.take(self.weights(draw, contexts), draw.images.dish, 1)
            _add_density(draw.images.shape, weights, which, angles, density)
        return density / len(self.draws)

    def on_grid(self, contexts: Contexts, angles: np.ndarray) -> np.ndarray:
        """(context, point): the density of every point in every context."""
        density = np.zeros((len(contexts.left), len(angles)), np.float32)
        angles = on_square(angles)
        for draw in self.draws:
            weights = self.weights(draw, contexts)
            for first in range(0, len(angles), CHUNK):
                basis = dish_densities(draw.images, weights.shape[1], angles[first : first + CHUNK])
                density[:, first : first + CHUNK] += weights @ basis
        return density / float32(len(self.draws))

    def sample(self, rng: Generator, contexts: Contexts, which: np.ndarray) -> np.ndarray:
        """(point, 2): independent draws of angles, each in its own context."""
        angles, chosen = np.empty((len(which), 2)), rng.integers(len(self.draws), size=len(which))
        for number in np.unique(chosen):
            draw, points = self.draws[number], np.flatnonzero(chosen == number)
            sums = np.cumsum(self.weights(draw, contexts), 1, dtype=float)
            # Context i's sums run from i to i + 1, so one search serves all.
            ladder = (sums / sums[:, -1:] + np.arange(len(sums))[:, None]).ravel()
            found = np.searchsorted(ladder, which[points] + rng.random(len(points)), "right")
            dish = found % sums.shape[1]
            factor = np.linalg.cholesky(draw.dishes.covariance)[dish]
            noise = rng.standard_normal((len(points), 2, 1))
            angles[points] = draw.dishes.mean[dish] + (factor @ noise)[..., 0]
        return (angles + np.pi) % torus.TURN - np.pi


def on_square(angles: np.ndarray) -> np.ndarray:
    """±π fall on one edge, whether given in single or double precision."""
    edge = float(np.float32(np.pi))
    return np.array((np.asarray(angles, float) + edge) % torus.TURN - edge, np.float32, order="C")


@kernel
def _add_density(
    shape: np.ndarray, weights: np.ndarray, which: np.ndarray, angles: np.ndarray, out: np.ndarray
) -> None:
    for point in range(len(out)):
        out[point] += _mixture(shape, weights, which[point], angles[point, 0], angles[point, 1])


@inline
def _mixture(shape: np.ndarray, weights: np.ndarray, context: int, phi: float, psi: float) -> float:
    density = spread(0.0)
    for image in range(0, shape.shape[1], WIDTH):
        height = exp2(torus.log2_density(shape, image, spread(phi), spread(psi)))
        density = density + height * load(weights, (context, image))
    return total(density)


@kernel
def dish_densities(images: Images, capacity: int, angles: np.ndarray) -> np.ndarray:
    """(dish, point). Here the lanes are points, so that a dish's images add without a shuffle."""
    points = np.zeros((2, whole_lanes(len(angles))), np.float32)
    points[:, : len(angles)] = angles.T
    basis = np.zeros((capacity, points.shape[1]), np.float32)
    for image, dish in enumerate(images.dish):
        phi, psi, a, b, c, peak = images.shape[:, image]
        for first in range(0, points.shape[1], WIDTH):
            d_phi, d_psi = load(points, (0, first)) - phi, load(points, (1, first)) - psi
            along, across = a * d_phi + b * d_psi, c * d_psi
            height = exp2(peak - along * along - across * across)
            store(basis, (dish, first), load(basis, (dish, first)) + height)
    return basis[:, : len(angles)]
