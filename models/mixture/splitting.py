"""Exact splits and merges, by sequential allocation (Dahl 2003), with dishes integrated out.

A shard sends its rows of each dish that has no more than a quota there. A move is among the dishes
that came whole, and a merge is refused if it would pass the quota. So no move changes which rows
those are, and its reverse is always open.

With groups, the two slots' stick weights keep their sum, and are divided anew by a beta that is
close to their posterior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete.collapsed import log_predictive, move, unite
from franchise.models.draws import TINY, log_gamma_draw
from franchise.models.jit import inline, kernel
from franchise.models.mixture.collapsed import (
    Dishes,
    Parcel,
    Weights,
    add_outer,
    leverage,
    log_evidence,
    log_peak,
    power,
    refresh,
    swap_to_first_empty,
)

MERGES = 3  # tried for each split, since most are refused before a row is looked at

Sticks = tuple[float, float]


class Pair(NamedTuple):
    """The rows of two slots, of which the first two rows found one side each."""

    rows: np.ndarray
    sides: np.ndarray  # (those rows,): 0 or 1
    counts: np.ndarray  # (group, side)


@kernel
def split_and_merge(
    rng: Generator,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    whole: np.ndarray,
    quota: int,
    tries: int,
) -> None:
    """Each try picks a slot, and ends there if it is empty. All is changed in place."""
    for _ in range(tries * (1 + MERGES)):
        a = int(rng.random() * len(whole))
        if whole[a] and dishes.sizes[a]:
            others = np.flatnonzero(whole & (dishes.sizes[: len(whole)] > 0))
            if rng.random() * (1 + MERGES) < 1:
                _try_split(rng, parcel, vectors, dishes, weights, a, len(others))
            elif len(others) > 1:
                b = others[int(rng.random() * (len(others) - 1))]
                b = others[-1] if b == a else b
                _try_merge(rng, parcel, vectors, dishes, weights, a, b, len(others) - 1, quota)


@kernel
def _try_split(
    rng: Generator,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    a: int,
    partners: int,
) -> None:
    scratch = len(weights.sticks)
    empty = np.flatnonzero(dishes.sizes[:scratch] == 0)
    if dishes.sizes[a] < 2 or not len(empty):
        return
    b = swap_to_first_empty(dishes, weights, empty[int(rng.random() * len(empty))])
    now = weights.sticks[a], weights.sticks[b]
    odds = -log_evidence(dishes, a) - _log_prior(weights, _counts(weights, a, b), now)
    pair = _gather(rng, parcel, weights, a, b)
    odds -= _allocate(rng, parcel, vectors, dishes, weights, pair, a, b, np.nan)
    sticks = _divide(rng, weights, pair.counts, now[0] + now[1])
    odds += _log_prior(weights, pair.counts, sticks)
    odds += log_evidence(dishes, scratch) + log_evidence(dishes, scratch + 1)
    odds += _log_choice(dishes.sizes[scratch], dishes.sizes[scratch + 1], len(empty), partners)
    if -rng.standard_exponential() < odds:
        _settle(parcel, vectors, dishes, weights, pair, a, b, sticks)


@kernel
def _try_merge(
    rng: Generator,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    a: int,
    b: int,
    partners: int,
    quota: int,
) -> None:
    """The chance that a split gives these two dishes is at most 1, so it is found last."""
    scratch, counts = len(weights.sticks), _counts(weights, a, b)
    dishes.sizes[scratch] = dishes.sizes[a] + dishes.sizes[b]
    for i, j in np.ndindex(dishes.moments.shape[1:]):
        dishes.moments[scratch, i, j] = dishes.moments[a, i, j] + dishes.moments[b, i, j]
    refresh(dishes, scratch)
    unite(dishes.urns, scratch, a, b)
    odds = log_evidence(dishes, scratch) - log_evidence(dishes, a) - log_evidence(dishes, b)
    now = weights.sticks[a], weights.sticks[b]
    odds -= _log_prior(weights, counts, now)
    for group in range(len(counts)):
        counts[group, 0], counts[group, 1] = counts[group, 0] + counts[group, 1], 0
    sticks = _divide(rng, weights, counts, now[0] + now[1])
    odds += _log_prior(weights, counts, sticks)
    empty = 1 + scratch - int(np.count_nonzero(dishes.sizes[:scratch]))
    odds -= _log_choice(dishes.sizes[a], dishes.sizes[b], empty, partners)
    least = -rng.standard_exponential() - odds
    if least >= 0:
        return
    pair = _gather(rng, parcel, weights, a, b)
    if dishes.sizes[scratch] > quota and np.bincount(parcel.shards[pair.rows]).max() > quota:
        return
    if _allocate(rng, parcel, vectors, dishes, weights, pair, a, b, least) > least:
        pair.sides[:] = 0
        _settle(parcel, vectors, dishes, weights, pair, a, b, sticks)


@inline
def _log_choice(first: int, second: int, empty: int, partners: int) -> float:
    """The chance of trying a merge with its two founding rows, over that of trying the split."""
    size = first + second
    return math.log(MERGES * empty * size * (size - 1) / (partners * first * second))


@kernel
def _counts(weights: Weights, a: int, b: int) -> np.ndarray:
    counts = np.empty((len(weights.counts), 2))
    for group in range(len(counts)):
        counts[group, 0], counts[group, 1] = weights.counts[group, a], weights.counts[group, b]
    return counts


@kernel
def _gather(rng: Generator, parcel: Parcel, weights: Weights, a: int, b: int) -> Pair:
    """In random order, but for a row of `a` first and one of `b` second, if it has any."""
    rows, size = np.empty(len(parcel.seats) + 1, np.int64), 0
    for row, seat in enumerate(parcel.seats):
        rows[size] = row
        size += (seat == a) | (seat == b)
    sides, apart = np.empty(size, np.int64), False
    for place in range(size):
        apart |= parcel.seats[rows[place]] == b
    for place in range(size):
        other = place + int(rng.random() * (size - place))
        while apart and place < 2 and parcel.seats[rows[other]] != (b if place else a):
            other = place + int(rng.random() * (size - place))
        rows[place], rows[other] = rows[other], rows[place]
        sides[place] = parcel.seats[rows[place]] == b
    return Pair(rows[:size], sides, np.zeros((len(weights.counts), 2)))


@inline
def _allocate(
    rng: Generator,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    pair: Pair,
    a: int,
    b: int,
    least: float,
) -> float:
    """Build the two sides in the scratch dishes, and return the log chance of doing so.

    The sides are drawn if `least` is NaN. Otherwise they are given, and it stops below `least`.
    """
    scratch, sizes, counts, chance = len(weights.sticks), dishes.sizes, pair.counts, 0.0
    mass = weights.alpha * (weights.sticks[a] + weights.sticks[b])
    for k in (scratch, scratch + 1):
        sizes[k], dishes.moments[k] = 0, 0.0
        refresh(dishes, k)
        unite(dishes.urns, k, -1, -1)
    for place in range(len(pair.rows)):
        row = pair.rows[place]
        group = parcel.groups[row]
        first, second = _fit(dishes, scratch, vectors, row), _fit(dishes, scratch + 1, vectors, row)
        if place < 2:
            pair.sides[place] = place
        else:
            lead = second[0] - first[0]
            for side in range(2 * (parcel.codes.shape[1] > 0)):
                lead += (2 * side - 1) * log_predictive(
                    dishes.urns, scratch + side, parcel.codes, row
                )
            odds = math.exp(min(max(lead, -200), 200))
            odds *= counts[group, 1] * place + mass * sizes[scratch + 1]
            odds /= counts[group, 0] * place + mass * sizes[scratch]
            if math.isnan(least):
                pair.sides[place] = rng.random() * (1 + odds) < odds
            chance += math.log((odds if pair.sides[place] else 1) / (1 + odds))
            if chance < least:
                break
        k, (_, growth, log_growth) = (
            scratch + pair.sides[place],
            second if pair.sides[place] else first,
        )
        add_outer(dishes.inverse, k, dishes.solved, k, -1 / growth)
        move(dishes.urns, k, parcel.codes, row, 1.0)
        dishes.log_det[k] += log_growth
        sizes[k] += 1
        counts[group, k - scratch] += 1
    return chance


@inline
def _fit(dishes: Dishes, k: int, vectors: np.ndarray, row: int) -> tuple[float, float, float]:
    """A row's log density at a dish, and the factor that it would put on |A|, with its log."""
    growth, size = 1 + leverage(dishes, k, vectors, row), dishes.sizes[k]
    log_growth = math.log(growth)
    peak = log_peak(dishes, size, dishes.log_det[k])
    return peak - power(dishes, size) * log_growth, growth, log_growth


