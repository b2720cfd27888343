"""The recurrent Chinese restaurant process (Ahmed and Xing 2008).

At epoch t, cluster k has weight n[k,t] + m[k,t] and a new cluster has weight γ, where

    pseudo-count  m[k,t] = Σ over w = 1…W of  decay[w] · n[k,t−w]

So a cell with rows has the factor Γ(m + n) / Γ(m), or γ · Γ(n) at a birth.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from franchise.models.draws import TINY
from franchise.models.jit import inline, kernel
from franchise.models.timeline.lives import Lives


def decays(window: int, scale: float) -> np.ndarray:
    """(W,): exp(−w / λ), for w from 1."""
    return np.maximum(np.exp(-np.arange(1, window + 1) / scale), TINY)


def pseudo_counts(lives: Lives, sizes: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """(cell,)"""
    cluster, epoch = lives.cells()
    age, found = epoch - lives.first[cluster], np.zeros(len(sizes))
    for lag, weight in enumerate(decay[: age.max()], 1):
        found[lag:] += weight * sizes[:-lag] * (age[lag:] >= lag)
    return found


def total_pseudo_counts(rows: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """For each epoch and the one after the last, from each epoch's number of rows."""
    return np.convolve(np.append(rows, 0), np.append(0, decay))[: len(rows) + 1]


def log_prior(lives: Lives, sizes: np.ndarray, decay: np.ndarray, gamma: float) -> np.ndarray:
    """Each cluster's factor."""
    pseudo = pseudo_counts(lives, sizes, decay)
    inherited = gammaln(np.where(pseudo > 0, pseudo, 1))
    return lives.sums(gammaln(pseudo + sizes) - inherited) + math.log(gamma)


class Candidates(NamedTuple):
    """The clusters that an epoch's rows may join."""

    size: np.ndarray  # (candidate,): its rows now
    pseudo: np.ndarray  # (candidate, W + 1): now and later, leaving out this epoch's rows
    later: np.ndarray  # (candidate, W): its rows in the next epochs
    rebirth: np.ndarray  # (candidate,): the log prior ratio of its path, if born now and not later

    @classmethod
    def at(
        cls, cells: np.ndarray, lives: Lives, sizes: np.ndarray, decay: np.ndarray
    ) -> "Candidates":
        window, cluster = len(decay), np.searchsorted(lives.edges, cells, "right") - 1
        near = cells[:, None] + np.arange(-window, window + 1)
        own = (near >= lives.edges[cluster, None]) & (near < lives.edges[cluster + 1, None])
        own[:, window] = False
        around = sizes.take(near, mode="clip") * own
        lags = np.arange(window + 1) - np.arange(-window, window + 1)[:, None]
        weights = np.r_[0, decay, 0].take(lags, mode="clip")
        later = around[:, window + 1 :].copy()
        return cls(sizes[cells], around @ weights, later, np.zeros(len(cells)))

    def part(self, chosen: slice) -> "Candidates":
        return Candidates(self.size[chosen].copy(), *(field[chosen] for field in self[1:]))

    def with_birth(self) -> "Candidates":
        grown = Candidates(*(np.concatenate([x, np.zeros((1, *x.shape[1:]))]) for x in self))
        grown.size[-1] = 1
        return grown


@inline
def _log_factor(
    found: Candidates, k: int, size: float, decay: np.ndarray, log_gamma: float
) -> float:
    """Of a cluster's cells from this epoch on, if it had `size` rows now."""
    pseudo, total = found.pseudo[k, 0], 0.0
    if size and pseudo:
        total = math.lgamma(pseudo + size) - math.lgamma(pseudo)
    elif size:
        total = log_gamma + math.lgamma(size) + found.rebirth[k]
    for lag in range(len(decay)):
        rows, inherited = found.later[k, lag], found.pseudo[k, lag + 1] + decay[lag] * size
        if rows and inherited:
            total += math.lgamma(inherited + rows) - math.lgamma(inherited)
        elif rows:  # a birth, or else a gap that is longer than the window
            total += -np.inf if pseudo else log_gamma + math.lgamma(rows)
    return total


@inline
def _pull(found: Candidates, k: int, decay: np.ndarray, log_gamma: float) -> float:
    """The log of a cluster's weight for one more row. A cluster with no row at all is gone."""
    size, alive = found.size[k], found.size[k] + found.pseudo[k, 0]
    for lag in range(len(decay)):
        alive += found.later[k, lag]
    if not alive:
        return -np.inf
    more = _log_factor(found, k, size + 1, decay, log_gamma)
    return more - _log_factor(found, k, size, decay, log_gamma)


@kernel
def seat(
    rng: Generator,
    first: int,
    seats: np.ndarray,
    found: Candidates,
    log_fit: np.ndarray,
    log_new: np.ndarray,
    decay: np.ndarray,
    log_gamma: float,
    capacity: int,
) -> int:
    """Reseat an epoch's rows from `first` on, up to the first that opens a cluster, and return it.

    `log_fit` is (candidate, row), and `log_new` is each row's with its dish integrated out.
    """
    count, occupied = len(log_fit), 0
    pulls, weights = np.empty(count), np.empty(count)
    for k in range(count):
        pulls[k] = _pull(found, k, decay, log_gamma)
        occupied += found.size[k] > 0
    for row in range(first, len(seats)):
        old, before = seats[row], pulls[seats[row]]
        found.size[old] -= 1
        occupied -= found.size[old] == 0
        pulls[old] = _pull(found, old, decay, log_gamma)
        chosen = old
        if pulls[old] < np.inf:  # or this row alone holds its cluster together
            room = occupied < capacity
            for k in range(count):
                weights[k] = pulls[k] + log_fit[k, row] if room or found.size[k] else -np.inf
            chosen = _choose(rng, weights, log_gamma + log_new[row] if room else -np.inf)
        seats[row] = chosen
        if chosen == count:
            return row
        occupied += found.size[chosen] == 0
        found.size[chosen] += 1
        pulls[chosen] = before if chosen == old else _pull(found, chosen, decay, log_gamma)
    return len(seats)


@inline
def _choose(rng: Generator, logs: np.ndarray, last: float) -> int:
    """By log weights, which are overwritten. The option after them has the log weight `last`."""
    top, total = last, 0.0
    for k in range(len(logs)):
        top = max(top, logs[k])
    for k in range(len(logs)):
        total += math.exp(logs[k] - top) if logs[k] > top - 40 else 0.0
        logs[k] = total
    target, chosen = rng.random() * (total + math.exp(last - top)), 0
    while chosen < len(logs) and logs[chosen] <= target:
        chosen += 1
    return chosen
