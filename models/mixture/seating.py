"""Drawing each row's dish, given the dishes and its group's weights.

Most slots are empty and have next to no weight. They stand in the draw as one upper bound, and are
weighed only when that is drawn, which keeps the draw exact.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete import codes as discrete
from franchise.models.draws import uniform
from franchise.models.gaussian.conjugate import Gaussians
from franchise.models.gaussian.rows import (
    LOG_TURN,
    TILE,
    Factors,
    Rows,
    factorize,
    fill_tile,
    impute,
    new_factors,
    weigh,
)
from franchise.models.jit import float32, inline, kernel, uint64
from franchise.models.lanes import WIDTH, at_most, exp2, greater, load, spread, store
from franchise.models.tags import stored

BITS = 1 / math.log(2)
NEGLIGIBLE = 9.0  # nats under a usual row's density; this changes only the speed


@stored("mixture/menu", 2)
class Menu(NamedTuple):
    """The dishes, with the likely ones first."""

    slots: np.ndarray
    likely: int
    mean: np.ndarray
    covariance: np.ndarray
    log_peak: np.ndarray
    log_width: np.ndarray  # (dish, column): leaving the column out adds at most this to the peak
    logs: np.ndarray  # with `dispersion`, the `discrete.Dishes`. They add at most 0 to the peak
    dispersion: np.ndarray

    @classmethod
    def of(
        cls,
        dishes: Gaussians,
        weights: np.ndarray,
        sizes: np.ndarray,
        others: discrete.Dishes | None = None,
        usual: float = 0.0,
    ) -> "Menu":
        """`weights` are each dish's largest in any group.

        The `others` are for the categories and counts, which have this `usual` log likelihood.
        """
        logs, dispersion = others or (np.zeros((1, len(sizes))), np.zeros(0))
        columns = dishes.mean.shape[1]
        log_peak = -(np.linalg.slogdet(dishes.covariance)[1] + columns * LOG_TURN) / 2
        log_width = (np.log(dishes.covariance.diagonal(0, 1, 2)) + LOG_TURN) / 2
        height = np.log(weights) + log_peak
        usual += height @ sizes / sizes.sum() - columns / 2
        likely = (sizes > 0) | (height > usual - NEGLIGIBLE)
        slots = np.argsort(~likely, kind="stable")
        arrays = dishes.mean, dishes.covariance, log_peak, log_width
        fields = [np.array(x[slots], order="C") for x in arrays]
        fields += [discrete.side_by_side(logs[:-1, slots].T), dispersion]
        return cls(slots, int(likely.sum()), *fields)


class Seated(NamedTuple):
    seats: np.ndarray  # (row,), or -1 if passed over
    values: np.ndarray  # with empty cells drawn
    log_likelihood: float


@kernel
def seat(
    rng: Generator,
    key: np.uint64,
    rows: Rows,
    codes: np.ndarray,
    groups: np.ndarray,
    menu: Menu,
    log_weights: np.ndarray,
    stride: int,
) -> Seated:
    """`log_weights` is (group, dish) in the menu's order. Only every `stride`th tile is seated."""
    (capacity, columns), likely = menu.mean.shape, menu.likely
    factors, scores = new_factors(capacity, columns), np.zeros((capacity, TILE), np.float32)
    sums, draw = np.zeros((likely + 1, TILE), np.float32), np.zeros((3, TILE), np.float32)
    heaviest = np.array([log_weights[:, k].max() for k in range(capacity)])
    seats, tiles, log_likelihood = np.full(len(groups), -1), 0, 0.0
    values = rows.values.copy() if rows.known.min() < columns else rows.values
    bases = np.empty((len(menu.dispersion), discrete.TABULATED))
    fits = np.empty(capacity + WIDTH, np.float32)
    discrete.tabulate_bases(menu.dispersion, bases)
    for run, known in enumerate(rows.known):
        bound, ready = _bound(rows, run, menu, heaviest), 0
        for first in range(rows.edges[run], rows.edges[run + 1], TILE):
            tiles += 1
            if (tiles - 1) % stride:
                continue
            size, weighed = min(TILE, rows.edges[run + 1] - first), 0
            fill_tile(rows, run, first, size, factors)
            for row in range(size):
                draw[0, row] = uniform(key, first + row)
            for goal in (likely, capacity):
                for k in range(weighed, goal):
                    if k >= ready:
                        factorize(rows, run, menu.mean, menu.covariance, k, factors)
                    weigh(factors, k, known, scores)
                    _score(factors, k, log_weights, groups, first, size, scores)
                for row in range(size * (codes.shape[1] > 0)):
                    base = discrete.base_of_row(menu.dispersion, bases, codes, first + row)
                    for k in range(weighed // WIDTH * WIDTH, goal, WIDTH):
                        fit = discrete.weigh_row(menu.logs, len(bases), codes, first + row, k)
                        store(fits, (k,), (fit + base) * BITS)
                    for k in range(weighed, goal):
                        scores[uint64(k), uint64(row)] += fits[uint64(k)]
                if not weighed and _choose(scores, likely, bound, sums, draw, size):
                    ready = max(ready, goal)
                    break
                weighed, ready = goal, max(ready, goal)
            for row in range(size):
                k, log_mass = int(draw[0, row]), draw[1, row] / BITS + math.log(draw[2, row])
                if k == likely:
                    k, log_mass = _choose_slowly(rng, scores, row, likely, bound)
                if known < columns:
                    impute(rng, rows, run, factors, k, values, first + row)
                seats[first + row] = menu.slots[k]
                log_likelihood += log_mass
    return Seated(seats, values, log_likelihood)


@inline
def _bound(rows: Rows, run: int, menu: Menu, heaviest: np.ndarray) -> float:
    """In bits: the most that the unlikely dishes can hold together."""
    bound = -1e30
    for k in range(menu.likely, len(heaviest)):
        height = heaviest[k] + menu.log_peak[k]
        for i in range(rows.known[run], rows.columns.shape[1]):
            height += menu.log_width[k, rows.columns[run, i]]
        bound = np.logaddexp(bound, height)
    return bound * BITS


@inline
def _score(
    factors: Factors,
    k: int,
    log_weights: np.ndarray,
    groups: np.ndarray,
    first: int,
    size: int,
    scores: np.ndarray,
) -> None:
    """Turn distances into weighted densities, in bits. A run's rows are in order of group."""
    one_group = groups[first] == groups[first + size - 1]
    offset = BITS * (factors.log_peak[k] + one_group * log_weights[groups[first], k])
    for lane in range(0, TILE, WIDTH):
        store(scores, (k, lane), float32(offset) - load(scores, (k, lane)) * float32(BITS / 2))
    if not one_group:
        for row in range(size):
            scores[k, row] += BITS * log_weights[groups[first + row], k]


@inline
def _choose(
    scores: np.ndarray, likely: int, bound: float, sums: np.ndarray, draw: np.ndarray, size: int
) -> bool:
    """Turn `draw` from uniforms into choices, top scores and masses. False if one is the bound."""
    for lane in range(0, TILE, WIDTH):
        top, mass, chosen = spread(bound), spread(0.0), spread(0.0)
        for k in range(likely):
            top = greater(top, load(scores, (k, lane)))
        for k in range(likely):
            mass = mass + exp2(load(scores, (k, lane)) - top)
            store(sums, (k, lane), mass)
        target = load(draw, (0, lane)) * (mass + exp2(spread(bound) - top))
        for k in range(likely):
            chosen = chosen + at_most(load(sums, (k, lane)), target)
        store(draw, (0, lane), chosen)
        store(draw, (1, lane), top)
        store(draw, (2, lane), mass)
    settled = True
    for row in range(size):
        settled &= draw[0, row] < likely
    return settled


@inline
def _choose_slowly(
    rng: Generator, scores: np.ndarray, row: int, likely: int, bound: float
) -> tuple[int, float]:
    """The bound was drawn. What the unlikely dishes leave of it goes to a fresh draw among all."""
    rest = 0.0
    for k in range(likely, len(scores)):
        rest += np.exp2(scores[k, row] - bound)
    first = likely if rng.random() < rest else 0
    log_mass, target, k = _total(scores, row, first), rng.random(), first
    while k < len(scores) - 1 and target >= np.exp2(scores[k, row] - log_mass):
        target, k = target - np.exp2(scores[k, row] - log_mass), k + 1
    return k, (_total(scores, row, 0) if first else log_mass) / BITS


@inline
def _total(scores: np.ndarray, row: int, first: int) -> float:
    """In bits, of a row's scores from `first` on."""
    top, mass = scores[first, row], 0.0
    for k in range(first, len(scores)):
        top = max(top, scores[k, row])
    for k in range(first, len(scores)):
        mass += np.exp2(scores[k, row] - top)
    return top + math.log2(mass)
