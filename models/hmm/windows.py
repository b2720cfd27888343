"""A sweep with the transition rows integrated out, a window of steps at a time.

Drawn rows give almost nothing to a transition that the path does not use, so a visit can hardly
move to another state. Here a window's transitions are taken out of the counts, and its states are
proposed by forward filtering and backward sampling under the rows' means given the rest. The
Metropolis-Hastings ratio makes up for what the window's transitions say of each other.

Few of the slots matter to a sweep. Those whose stick weight is over a random bar are *open*: the
steps that are in them are drawn among them, and the other steps stay. The bar ignores the path, so
this is exact. A slot that is neither open nor occupied costs nothing, and each of the rest has a
*lane*.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models import lanes
from franchise.models.hmm.families import Family, draw_eta, draw_scales, fill_lane, new_table, weigh
from franchise.models.hmm.paths import FARTHEST, NEGLIGIBLE
from franchise.models.hmm.series import Series, relabel, sources
from franchise.models.hmm.transitions import RowPrior, cell_mass, draw_row_prior
from franchise.models.jit import inline, int64, kernel, uint64
from franchise.models.lanes import WIDTH, at_most, greater, load, spread, store

LONGEST = 128  # steps of a window
HIGHEST_BAR = 0.5  # of an even stick weight
LEAST_MASS = 1e-7  # of a transition in a proposal, so that products stay within float32
LOG2_E = math.log2(math.e)


class _Rows(NamedTuple):
    """By lane, with the row of first states last. A proposal uses the last three."""

    mass: np.ndarray  # (row, lane)
    counts: np.ndarray
    sizes: np.ndarray  # (row,): the sums of the counts
    alpha: float
    weights: np.ndarray  # the mass plus the counts, in float32
    into: np.ndarray  # (lane, row): likewise, and last a row of ones
    inverse: np.ndarray  # (row,): of α plus the size


@kernel
def sweep(
    rng: Generator,
    family: Family,
    prior: RowPrior,
    hyperpriors: np.ndarray,
    series: Series,
    sweeps: int,
) -> RowPrior:
    """Each sweep draws the rows' prior, the emissions, the path, and the emissions' prior."""
    path = np.empty(len(series.path), np.int64)
    for _ in range(sweeps):
        prior = draw_row_prior(rng, prior, series.counts, hyperpriors)
        slots, lane_of, opened = _arrange(rng, prior.sticks, series.counts)
        width = -(-len(slots) // WIDTH) * WIDTH
        table = new_table(family, width)
        for lane, k in enumerate(slots):
            fill_lane(rng, family, series.totals[k], table, lane, np.True_)
        for t in range(len(path)):
            path[t] = lane_of[series.path[t]]
        fits, rows = weigh(family, table, series.values), _rows(prior, series.counts, slots, width)
        _relative(fits, path, opened)
        _draw_windows(rng, fits, rows, series.begins, path, len(slots))
        for t in range(len(path)):
            if slots[path[t]] != series.path[t]:
                relabel(family, series, t, slots[path[t]])
        if family.shape and family.inputs:
            draw_scales(rng, family, table, len(slots))
        elif family.shape:
            draw_eta(rng, family, series.totals)
    return prior


@kernel
def _draw_windows(
    rng: Generator, fits: np.ndarray, rows: _Rows, begins: np.ndarray, path: np.ndarray, size: int
) -> None:
    first, proposed, chances = 0, path.copy(), np.empty(fits.shape[1], np.float32)
    while first < len(path):
        end = min(first + 1 + int64(rng.random() * LONGEST), len(path))
        stop = end + (end < len(path) and not begins[end])  # with the transition that leaves it
        _count(rows, begins, path, first, stop, -1.0)
        _forward(fits, rows, begins, path, first, end, size)
        _sample_backward(rng, fits, rows, begins, proposed, first, end, chances)
        bar = rng.random() * _excess(rows, begins, path, first, stop)
        accepted = bar < _excess(rows, begins, proposed, first, stop)
        for t in range(first, end):
            path[t] = proposed[t] = proposed[t] if accepted else path[t]
        _count(rows, begins, path, first, stop, 1.0)
        first = end


@kernel
def _arrange(rng: Generator, sticks: np.ndarray, counts: np.ndarray) -> tuple:
    """The slot in each lane, the open ones first; each slot's lane; and how many are open."""
    bar = rng.random() * HIGHEST_BAR / len(sticks)
    slots, lane_of = np.empty(len(sticks), np.int64), np.empty(len(sticks), np.int64)
    size = opened = 0
    for closed in range(2):
        opened = size
        for k in range(len(sticks)):
            if sticks[k] <= bar and sources(counts, k) if closed else sticks[k] > bar:
                slots[size], lane_of[k], size = k, size, size + 1
    return slots[:size], lane_of, opened


@kernel
def _rows(prior: RowPrior, counts: np.ndarray, slots: np.ndarray, width: int) -> _Rows:
    shape = width + 1, width
    base, used, sums = np.zeros(shape), np.zeros(shape), np.full(width + 1, 0.0)
    weights, into = np.zeros(shape, np.float32), np.ones((width + 1, width + WIDTH), np.float32)
    rows = _Rows(base, used, sums, prior.alpha, weights, into, np.ones(width + 1, np.float32))
    for i in range(len(slots) + 1):
        row, j = (i, slots[i]) if i < len(slots) else (width, len(prior.sticks))
        for lane, k in enumerate(slots):
            base[row, lane] = cell_mass(prior, j, k)
            _add(rows, row, lane, 1.0 * counts[j, k])
    return rows


