"""Rows with empty cells, and their densities with those cells integrated out.

Rows with the same cells empty make a *run*. With its known columns first, one Cholesky factor of a
dish gives both their density and the distribution of the others.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.jit import float32, inline, kernel
from franchise.models.lanes import WIDTH, load, spread, store

TILE = 4 * WIDTH  # rows that are weighed together
LOG_TURN = math.log(2 * math.pi)
FARTHEST = 1e9  # of a standardized value, so that squared distances stay finite


class Rows(NamedTuple):
    values: np.ndarray  # (row, column), float32, by run
    edges: np.ndarray  # (run + 1,)
    columns: np.ndarray  # (run, column): the known ones first
    known: np.ndarray  # (run,): their number
    order: np.ndarray  # (row,): where each was in the input

    @classmethod
    def of(cls, values: np.ndarray) -> "Rows":
        empty = np.isnan(values)
        order = np.lexsort(np.packbits(empty, 1).T) if empty.any() else np.arange(len(values))
        empty = empty[order]
        starts = np.flatnonzero(np.append(True, (empty[1:] != empty[:-1]).any(1)))
        return cls(
            np.array(np.clip(values[order], -FARTHEST, FARTHEST), np.float32, order="C"),
            np.append(starts, len(values)),
            np.ascontiguousarray(np.argsort(empty[starts], 1, kind="stable")),
            (~empty[starts]).sum(1),
            order,
        )


class Factors(NamedTuple):
    """The dishes in one run's order of columns, and room to work."""

    mean: np.ndarray  # (dish, column)
    root: np.ndarray  # (dish, column, column), with the inverse on its diagonal
    log_peak: np.ndarray  # (dish,): of the known columns
    exact: np.ndarray  # (column, column): one root in float64
    tile: np.ndarray  # (column, TILE)
    white: np.ndarray  # (column, TILE): that tile under the last dish weighed


@kernel
def new_factors(dishes: int, columns: int) -> Factors:
    return Factors(
        np.zeros((dishes, columns), np.float32),
        np.zeros((dishes, columns, columns), np.float32),
        np.zeros(dishes, np.float32),
        np.zeros((columns, columns)),
        np.zeros((columns, TILE), np.float32),
        np.zeros((columns, TILE), np.float32),
    )


@inline
def factorize(
    rows: Rows, run: int, mean: np.ndarray, cov: np.ndarray, k: int, out: Factors
) -> None:
    root, log_peak = out.exact, -rows.known[run] * LOG_TURN / 2
    for i in range(len(root)):
        column = rows.columns[run, i]
        for j in range(i + 1):
            rest = cov[k, column, rows.columns[run, j]]
            for m in range(j):
                rest -= root[i, m] * root[j, m]
            root[i, j] = rest * root[j, j] if j < i else 1 / math.sqrt(max(rest, 1e-18))
            out.root[k, i, j] = root[i, j]
        out.mean[k, i] = mean[k, column]
        log_peak += math.log(root[i, i]) if i < rows.known[run] else 0.0
    out.log_peak[k] = log_peak


@inline
def fill_tile(rows: Rows, run: int, first: int, size: int, out: Factors) -> None:
    for i in range(rows.known[run]):
        column = np.uint64(rows.columns[run, i])
        for row in range(size):
            out.tile[i, row] = rows.values[np.uint64(first + row), column]


@inline
def weigh(factors: Factors, k: int, known: int, out: np.ndarray) -> None:
    """Put the tile's squared Mahalanobis distances in `out[k]`, by forward substitution."""
    mean, root, _, _, tile, white = factors
    sum_a = sum_b = sum_c = sum_d = spread(0.0)
    for i in range(known):
        center = mean[k, i]
        a, b = load(tile, (i, 0)) - center, load(tile, (i, WIDTH)) - center
        c, d = load(tile, (i, 2 * WIDTH)) - center, load(tile, (i, 3 * WIDTH)) - center
        for j in range(i):
            slope = root[k, i, j]
            a, b = a - load(white, (j, 0)) * slope, b - load(white, (j, WIDTH)) * slope
            c, d = c - load(white, (j, 2 * WIDTH)) * slope, d - load(white, (j, 3 * WIDTH)) * slope
        inverse = root[k, i, i]
        a, b, c, d = a * inverse, b * inverse, c * inverse, d * inverse
        _store_tile(white, i, (a, b, c, d))
        sum_a, sum_b, sum_c, sum_d = sum_a + a * a, sum_b + b * b, sum_c + c * c, sum_d + d * d
    _store_tile(out, k, (sum_a, sum_b, sum_c, sum_d))


@inline
def _store_tile(array: np.ndarray, row: int, lanes: tuple) -> None:
    for part in range(4):
        store(array, (row, part * WIDTH), lanes[part])


