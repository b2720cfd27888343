"""Rows of categories and counts, their statistics, and their likelihood under drawn dishes.

`codes` is (row, column) in float32, with the categories first and -1 in an empty cell. A dish's
statistics lie in *bins*. A category's code is the number of its bin. A count's code is the count,
and its column has two bins, after those of all categories: the filled cells, and their sum.

A row's log likelihood is linear in its statistics, but for a *base* that no dish changes.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.jit import float32, inline, int64, kernel, uint64
from franchise.models.lanes import WIDTH, Lanes, load, spread, store

TABULATED = 64  # counts whose base is looked up


class Dishes(NamedTuple):
    logs: np.ndarray  # (bin + 1, lane): what a unit in the bin adds. The last row is 0
    dispersion: np.ndarray  # (count column,)

    @classmethod
    def of_counts(cls, means: np.ndarray, dispersion: np.ndarray) -> "Dishes":
        """From (dish, count column) means."""
        logs = np.stack(
            [-dispersion * np.log1p(means / dispersion), -np.log1p(dispersion / means)], 2
        )
        return cls(side_by_side(logs.reshape(len(means), -1)), np.array(dispersion, float))

    def log_likelihoods(self, codes: np.ndarray, dishes: int) -> np.ndarray:
        """(row, dish) for the first so many."""
        return _weigh(self.logs, self.dispersion, np.require(codes, "f4", ["C", "W"]))[:, :dishes]


def side_by_side(logs: np.ndarray) -> np.ndarray:
    """From (dish, bin) to the layout of `Dishes`."""
    return np.array(np.pad(logs.T, [(0, 1), (0, -len(logs) % WIDTH)]), np.float32, order="C")


@inline
def weigh_row(logs: np.ndarray, counts: int, codes: np.ndarray, row: int, lane: int) -> Lanes:
    """Without the base. The last so many columns are `counts`."""
    fit = weigh_counts(logs, counts, codes, row, lane)
    for i in range(codes.shape[1] - counts):
        code = int64(codes[uint64(row), uint64(i)])
        fit = fit + load(logs, (code if code >= 0 else len(logs) - 1, lane))
    return fit


@inline
def weigh_counts(logs: np.ndarray, counts: int, codes: np.ndarray, row: int, lane: int) -> Lanes:
    """Those alone, whatever the other columns and the other rows of `logs` are."""
    fit, categories, empty = spread(0.0), codes.shape[1] - counts, len(logs) - 1
    for i in range(counts):
        count, first = codes[uint64(row), uint64(categories + i)], empty - 2 * (counts - i)
        fit = fit + load(logs, (first, lane)) * float32(count >= 0)
        fit = fit + load(logs, (first + 1, lane)) * max(count, float32(0))
    return fit


@inline
def add_row(
    counts: int, codes: np.ndarray, row: int, totals: np.ndarray, k: int, weight: float
) -> None:
    add_counts(counts, codes, row, totals, k, weight)
    for i in range(codes.shape[1] - counts):
        if codes[uint64(row), i] >= 0:
            totals[uint64(k), int64(codes[uint64(row), i])] += weight


@inline
def add_counts(
    counts: int, codes: np.ndarray, row: int, totals: np.ndarray, k: int, weight: float
) -> None:
    for i in range(-counts, 0):
        if codes[uint64(row), i] >= 0:
            totals[uint64(k), 2 * i] += weight
            totals[uint64(k), 2 * i + 1] += weight * codes[uint64(row), i]


@inline
def log_evidence_of_counts(mass: np.ndarray, dispersion: np.ndarray, total: np.ndarray) -> float:
    """Without the bases, from the prior's mass and the last of one dish's statistics."""
    found = 0.0
    for i in range(-len(dispersion), 0):
        stops, goes = mass[2 * i] + dispersion[i] * total[2 * i], mass[2 * i + 1] + total[2 * i + 1]
        found += _log_beta(stops, goes) - _log_beta(mass[2 * i], mass[2 * i + 1])
    return found


@inline
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inline
def _base(dispersion: float, count: float) -> float:
    return math.lgamma(dispersion + count) - math.lgamma(dispersion) - math.lgamma(count + 1.0)


@inline
def tabulate_bases(dispersion: np.ndarray, out: np.ndarray) -> None:
    """`out` is (count column, TABULATED)."""
    for i, size in enumerate(dispersion):
        for count in range(TABULATED):
            out[i, count] = _base(size, 1.0 * count)


@inline
def base_of_row(dispersion: np.ndarray, bases: np.ndarray, codes: np.ndarray, row: int) -> float:
    found, categories = 0.0, codes.shape[1] - len(dispersion)
    for i in range(len(dispersion)):
        count = max(int64(codes[uint64(row), uint64(categories + i)]), 0)
        found += bases[i, uint64(count)] if count < TABULATED else _base(dispersion[i], 1.0 * count)
    return found


@kernel
def _weigh(logs: np.ndarray, dispersion: np.ndarray, codes: np.ndarray) -> np.ndarray:
    fits = np.empty((len(codes), logs.shape[1]), np.float32)
    bases = np.empty((len(dispersion), TABULATED))
    tabulate_bases(dispersion, bases)
    for row in range(len(codes)):
        base = base_of_row(dispersion, bases, codes, row)
        for lane in range(0, logs.shape[1], WIDTH):
            store(fits, (row, lane), weigh_row(logs, len(dispersion), codes, row, lane) + base)
    return fits


@kernel
def add_rows(counts: int, codes: np.ndarray, seats: np.ndarray, totals: np.ndarray) -> None:
    for row, k in enumerate(seats):
        if k >= 0:
            add_row(counts, codes, row, totals, k, 1.0)
