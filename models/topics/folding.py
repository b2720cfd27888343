"""A new document's topic proportions, with the topics held fixed.

Each token keeps a share of every topic, proportional to φ[k, w] · (α β[k] + the other tokens'
shares). That is the Gibbs step with counts replaced by their means (CVB0), so nothing is random.
"""

import numpy as np
from scipy import sparse

from franchise.models.jit import float32, inline, kernel

PASSES = 20


def proportions(counts: sparse.csr_array, word_topic: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """(document, topic), from φ as (word, topic) in float32, and `mass` = α · β."""
    edges, word, count = (np.array(x, int) for x in (counts.indptr, counts.indices, counts.data))
    phi = np.require(word_topic, np.float32, ["C", "W"])
    weights = _fold(edges, word, count, phi, np.array(mass, np.float32))
    return weights / weights.sum(1, keepdims=True)


@kernel
def _fold(
    edges: np.ndarray, word: np.ndarray, count: np.ndarray, word_topic: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    weights = np.empty((len(edges) - 1, len(mass)))
    for d in range(len(weights)):
        shares = np.zeros((edges[d + 1] - edges[d], len(mass)), np.float32)
        seated, fresh = np.zeros_like(mass), np.empty_like(mass)
        for turn in range(PASSES):
            for i, entry in enumerate(range(edges[d], edges[d + 1])):
                # The first pass sees no other token, so that the words' order favors no topic.
                _reseat(
                    word_topic[word[entry]], count[entry], mass, turn > 0, seated, shares[i], fresh
                )
        weights[d] = mass + np.maximum(seated, 0)
    return weights


@inline
def _reseat(
    phi: np.ndarray,
    copies: int,
    mass: np.ndarray,
    informed: bool,
    seated: np.ndarray,
    share: np.ndarray,
    fresh: np.ndarray,
) -> None:
    total, others = float32(0), float32(informed)
    for k in range(len(mass)):
        fresh[k] = phi[k] * (mass[k] + others * max(seated[k] - share[k], float32(0)))
        total += fresh[k]
    scale = float32(1) / total
    for k in range(len(mass)):
        seated[k] += float32(copies) * (fresh[k] * scale - share[k])
        share[k] = fresh[k] * scale