@inline
def _add(rows: _Rows, row: int, lane: int, count: float) -> None:
    row, lane = uint64(row), uint64(lane)
    rows.counts[row, lane] += count
    rows.sizes[row] += count
    weight = max(rows.mass[row, lane] + rows.counts[row, lane], LEAST_MASS)
    rows.weights[row, lane] = rows.into[lane, row] = weight
    rows.inverse[row] = 1 / (rows.alpha + rows.sizes[row])


@inline
def _cell(rows: _Rows, begins: np.ndarray, path: np.ndarray, t: int) -> tuple[int, int]:
    """The transition that leads to a step."""
    row = len(rows.sizes) - 1 if begins[uint64(t)] else path[uint64(t - 1)]
    return uint64(row), uint64(path[uint64(t)])


@inline
def _count(
    rows: _Rows, begins: np.ndarray, path: np.ndarray, first: int, stop: int, change: float
) -> None:
    for t in range(first, stop):
        row, lane = _cell(rows, begins, path, t)
        _add(rows, row, lane, change)


@inline
def _excess(rows: _Rows, begins: np.ndarray, path: np.ndarray, first: int, stop: int) -> float:
    """The probability of a window's transitions given the rest, over what the proposal takes."""
    found = 1.0
    for t in range(first, stop):
        row, lane = _cell(rows, begins, path, t)
        taken = (rows.alpha + rows.sizes[row]) * rows.weights[row, lane] * rows.inverse[row]
        found *= (rows.mass[row, lane] + rows.counts[row, lane]) / taken
        rows.counts[row, lane] += 1
        rows.sizes[row] += 1
    for t in range(first, stop):
        row, lane = _cell(rows, begins, path, t)
        rows.counts[row, lane] -= 1
        rows.sizes[row] -= 1
    return found


@kernel
def _relative(fits: np.ndarray, path: np.ndarray, opened: int) -> None:
    """Turn logs into likelihoods over each step's largest, with 0 where it may not go."""
    width = fits.shape[1]
    barred, tops = np.zeros(width, np.float32), np.empty((len(fits), WIDTH), np.float32)
    for lane in range(opened, width):
        barred[lane] = -np.inf
    for t in range(len(fits)):
        top = spread(-np.inf)
        for k in range(0, width, WIDTH):
            top = greater(top, load(fits, (t, k)) + load(barred, (k,)))
        store(tops, (t, 0), top)
    for t in range(len(fits)):
        highest = tops[t, 0]
        for i in range(1, WIDTH):
            highest = max(highest, tops[t, i])
        for k in range(0, width, WIDTH):
            gap = load(fits, (t, k)) + load(barred, (k,)) - highest
            store(fits, (t, k), lanes.exp2(gap * LOG2_E) * at_most(FARTHEST, gap))
        if path[t] >= opened:
            for k in range(width):
                fits[t, k] = k == path[t]


@inline
def _forward(
    fits: np.ndarray,
    rows: _Rows,
    begins: np.ndarray,
    path: np.ndarray,
    first: int,
    end: int,
    size: int,
) -> None:
    """As `paths.forward`, in lanes. A message is divided by the sum of the row it leaves by."""
    width, weights = fits.shape[1], rows.weights
    for t in range(first, end):
        last, whole = uint64(t - 1), spread(0.0)
        known, goes_on = begins[t] or t == first, t + 1 < len(fits) and not begins[t + 1]
        for k in range(0, width, WIDTH):
            a = b = c = d = spread(0.0)
            if known:
                a = load(weights, (width if begins[t] else path[last], k))
            for j in range(0, 0 if known else size, 4):
                a = a + load(weights, (j, k)) * fits[last, uint64(j)]
                b = b + load(weights, (j + 1, k)) * fits[last, uint64(j + 1)]
                c = c + load(weights, (j + 2, k)) * fits[last, uint64(j + 2)]
                d = d + load(weights, (j + 3, k)) * fits[last, uint64(j + 3)]
            fit = load(fits, (t, k))
            message = (a + b + (c + d)) * (fit * load(rows.inverse, (k,)) if goes_on else fit)
            store(fits, (t, k), message)
            whole = whole + message
        scale = spread(1.0) / lanes.total(whole)
        for k in range(0, width, WIDTH):
            message = load(fits, (t, k)) * scale
            store(fits, (t, k), message * at_most(NEGLIGIBLE, message))


@inline
def _sample_backward(
    rng: Generator,
    filtered: np.ndarray,
    rows: _Rows,
    begins: np.ndarray,
    path: np.ndarray,
    first: int,
    end: int,
    chances: np.ndarray,
) -> None:
    """As `paths.sample_backward`, in lanes."""
    length, width = filtered.shape
    state = path[min(end, length - 1)]
    for t in range(end - 1, first - 1, -1):
        row, whole = width if t + 1 == length or begins[t + 1] else state, spread(0.0)
        for k in range(0, width, WIDTH):
            chance = load(filtered, (t, k)) * load(rows.into, (row, k))
            store(chances, (k,), chance)
            whole = whole + chance
        rest = rng.random() * lanes.total(whole) - chances[state]
        chances[state], k = 0, 0
        while rest >= 0 and k < width:
            rest, state, k = rest - chances[k], k if chances[k] else state, k + 1
        path[t] = state
