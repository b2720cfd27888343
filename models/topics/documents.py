"""A shard of documents, and the short list of topics that each one uses."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.choice import whole_lanes
from franchise.models.draws import uniform
from franchise.models.hierarchy import count_tables, exposure
from franchise.models.jit import inline, int64, kernel, uint16
from franchise.models.tags import stored

FIRST_SHARE = 4  # a document starts with a topic for each so many tokens,
FIRST_TOPICS = 64  # and with at most so many
NO_GROUPS = np.zeros(0, np.int64)


class Tokens(NamedTuple):
    """A shard's tokens, word by word."""

    edges: np.ndarray  # (word + 1,): each word's first token, then the end
    document: np.ndarray  # (token,), uint32
    length: np.ndarray  # (document,)
    group: np.ndarray = NO_GROUPS  # (document,), if groups have weights of their own

    @classmethod
    def of(
        cls, counts: sparse.csr_array, order: np.ndarray, group: np.ndarray = NO_GROUPS
    ) -> "Tokens":
        """From (document, word) counts, with the words taken in `order`.

        A word's tokens come group by group, since seating has work to do at each change.
        """
        rows = np.argsort(group, kind="stable") if len(group) else None
        by_word = (counts if rows is None else counts[rows]).tocsc()[:, order]
        edges = np.r_[0, np.cumsum(by_word.data, dtype=np.int64)][by_word.indptr]
        owners = by_word.indices if rows is None else rows[by_word.indices]
        document = np.repeat(owners.astype(np.uint32), by_word.data)
        return cls(edges, document, np.asarray(counts.sum(1), np.int64), group.astype(np.int64))


@stored("topics/lists", 1)
class Lists(NamedTuple):
    """Each document's topics and their counts, end to end, with room to grow.

    A token points to its entry, so leaving a topic takes no search. An entry whose count is zero
    is a hole, to be used again, until `tidy` closes it.
    """

    start: np.ndarray  # (document + 1,), in whole lanes
    size: np.ndarray  # (document,), uint16
    topic: np.ndarray  # (entry,), uint16
    counts: np.ndarray  # (entry,), float32
    slot: np.ndarray  # (token,), uint16: its entry's place in its document's list


@kernel
def first_lists(
    rng: Generator, key: np.uint64, tokens: Tokens, capacity: int, topics: int
) -> Lists:
    """Deal each document's tokens among a few of the first `topics`, so that they start unlike."""
    start = np.zeros(len(tokens.length) + 1, np.int64)
    for d, length in enumerate(tokens.length):
        start[d + 1] = start[d] + whole_lanes(min(length, capacity))
    size, slot = np.zeros(len(tokens.length), np.uint16), np.empty(len(tokens.document), np.uint16)
    lists = Lists(
        start, size, np.zeros(start[-1], np.uint16), np.zeros(start[-1], np.float32), slot
    )
    for token, d in enumerate(tokens.document):
        each = min(max(tokens.length[d] // FIRST_SHARE, 1), FIRST_TOPICS)
        card = FIRST_TOPICS * int64(d) + int(rng.random() * each)
        slot[token] = find_slot(lists, d, uint16(uniform(key, card) * topics))
        lists.counts[start[d] + slot[token]] += 1
    return lists


@inline
def find_slot(lists: Lists, d: int, topic: int) -> int:
    """The place of a topic in a document's list: its own, or else a hole, or else the end."""
    first, size = np.uint64(lists.start[d]), np.uint64(lists.size[d])
    own = hole = uint16(size)
    for place in range(size):  # minima, not an early exit, so that it vectorizes
        here = uint16(place)
        own = min(own, here if lists.topic[first + place] == uint16(topic) else uint16(size))
        hole = min(hole, here if lists.counts[first + place] == 0 else uint16(size))
    slot = own if own < size else hole
    lists.size[d] = max(lists.size[d], slot + 1)
    lists.topic[first + slot] = topic
    return slot


@kernel
def tidy(tokens: Tokens, lists: Lists, rename: np.ndarray) -> None:
    """Close the holes, and turn each topic k into `rename[k]`, joining entries that then match."""
    moved = np.empty(len(lists.topic), np.uint16)
    _pack(lists, rename, moved, np.full(len(rename), -1, np.int64))
    for token in range(len(lists.slot)):
        lists.slot[token] = moved[
            np.uint64(lists.start[tokens.document[token]] + lists.slot[token])
        ]


@inline
def _pack(lists: Lists, rename: np.ndarray, moved: np.ndarray, entry_of: np.ndarray) -> None:
    for d in range(len(lists.size)):
        first = end = lists.start[d]
        for entry in range(first, first + lists.size[d]):
            count, topic = lists.counts[entry], rename[lists.topic[entry]]
            if count > 0:
                if entry_of[topic] < first:
                    entry_of[topic], lists.topic[end], end = end, topic, end + 1
                lists.counts[entry] = 0
                lists.counts[entry_of[topic]] += count
                moved[entry] = entry_of[topic] - first
        lists.size[d] = end - first


@kernel
def draw_tables(
    rng: Generator, tokens: Tokens, lists: Lists, mass: np.ndarray, alpha: float
) -> tuple[np.ndarray, float]:
    """The (group, topic) tables, and α's auxiliary summed over documents.

    `mass` is α times each group's weights. Without groups its one row is α · β.
    """
    tables = np.zeros(mass.shape, np.int64)
    return tables, _add_tables(rng, tokens, lists, mass, alpha, tables)


@inline
def _add_tables(
    rng: Generator, tokens: Tokens, lists: Lists, mass: np.ndarray, alpha: float, tables: np.ndarray
) -> float:
    exposures = 0.0
    for d in range(len(lists.size)):
        exposures += exposure(rng, alpha, tokens.length[d])
        g = tokens.group[d] if len(tokens.group) else 0
        for entry in range(lists.start[d], lists.start[d] + lists.size[d]):
            topic = lists.topic[entry]
            tables[g, topic] += count_tables(rng, int(lists.counts[entry]), mass[g, topic])
    return exposures


def document_counts(lists: Lists, capacity: int) -> sparse.csr_array:
    """(document, topic)"""
    entries = np.flatnonzero(lists.counts)
    columns = lists.topic[entries].astype(np.int32)
    edges = np.searchsorted(entries, lists.start).astype(np.int32)
    return sparse.csr_array((lists.counts[entries], columns, edges), (len(lists.size), capacity))
