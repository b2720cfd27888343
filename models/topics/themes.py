"""A tree of themes over the topics of all chains.

Its nodes are numbered from the leaves up, in the order in which they were joined, so the root is
last. Undoing the last n - 1 joins cuts it into n themes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

COUNTED = 0.99  # of the tokens. The topics of the rest come and go, and are not counted
MOST_JOINED = 2_000  # topics


class Tree(NamedTuple):
    leaf: np.ndarray  # (topic,): the finest theme that has it
    parent: np.ndarray  # (node,), and -1 for the root
    height: np.ndarray  # (node,): how unlike its two children are

    @property
    def leaves(self) -> int:
        return (len(self.parent) + 1) // 2

    def cut(self, count: int) -> np.ndarray:
        """The nodes that are the themes, when there are so many."""
        end = 2 * self.leaves - count
        return np.flatnonzero((self.parent[:end] >= end) | (self.parent[:end] < 0))

    def members(self) -> sparse.csr_array:
        """(node, topic) of ones."""
        nodes, topics, rows, columns = self.leaf, np.arange(len(self.leaf)), [], []
        while len(nodes):
            rows.append(nodes)
            columns.append(topics)
            above = self.parent[nodes]
            nodes, topics = above[above >= 0], topics[above >= 0]
        places = np.concatenate(rows), np.concatenate(columns)
        shape = len(self.parent), len(self.leaf)
        return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape)


def grow(places: np.ndarray, sizes: np.ndarray, leaves: int) -> Tree:
    """From (topic, axis) unit vectors. Small topics follow the nearest of the large ones."""
    core = np.argsort(-sizes, kind="stable")[
        : max(min(covering(sizes, COUNTED), MOST_JOINED), leaves)
    ]
    pairs, costs = _joins(places[core] * sizes[core, None])
    owner, first = np.arange(len(core)), len(core) - leaves
    for kept, gone in pairs[:first]:
        owner[owner == gone] = kept
    nearest = (places @ places[core].T).argmax(1)
    nearest[core] = np.arange(len(core))
    alive, leaf = np.unique(owner[nearest], return_inverse=True)
    node, parent = dict(zip(alive, range(leaves), strict=True)), np.full(2 * leaves - 1, -1)
    for new, (kept, gone) in enumerate(pairs[first:], leaves):
        parent[[node[kept], node[gone]]], node[kept] = new, new
    return Tree(leaf, parent, np.r_[np.zeros(leaves), costs[first:] / sizes.sum()])


def _joins(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add the two vectors whose sum loses the least length, until one is left."""
    gram, size = vectors @ vectors.T, len(vectors)
    squares, gone = gram.diagonal().copy(), np.zeros(size)

    def losses(rows: np.ndarray) -> np.ndarray:
        own = squares[rows, None]
        together = np.sqrt(np.maximum(own + squares + 2 * gram[rows], 0))
        found = np.sqrt(own) + np.sqrt(squares) - together + gone
        found[np.arange(len(rows)), rows] = np.inf
        return found

    loss = losses(np.arange(size))
    nearest, pairs, costs = loss.argmin(1), [], []
    for _ in range(size - 1):
        least = loss[np.arange(size), nearest] + gone
        a, b = sorted((row := least.argmin(), nearest[row]))
        pairs.append((a, b))
        costs.append(least[row])
        squares[a] += squares[b] + 2 * gram[a, b]
        gram[a] = gram[:, a] = gram[a] + gram[b]
        gone[b] = loss[:, b] = np.inf
        loss[a] = loss[:, a] = losses(np.array([a]))[0]
        stale = (nearest == a) | (nearest == b) | (loss[:, a] < least)
        stale = np.append(np.flatnonzero(stale & (gone == 0)), a)
        nearest[stale] = loss[stale].argmin(1)
    return np.array(pairs, int).reshape(-1, 2), np.array(costs)


def covering(sizes: np.ndarray, part: float) -> int:
    """The fewest topics that hold a part of the tokens."""
    covered = np.cumsum(np.sort(sizes)[::-1], dtype=float)
    return int(np.searchsorted(covered, part * covered[-1])) + 1


def place_topics(counts: sparse.csr_array, tokens: sparse.csr_array) -> np.ndarray:
    """(topic, axis)"""
    places = (tokens.T @ counts).toarray()
    return places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-9)
