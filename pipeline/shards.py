"""Cutting groups into shards, and adding the shards' statistics in a fixed order."""

import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from franchise.pipeline.protocol import Statistics

MOST_SHARDS = 4_096


def balance(costs: ArrayLike, count: int) -> list[slice]:
    """Cut a row of groups into `count` runs of about equal cost; fewer if groups are too few."""
    costs = np.asarray(costs, float)
    count = min(count, len(costs))
    middles = np.cumsum(costs) - costs / 2
    edges = [0]
    for cut in range(1, count):
        ideal = int(np.searchsorted(middles, costs.sum() * cut / count))
        edges.append(min(max(ideal, edges[-1] + 1), len(costs) - count + cut))
    return list(itertools.starmap(slice, itertools.pairwise([*edges, len(costs)])))


def even_cuts(size: int, count: int) -> list[slice]:
    """As `balance`, for items of one cost."""
    count = min(count, size)
    return [slice(size * i // count, size * (i + 1) // count) for i in range(count)]


def default_shards(cost: float, least: float, most: int = MOST_SHARDS) -> int:
    """A power of two, so that it divides evenly among workers, with `least` cost in each."""
    return int(min(2 ** np.floor(np.log2(max(cost / least, 1))), most))


class Subtotal(NamedTuple):
    """The statistics of `size` shards from `first` on: one node of a binary tree."""

    first: int
    size: int
    statistics: Statistics


def combine(subtotals: Iterable[Subtotal]) -> list[Subtotal]:
    """Add siblings in the tree over shard numbers, as far as those at hand allow.

    Floats add differently in another order. This order is the same however many workers there are.
    """
    stack: list[Subtotal] = []
    for node in subtotals:
        while stack and stack[-1].size == node.size and stack[-1].first % (2 * node.size) == 0:
            first, size, statistics = stack.pop()
            node = Subtotal(first, 2 * size, add(statistics, node.statistics))
        stack.append(node)
    return stack


def grand_total(subtotals: Iterable[Subtotal]) -> Statistics:
    return functools.reduce(add, (node.statistics for node in combine(subtotals)))


def add(a: Statistics, b: Statistics) -> Statistics:
    if type(a) is dict:
        return a | {key: add(a[key], value) if key in a else value for key, value in b.items()}
    if isinstance(a, tuple):
        return getattr(type(a), "_make", tuple)(map(add, a, b))
    return a + b
