"""Looking for a better mode of a small table's posterior. It is greedy, so it belongs to tuning.

With many columns, modes are parted by valleys that no exact move crosses. So a rival is made from
the present seats by a large change, both are left to settle, and the one with more mass stays.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import entr, gammaln, softmax

from franchise.models.gaussian.rows import moments_of
from franchise.models.mixture.collapsed import Parcel
from franchise.models.mixture.parcels import Moves, Seating

SETTLING = 12  # passes, after which a rival is first judged
JUDGED = 6  # passes over which a mode's mass is averaged
HOPE = 25.0  # nats: a rival that is no further behind settles for longer


def search(
    rng: Generator,
    seating: Seating,
    parcel: Parcel,
    concentrations: tuple[float, float],
    quota: int,
) -> Seating:
    """One trial. The parcel is the whole table, which has only numbers."""
    seats = _shaken(rng, parcel, len(seating.sticks))
    moments, counts = moments_of(parcel.values, seats, len(seating.sticks)), 0 * seating.counts
    np.add.at(counts, (parcel.groups, seats), 1)
    sticks = (counts.sum(0) + concentrations[1] / len(moments)) / (len(seats) + concentrations[1])
    shaken = seating._replace(moments=moments, counts=counts, sticks=sticks)
    changed = shaken, parcel._replace(seats=seats)
    present, rival = (Moves(*one, concentrations, quota) for one in ((seating, parcel), changed))
    mass = _settled_mass(rng, present, 0)
    better = all(_settled_mass(rng, rival, SETTLING) > mass - lead for lead in (HOPE, 0))
    return (rival if better else present).seating()


def _shaken(rng: Generator, parcel: Parcel, capacity: int) -> np.ndarray:
    """Seats after, half of the time, a merge, and then a cut through some dish."""
    seats = parcel.seats.copy()
    if rng.random() < 0.5:
        seats[seats == rng.choice(np.unique(seats))] = rng.choice(seats)
    if len(empty := np.setdiff1d(np.arange(capacity), seats)):
        rows = np.flatnonzero(seats == rng.choice(seats))
        place = _some_coordinate(rng, parcel.values[rows] - parcel.values[rows].mean(0))
        seats[rows[place > np.quantile(place, rng.uniform(0.3, 0.9))]] = empty[0]
    return seats


def _some_coordinate(rng: Generator, centered: np.ndarray) -> np.ndarray:
    """A column, a principal axis, the distance along one, or the distance from the center."""
    axes = np.linalg.svd(centered.astype(float), full_matrices=False)[0]
    column, axis = (one[:, rng.integers(one.shape[1])] for one in (centered, axes))
    return rng.choice([column, axis, np.abs(axis), (axes**2).sum(1)], p=np.array([2, 1, 1, 2]) / 6)


def _settled_mass(rng: Generator, moves: Moves, passes: int) -> float:
    moves.make_passes(rng, passes)
    masses = []
    for _ in range(JUDGED):
        moves.make_passes(rng, 1)
        masses.append(_log_mass(moves))
    return float(np.mean(masses))


def _log_mass(moves: Moves) -> float:
    """Of the seatings near this one: its log joint, without groups, plus each row's entropy."""
    dishes, capacity = moves.dishes, len(moves.whole)
    used, entries = np.flatnonzero(dishes.sizes[:capacity]), len(dishes.diagonal)
    sizes, log_det, vectors = dishes.sizes[used], dishes.log_det[used], moves.vectors[:, :entries]
    evidence = dishes.degrees * np.log(dishes.diagonal).sum() - (dishes.degrees + sizes) * log_det
    seats = gammaln(sizes) + np.log(moves.weights.shape * capacity)
    joint = (dishes.constants[sizes] + evidence / 2 + seats).sum() - dishes.diagonal[1:].sum()

    own = moves.parcel.seats == used[:, None]  # each row is judged by the others alone
    leverage = np.einsum("kre,re->kr", vectors @ dishes.inverse[used, :, :entries], vectors)
    growth = np.where(own, -np.log(np.maximum(1 - leverage, 1e-300)), np.log1p(leverage))
    others = sizes[:, None] - own
    logs = np.diff(dishes.constants)[others] - (log_det[:, None] - own * growth) / 2
    logs += np.log(others + 1e-9) - (dishes.degrees + others + 1) / 2 * growth
    return joint + entr(softmax(logs, 0)).sum()
