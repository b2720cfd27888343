"""The moves that the update makes on the rows that the shards have sent it."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete import conjugate as discrete
from franchise.models.discrete.collapsed import Urns
from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.lanes import WIDTH
from franchise.models.mixture.collapsed import SCRATCH, Dishes, Parcel, Weights, refresh, vectors_of
from franchise.models.mixture.reseating import rescale, reseat
from franchise.models.mixture.splitting import split_and_merge


class Seating(NamedTuple):
    """All that those moves change."""

    prior: Prior
    moments: np.ndarray
    counts: np.ndarray  # (group, dish)
    sticks: np.ndarray
    totals: np.ndarray  # (dish, bin), of the categories and counts
    discrete: discrete.Prior  # which stays as it is


class Moves:
    """On the dishes that came whole. α is 0 without groups."""

    def __init__(
        self, seating: Seating, parcel: Parcel, concentrations: tuple[float, float], quota: int
    ) -> None:
        order = np.argsort(seating.counts.sum(0) == 0, kind="stable")  # fills the fewest lanes
        moments, counts = seating.moments[order], seating.counts[:, order]
        totals, self.quota = seating.totals[order], quota
        self.given = seating._replace(moments=moments, counts=counts, totals=totals)
        seats, capacity = np.argsort(order)[parcel.seats], len(order)
        self.whole = whole = np.bincount(seats, minlength=capacity) == counts.sum(0)
        self.parcel = Parcel(*(array[whole[seats]] for array in parcel._replace(seats=seats)))
        self.vectors = vectors_of(self.parcel.values)
        urns = Urns.of(seating.discrete, totals * whole[:, None], SCRATCH)
        self.dishes = Dishes.of(seating.prior, moments * whole[:, None, None], urns)
        self.dishes.sizes[:capacity] = counts.sum(0)
        padded = np.array(np.pad(counts, [(0, 0), (0, -capacity % WIDTH)]), np.float32, order="C")
        alpha, gamma = concentrations
        self.weights = Weights(padded, seating.sticks[order], float(alpha), gamma / capacity)
        for k in np.flatnonzero(whole & counts.any(0)).tolist():
            refresh(self.dishes, k)

    def split_and_merge(self, rng: Generator, tries: int) -> None:
        held = self.parcel, self.vectors, self.dishes, self.weights
        split_and_merge(rng, *held, self.whole, self.quota, tries)

    def make_passes(self, rng: Generator, passes: int) -> None:
        """If the parcel is the whole table. Each also reseats every row."""
        for _ in range(passes):
            reseat(rng, new_key(rng), self.parcel, self.vectors, self.dishes, self.weights)
            rescale(rng, self.dishes, len(self.whole))
            self.split_and_merge(rng, len(self.whole))

    def seating(self) -> Seating:
        (prior, moments, counts, _, totals, others), whole = self.given, self.whole
        moments[whole] = moments_of(self.parcel.values, self.parcel.seats, len(whole))[whole]
        totals[whole] = others.totals_of(self.parcel.codes, self.parcel.seats, len(whole))[whole]
        counts[:, whole] = self.weights.counts[:, : len(whole)][:, whole]
        prior = prior._replace(scale=self.dishes.diagonal[1:])
        return Seating(prior, moments, counts, self.weights.sticks, totals, others)


def rearrange(
    rng: Generator,
    seating: Seating,
    parcel: Parcel,
    concentrations: tuple[float, float],
    quota: int,
    passes: int,
) -> Seating:
    """Split and merge. `passes` is 0 unless the parcel is the whole table."""
    if len(parcel.seats) < 2:
        return seating
    moves = Moves(seating, parcel, concentrations, quota)
    if len(moves.parcel.seats) < 2:
        return seating
    if not passes:
        moves.split_and_merge(rng, -(-len(moves.whole) // 4))
    moves.make_passes(rng, passes)
    return moves.seating()