@inline
def impute(
    rng: np.random.Generator,
    rows: Rows,
    run: int,
    factors: Factors,
    k: int,
    values: np.ndarray,
    row: int,
) -> None:
    """Draw a row's empty cells given its others, under dish k."""
    white = factors.exact
    for i in range(len(white)):
        column, expected = rows.columns[run, i], float(factors.mean[k, i])
        for j in range(i):
            expected += factors.root[k, i, j] * white[0, j]
        if i < rows.known[run]:
            white[0, i] = (values[row, column] - expected) * factors.root[k, i, i]
        else:
            white[0, i] = rng.standard_normal()
            values[row, column] = float32(expected + white[0, i] / factors.root[k, i, i])


def completed(
    rng: np.random.Generator, rows: Rows, seats: np.ndarray, mean: np.ndarray, cov: np.ndarray
) -> np.ndarray:
    """The values in the input's order, with each empty cell drawn under its row's dish."""
    values = rows.values
    if rows.known.min() < values.shape[1]:
        mean, cov = np.array(mean, float, order="C"), np.array(cov, float, order="C")
        values = _complete(rng, rows, seats[rows.order].astype(np.int64), mean, cov)
    ordered = np.empty_like(values)
    ordered[rows.order] = values
    return ordered


@kernel
def _complete(
    rng: np.random.Generator, rows: Rows, seats: np.ndarray, mean: np.ndarray, cov: np.ndarray
) -> np.ndarray:
    factors, values, ready = new_factors(*mean.shape), rows.values.copy(), np.full(len(mean), -1)
    for run, known in enumerate(rows.known):
        for row in range(rows.edges[run], rows.edges[run + 1] * (known < mean.shape[1])):
            if ready[seats[row]] != run:
                factorize(rows, run, mean, cov, seats[row], factors)
                ready[seats[row]] = run
            impute(rng, rows, run, factors, seats[row], values, row)
    return values


def distances(
    rows: Rows, mean: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(row, dish) in the input's order: squared distances, and log densities at the mean."""
    return _distances(
        rows, np.array(mean, float, order="C"), np.array(covariance, float, order="C")
    )


@kernel
def _distances(rows: Rows, mean: np.ndarray, cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    factors, squares = new_factors(*mean.shape), np.zeros((len(mean), TILE), np.float32)
    found = np.empty((len(rows.values), len(mean)), np.float32)
    log_peak = np.empty_like(found)
    for run, known in enumerate(rows.known):
        for k in range(len(mean)):
            factorize(rows, run, mean, cov, k, factors)
        for first in range(rows.edges[run], rows.edges[run + 1], TILE):
            size = min(TILE, rows.edges[run + 1] - first)
            fill_tile(rows, run, first, size, factors)
            for k in range(len(mean)):
                weigh(factors, k, known, squares)
            for row in range(size):
                place = np.uint64(rows.order[first + row])
                for k in range(len(mean)):
                    found[place, k], log_peak[place, k] = squares[k, row], factors.log_peak[k]
    return found, log_peak


def log_densities(rows: Rows, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    squares, log_peak = distances(rows, mean, covariance)
    squares *= -0.5
    return np.add(squares, log_peak, out=squares)


def moments_of(values: np.ndarray, seats: np.ndarray, capacity: int) -> np.ndarray:
    """Each dish's, from (row, entry) values without the leading 1. The seat -1 is none."""
    values, seats = np.require(values, "f4", ["C", "W"]), np.require(seats, "i8", ["C", "W"])
    return _moments(values, seats, capacity)


@kernel
def _moments(values: np.ndarray, seats: np.ndarray, capacity: int) -> np.ndarray:
    """Summed about each dish's first row: over many tied values, rounding would swamp the prior."""
    size = values.shape[1] + 1
    sums, vector = np.zeros((capacity, size, size + WIDTH)), np.ones(size + WIDTH)
    origin = np.zeros((capacity, size))
    for row, k in enumerate(seats):
        if k >= 0:
            for i in range(1, size):
                if not sums[k, 0, 0]:
                    origin[k, i] = values[row, i - 1]
                vector[i] = values[row, i - 1] - origin[k, i]
            for j in range(0, size, WIDTH):
                lanes = load(vector, (j,))
                for i in range(j, size):
                    store(sums, (k, i, j), load(sums, (k, i, j)) + lanes * vector[i])
    moments = np.empty((capacity, size, size))
    for k, i, j in np.ndindex(moments.shape):
        shift = origin[k, i] * (sums[k, j, 0] + sums[k, 0, 0] * origin[k, j])
        moments[k, i, j] = sums[k, max(i, j), min(i, j)] + shift + origin[k, j] * sums[k, i, 0]
    return moments
