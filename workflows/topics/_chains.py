"""Each chain's mean topics, and how they compare with each other and with a single topic."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from franchise._core.problem import Comparison
from franchise._formats.corpus.divided import DividedCorpus
from franchise.models.counts import log_rising
from franchise.models.topics import folding
from franchise.models.topics.themes import COUNTED, covering
from franchise.pipeline.pieces import Pieces
from franchise.topics._evaluate import Drift, TopicSet, bags, halves

CONCENTRATIONS = "alpha", "gamma", "eta"
PROBE_TOKENS, FEWEST_PROBES = 12_000, 30  # of the documents on which chains are compared
LEAST_GAIN = 0.01  # nats a token, by which several topics must beat one


class ChainMeans(NamedTuple):
    slots: np.ndarray  # (topic,), by falling weight
    counts: sparse.csr_array  # (topic, word)
    weight: np.ndarray
    alpha: float  # of a document whose group is not known
    eta: float
    group_mass: np.ndarray  # (group, topic): α π, of the groups that have weights of their own
    drift: Drift | None = None  # if those groups are epochs

    def mass(self) -> np.ndarray:
        return np.vstack([self.group_mass, self.alpha * self.weight])

    def topics(self) -> TopicSet:
        return TopicSet.of(self.counts, self.eta, self.mass())


def as_one_topic(chain: ChainMeans, frequency: np.ndarray) -> ChainMeans:
    counts = sparse.csr_array(frequency[None], dtype=np.float32)
    eta, group_mass = _likeliest_eta(frequency), chain.group_mass.sum(1, keepdims=True)
    if drift := chain.drift:
        usage = drift.usage._replace(topic=np.zeros_like(drift.usage.topic))
        drift = Drift(usage, drift.moving[:1], drift.fresh.sum(keepdims=True), drift.persistence)
    return ChainMeans(chain.slots[:1], counts, np.ones(1), chain.alpha, eta, group_mass, drift)


def shows_structure(comparison: Comparison) -> bool:
    """Whether the topics tell documents apart.

    Where documents do not differ, the posterior still has many topics, all in every document.
    """
    return comparison.measures(len(np.asarray(comparison.counts)))["gain"] >= LEAST_GAIN


class Probes:
    """Some training documents, half of each to be predicted from the other half.

    A hidden word's tokens are first taken out of the topics' counts, so that none predicts itself.
    """

    def __init__(self, corpus: DividedCorpus) -> None:
        self.readers, self.frequency = corpus.readers, corpus.frequency
        [self.documents] = corpus.readers.apply(_choose_probes, [(corpus.lengths,)])
        counts = corpus.counts.fetch(corpus.readers, self.documents)
        seen, hidden = halves(counts)
        self.seen = bags(seen, counts.shape[1])
        self.hidden = bags(hidden, counts.shape[1])

    def compare(self, chains: list[ChainMeans], seated: list[Pieces]) -> Comparison:
        """`seated` has each chain's (document, slot) counts.

        The baseline is the better of two single topics: the corpus's word frequencies, and the
        chains' topics mixed by their shared weights, which smooths rare words in another way.
        """
        own = [
            rows.fetch(self.readers, self.documents)[:, chain.slots].toarray()
            for chain, rows in zip(chains, seated, strict=True)
        ]
        informed, mixed = np.stack(list(map(self._chances, chains, own)), 1)
        baselines = np.log(mixed.mean(0)), np.log(self._by_frequency())
        counts = [max(covering(c.counts.sum(1), COUNTED), min(len(c.slots), 2)) for c in chains]
        labels = [counts.argmax(1) for counts in own]
        return Comparison(np.log(informed), max(baselines, key=np.sum), labels, counts)

    def _chances(self, chain: ChainMeans, seated: np.ndarray) -> np.ndarray:
        """(2, hidden token): its chance given the seen half, and given nothing."""
        by_word, sizes = chain.counts.T.tocsr(), chain.counts.sum(1, dtype=float)
        smoothing, chances = len(self.frequency) * chain.eta, []
        word_topic, mass = chain.topics()
        for d, shares in enumerate(folding.proportions(self.seen, word_topic, mass[-1])):
            row = slice(*self.hidden.indptr[d : d + 2])
            words, copies = self.hidden.indices[row], self.hidden.data[row]
            counts = by_word[words].toarray()
            affinity = (seated[d] + 1e-6) / (sizes + smoothing)
            left = _without(counts, self.frequency[words], copies, affinity)
            phi = (left + chain.eta) / (np.maximum(sizes - (counts - left), 0) + smoothing)
            chances.append(np.repeat(phi @ np.column_stack([shares, chain.weight]), copies, 0))
        return np.vstack(chances).T

    def _by_frequency(self) -> np.ndarray:
        eta, copies = _likeliest_eta(self.frequency), self.hidden.data
        left = self.frequency[self.hidden.indices] - copies + eta
        return np.repeat(left / (self.frequency.sum() - copies + len(self.frequency) * eta), copies)


def _choose_probes(pieces: Pieces) -> np.ndarray:
    filled = np.flatnonzero(lengths := pieces.get())
    wanted = max(int(PROBE_TOKENS / lengths[filled].mean()), FEWEST_PROBES)
    return np.sort(np.random.default_rng(0).permutation(filled)[:wanted])


def _without(
    counts: np.ndarray, frequency: np.ndarray, copies: np.ndarray, affinity: np.ndarray
) -> np.ndarray:
    """(word, topic) counts less some copies of each word, taken from their likely topics.

    Each topic's means are over its own life, so a word's need not add up to its frequency.
    """
    counts = _with_sums(counts, frequency)
    taken = _with_sums(counts * affinity, copies)
    return _with_sums(np.maximum(counts - taken, 0), frequency - copies)


def _with_sums(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return rows * (sums / np.maximum(rows.sum(1, dtype=float), 1e-100))[:, None]


def _likeliest_eta(frequency: np.ndarray) -> float:
    """For a single topic."""
    etas, (counts, times) = np.geomspace(0.01, 100, 41), np.unique(frequency, return_counts=True)
    evidence = log_rising(etas[:, None], counts) @ times
    return float(etas[np.argmax(evidence - log_rising(len(frequency) * etas, frequency.sum()))])
