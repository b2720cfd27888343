"""The sampler's compact states, built from and read as plain arrays."""

import numpy as np
from scipy import sparse

from franchise.models.topics.documents import NO_GROUPS, Lists, Tokens
from franchise.models.topics.seating import Block


def shard_of(document, word, topic, words, capacity):
    """Tokens and their lists, from each token's document, word and topic, sorted by word."""
    length, room = np.bincount(document), -(-capacity // 8) * 8
    tokens = Tokens(np.searchsorted(word, np.arange(words + 1)), document.astype("u4"), length)
    start, entries = np.arange(len(length) + 1) * room, len(length) * room
    size, slot = np.zeros(len(length), "u2"), np.zeros(len(word), "u2")
    lists = Lists(start, size, np.zeros(entries, "u2"), np.zeros(entries, "f4"), slot)
    for d in range(len(length)):
        used, slot[document == d], counts = np.unique(
            topic[document == d], return_inverse=True, return_counts=True
        )
        size[d], own = len(used), slice(start[d], start[d] + len(used))
        lists.topic[own], lists.counts[own] = used, counts
    return tokens, lists


def block_of(counts):
    """From (word, topic) counts."""
    word, topic = np.nonzero(counts)
    edges = np.searchsorted(word, np.arange(len(counts) + 1))
    return Block(edges, topic.astype("u2"), counts[word, topic].astype("i4"), counts.sum(0))


def tokens_of(counts, group=NO_GROUPS):
    return Tokens.of(sparse.csr_array(np.array(counts)), np.arange(len(counts[0])), group)


def topics_of(tokens, lists):
    return lists.topic[lists.start[tokens.document] + lists.slot]


def words_of(tokens):
    return np.repeat(np.arange(len(tokens.edges) - 1), np.diff(tokens.edges))
