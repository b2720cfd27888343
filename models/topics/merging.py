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
AKIN = 0.4  # the cosine, of words or of documents, that twins reach
SAME_WORDS = 0.8  # the cosine above which two topics' words count as the same

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # compressed and sorted: edges, columns, counts


def as_matrix(block: Block) -> sparse.csr_array:
    """(word, topic)"""
    arrays = block.counts.copy(), block.topic.astype(np.int32), block.edges.astype(np.int32)
    return sparse.csr_array(arrays, (len(block.edges) - 1, len(block.total)))


def as_block(counts: sparse.csr_array) -> Block:
    edges, total = counts.indptr.astype(np.int64), counts.sum(0).astype(np.int64)
    return Block(edges, counts.indices.astype(np.uint16), counts.data.astype(np.int32), total)


def renamed(block: Block, rename: np.ndarray) -> Block:
    counts = as_matrix(block._replace(topic=rename[block.topic]))
    counts.sum_duplicates()
    return as_block(counts)


def choose_merges(
    documents: sparse.csr_array, words: sparse.csr_array, mass: np.ndarray, eta: float, bold: bool
) -> np.ndarray:
    """Each topic's new number, from some (document, topic) counts and all (topic, word) counts.

    `bold` merges also join twins that share out short documents. They would join topics that are
    still forming too, so they must wait.
    """
    by_topic, topics = documents.T.tocsr(), np.arange(len(mass))
    scale, rename = float(words.sum() / max(by_topic.sum(), 1)), topics
    for _ in range(MOST_PASSES):
        step = _merge_once(by_topic, words, mass, eta, scale, bold)
        joined = sparse.csr_array((np.ones(len(step), np.int32), (step, topics)), (len(step),) * 2)
        rename = step[rename]
        by_topic = joined @ by_topic
        words = joined @ words
        mass = joined @ mass
        if np.count_nonzero(step != topics) <= ENOUGH * np.count_nonzero(np.diff(words.indptr)):
            break
    return rename


def _merge_once(
    documents: sparse.csr_array,
    words: sparse.csr_array,
    mass: np.ndarray,
    eta: float,
    scale: float,
    bold: bool,
) -> np.ndarray:
    """Best first. A topic takes in others only until their sum would change what it is.

    Where most words are rare, `_gains` favors any merge, so only topics that are akin are tried.
    """
    pairs = np.unique(np.sort(np.vstack([_alike(documents), _alike(words)]), 1), axis=0)
    pairs = pairs[np.maximum(_cosines(documents, pairs), _cosines(words, pairs)) > AKIN]
    terms = _terms(pairs, _rows(documents), _rows(words), mass, eta, words.shape[1] * eta)
    terms[1] *= scale
    gains = _gains(terms, bold)
    if bold:
        gains = np.where(_cosines(words, pairs) > SAME_WORDS, terms[0] + terms[1], gains)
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


def _cosines(counts: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Between rows. Unlike Hellinger distance, it is blind to how rare words were shared out."""
    first, second = (counts[rows].astype(float) for rows in pairs.T)
    lengths = np.sqrt((first**2).sum(1) * (second**2).sum(1))
    return (first * second).sum(1) / np.maximum(lengths, 1)  # a sample may lack a topic


def _gains(terms: np.ndarray, bold: bool) -> np.ndarray:
    """What each merge adds to the log joint, less the entropy of the choice that it removes.

    Without the entropy, merging would be favored just for leaving fewer ways to seat the tokens.
    It is estimated. Before any word is seen it is `in_documents`, and a token's word leaves the
    share `given_word / entropy` of it. Where several tokens make one choice, as in a short document
    on one topic, each takes away more. Counting them all joins distinct topics that share many
    words, so a `bold` merge counts their square root.
    """
    in_words, in_documents, entropy, given_word = terms
    together = entropy / np.clip(in_documents, 1e-9, entropy)
    left = np.minimum(given_word / entropy, 1) ** (np.sqrt(together) if bold else 1)
    return in_words + in_documents * (1 - left)


@kernel
def _terms(
    pairs: np.ndarray, documents: Rows, words: Rows, mass: np.ndarray, eta: float, smoothing: float
) -> np.ndarray:
    """(4, pair): a merge's gain in the words and in the documents, and the entropy of the tokens'
    choice between the two topics, alone and given their words."""
    terms = np.empty((4, len(pairs)))
    for pair, (a, b) in enumerate(pairs):
        in_documents = _pool(documents, a, b, mass[a], mass[b], mass[a] + mass[b])[0]
        in_words, given_word, n, m = _pool(words, a, b, eta, eta, eta)
        in_words -= _rising(smoothing, n + m) - _rising(smoothing, n) - _rising(smoothing, m)
        terms[:, pair] = in_words, in_documents, _entropy(n, m), given_word
    return terms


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
            entropy += _entropy(n, m)
        i, j, sum_a, sum_b = i + in_a, j + in_b, sum_a + n, sum_b + m
    return gain, entropy, sum_a, sum_b


@inline
def _entropy(n: float, m: float) -> float:
    return n * math.log1p(m / n) + m * math.log1p(n / m)


@inline
def _rising(mass: float, count: float) -> float:
    """log(mass · (mass + 1) ⋯ (mass + count - 1))"""
    return math.lgamma(mass + count) - math.lgamma(mass) if count else 0.0
