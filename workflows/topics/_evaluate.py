"""Applying fitted topics to documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from franchise.models.topics import folding
from franchise.models.topics.usage import Usage, token_weights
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

    def given(self, group: int, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """φ as (word, topic), and the mass, for a document of this group."""
        return self.word_topic, self.mass[group]


class Drift(NamedTuple):
    """How one chain's topics move between epochs."""

    usage: Usage
    moving: np.ndarray  # (topic,): the most of its counts that follow the epoch
    fresh: np.ndarray  # (topic,): α β, which the mass tends to in the far future
    persistence: float  # the share of an epoch's weights that the next is expected to keep


class DatedTopicSet(NamedTuple):
    """One chain's mean topics, whose groups are epochs. Later ones than the fit's are forecast."""

    by_word: sparse.csr_array  # (word, topic) counts
    eta: np.ndarray  # (topic,)
    mass: np.ndarray
    drift: Drift
    sizes: np.ndarray  # (topic, epoch), of the usage
    decay: float

    def given(self, group: int, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As a `TopicSet`'s, but only the rows of `words` are filled."""
        words, last, drift = np.unique(words), self.sizes.shape[1] - 1, self.drift
        counts, mass = self.by_word[words].toarray(), self.mass[min(group, last)]
        if group >= 0:
            weights = token_weights(self.sizes, drift.moving, self.decay, min(group, last))
            row = np.full(self.by_word.shape[0], -1, np.int32)
            row[words] = range(len(words))
            topic, word, epoch, tokens = drift.usage.only(row[drift.usage.word] >= 0)
            # The usage lacks the rarest entries, which keep the least weight of any epoch.
            least = weights.min(1)
            counts *= least.astype(np.float32)
            extra = tokens * (weights - least[:, None])[topic, epoch]
            np.add.at(counts, (row[word], topic), extra.astype(np.float32))
            totals = least * (self.by_word.sum(0) - self.sizes.sum(1)) + self.sizes.sum(1)
            mass = drift.fresh + drift.persistence ** max(group - last, 0) * (mass - drift.fresh)
        else:
            totals = self.by_word.sum(0)
        word_topic = np.zeros(self.by_word.shape, np.float32)
        word_topic[words] = (counts + self.eta) / (totals + len(word_topic) * self.eta)
        return word_topic, np.maximum(mass, 1e-30)


Predictor = TopicSet | DatedTopicSet


def rank(values: np.ndarray, count: int | None = None) -> np.ndarray:
    """The places of the largest values, largest first, and earliest among equals."""
    places = np.arange(len(values))
    if count and count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def fold_in(
    topics: Predictor, counts: sparse.csr_array, groups: np.ndarray, pool: Pool
) -> np.ndarray:
    """(document, topic) proportions. A document of no known group has the number -1."""
    batches = _batches(groups)
    found = map_tasks(pool, _fold, topics, [(counts[own], groups[own]) for own in batches])
    return np.vstack(found)[np.argsort(np.concatenate(batches))]


def completion(
    chains: Sequence[Predictor], counts: sparse.csr_array, groups: np.ndarray, pool: Pool
) -> np.ndarray:
    """(chain, token): the chance of each token in a random half of a document, given the rest.

    The tokens come group by group.
    """
    seen, hidden = (bags(half, counts.shape[1]) for half in halves(counts))
    calls = [(seen[own], hidden[own], groups[own]) for own in _batches(groups)]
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


def _batches(groups: np.ndarray) -> list[np.ndarray]:
    """Of documents, with few groups in each."""
    size = max(BATCH, len(groups) // 256)
    return np.split(np.argsort(groups, kind="stable"), range(size, len(groups), size))


def _fold(topics: Predictor, counts: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    shares = np.empty((len(groups), topics.mass.shape[1]))
    for group in np.unique(groups):
        own = counts[groups == group]
        shares[groups == group] = folding.proportions(own, *topics.given(group, own.indices))
    return shares


def _complete(
    chains: Sequence[Predictor],
    seen: sparse.csr_array,
    hidden: sparse.csr_array,
    groups: np.ndarray,
) -> np.ndarray:
    halved = [
        (group, seen[groups == group], hidden[groups == group]) for group in np.unique(groups)
    ]
    return np.array([np.concatenate([_chances(one, *x) for x in halved]) for one in chains])


def _chances(
    topics: Predictor, group: int, seen: sparse.csr_array, hidden: sparse.csr_array
) -> np.ndarray:
    word_topic, mass = topics.given(group, np.r_[seen.indices, hidden.indices])
    words = np.split(hidden.indices, hidden.indptr[1:-1])
    pairs = zip(words, folding.proportions(seen, word_topic, mass), strict=True)
    return np.repeat(np.concatenate([word_topic[own] @ x for own, x in pairs]), hidden.data)
