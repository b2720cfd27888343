"""Dishes whose parameters are integrated out, kept ready for one row to come or go.

Bases are left out, since they cancel between any two ways to seat the same rows.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from franchise.models.discrete.conjugate import Prior
from franchise.models.jit import inline, int64

FACTORS = 12  # the largest count whose rising factorials are multiplied out


class Urns(NamedTuple):
    """The last dish has no rows, and never gets any."""

    mass: np.ndarray  # (dish, bin)
    sums: np.ndarray  # (dish, column)
    log_zero: np.ndarray  # (dish, count column): the chance that the next count is 0
    edges: np.ndarray
    dispersion: np.ndarray

    @classmethod
    def of(cls, prior: Prior, totals: np.ndarray, spare: int) -> "Urns":
        """With so many more dishes that are empty."""
        found = prior.given(np.pad(totals, [(0, spare + 1), (0, 0)]))
        stops, goes = (found.mass[:, found.first_count + i :: 2] for i in (0, 1))
        log_zero = betaln(stops + prior.dispersion, goes) - betaln(stops, goes)
        arrays = found.mass, found.by_column(found.mass), log_zero, prior.edges, prior.dispersion
        return cls(*(np.require(one, None, ["C", "W"]) for one in arrays))


@inline
def _refresh(urns: Urns, k: int, count: int) -> None:
    column = urns.sums.shape[1] - len(urns.dispersion) + count
    stops, whole = urns.mass[k, urns.edges[column]], urns.sums[k, column]
    size = urns.dispersion[count]
    found = math.lgamma(stops + size) - math.lgamma(stops)
    urns.log_zero[k, count] = found - math.lgamma(whole + size) + math.lgamma(whole)


@inline
def unite(urns: Urns, k: int, a: int, b: int) -> None:
    """Give dish k the rows of two others. With -1 for both, it is emptied."""
    for i in range(urns.mass.shape[1]):
        urns.mass[k, i] = urns.mass[a, i] + (urns.mass[b, i] - urns.mass[-1, i])
    for i in range(urns.sums.shape[1]):
        urns.sums[k, i] = urns.sums[a, i] + (urns.sums[b, i] - urns.sums[-1, i])
    for i in range(len(urns.dispersion)):
        _refresh(urns, k, i)


@inline
def move(urns: Urns, k: int, codes: np.ndarray, row: int, sign: float) -> None:
    """Add a row to a dish, or take it away."""
    categories = codes.shape[1] - len(urns.dispersion)
    for i in range(codes.shape[1]):
        code = int64(codes[row, i])
        if code >= 0 and i < categories:
            urns.mass[k, code] += sign
            urns.sums[k, i] += sign
        elif code >= 0:
            urns.mass[k, urns.edges[i]] += sign * urns.dispersion[i - categories]
            urns.mass[k, urns.edges[i] + 1] += sign * code
            urns.sums[k, i] += sign * (urns.dispersion[i - categories] + code)
            _refresh(urns, k, i - categories)


@inline
def log_predictive(urns: Urns, k: int, codes: np.ndarray, row: int) -> float:
    found, chance, categories = 0.0, 1.0, codes.shape[1] - len(urns.dispersion)
    for i in range(codes.shape[1]):
        code = int64(codes[row, i])
        if code >= 0 and i < categories:
            chance *= urns.mass[k, code] / urns.sums[k, i]
        elif code >= 0:
            found += urns.log_zero[k, i - categories]
            goes, above, below = urns.mass[k, urns.edges[i] + 1], 1.0, 1.0
            whole = urns.sums[k, i] + urns.dispersion[i - categories]
            if code > FACTORS:
                found += math.lgamma(goes + code) - math.lgamma(goes)
                found -= math.lgamma(whole + code) - math.lgamma(whole)
            for seen in range(code * (code <= FACTORS)):
                above, below = above * (goes + seen), below * (whole + seen)
            chance *= above / below
        if chance < 1e-100:
            found, chance = found + math.log(chance), 1.0
    return found + math.log(chance) if codes.shape[1] else 0.0


@inline
def log_evidence(urns: Urns, k: int) -> float:
    found = 0.0
    for i in range(urns.mass.shape[1]):
        if urns.mass[k, i] != urns.mass[-1, i]:
            found += math.lgamma(urns.mass[k, i]) - math.lgamma(urns.mass[-1, i])
    for i in range(urns.sums.shape[1]):
        found -= math.lgamma(urns.sums[k, i]) - math.lgamma(urns.sums[-1, i])
    return found
