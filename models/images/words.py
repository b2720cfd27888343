"""A segment's words: one multinomial for each vocabulary, under an even Dirichlet prior.

Counts need not be whole, since a pixel counts as a fraction of a word.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.counts import log_rising
from franchise.models.draws import log_gamma

PSEUDO_COUNT = 0.1  # of each word


class Vocabularies(NamedTuple):
    """Their words lie end to end along the last axis of every array."""

    sizes: tuple[int, ...] = ()

    def draw_logs(self, rng: Generator, counts: np.ndarray) -> np.ndarray:
        """The logs of each dish's word probabilities, given its (dish, word) counts."""
        return self._normalize(log_gamma(rng, counts + PSEUDO_COUNT))

    def mean_logs(self, counts: np.ndarray) -> np.ndarray:
        """The logs of their posterior means."""
        return self._normalize(np.log(counts + PSEUDO_COUNT, dtype=float))

    def log_evidence(self, counts: np.ndarray) -> np.ndarray:
        totals = self._reduce(np.add, counts)
        masses = PSEUDO_COUNT * np.array(self.sizes)
        return log_rising(PSEUDO_COUNT, counts).sum(-1) - log_rising(masses, totals).sum(-1)

    def _normalize(self, logs: np.ndarray) -> np.ndarray:
        return logs - self._reduce(np.logaddexp, logs).repeat(self.sizes, -1)

    def _reduce(self, add: np.ufunc, values: np.ndarray) -> np.ndarray:
        return add.reduceat(values, np.cumsum([0, *self.sizes])[:-1], -1)


def count_by_dish(words: sparse.csr_array, seats: np.ndarray, dishes: int) -> np.ndarray:
    """(dish, word), from each superpixel's counts."""
    width = words.shape[1]
    cells = seats.repeat(np.diff(words.indptr)) * width + words.indices
    return np.bincount(cells, words.data, dishes * width).reshape(dishes, width).astype(float)
