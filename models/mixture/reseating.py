"""Gibbs steps for a table that is all in one place, with the dishes integrated out.

A dish that is drawn from its rows holds on to them, the more so the more columns there are. Here
each row is judged by the others alone (Neal 2000, algorithm 3).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.choice import find, mass, whole_lanes
from franchise.models.discrete.collapsed import log_predictive, move
from franchise.models.draws import uniform
from franchise.models.gaussian.conjugate import LEAST_SCALE
from franchise.models.jit import float32, inline, kernel
from franchise.models.lanes import WIDTH, exp2, greater, load, pick, spread, store
from franchise.models.mixture.collapsed import (
    Dishes,
    Parcel,
    Weights,
    add_outer,
    leverage,
    log_peak,
    power,
    refresh,
    swap_to_first_empty,
)
from franchise.models.mixture.logarithm import log2

BITS = 1 / math.log(2)
STEADY = 1e-3  # a row that leaves less of |A| than this would take the inverse's digits with it


class Offer(NamedTuple):
    """The dishes side by side, so that a row is weighed against several at once.

    The first empty slot stands for all the empty ones.
    """

    inverse: np.ndarray  # (pair of entries, dish): the lower triangle, doubled off the diagonal
    peak: np.ndarray  # (dish,), in bits
    power: np.ndarray
    mass: np.ndarray  # (dish,): the pseudo-count
    growth: np.ndarray  # (dish,): 1 + the row's leverage
    scores: np.ndarray  # (1, dish)


@kernel
def reseat(
    rng: Generator,
    key: np.uint64,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
) -> None:
    """Draw each row's seat in turn, in place."""
    entries, slots = len(dishes.diagonal), weights.counts.shape[1]
    rows = np.zeros((4, slots), np.float32)
    offer = Offer(
        np.zeros((entries * (entries + 1) // 2, slots)),
        rows[0],
        rows[1],
        rows[2],
        np.zeros(slots),
        np.zeros((1, slots), np.float32),
    )
    _visit(rng, key, parcel, vectors, dishes, weights, offer)


@inline
def _visit(
    rng: Generator,
    key: np.uint64,
    parcel: Parcel,
    vectors: np.ndarray,
    dishes: Dishes,
    weights: Weights,
    offer: Offer,
) -> None:
    width, entries = _lay_out(dishes, weights, offer), len(dishes.diagonal)
    for row in range(len(vectors)):
        old, group = parcel.seats[row], parcel.groups[row]
        weights.counts[group, old] -= 1
        alone = dishes.sizes[old] == 1
        if alone:
            dishes.sizes[old], dishes.moments[old] = 0, 0.0
            width = _lay_out(dishes, weights, offer)
        _score(offer, vectors, row, entries, width)
        if not alone:
            _leave_out(dishes, offer, old)
        move(dishes.urns, old, parcel.codes, row, -1.0)
        for k in range(width * (parcel.codes.shape[1] > 0)):
            if offer.power[k]:
                offer.scores[0, k] += BITS * log_predictive(dishes.urns, k, parcel.codes, row)
        new = _choose(offer, weights.counts, group, width, uniform(key, row))
        new = new if offer.power[new] else old  # rounding may point at a slot not on offer
        born = dishes.sizes[new] == 0
        if born:
            new = swap_to_first_empty(dishes, weights, _draw_empty(rng, dishes, weights))
        if alone or new != old:
            for k, sign in ((new, 1), (old, -1)):
                if sign > 0 or not alone:
                    if _move(dishes, k, vectors, row, sign) < STEADY:
                        refresh(dishes, k)
                    _post(dishes, offer, k)
        if born:
            width = _lay_out(dishes, weights, offer)
        move(dishes.urns, new, parcel.codes, row, 1.0)
        parcel.seats[row] = new
        weights.counts[group, new] += 1


@kernel
def _lay_out(dishes: Dishes, weights: Weights, offer: Offer) -> int:
    """Fill in the offer, and return the width of its part that is in use."""
    empty, last = -1, 0
    for k, stick in enumerate(weights.sticks):
        own = weights.alpha * stick if weights.alpha else weights.shape
        offer.mass[k], offer.peak[k], offer.power[k] = 0, -1e30, 0
        if not dishes.sizes[k] and empty < 0:
            empty = k
            refresh(dishes, k)
        offer.mass[k if dishes.sizes[k] else empty] += own
        if dishes.sizes[k] or k == empty:
            last = k
            _post(dishes, offer, k)
    offer.peak[len(weights.sticks) :] = -1e30
    return whole_lanes(last + 1)


@inline
def _post(dishes: Dishes, offer: Offer, k: int) -> None:
    pair = 0
    for i in range(len(dishes.diagonal)):
        for j in range(i):
            offer.inverse[pair + j, k] = 2 * dishes.inverse[k, i, j]
        offer.inverse[pair + i, k] = dishes.inverse[k, i, i]
        pair += i + 1
    offer.peak[k] = BITS * log_peak(dishes, dishes.sizes[k], dishes.log_det[k])
    offer.power[k] = power(dishes, dishes.sizes[k])


@inline
def _score(offer: Offer, vectors: np.ndarray, row: int, entries: int, width: int) -> None:
    """The row's density at each dish, in bits."""
    for k in range(0, width, WIDTH):
        growth, pair = load(offer.inverse, (0, k)) + 1.0, 1
        for i in range(1, entries):
            part = load(offer.inverse, (pair, k))
            for j in range(1, i + 1):
                part = part + load(offer.inverse, (pair + j, k)) * vectors[row, np.uint64(j)]
            growth, pair = growth + part * vectors[row, i], pair + i + 1
        store(offer.growth, (k,), growth)
        for lane in range(WIDTH):
            offer.scores[0, np.uint64(k + lane)] = offer.growth[np.uint64(k + lane)]
        fall = load(offer.power, (k,)) * log2(load(offer.scores, (0, k)))
        store(offer.scores, (0, k), load(offer.peak, (k,)) - fall)


@inline
def _leave_out(dishes: Dishes, offer: Offer, k: int) -> None:
    """Score the row's own dish as it would be without the row."""
    size, shrink = dishes.sizes[k] - 1, math.log(max(2 - offer.growth[k], 1e-300))
    peak = log_peak(dishes, size, dishes.log_det[k] + shrink)
    offer.scores[0, k] = BITS * (peak + power(dishes, size) * shrink)


@inline
def _choose(offer: Offer, counts: np.ndarray, group: int, width: int, chance: float) -> int:
    scores, tops, sums = offer.scores, spread(-1e30), spread(0.0)
    for k in range(0, width, WIDTH):
        weight = log2(load(counts, (group, k)) + load(offer.mass, (k,)))
        store(scores, (0, k), load(scores, (0, k)) + weight)
        tops = greater(tops, load(scores, (0, k)))
    top = pick(tops, 0)
    for lane in range(1, WIDTH):
        top = max(top, pick(tops, lane))
    for k in range(0, width, WIDTH):
        sums = sums + exp2(load(scores, (0, k)) - top)
        store(scores, (0, k), sums)
    return find(scores, 0, width, float32(chance) * mass(scores, 0, width))


@inline
def _draw_empty(rng: Generator, dishes: Dishes, weights: Weights) -> int:
    chosen, seen = 0, 0.0
    for k, stick in enumerate(weights.sticks):
        if not dishes.sizes[k]:
            seen += stick
            chosen = k if rng.random() * seen < stick else chosen
    return chosen


@inline
def _move(dishes: Dishes, k: int, vectors: np.ndarray, row: int, sign: int) -> float:
    """Add a row to a dish or take it away, by Sherman and Morrison. Return the factor on |A|."""
    growth = 1 + sign * leverage(dishes, k, vectors, row)
    add_outer(dishes.inverse, k, dishes.solved, k, -sign / growth)
    add_outer(dishes.moments, k, vectors, row, sign)
    dishes.sizes[k] += sign
    dishes.log_det[k] += math.log(growth)
    return growth


@kernel
def rescale(rng: Generator, dishes: Dishes, capacity: int) -> None:
    """A Metropolis step on the log of each column's scale, which changes one entry of every A."""
    occupied = [k for k in range(capacity) if dishes.sizes[k]]
    shape = 1 + len(occupied) * dishes.degrees / 2
    for i in range(1, len(dishes.diagonal)):
        step = 2.5 * rng.standard_normal() / math.sqrt(shape)
        change = dishes.diagonal[i] * math.expm1(step)
        odds = shape * step - change
        for k in occupied:
            growth = math.log1p(change * dishes.inverse[k, i, i])
            odds -= (dishes.degrees + dishes.sizes[k]) / 2 * growth
        if dishes.diagonal[i] + change >= LEAST_SCALE and -rng.standard_exponential() < odds:
            dishes.diagonal[i] += change
            for k in occupied:
                for j in range(0, dishes.solved.shape[1], WIDTH):
                    store(dishes.solved, (k, j), load(dishes.inverse, (k, i, j)))
                times = -change / (1 + change * dishes.inverse[k, i, i])
                add_outer(dishes.inverse, k, dishes.solved, k, times)
    for k in occupied:
        refresh(dishes, k)
