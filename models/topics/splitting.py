"""Splitting topics that are two in one. It is greedy, so it belongs to tuning alone.

Gibbs steps move one token at a time, and a topic of one token seldom lives to draw a second. Here
a *part*, which is all that one document has of one topic, moves as a whole.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.counts import log_rising
from franchise.models.draws import new_key, uniform
from franchise.models.jit import inline, kernel
from franchise.models.tags import stored
from franchise.models.topics.documents import Lists, Tokens

PASSES = 10  # of Gibbs steps over a topic's parts


class Parts(NamedTuple):
    words: sparse.csr_array  # (part, word)
    topic: np.ndarray  # (part,)


@stored("topics/splits", 1)
class Splits(NamedTuple):
    """Which parts leave each topic: those whose log odds, summed from these terms, are positive."""

    target: np.ndarray  # (topic,): where they go, or the topic itself if it stays whole
    by_part: np.ndarray  # (topic,)
    by_token: np.ndarray  # (topic,)
    by_word: sparse.csr_array  # (topic, word)


def sample_parts(tokens: Tokens, lists: Lists, stride: int) -> Parts:
    """The parts of every `stride`th document."""
    entries = np.flatnonzero(lists.counts)
    document = np.searchsorted(lists.start, entries, "right") - 1
    return _parts(tokens, lists, entries[document % stride == 0])


def stack(samples: list[Parts], rename: np.ndarray) -> Parts:
    """The shards' samples as one, with each topic k turned into `rename[k]`."""
    words, topics = zip(*samples, strict=True)
    return Parts(sparse.vstack(words, "csr"), rename[np.concatenate(topics)])


def _parts(tokens: Tokens, lists: Lists, entries: np.ndarray) -> Parts:
    """Some entries of the documents' lists, with their words."""
    number = np.full(len(lists.topic), -1, np.int32)
    number[entries] = np.arange(len(entries))
    part = number[lists.start[tokens.document] + lists.slot]
    wanted = np.flatnonzero(part >= 0)
    arrays = np.ones(len(wanted), np.int32), part[wanted], np.searchsorted(wanted, tokens.edges)
    words = sparse.csc_array(arrays, (len(entries), len(tokens.edges) - 1)).tocsr()
    words.sum_duplicates()
    return Parts(words, lists.topic[entries])


def _by_topic(parts: Parts, chosen: np.ndarray, capacity: int) -> sparse.csr_array:
    """The (topic, word) counts of the `chosen` parts."""
    places = np.flatnonzero(chosen)
    members = np.ones(len(places), np.int32), (parts.topic[places], places)
    return sparse.csr_array(members, (capacity, len(chosen))) @ parts.words


def choose_splits(
    rng: Generator, parts: Parts, mass: np.ndarray, eta: float, free: np.ndarray
) -> Splits | None:
    """Halve each topic, and give the `free` slots to the halves that raise the log joint most."""
    if not len(free):
        return None
    capacity, smoothing = len(mass), parts.words.shape[1] * eta
    leaves = _halve(rng, parts, capacity, eta)
    stay, leave = _by_topic(parts, ~leaves, capacity), _by_topic(parts, leaves, capacity)
    members = np.array([np.bincount(parts.topic, side, capacity) for side in (~leaves, leaves)])
    shares = (members + 0.5) / (members.sum(0) + 1)
    gains = _evidence(stay, eta) + _evidence(leave, eta) - _evidence(stay + leave, eta)
    gains = gains + _gain_in_documents(parts, shares[leaves.astype(int), parts.topic], mass)
    gains -= np.log1p(members.sum(0))  # the cost of having fitted the shares
    best = np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains > 0), len(free))]
    if not len(best):
        return None
    target = np.arange(capacity)
    target[best] = free[: len(best)]
    chosen = sparse.diags_array((target != np.arange(capacity)) / eta)
    by_word = (chosen @ leave).log1p() - (chosen @ stay).log1p()
    by_token = np.log(stay.sum(1) + smoothing) - np.log(leave.sum(1) + smoothing)
    return Splits(target, np.log(shares[1] / shares[0]), by_token, by_word.tocsr())


