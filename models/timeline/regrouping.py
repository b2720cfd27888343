"""Greedy moves on whole tables, which single rows could not make. None of this samples.

A move takes two clusters that come near each other, cuts both at that epoch, and deals out the four
pieces anew.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from franchise.models.timeline.lives import Lives, Tables

# The new cluster of the first's head and tail, and of the second's.
MERGE = [[0, 0, 0, 0]]
EXCHANGES = [[0, 1, 1, 0], [0, 1, 1, 1], [1, 0, 1, 1], [0, 0, 0, 1], [0, 0, 1, 0], [0, 2, 1, 1]]
REACH = 3  # epochs over which tables are compared
PARTNERS = 2  # of each cluster: the nearest, and one at random

Score = Callable[[Tables, Lives], np.ndarray]


def regroup(
    rng: Generator, tables: Tables, features: np.ndarray, score: Score, window: int, crosses: bool
) -> Tables:
    """Make the best moves that raise the sum of the clusters' scores, one for each cluster."""
    meetings = _meetings(rng, tables, features, min(window, REACH))
    if not len(meetings):
        return tables
    members = np.split(np.argsort(tables.cluster), np.cumsum(np.bincount(tables.cluster))[:-1])
    deals, moves = np.array(MERGE + EXCHANGES * crosses), []
    for a, b, cut in meetings:
        chosen = np.concatenate([members[a], members[b]])
        piece = 2 * (tables.cluster[chosen] == b) + (tables.epoch[chosen] >= cut)
        moves += [(a, b, chosen, labels) for labels in deals[:, piece]]
    first, second, chosen_by_move, labels_by_move = zip(*moves, strict=True)
    move = np.repeat(np.arange(len(moves)), list(map(len, chosen_by_move)))
    trial = tables.take(np.concatenate(chosen_by_move))
    trial = trial._replace(cluster=3 * move + np.concatenate(labels_by_move)).cut_at_gaps(window)
    now, then = (score(one, Lives.of(one.cluster, one.epoch)) for one in (tables, trial))
    owner = move[np.unique(trial.cluster, return_index=True)[1]]
    gain = np.bincount(owner, then) - now[list(first)] - now[list(second)]

    cluster, moved = tables.cluster.copy(), set[int]()
    for best in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        a, b, chosen, labels = moves[best]
        if not {a, b} & moved and not _same(labels, tables.cluster[chosen] == b):
            cluster[chosen] = len(members) + 3 * best + labels
            moved |= {a, b}
    return tables._replace(cluster=cluster).cut_at_gaps(window)


def _same(labels: np.ndarray, second: np.ndarray) -> bool:
    return len(set(labels)) == 2 == len(set(zip(labels, second, strict=True)))


def _meetings(rng: Generator, tables: Tables, features: np.ndarray, reach: int) -> np.ndarray:
    """Rows of two clusters and an epoch."""
    order = np.argsort(tables.epoch, kind="stable")
    epoch, cluster, features = tables.epoch[order], tables.cluster[order], features[order]
    nearest, distance = np.zeros(len(order), int), np.zeros(len(order))
    lengths = np.square(features).sum(1)
    for t in np.unique(epoch):
        low, first, end, high = np.searchsorted(epoch, [t - reach, t, t + 1, t + reach + 1])
        gaps = lengths[first:end, None] + lengths[low:high]
        gaps -= 2 * features[first:end] @ features[low:high].T
        gaps *= (1 + np.abs(epoch[low:high] - t)) * rng.uniform(0.5, 1, gaps.shape)
        gaps[cluster[first:end, None] == cluster[low:high]] = np.inf
        nearest[first:end], distance[first:end] = low + gaps.argmin(1), gaps.min(1)
    chosen = []
    for rank in (distance, *rng.random((PARTNERS - 1, len(order)))):
        ranked = np.lexsort([rank, cluster])
        chosen.append(ranked[np.unique(cluster[ranked], return_index=True)[1]])
    own = np.unique(chosen)
    own = own[distance[own] < np.inf]
    other = nearest[own]
    tied = (epoch[own] == epoch[other]) * rng.integers(2, size=len(own))
    cut = np.maximum(epoch[own], epoch[other]) + tied
    return np.column_stack([cluster[own], cluster[other], cut])
