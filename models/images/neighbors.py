"""Seating an image's superpixels, each of which is drawn toward its neighbors' segments."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.jit import kernel


class Graph(NamedTuple):
    """Compressed rows. A pair that agrees multiplies the joint density by exp(its pull)."""

    starts: np.ndarray
    others: np.ndarray
    pulls: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, pulls: np.ndarray, size: int) -> "Graph":
        matrix = sparse.csr_array((pulls, tuple(pairs.T)), (size, size))
        matrix = (matrix + matrix.T).tocsr()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def reseat(
    rng: Generator,
    log_fits: np.ndarray,
    graph: Graph,
    mass: np.ndarray,
    seats: np.ndarray,
    sweeps: int = 1,
) -> None:
    """Gibbs sweeps in place, with the image's own weights integrated out."""
    fits = np.exp((log_fits - log_fits.max(1, keepdims=True)).clip(-200), dtype=float)
    _reseat(rng, fits, graph, np.array(mass, float), seats, sweeps)


@kernel
def _reseat(
    rng: Generator, fits: np.ndarray, graph: Graph, mass: np.ndarray, seats: np.ndarray, sweeps: int
) -> None:
    counts, weights, boosts = np.zeros(len(mass)), np.empty(len(mass)), np.exp(graph.pulls)
    for seat in seats:
        counts[seat] += 1
    for _, i in np.ndindex(sweeps, len(seats)):
        counts[seats[i]] -= 1
        for k in range(len(mass)):
            weights[k] = (counts[k] + mass[k]) * fits[i, k]
        for edge in range(graph.starts[i], graph.starts[i + 1]):
            weights[seats[graph.others[edge]]] *= boosts[edge]
        target, k = rng.random() * weights.sum(), 0
        while k < len(mass) - 1 and target >= weights[k]:
            target, k = target - weights[k], k + 1
        seats[i] = k
        counts[k] += 1
