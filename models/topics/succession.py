"""Finding the sampler's topics that are stages of one topic whose words drift.

A topic that changes many of its words is held as several, each of which fades as the next rises.
Adding them up loses nothing of the posterior: a Dirichlet's shares, summed, are Dirichlet.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from franchise.models.consensus import membership

# Two stages reach all three numbers of a row. The further apart they lie, the less they share.
#   akin      the cosine of their words, each word divided by the root of its frequency
#   later     the chance that a token of one is later than a token of the other
#   together  see `_together`
BOUNDS = np.array([[0.35, 0.7, 0.25], [0.15, 0.95, 0.4]])
FEWEST = 20  # tokens of a stage


def find_stages(
    words: sparse.csr_array, documents: sparse.csr_array, epochs: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """For each topic, the number of the largest stage of the topic that it belongs to.

    It takes (topic, word) counts, some (document, topic) counts with those documents' epochs, and
    (epoch, topic) α π. Stages share words, follow one another, and mix freely within documents.
    """
    sizes, by_epoch = words.sum(1), membership(epochs, len(mass))
    scaled = words @ sparse.diags_array(np.maximum(words.sum(0), 1) ** -0.5)
    scaled = sparse.diags_array((sizes >= FEWEST) / np.sqrt((scaled**2).sum(1) + 1e-30)) @ scaled
    cosines, columns = (scaled @ scaled.T).toarray(), documents.tocsc()
    linked = np.zeros(cosines.shape, bool)
    for pair in np.argwhere(np.triu(cosines > BOUNDS[:, 0].min(), 1)):
        both = columns[:, pair].toarray()
        totals = by_epoch @ both
        later, together = _later(totals), _together(both, epochs, totals, mass[:, pair].sum(1))
        found = np.array([cosines[*pair], max(later, 1 - later), together])
        linked[*pair] = (found > BOUNDS).all(1).any()
    count, label = connected_components(linked, directed=False)
    largest = np.zeros(count, np.int64)
    for topic in np.argsort(sizes, kind="stable"):
        largest[label[topic]] = topic
    return largest[label]


def _later(totals: np.ndarray) -> float:
    """From two topics' tokens by epoch, the chance that the first's is later. A tie is half."""
    first, second = (totals / np.maximum(totals.sum(0), 1e-9)).T
    return float(first @ (np.cumsum(second) - second / 2))


def _together(both: np.ndarray, epochs: np.ndarray, totals: np.ndarray, mass: np.ndarray) -> float:
    """1 if each document divides its tokens between two topics as its epoch does.

    It is 0 if they meet only as often as any two topics of that `mass` would.
    """
    ratio = totals[:, 0] / np.maximum(totals.sum(1), 1e-9)
    perfect = both.sum(1) ** 2 * (ratio * (1 - ratio))[epochs]
    unrelated = perfect @ (mass / (1 + mass))[epochs]
    return float((both.prod(1).sum() - unrelated) / max(perfect.sum() - unrelated, 1e-9))
