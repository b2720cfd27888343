"""Haplotypes in an order that puts those with long matches side by side.

This is the positional Burrows-Wheeler transform (Durbin 2014), a byte of markers at a time. Its
time is linear in the haplotypes. Only *donors* may be copied, and the others just get a place.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.jit import inline, kernel, uint64
from franchise.models.tags import stored

FORWARD, BACKWARD = range(2)  # the ways of sorting


@stored("haplotypes/order", 1)
class Order(NamedTuple):
    donors: np.ndarray  # (word, way, donor)
    place: np.ndarray  # (haplotype, word, way): how many donors come before it


@kernel
def sort_haplotypes(words: np.ndarray, ties: np.ndarray, donors: int, seen: np.ndarray) -> Order:
    """The first `donors` haplotypes are the donors, and equal ones keep their order in `ties`.

    `seen` is (2, word): the markers that count on the way forward, and on the way back.
    """
    count, length = words.shape
    order = Order(np.empty((length, 2, donors), np.int32), np.empty((count, length, 2), np.int32))
    column, keys = np.empty(count, np.uint32), np.empty(count, np.int32)
    starts = np.empty(257, np.int64)
    for way in (FORWARD, BACKWARD):
        now, other = ties.copy(), ties.copy()
        for step in range(length):
            word = length - 1 - step if way == BACKWARD else step
            for h in range(count):
                column[h] = words[h, word] & seen[way, word]
            for byte in range(4):
                shift = 8 * (3 - byte if way == BACKWARD else byte)
                for i in range(count):
                    keys[i] = column[uint64(now[i])] >> shift & 255
                _sort(now, keys, starts, other)
                now, other = other, now
            _note(now, order, word, way)
    return order


@inline
def _sort(items: np.ndarray, keys: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """By counting, which keeps the order of equal keys."""
    starts[:] = 0
    for key in keys:
        starts[uint64(key + 1)] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i, key in enumerate(keys):
        out[uint64(starts[uint64(key)])] = items[i]
        starts[uint64(key)] += 1


@inline
def _note(items: np.ndarray, order: Order, word: int, way: int) -> None:
    before = 0
    for h in items:
        order.place[uint64(h), word, way] = before
        if h < order.donors.shape[2]:
            order.donors[word, way, uint64(before)] = h
            before += 1