@inline
def _tables(weights: Weights, counts: np.ndarray, side: int, stick: float) -> float:
    """About as many as a side would have, with half of the stick."""
    tables, half = 0.0, weights.alpha * stick / 2
    for group in range(len(counts)):
        if counts[group, side] > 0:
            tables += 1 + half * math.log((half + counts[group, side] - 0.5) / (half + 0.5))
    return tables


@kernel
def _divide(rng: Generator, weights: Weights, counts: np.ndarray, stick: float) -> Sticks:
    first = log_gamma_draw(rng, weights.shape + _tables(weights, counts, 0, stick))
    second = log_gamma_draw(rng, weights.shape + _tables(weights, counts, 1, stick))
    both = np.logaddexp(first, second)
    return max(stick * math.exp(first - both), TINY), max(stick * math.exp(second - both), TINY)


@kernel
def _log_prior(weights: Weights, counts: np.ndarray, sticks: Sticks) -> float:
    """Of (group, side) counts and two stick weights, over the chance that `_divide` gives them."""
    shape, stick = weights.shape, sticks[0] + sticks[1]
    if not weights.alpha:
        return math.lgamma(shape + counts[0, 0]) + math.lgamma(shape + counts[0, 1])
    found, both = 0.0, 2 * shape
    for side in range(2):
        tables, mass = _tables(weights, counts, side, stick), weights.alpha * sticks[side]
        found += math.lgamma(shape + tables) - tables * math.log(sticks[side] / stick)
        both += tables
        for group in range(len(counts)):
            if counts[group, side] > 0:
                found += math.lgamma(mass + counts[group, side]) - math.lgamma(mass)
    return found - math.lgamma(both)


@kernel
def _settle(
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    pair: Pair,
    a: int,
    b: int,
    sticks: Sticks,
) -> None:
    """Seat the pair's sides at the two slots, with these stick weights."""
    weights.sticks[a], weights.sticks[b] = sticks
    for k in (a, b):
        dishes.sizes[k], dishes.moments[k], weights.counts[:, k] = 0, 0.0, 0
        unite(dishes.urns, k, -1, -1)
    for place, row in enumerate(pair.rows):
        parcel.seats[row] = k = b if pair.sides[place] else a
        dishes.sizes[k] += 1
        weights.counts[parcel.groups[row], k] += 1
        add_outer(dishes.moments, k, vectors, row, 1.0)
        move(dishes.urns, k, parcel.codes, row, 1.0)
    refresh(dishes, a)
    refresh(dishes, b)
