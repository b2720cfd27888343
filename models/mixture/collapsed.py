"""Rows at dishes whose parameters are integrated out, kept ready for one row to come or go.

With v = (1, row), a dish is the matrix A = diag(the prior's precision and scale) + Σ v·vᵀ. A row
multiplies |A| by 1 + its *leverage* vᵀA⁻¹v, and that gives its Student-t density.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from franchise.models.discrete import collapsed as discrete
from franchise.models.gaussian.conjugate import Prior
from franchise.models.jit import inline, kernel
from franchise.models.lanes import WIDTH, load, store, total

SCRATCH = 2  # dishes past the capacity, in which a proposal is built


class Parcel(NamedTuple):
    """The rows of the dishes that are small enough to leave their shards."""

    values: np.ndarray  # (row, column)
    seats: np.ndarray
    groups: np.ndarray
    shards: np.ndarray
    codes: np.ndarray  # (row, column): its categories and counts


class Dishes(NamedTuple):
    """An `entry` axis is that of v, and a `lane` axis is the same with zeros to fill the lanes."""

    sizes: np.ndarray  # (dish,)
    moments: np.ndarray  # (dish, entry, lane)
    inverse: np.ndarray  # (dish, entry, lane): A⁻¹
    log_det: np.ndarray  # (dish,): of A
    solved: np.ndarray  # (dish, lane): A⁻¹v, for the last v whose leverage was asked
    diagonal: np.ndarray  # (entry,): the prior's part of A
    degrees: float
    constants: np.ndarray  # (size,): the part of the log evidence that depends on the size alone
    urns: discrete.Urns  # for the categories and counts

    @classmethod
    def of(cls, prior: Prior, moments: np.ndarray, urns: discrete.Urns) -> "Dishes":
        """Each must be refreshed before it is used."""
        columns = len(prior.scale)
        moments = np.pad(moments, [(0, SCRATCH), (0, 0), (0, -(columns + 1) % WIDTH)])
        sizes = moments[:, 0, 0].round().astype(np.int64)
        size = np.arange(sizes.sum() + 2)
        half = (prior.degrees + size) / 2
        steps = gammaln(half[1:]) - gammaln(half[1:] - columns / 2) - columns / 2 * np.log(np.pi)
        constants = (half - columns / 2) * np.log(prior.precision + size)
        constants += np.append(0, steps.cumsum()) - constants[0]
        work = np.zeros_like(moments), np.zeros(len(sizes)), np.zeros_like(moments[:, 0])
        diagonal = np.append(prior.precision, prior.scale)
        return cls(sizes, moments, *work, diagonal, float(prior.degrees), constants, urns)


class Weights(NamedTuple):
    """What the seats' prior needs, with each group's own weights integrated out."""

    counts: np.ndarray  # (group, dish), float32, with zeros to fill the lanes
    sticks: np.ndarray  # (dish,); without groups they are integrated out too, and are not used
    alpha: float  # 0 without groups
    shape: float  # γ/K


def vectors_of(values: np.ndarray) -> np.ndarray:
    """(row, lane): each row's v."""
    vectors = np.zeros((len(values), (values.shape[1] + WIDTH) // WIDTH * WIDTH))
    vectors[:, 0], vectors[:, 1 : values.shape[1] + 1] = 1, values
    return vectors


@kernel
def refresh(dishes: Dishes, k: int) -> None:
    """Invert a dish's A anew, by Gauss-Jordan steps, which undoes the rounding of updates."""
    inverse, entries, log_det = dishes.inverse, len(dishes.diagonal), 0.0
    for i in range(entries):
        for j in range(0, inverse.shape[2], WIDTH):
            store(inverse, (k, i, j), load(dishes.moments, (k, i, j)))
        inverse[k, i, i] += dishes.diagonal[i]
    for i in range(entries):
        pivot, inverse[k, i, i] = inverse[k, i, i], 1.0
        log_det += math.log(pivot)
        for j in range(0, inverse.shape[2], WIDTH):
            store(inverse, (k, i, j), load(inverse, (k, i, j)) * (1 / pivot))
        for other in range(entries if dishes.sizes[k] else 0):
            if other != i:
                factor, inverse[k, other, i] = inverse[k, other, i], 0.0
                for j in range(0, inverse.shape[2], WIDTH):
                    rest = load(inverse, (k, other, j)) - load(inverse, (k, i, j)) * factor
                    store(inverse, (k, other, j), rest)
    dishes.log_det[k] = log_det


@inline
def leverage(dishes: Dishes, k: int, vectors: np.ndarray, row: int) -> float:
    found = 0.0
    for j in range(0, vectors.shape[1], WIDTH):
        solved = load(dishes.inverse, (k, 0, j))
        for i in range(1, len(dishes.diagonal)):
            solved = solved + load(dishes.inverse, (k, i, j)) * vectors[row, i]
        store(dishes.solved, (k, j), solved)
        found += total(solved * load(vectors, (row, j)))
    return found


@inline
def add_outer(matrices: np.ndarray, k: int, vectors: np.ndarray, row: int, times: float) -> None:
    for j in range(0, vectors.shape[1], WIDTH):
        lanes = load(vectors, (row, j)) * times
        for i in range(matrices.shape[1]):
            store(matrices, (k, i, j), load(matrices, (k, i, j)) + lanes * vectors[row, i])


@inline
def log_peak(dishes: Dishes, size: int, log_det: float) -> float:
    """A new row's log density is this, less `power` times log(1 + its leverage)."""
    return dishes.constants[size + 1] - dishes.constants[size] - log_det / 2


@inline
def power(dishes: Dishes, size: int) -> float:
    return (dishes.degrees + size + 1) / 2


@kernel
def log_evidence(dishes: Dishes, k: int) -> float:
    """The log density of a dish's rows."""
    size, prior = dishes.sizes[k], 0.0
    for entry in dishes.diagonal:
        prior += math.log(entry)
    found = dishes.degrees * prior - (dishes.degrees + size) * dishes.log_det[k]
    return dishes.constants[size] + found / 2 + discrete.log_evidence(dishes.urns, k)


@inline
def swap_to_first_empty(dishes: Dishes, weights: Weights, k: int) -> int:
    """Give the first empty slot the stick weight of another, so that the dishes fill few lanes."""
    first, sticks = 0, weights.sticks
    while dishes.sizes[first]:
        first += 1
    sticks[first], sticks[k] = sticks[k], sticks[first]
    return first
