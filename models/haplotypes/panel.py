"""The haplotypes that one sample copies from.

The panel has a fixed number of *slots*. Some hold random donors throughout. The others take the
sample's neighbors along the chromosome, each in place of the one that has longest not been a
neighbor (Browning et al. 2018).
"""

from typing import NamedTuple

import numpy as np

from franchise.models.draws import uniform
from franchise.models.haplotypes.neighbors import Order
from franchise.models.jit import float32, inline, kernel, uint64

EMPTY = 1e-9  # the weight of a slot that holds nothing; at 0 its messages could overflow
FOR_GOOD = 1 << 30


class Donors(NamedTuple):
    words: np.ndarray  # (haplotype, word)
    population: np.ndarray  # (sample,), int32
    weights: np.ndarray  # (population, population), float32: of each haplotype of the second
    order: Order  # whose `place` has only the haplotypes that copy


class Panel(NamedTuple):
    haplotype: np.ndarray  # (word, slot)
    bits: np.ndarray  # (word, slot)
    weight: np.ndarray  # (word, slot): the chance that a jump lands there
    slot_of: np.ndarray  # (haplotype,), or -1
    held: np.ndarray  # (slot,): its present haplotype, or -1
    since: np.ndarray  # (slot,): the word at which that begins
    wanted: np.ndarray  # (slot,): the last word at which it was a neighbor


class Choice(NamedTuple):
    slots: int
    random: int  # of those. Each is of another sample
    depth: int  # neighbors on each side, in each order


@kernel
def new_panel(donors: Donors, slots: int) -> Panel:
    haplotypes, words = donors.words.shape
    shape, state = (words, slots), np.zeros((3, slots), np.int32)
    by_word = np.zeros(shape, np.int32), np.zeros(shape, np.uint32), np.zeros(shape, np.float32)
    return Panel(*by_word, np.full(haplotypes, -1, np.int32), state[0], state[1], state[2])


@inline
def fill_panel(
    key: np.uint64, p: Panel, donors: Donors, number: int, own: int, choice: Choice
) -> None:
    """For the sample that has this `number` among all, and the `own` pair of places."""
    p.held[:], p.since[:], p.wanted[:] = -1, 0, -FOR_GOOD
    (length, _, count), population = donors.order.donors.shape, donors.population[number]
    if count <= choice.slots + 2 * (2 * number < count) and choice.random < choice.slots:
        for slot in range(min(count - 2 * (2 * number < count), choice.slots)):
            p.held[slot] = slot + 2 * (slot >> 1 >= number)
    else:
        _hold_random(key, p, count, number, choice.random)
        for word in range(length if choice.random < choice.slots else 0):
            _hold_neighbors(p, donors, number, own, word, choice.depth)
    for slot in range(choice.slots):
        _release(p, donors, population, slot, length)
    for word in range(length):
        mass = float32(0)
        for slot in range(choice.slots):
            mass += p.weight[word, slot]
        for slot in range(choice.slots):
            p.weight[word, slot] *= float32(1) / mass


@inline
def _hold_random(key: np.uint64, p: Panel, count: int, number: int, slots: int) -> None:
    """Both haplotypes of a sample with the same genotypes would fit, however they are phased."""
    slot = 0
    for attempt in range(4 * slots):
        h = int(uniform(key, attempt) * count)
        if slot < slots and h >> 1 != number and p.slot_of[h] < 0 and p.slot_of[h ^ 1] < 0:
            p.held[slot], p.slot_of[h], p.wanted[slot] = h, slot, FOR_GOOD
            slot += 1


@inline
def _hold_neighbors(p: Panel, donors: Donors, number: int, own: int, word: int, depth: int) -> None:
    _, ways, count = donors.order.donors.shape
    itself = 2 * number < count
    for away in range(depth):
        for side in range(2):
            for way in range(ways):
                place = donors.order.place[2 * own + side, word, way]
                for at in (place - 1 - away, place + itself + away):
                    h = donors.order.donors[word, way, min(max(at, 0), count - 1)]
                    if h >> 1 != number:
                        _hold(p, donors, donors.population[number], h, word)


@inline
def _hold(p: Panel, donors: Donors, population: int, h: int, word: int) -> None:
    slot = p.slot_of[uint64(h)]
    if slot < 0:
        oldest = FOR_GOOD * len(p.held)
        for k in range(len(p.held)):  # with the slot in the low digits, so that it vectorizes
            oldest = min(oldest, p.wanted[k] * len(p.held) + k)
        last, slot = divmod(oldest, len(p.held))
        if last >= word - 1:
            return
        if p.held[slot] >= 0:
            _release(p, donors, population, slot, (last + word + 1) >> 1)
        p.held[slot], p.slot_of[h] = h, slot
    p.wanted[slot] = max(word, p.wanted[slot])


@inline
def _release(p: Panel, donors: Donors, population: int, slot: int, end: int) -> None:
    """Write a slot's haplotype into the panel, up to a word."""
    h, k = uint64(max(p.held[slot], 0)), uint64(slot)
    weight = donors.weights[population, donors.population[h >> 1]] if p.held[k] >= 0 else EMPTY
    for word in range(uint64(p.since[k]), uint64(end)):
        p.haplotype[word, k], p.bits[word, k], p.weight[word, k] = h, donors.words[h, word], weight
    p.since[k], p.slot_of[h] = end, -1
