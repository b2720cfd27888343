"""Whole sequences with their path and its statistics, which kernels change in place."""

from typing import NamedTuple

import numpy as np

from franchise.models.hmm.families import Family, add_step
from franchise.models.jit import inline


class Series(NamedTuple):
    values: np.ndarray  # as `families` has them
    begins: np.ndarray
    path: np.ndarray
    counts: np.ndarray  # of the transitions
    totals: np.ndarray


@inline
def relabel(family: Family, series: Series, t: int, state: int) -> None:
    values, begins, path, counts, totals = series
    if state != path[t]:
        add_step(family, values, t, totals, path[t], -1.0)
        add_step(family, values, t, totals, state, 1.0)
        recount(begins, path, counts, t, state)


@inline
def recount(begins: np.ndarray, path: np.ndarray, counts: np.ndarray, t: int, state: int) -> None:
    """Change a step's state, and the transitions on both sides of it."""
    row = len(counts) - 1 if begins[t] else path[t - 1]
    counts[row, path[t]] -= 1
    counts[row, state] += 1
    if t + 1 < len(path) and not begins[t + 1]:
        counts[path[t], path[t + 1]] -= 1
        counts[state, path[t + 1]] += 1
    path[t] = state


@inline
def sources(counts: np.ndarray, k: int) -> int:
    """The other rows that lead to a state. It is near its number of tables, and 0 only if empty."""
    found = 0
    for j in range(len(counts)):
        found += j != k and counts[j, k] > 0
    return found
