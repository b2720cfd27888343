"""Applying fitted topics to documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from franchise.models.topics import folding
from franchise.pipeline.pools import Pool, Threads, map_tasks

BATCH = 64  # documents in a task, at least


class TopicSet(NamedTuple):
    """One chain's mean topics."""

    word_topic: np.ndarray  # (word, topic), float32
    mass: np.ndarray  # (topic,): α · β

    @classmethod
    def of(cls, counts: sparse.csr_array, eta: float | np.ndarray, mass: np.ndarray) -> "TopicSet":
        word_topic = counts.T.toarray(order="C")
        word_topic += np.asarray(eta, np.float32)
        word_topic /= word_topic.sum(0, dtype=float).astype(np.float32)
        return cls(word_topic, mass)


def open_chains(components: xr.Dataset, words: int) -> list[TopicSet]:
    edges = np.r_[0, np.cumsum(components["topic_entries"].to_numpy())]
    entries = components["entry_count"].to_numpy(), components["entry_word"].to_numpy()
    counts = sparse.csr_array((*entries, edges), (len(edges) - 1, words))
    chain, eta, mass = (components[f"topic_{name}"].to_numpy() for name in ("chain", "eta", "mass"))
    members = chain == np.unique(chain)[:, None]
    return [TopicSet.of(counts[own], eta[own], mass[own]) for own in members]


def rank(values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The places of the largest values, largest first, and earliest among equals."""
    places = np.arange(len(values))
    if count and count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def proportions(topics: TopicSet, counts: sparse.csr_array, pool: Pool) -> np.ndarray:
    return np.vstack(map_tasks(pool, _fold, topics, [(counts[run],) for run in _batches(counts)]))


def completion(
    chains: Sequence[TopicSet], counts: sparse.csr_array, pool: Pool | None = None
) -> np.ndarray:
    """(chain, token): the chance of each token in a random half of a document, given the rest."""
    seen, hidden = halves(counts)
    calls = [(seen[run], hidden[run]) for run in _batches(counts)]
    return np.hstack(map_tasks(pool or Threads(1), _complete, chains, calls))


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


def _fold(topics: TopicSet, counts: sparse.csr_array) -> np.ndarray:
    return folding.proportions(counts, *topics)


def _complete(
    chains: Sequence[TopicSet], seen: Sequence[np.ndarray], hidden: Sequence[np.ndarray]
) -> np.ndarray:
    counts = bags(seen, len(chains[0].word_topic))
    chances, distinct = [], [np.unique(rest, return_inverse=True) for rest in hidden]
    for topics in chains:
        pairs = zip(distinct, _fold(topics, counts), strict=True)
        each = [(topics.word_topic[words] @ shares)[which] for (words, which), shares in pairs]
        chances.append(np.concatenate(each))
    return np.array(chances)
