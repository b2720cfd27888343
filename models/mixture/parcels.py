"""The moves that the update makes on the rows that the shards have sent it."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.lanes import WIDTH
from franchise.models.mixture.collapsed import Dishes, Parcel, Weights, refresh, vectors_of
from franchise.models.mixture.reseating import rescale, reseat
from franchise.models.mixture.splitting import split_and_merge


class Seating(NamedTuple):
    """All that those moves change."""

    prior: Prior
    moments: np.ndarray
    counts: np.ndarray  # (group, dish)
    sticks: np.ndarray


def rearrange(
    rng: Generator,
    seating: Seating,
    parcel: Parcel,
    concentrations: tuple[float, float],
    quota: int,
    passes: int,
) -> Seating:
    """Split and merge the dishes that came whole. α is 0 without groups.

    `passes` is 0 unless the parcel is the whole table. Each also reseats every row.
    """
    order = np.argsort(seating.counts.sum(0) == 0, kind="stable")  # fills the fewest lanes
    prior, moments, counts = seating.prior, seating.moments[order], seating.counts[:, order]
    seats, capacity = np.argsort(order)[parcel.seats], len(order)
    whole = np.bincount(seats, minlength=capacity) == counts.sum(0)
    parcel = Parcel(*(array[whole[seats]] for array in parcel._replace(seats=seats)))
    if len(parcel.seats) < 2:
        return seating
    dishes, vectors = Dishes.of(prior, moments * whole[:, None, None]), vectors_of(parcel.values)
    dishes.sizes[:capacity] = counts.sum(0)
    padded = np.array(np.pad(counts, [(0, 0), (0, -capacity % WIDTH)]), np.float32, order="C")
    alpha, gamma = concentrations
    weights = Weights(padded, seating.sticks[order], float(alpha), gamma / capacity)
    for k in np.flatnonzero(whole & counts.any(0)).tolist():
        refresh(dishes, k)
    if not passes:
        split_and_merge(rng, parcel, vectors, dishes, weights, whole, quota, -(-capacity // 4))
    for _ in range(passes):
        reseat(rng, new_key(rng), parcel, vectors, dishes, weights)
        rescale(rng, dishes, capacity)
        split_and_merge(rng, parcel, vectors, dishes, weights, whole, quota, capacity)
    moments[whole] = moments_of(parcel.values, parcel.seats, capacity)[whole]
    counts[:, whole] = padded[:, :capacity][:, whole]
    return Seating(prior._replace(scale=dishes.diagonal[1:]), moments, counts, weights.sticks)
