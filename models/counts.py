"""Counts of words under a Pólya urn, which is a multinomial with its Dirichlet integrated out."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import gammaln

from franchise.models.jit import kernel

FACTORS = 12  # that are multiplied between logarithms


def log_rising(mass: ArrayLike, counts: ArrayLike) -> np.ndarray:
    """log(mass · (mass + 1) ⋯ (mass + count − 1))"""
    return gammaln(np.add(mass, counts)) - gammaln(mass)


def log_polya(counts: sparse.csr_array, mass: np.ndarray) -> np.ndarray:
    """The log probability of each row's tokens in their order, from the words' pseudo-counts.

    `mass` is (word,), or (urn, word) for a (row, urn) result.
    """
    urns = np.array(np.atleast_2d(mass).T, float, order="C")
    arrays = (np.array(x, np.int64) for x in (counts.indptr, counts.indices, counts.data))
    total, lengths = urns.sum(0), counts.sum(1)[:, None]
    found = _sum_log_rising(*arrays, urns) - gammaln(total + lengths) + gammaln(total)  # type: ignore[call-arg]
    return found if mass.ndim > 1 else found[:, 0]


@kernel
def _sum_log_rising(
    edges: np.ndarray, words: np.ndarray, counts: np.ndarray, urns: np.ndarray
) -> np.ndarray:
    size = urns.shape[1]
    found, product = np.zeros((len(edges) - 1, size)), np.ones(size)
    for row in range(len(found)):
        factors = 0
        for i in range(edges[row], edges[row + 1]):
            word, count = words[i], counts[i]
            if count > FACTORS:
                for k in range(size):
                    found[row, k] += math.lgamma(urns[word, k] + count) - math.lgamma(urns[word, k])
            else:
                factors += count
                for seen in range(count):
                    for k in range(size):
                        product[k] *= urns[word, k] + seen
            if factors >= FACTORS or i == edges[row + 1] - 1:
                for k in range(size):
                    found[row, k], product[k] = found[row, k] + math.log(product[k]), 1.0
                factors = 0
    return found
