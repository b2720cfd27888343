"""Applying fitted topics to documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from franchise.models.topics import folding
from franchise.pipeline.pools import Pool, map_tasks

BATCH = 64  # documents in a task, at least


class TopicSet(NamedTuple):
    """One chain's mean topics."""

    word_topic: np.ndarray  # (word, topic), float32
    mass: np.ndarray  # (group + 1, topic): α times each group's weights, and last for any other

    @classmethod
    def of(cls, counts: sparse.csr_array, eta: float | np.ndarray, mass: np.ndarray) -> "TopicSet":
        word_topic = counts.T.toarray(order="C")
        word_topic += np.asarray(eta, np.float32)
        word_topic /= word_topic.sum(0, dtype=float).astype(np.float32)
        return cls(word_topic, mass)


def rank(values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The places of the largest values, largest first, and earliest among equals."""
    places = np.arange(len(values))
    if count and count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def fold_in(
    topics: TopicSet, counts: sparse.csr_array, groups: np.ndarray, pool: Pool
) -> np.ndarray:
    """(document, topic) proportions. A document of no known group has the number -1."""
    calls = [(counts[run], groups[run]) for run in _batches(counts)]
    return np.vstack(map_tasks(pool, _fold, topics, calls))


def completion(
    chains: Sequence[TopicSet], counts: sparse.csr_array, groups: np.ndarray, pool: Pool
) -> np.ndarray:
    """(chain, token): the chance of each token in a random half of a document, given the rest."""
    seen, hidden = halves(counts)
    calls = [(seen[run], hidden[run], groups[run]) for run in _batches(counts)]
    return np.hstack(map_tasks(pool, _complete, chains, calls))


def halves(counts: sparse.csr_array) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The words of a random half of each document's tokens, and those of the rest."""
    rng, seen, hidden = np.random.default_rng(0), [], []
    for row in map(slice, counts.indptr[:-1], counts.indptr[1:]):
        tokens = rng.permutation(np.repeat(counts.indices[row], counts.data[row]))
        seen.append(tokens[: len(tokens) // 2])
        hidden.append(tokens[len(tokens) // 2 :])
    return seen, hidden


def bags(documents: Sequence[np.ndarray], words: int) -> sparse.csr_array:
    """(document, word) counts, from each document's tokens."""
    tokens, edges = np.concatenate(documents), np.cumsum([0, *map(len, documents)])
    counts = sparse.csr_array((np.ones(len(tokens), int), tokens, edges), (len(documents), words))
    counts.sum_duplicates()
    return counts


def _batches(counts: sparse.csr_array) -> list[slice]:
    size = max(BATCH, counts.shape[0] // 256)
    return [slice(first, first + size) for first in range(0, counts.shape[0], size)]


def _fold(topics: TopicSet, counts: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    shares = np.empty((len(groups), topics.mass.shape[1]))
    for group in np.unique(groups):
        own = groups == group
        shares[own] = folding.proportions(counts[own], topics.word_topic, topics.mass[group])
    return shares


def _complete(
    chains: Sequence[TopicSet],
    seen: Sequence[np.ndarray],
    hidden: Sequence[np.ndarray],
    groups: np.ndarray,
) -> np.ndarray:
    counts = bags(seen, len(chains[0].word_topic))
    chances, distinct = [], [np.unique(rest, return_inverse=True) for rest in hidden]
    for topics in chains:
        pairs = zip(distinct, _fold(topics, counts, groups), strict=True)
        each = [(topics.word_topic[words] @ shares)[which] for (words, which), shares in pairs]
        chances.append(np.concatenate(each))
    return np.array(chances)
