"""Drawing each column's η and r (`conjugate`) by slice sampling, with the dishes integrated out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.jit import inline, kernel

SLICE = 2.0  # the width of a step's first interval, in the log of the value


class Evidence(NamedTuple):
    """What η and r are drawn from."""

    edges: np.ndarray  # (column + 1,): of the bins
    shares: np.ndarray  # (category,)
    means: np.ndarray  # (count column,)
    totals: np.ndarray  # (dish, bin)
    column: np.ndarray  # with the next two, a `Histogram`
    distinct: np.ndarray
    times: np.ndarray


@kernel
def learn(rng: Generator, seen: Evidence, laws: np.ndarray, logs: np.ndarray) -> None:
    """Move `logs`, which is (column, 2): of η, and of r where the column is of counts.

    `laws` has the mean and the standard deviation of the normal prior of each of the two.
    """
    categories = len(logs) - len(seen.means)
    for i in range(len(logs)):
        for j in range(1 + (i >= categories)):
            here = logs[i, j]
            level = _height(seen, laws, logs, i, j) - rng.standard_exponential()
            low = here - SLICE * rng.random()
            high = low + SLICE
            while True:
                logs[i, j] = trial = low + (high - low) * rng.random()
                if trial == here or _height(seen, laws, logs, i, j) >= level:
                    break
                low, high = (trial, high) if trial < here else (low, trial)


@inline
def _height(seen: Evidence, laws: np.ndarray, logs: np.ndarray, i: int, j: int) -> float:
    """The log posterior of `logs[i, j]`, less a constant."""
    count, concentration = i - (len(logs) - len(seen.means)), math.exp(logs[i, 0])
    found = -(((logs[i, j] - laws[j, 0]) / laws[j, 1]) ** 2) / 2
    if count < 0:
        return found + _of_categories(seen, i, concentration)
    first, size = seen.edges[i], math.exp(logs[i, 1])
    stops = 1 + concentration * (1 + size / seen.means[count])
    goes = concentration * (1 + seen.means[count] / size)
    for k in range(len(seen.totals)):
        stopped, gone = size * seen.totals[k, first], seen.totals[k, first + 1]
        found += _rising(stops, stopped) + _rising(goes, gone)
        found -= _rising(stops + goes, stopped + gone)
    for place in range(len(seen.column) * j):  # the bases, which η does not change
        if seen.column[place] == count:
            found += seen.times[place] * _rising(size, seen.distinct[place])
    return found


@inline
def _of_categories(seen: Evidence, i: int, concentration: float) -> float:
    found = 0.0
    for k in range(len(seen.totals)):
        rows = 0.0
        for category in range(seen.edges[i], seen.edges[i + 1]):
            found += _rising(concentration * seen.shares[category], seen.totals[k, category])
            rows += seen.totals[k, category]
        found -= _rising(concentration, rows)
    return found


@inline
def _rising(start: float, steps: float) -> float:
    return math.lgamma(start + steps) - math.lgamma(start) if steps else 0.0
