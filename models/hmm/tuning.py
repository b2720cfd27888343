"""Greedy splits and merges, by the evidence of the path. They are for tuning only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.hmm.transitions import Transitions


class Evidence(NamedTuple):
    emissions: Callable[[np.ndarray], np.ndarray]  # the log evidence of each state's totals
    transitions: Transitions
    counts: np.ndarray
    totals: np.ndarray


def merge_gains(evidence: Evidence, a: int, others: np.ndarray) -> np.ndarray:
    """In log evidence, if state `a` takes in each of some others."""
    emissions, transitions, counts, totals = evidence
    apart = emissions(totals[[a]]) + emissions(totals[others])
    return (
        emissions(totals[a] + totals[others]) - apart + transitions.merge_gains(counts, a, others)
    )


def merges(evidence: Evidence) -> np.ndarray:
    """(pair, 2): the disjoint pairs of states that gain most by a merge."""
    slots, found = np.flatnonzero(evidence.counts.sum(0)), []
    for i, a in enumerate(slots[:-1], 1):
        gains = merge_gains(evidence, a, slots[i:])
        found += [(-gain, a, b) for gain, b in zip(gains, slots[i:], strict=True) if gain > 0]
    pairs, used = [], set[int]()
    for _, a, b in sorted(found):
        if not {a, b} & used:
            pairs.append((a, b))
            used |= {a, b}
    return np.array(pairs, np.int64).reshape(-1, 2)


def splits(rng: Generator, sizes: np.ndarray) -> np.ndarray:
    """(pair, 2): states to try, each with an empty slot. If slots are short, large ones tend to."""
    slots, empty = np.flatnonzero(sizes), np.flatnonzero(sizes == 0)
    order = np.argsort(rng.standard_exponential(len(slots)) / sizes[slots])
    return np.array(list(zip(slots[order], empty, strict=False)), np.int64).reshape(-1, 2)
