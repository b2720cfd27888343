"""The angle model in plain NumPy."""

import itertools

import numpy as np

from franchise.models.ramachandran import torus
from tests.exactness import canonical, partitions


def wrap(angles):
    return (angles + np.pi) % torus.TURN - np.pi


def wrapped_density(angles, dishes):
    """(point, dish)"""
    precision, density = np.linalg.inv(dishes.covariance), 0
    for turns in itertools.product(range(-2, 3), repeat=2):
        away = wrap(angles[:, None] - dishes.mean) + torus.TURN * np.array(turns)
        density += np.exp(-0.5 * np.einsum("pki,kij,pkj->pk", away, precision, away))
    return density * np.sqrt(np.linalg.det(precision)) / (2 * np.pi)


def prior_dishes(rng, count, scale):
    """The inverse of a sum of outer products is inverse-Wishart."""
    normals = rng.standard_normal((4 * count + 50, int(torus.DEGREES), 2))
    covariance = scale * np.linalg.inv(normals.transpose(0, 2, 1) @ normals)
    covariance = covariance[covariance.diagonal(0, 1, 2).max(1) <= torus.WIDEST**2][:count]
    return torus.Dishes(rng.uniform(-np.pi, np.pi, (count, 2)), covariance)


def triplet_weights(weights, rows):
    """(row, dish)"""
    left, residue, right = rows[:3]
    product = weights.residue[residue] * weights.left[residue, left] * weights.right[residue, right]
    return product / product.sum(1, keepdims=True)


def simulate_angles(rng, dishes, weights):
    dish = (weights.cumsum(1) < rng.random((len(weights), 1))).sum(1)
    noise = np.linalg.cholesky(dishes.covariance[dish]) @ rng.standard_normal((len(dish), 2, 1))
    return wrap(dishes.mean[dish] + noise[..., 0]).astype(np.float32)


def partition_masses(rng, angles, weights, scale):
    """Of three residues, up to a factor, from (draw, residue, dish) weights of the prior."""
    seatings = np.einsum("sa,sb,sc->abc", *weights.transpose(1, 0, 2))
    density = wrapped_density(angles, prior_dishes(rng, 100_000, scale))
    every = partitions(3)
    exact = np.zeros(len(every))
    for seats in itertools.product(range(len(seatings)), repeat=3):
        evidence = [density[np.equal(seats, k)].prod(0).mean() for k in set(seats)]
        exact[every.index(canonical(seats))] += seatings[seats] * np.prod(evidence)
    return exact
