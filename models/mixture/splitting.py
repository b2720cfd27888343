"""Exact splits and merges, by sequential allocation (Dahl 2003), with dishes integrated out.

A shard sends its rows of each dish that has no more than a quota there. A move picks two of the
rows of the dishes that came whole, and is refused if their dishes together would pass the quota.
So no move changes which rows those are, and its reverse is always open.

The two slots' stick weights keep their sum, and are divided anew by a beta that is close to their
posterior. Without groups it is that posterior: α is then given as a huge number.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, log_gamma_draw
from franchise.models.gaussian.conjugate import Prior
from franchise.models.jit import inline, kernel

ONE_GROUP = 1e30  # as α
BOTH = 2  # the third side, which takes every row


class Parcel(NamedTuple):
    values: np.ndarray  # (row, column)
    seats: np.ndarray
    groups: np.ndarray
    shards: np.ndarray


class Sides(NamedTuple):
    """The posteriors of two dishes and of their union, as rows join them."""

    root: np.ndarray  # (3, 1 + column, 1 + column): the Cholesky factor of prior plus moments
    size: np.ndarray  # (3,)
    work: np.ndarray  # (1 + column,)
    degrees: float


@kernel
def split_or_merge(
    rng: Generator,
    parcel: Parcel,
    quota: int,
    prior: Prior,
    alpha: float,
    shape: float,
    sticks: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """One move, which changes the seats, `sticks` and `sizes` in place. `shape` is γ/K."""
    seats, empty = parcel.seats, np.flatnonzero(sizes == 0)
    i = int(rng.random() * len(seats))
    j = (i + 1 + int(rng.random() * (len(seats) - 1))) % len(seats)
    splits = seats[i] == seats[j]
    if splits and not len(empty):
        return
    a, b = seats[i], empty[int(rng.random() * len(empty))] if splits else seats[j]
    members = _members(rng, seats, i, j)
    if np.bincount(parcel.shards[members]).max() > quota:
        return
    groups, stick = parcel.groups[members], sticks[a] + sticks[b]
    apart = (seats[members] != a).astype(np.int64)
    odds = _allocate(rng, parcel.values[members], groups, prior, alpha * stick, splits, apart)

    now = math.log(sticks[a] / stick), math.log(sticks[b] / stick)
    split, shares = _weigh(rng, groups, apart, alpha * stick, shape, now, splits)
    merged, joined = _weigh(rng, groups, 0 * apart, alpha * stick, shape, now, not splits)
    odds += split - merged + math.log(len(empty) + (not splits))
    if -rng.standard_exponential() < (odds if splits else -odds):
        for place, row in enumerate(members):
            seats[row] = b if splits and apart[place] else a
        sizes[b] = apart.sum() * splits
        sizes[a] = len(members) - sizes[b]
        first, second = shares if splits else joined
        sticks[a] = max(stick * math.exp(first), TINY)
        sticks[b] = max(stick * math.exp(second), TINY)


@kernel
def _members(rng: Generator, seats: np.ndarray, i: int, j: int) -> np.ndarray:
    """Rows i and j, and then the others of their dishes in random order."""
    members, size = np.empty(len(seats), np.int64), 2
    members[0], members[1] = i, j
    for row, seat in enumerate(seats):
        if (seat == seats[i] or seat == seats[j]) and row != i and row != j:
            place = 2 + int(rng.random() * (size - 1))
            members[size], members[place] = members[place], row
            size += 1
    return members[:size]


@kernel
def _allocate(
    rng: Generator,
    values: np.ndarray,
    groups: np.ndarray,
    prior: Prior,
    mass: float,
    draws: bool,
    apart: np.ndarray,
) -> float:
    """The log of the split's evidence over the union's, and over its chance of being proposed."""
    size = values.shape[1] + 1
    sides = Sides(np.zeros((3, size, size)), np.zeros(3), np.zeros(size), prior.degrees)
    for side, i in np.ndindex(3, size):
        sides.root[side, i, i] = math.sqrt(prior.scale[i - 1] if i else prior.precision[0])
    counts, odds = np.zeros((groups.max() + 1, 2)), 0.0
    for row, group in enumerate(groups):
        fits = _predict(sides, 0, values, row), _predict(sides, 1, values, row)
        if row < 2:
            apart[row] = row
        else:
            first = fits[0] + math.log(counts[group, 0] + mass * sides.size[0] / row)
            second = fits[1] + math.log(counts[group, 1] + mass * sides.size[1] / row)
            either = np.logaddexp(first, second)
            if draws:
                apart[row] = -rng.standard_exponential() < second - either
            odds -= (second if apart[row] else first) - either
        odds += fits[apart[row]] - _predict(sides, BOTH, values, row)
        counts[group, apart[row]] += 1
        _absorb(sides, apart[row], values, row)
        _absorb(sides, BOTH, values, row)
    return odds


@inline
def _predict(sides: Sides, side: int, values: np.ndarray, row: int) -> float:
    """A row's log Student-t density, by the matrix determinant lemma."""
    root, white, columns = sides.root, sides.work, values.shape[1]
    white[0] = 1 / root[side, 0, 0]
    leverage, distance, log_root = 1 + white[0] ** 2, 0.0, 0.0
    for i in range(1, columns + 1):
        rest = float(values[row, i - 1])
        for j in range(i):
            rest -= root[side, i, j] * white[j]
        white[i] = rest / root[side, i, i]
        distance += white[i] ** 2
        log_root += math.log(root[side, i, i])
    half = (sides.degrees + sides.size[side] + 1) / 2
    height = math.lgamma(half) - math.lgamma(half - columns / 2) - log_root
    return (
        height - columns / 2 * math.log(math.pi * leverage) - half * math.log1p(distance / leverage)
    )


@inline
def _absorb(sides: Sides, side: int, values: np.ndarray, row: int) -> None:
    """A rank-one update of the Cholesky factor, by Givens rotations."""
    root, vector = sides.root, sides.work
    for i in range(len(vector)):
        vector[i] = values[row, i - 1] if i else 1.0
    for j in range(len(vector)):
        length = math.sqrt(root[side, j, j] ** 2 + vector[j] ** 2)
        cosine, sine = root[side, j, j] / length, vector[j] / length
        for i in range(j, len(vector)):
            old = root[side, i, j]
            root[side, i, j] = cosine * old + sine * vector[i]
            vector[i] = cosine * vector[i] - sine * old
    sides.size[side] += 1


@kernel
def _weigh(
    rng: Generator,
    groups: np.ndarray,
    apart: np.ndarray,
    mass: float,
    shape: float,
    shares: tuple[float, float],
    draws: bool,
) -> tuple[float, tuple[float, float]]:
    """The log prior of a seating and of the log `shares` of `mass`, over the shares' proposal."""
    counts, before, tables = np.zeros((groups.max() + 1, 2)), np.zeros(len(groups)), np.zeros(2)
    for row, group in enumerate(groups):
        before[row] = counts[group, apart[row]]
        tables[apart[row]] += mass / (mass + 2 * before[row])  # as expected at even shares
        counts[group, apart[row]] += 1
    a, b = shape + tables[0], shape + tables[1]
    if draws:
        first, second = log_gamma_draw(rng, a), log_gamma_draw(rng, b)
        shares = first - np.logaddexp(first, second), second - np.logaddexp(first, second)
    weight = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    weight -= tables[0] * shares[0] + tables[1] * shares[1]
    for row, side in enumerate(apart):
        weight += (
            math.log(math.exp(shares[side]) + before[row] / mass) if before[row] else shares[side]
        )
    return weight, shares