def split(tokens: Tokens, lists: Lists, splits: Splits) -> sparse.csr_array:
    """Move a shard's parts. Return the change in the (topic, word) counts."""
    capacity = len(splits.target)
    divided = splits.target != np.arange(capacity)
    entries = np.flatnonzero(divided[lists.topic] & (lists.counts > 0))
    parts = _parts(tokens, lists, entries)
    odds = splits.by_part[parts.topic] + splits.by_token[parts.topic] * lists.counts[entries]
    for topic in np.unique(parts.topic):
        own = np.flatnonzero(parts.topic == topic)
        odds[own] += parts.words[own] @ splits.by_word[[topic]].toarray()[0]
    moved = parts._replace(topic=splits.target[parts.topic])
    lists.topic[entries[odds > 0]] = moved.topic[odds > 0]
    return _by_topic(moved, odds > 0, capacity) - _by_topic(parts, odds > 0, capacity)


def _gain_in_documents(parts: Parts, share: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """By topic, when each part is left with a `share` of its topic's mass."""
    sizes, whole = parts.words.sum(1), mass[parts.topic]
    gains = log_rising(share * whole, sizes) - log_rising(whole, sizes)
    return np.bincount(parts.topic, gains, len(mass))


def _evidence(counts: sparse.csr_array, eta: float) -> np.ndarray:
    """The log probability of each topic's words."""
    arrays = log_rising(eta, counts.data), counts.indices, counts.indptr
    terms = sparse.csr_array(arrays, counts.shape)
    return terms.sum(1) - log_rising(counts.shape[1] * eta, counts.sum(1))


def _halve(rng: Generator, parts: Parts, capacity: int, eta: float) -> np.ndarray:
    """Each part's side, in a mixture of two urns that is fitted to its topic's parts alone."""
    order = np.argsort(parts.topic, kind="stable")
    words, side = parts.words[order], rng.integers(2, size=len(order))
    edges = np.r_[0, np.cumsum(words.data, dtype=np.int64)][words.indptr]
    word = np.repeat(words.indices.astype(np.uint32), words.data)
    firsts = np.searchsorted(parts.topic[order], np.arange(capacity + 1))
    _fit_urns(new_key(rng), firsts, edges, word, side, np.zeros((words.shape[1], 2)), float(eta))
    leaves = np.empty(len(order), bool)
    leaves[order] = side
    return leaves


@kernel
def _fit_urns(
    key: np.uint64,
    firsts: np.ndarray,
    edges: np.ndarray,
    word: np.ndarray,
    side: np.ndarray,
    counts: np.ndarray,
    eta: float,
) -> None:
    """`firsts` cuts the parts by topic, and `edges` the tokens by part. `counts` is scratch."""
    totals, members = np.zeros(2), np.zeros(2)
    for topic in range(len(firsts) - 1):
        parts = range(firsts[topic], firsts[topic + 1])
        for part in parts:
            _add(word[edges[part] : edges[part + 1]], side[part], 1, counts, totals, members)
        for turn in range(PASSES):
            for part in parts:
                own = word[edges[part] : edges[part + 1]]
                _add(own, side[part], -1, counts, totals, members)
                odds = _log_odds(own, counts, totals, members, eta)
                side[part] = uniform(key, part * PASSES + turn) * (1 + math.exp(-odds)) < 1
                _add(own, side[part], 1, counts, totals, members)
        for part in parts:
            _add(word[edges[part] : edges[part + 1]], side[part], -1, counts, totals, members)


@inline
def _add(
    own: np.ndarray, side: int, by: int, counts: np.ndarray, totals: np.ndarray, members: np.ndarray
) -> None:
    for word in own:
        counts[word, side] += by
    totals[side] += by * len(own)
    members[side] += by


@inline
def _log_odds(
    own: np.ndarray, counts: np.ndarray, totals: np.ndarray, members: np.ndarray, eta: float
) -> float:
    """That a part, whose words are sorted, joins side 1."""
    logs, odds, repeats = 0.0, (members[1] + 0.5) / (members[0] + 0.5), 0
    for place, word in enumerate(own):
        repeats = repeats + 1 if place and word == own[place - 1] else 0
        rest = len(counts) * eta + place
        odds *= ((counts[word, 1] + eta + repeats) * (totals[0] + rest)) / (
            (counts[word, 0] + eta + repeats) * (totals[1] + rest)
        )
        if not 1e-100 < odds < 1e100:
            logs, odds = logs + math.log(odds), 1.0
    return logs + math.log(odds)
