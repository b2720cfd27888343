"""Joining topics that are pieces of one. It is greedy, so it belongs to tuning alone.

A chain starts with too many topics, and Gibbs steps take very long to empty one that shares its
documents or its words with a twin.
"""

import math

import numpy as np
from scipy import sparse

from franchise.models.jit import inline, kernel
from franchise.models.topics.seating import Block

MOST_PASSES = 8
ENOUGH = 0.1  # stop after a pass that joins no more than this share of the topics

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # compressed and sorted: edges, columns, counts


def as_matrix(block: Block) -> sparse.csr_array:
    """(word, topic)"""
    arrays = block.counts.copy(), block.topic.astype(np.int32), block.edges.astype(np.int32)
    return sparse.csr_array(arrays, (len(block.edges) - 1, len(block.total)))


def renamed(block: Block, rename: np.ndarray) -> Block:
    counts = as_matrix(block._replace(topic=rename[block.topic]))
    counts.sum_duplicates()
    total = np.bincount(rename, block.total, len(rename)).astype(np.int64)
    return Block(
        counts.indptr.astype(np.int64), counts.indices.astype(np.uint16), counts.data, total
    )


def choose_merges(
    documents: sparse.csr_array, words: sparse.csr_array, mass: np.ndarray, eta: float
) -> np.ndarray:
    """Each topic's new number, from some (document, topic) counts and all (topic, word) counts."""
    by_topic, topics = documents.T.tocsr(), np.arange(len(mass))
    scale, rename = float(words.sum() / max(by_topic.sum(), 1)), topics
    for _ in range(MOST_PASSES):
        step = _merge_once(by_topic, words, mass, eta, scale)
        joined = sparse.csr_array((np.ones(len(step), np.int32), (step, topics)), (len(step),) * 2)
        rename = step[rename]
        by_topic = joined @ by_topic
        words = joined @ words
        mass = joined @ mass
        if np.count_nonzero(step != topics) <= ENOUGH * np.count_nonzero(np.diff(words.indptr)):
            break
    return rename


def _merge_once(
    documents: sparse.csr_array, words: sparse.csr_array, mass: np.ndarray, eta: float, scale: float
) -> np.ndarray:
    """Best first. A topic takes in others only until their sum would change what it is."""
    pairs = np.unique(np.sort(np.vstack([_alike(documents), _alike(words)]), 1), axis=0)
    gains = _gains(pairs, _rows(documents), _rows(words), mass, eta, words.shape[1] * eta, scale)
    rename, size, taken = np.arange(len(mass)), words.sum(1), np.zeros(len(mass))
    for pair in pairs[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]]:
        small, large = sorted(pair, key=size.__getitem__)
        if (rename[pair] == pair).all() and not taken[small] and taken[large] < size[large] / 4:
            rename[small] = large
            taken[large] += size[small]
    return rename


def _alike(counts: sparse.csr_array) -> np.ndarray:
    """Pairs of each topic with the one whose row is nearest in Hellinger distance."""
    used = np.flatnonzero(np.diff(counts.indptr))
    if len(used) < 2:
        return np.zeros((0, 2), np.int64)
    rows = counts[used].astype(np.float32)
    roots = (sparse.diags_array(1 / rows.sum(1)) @ rows).sqrt()
    overlap = (roots @ roots.T).toarray()
    np.fill_diagonal(overlap, -1)
    return np.column_stack([used, used[overlap.argmax(1)]])


def _rows(counts: sparse.csr_array) -> Rows:
    counts = counts.sorted_indices()
    return (
        counts.indptr.astype(np.int64),
        counts.indices.astype(np.int64),
        counts.data.astype(float),
    )


@kernel
def _gains(
    pairs: np.ndarray,
    documents: Rows,
    words: Rows,
    mass: np.ndarray,
    eta: float,
    smoothing: float,
    scale: float,
) -> np.ndarray:
    """What each merge adds to the log joint, less the entropy of the choice that it removes.

    Without the entropy, merging would be favored just for leaving fewer ways to seat the tokens.
    Knowing a token's document, or its word, gives a bound on it.
    """
    gains = np.empty(len(pairs))
    for pair, (a, b) in enumerate(pairs):
        in_documents, document_entropy, _, _ = _pool(
            documents, a, b, mass[a], mass[b], mass[a] + mass[b]
        )
        in_words, word_entropy, n, m = _pool(words, a, b, eta, eta, eta)
        in_words -= _rising(smoothing, n + m) - _rising(smoothing, n) - _rising(smoothing, m)
        gains[pair] = in_words + scale * in_documents - min(word_entropy, scale * document_entropy)
    return gains


@inline
def _pool(
    rows: Rows, a: int, b: int, mass_a: float, mass_b: float, mass: float
) -> tuple[float, float, float, float]:
    """Walk two rows together: the gain from adding them, the entropy of their split, their sums."""
    edges, column, count = rows
    i, j, gain, entropy, sum_a, sum_b = edges[a], edges[b], 0.0, 0.0, 0.0, 0.0
    while i < edges[a + 1] or j < edges[b + 1]:
        in_a = j == edges[b + 1] or (i < edges[a + 1] and column[i] <= column[j])
        in_b = i == edges[a + 1] or (j < edges[b + 1] and column[j] <= column[i])
        n, m = count[i] if in_a else 0.0, count[j] if in_b else 0.0
        if (in_a and in_b) or mass != mass_a:
            gain += _rising(mass, n + m) - _rising(mass_a, n) - _rising(mass_b, m)
        if in_a and in_b:
            entropy += n * math.log1p(m / n) + m * math.log1p(n / m)
        i, j, sum_a, sum_b = i + in_a, j + in_b, sum_a + n, sum_b + m
    return gain, entropy, sum_a, sum_b


@inline
def _rising(mass: float, count: float) -> float:
    """log(mass · (mass + 1) ⋯ (mass + count - 1))"""
    return math.lgamma(mass + count) - math.lgamma(mass) if count else 0.0
