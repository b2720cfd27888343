"""Seat a shard's tokens of one block of words, with the topics' word probabilities collapsed.

    p(topic k) ∝ (n[d, k] + α β[k]) · φ[k],    φ[k] = ω[k] · (n[k, w] + η) / (n[k] + V η)

Here n[k] and V count within the block, and ω[k] is the topic's mass on it. Tokens come word by
word, so φ is one dense row. The first term needs only the document's short list. The second is
kept summed, in runs of topics, and is seldom drawn from. Where documents come in groups
with weights of their own in place of β, that sum is made again whenever the group changes.
"""

from typing import NamedTuple

import numpy as np

from franchise.models import choice
from franchise.models.draws import uniform
from franchise.models.jit import float32, inline, int64, kernel, uint16
from franchise.models.lanes import WIDTH, gather, load, spread, store, total
from franchise.models.tags import stored
from franchise.models.topics.documents import Lists, Tokens, find_slot

RUN_BITS = 5


@stored("topics/block", 1)
class Block(NamedTuple):
    """The topic counts of a run of words, as compressed rows."""

    edges: np.ndarray  # (word + 1,)
    topic: np.ndarray  # (entry,), uint16
    counts: np.ndarray  # (entry,), int32
    total: np.ndarray  # (topic,), int64


class Prior(NamedTuple):
    mass: np.ndarray  # (topic,): α β. The present group's is written over it
    block_mass: np.ndarray  # (topic,): ω
    eta: float
    group_mass: np.ndarray = np.zeros((1, 0))  # (group, topic): α π, if the tokens have groups


class _Row(NamedTuple):
    """The present word's probability under every topic."""

    counts: np.ndarray  # n[k, w]
    total: np.ndarray  # n[k] + V η
    scale: np.ndarray  # ω[k] / total
    phi: np.ndarray  # float32
    runs: np.ndarray  # sums of α β φ, and last their total


class _Scratch(NamedTuple):
    sums: np.ndarray  # (1, slot): the weights of one document's list
    mask: np.ndarray  # ones, with a zero in the middle
    used: np.ndarray  # the topics that the present word has had, some more than once


@kernel
def seat(
    key: np.uint64,
    tokens: Tokens,
    lists: Lists,
    first_word: int,
    block: Block,
    prior: Prior,
    counted: bool,
) -> Block:
    """Return the block's new counts. Unless already `counted`, the tokens are added to them."""
    capacity, words = len(block.total), len(block.edges) - 1
    edges, width = tokens.edges[first_word : first_word + words + 1], choice.whole_lanes(capacity)
    totals, runs = block.total + words * prior.eta, np.zeros((capacity >> RUN_BITS) + 2)
    count, phi = np.zeros(capacity, np.int32), np.zeros(capacity, np.float32)
    row = _Row(count, totals, prior.block_mass / totals, phi, runs)
    used = np.empty(capacity + 2 * np.diff(edges).max() + 1, np.uint16)
    scratch = _Scratch(np.empty((1, width), np.float32), np.ones(2 * width, np.float32), used)
    scratch.mask[width] = 0
    room = len(block.topic) + np.minimum(np.diff(edges), capacity).sum() + 1
    topics, counts = np.empty(room, np.uint16), np.empty(room, np.int32)
    new = Block(np.zeros(words + 1, np.int64), topics, counts, block.total)
    _seat_words(key, edges, tokens, lists, block, prior, counted, row, scratch, new)
    end, seated = new.edges[-1], np.rint(totals - words * prior.eta).astype(np.int64)
    return Block(new.edges, topics[:end].copy(), counts[:end].copy(), seated)


@inline
def _seat_words(
    key: np.uint64,
    edges: np.ndarray,
    shard: Tokens,
    lists: Lists,
    block: Block,
    prior: Prior,
    counted: bool,
    row: _Row,
    scratch: _Scratch,
    new: Block,
) -> None:
    document, group = shard.document, -1
    for topic in range(len(row.phi)):
        _set_count(row, prior, topic, 0)
    for word in range(len(edges) - 1):
        tokens = range(np.uint64(edges[word]), np.uint64(edges[word + 1]))
        entries = range(np.uint64(block.edges[word]), np.uint64(block.edges[word + 1]))
        if edges[word] == edges[word + 1]:
            new.edges[word + 1] = _copy(block, entries, new, new.edges[word])
            continue
        used = 0
        for entry in entries:
            _set_count(row, prior, block.topic[entry], block.counts[entry])
            scratch.used[np.uint64(used)], used = block.topic[entry], used + 1
        if not counted:
            for token in tokens:
                entry = lists.start[document[token]] + lists.slot[token]
                used = _join(row, prior, lists.topic[entry], scratch, used)
        for token in tokens:
            if len(shard.group) and shard.group[document[token]] != group:
                group = shard.group[document[token]]
                _take_group(row, prior, group)
            moved = _leave(uniform(key, token), lists, document[token], token, prior, row, scratch)
            if moved >= 0:
                used = _join(row, prior, uint16(moved), scratch, used)
        new.edges[word + 1] = _write_out(row, prior, scratch, used, new, new.edges[word])


@inline
def _take_group(row: _Row, prior: Prior, group: int) -> None:
    row.runs[-1] = 0
    for run in range(len(row.runs) - 1):
        first, weight = np.uint64(run << RUN_BITS), 0.0
        for topic in range(first, np.uint64(min((run + 1) << RUN_BITS, len(row.phi)))):
            mass = prior.group_mass[np.uint64(group), topic]
            prior.mass[topic] = mass
            weight += mass * row.phi[topic]
        row.runs[run] = weight
        row.runs[-1] += weight


@inline
def _leave(
    chance: float, lists: Lists, d: int, token: int, prior: Prior, row: _Row, scratch: _Scratch
) -> int:
    """Draw a token's topic. Return -1 if it stays; else take it from the row, and return where to.

    Most tokens stay, so the token is taken out only in thought until it is known to move. Then
    nothing is written, and the CPU can start on the next token early.
    """
    first, slot = np.uint64(lists.start[d]), np.uint64(lists.slot[token])
    topic, size = lists.topic[first + slot], choice.whole_lanes(lists.size[d])
    phi = prior.block_mass[topic] * (row.counts[topic] - 1 + prior.eta) / (row.total[topic] - 1)
    own = (lists.counts[first + slot] - 1) * phi
    others = _weigh(lists, int64(first), size, int64(slot), row, scratch)
    rest = row.runs[-1] + prior.mass[topic] * (phi - row.phi[topic])
    target = chance * (own + others + rest) - own
    if target < 0:
        return -1

    lists.counts[first + slot] -= 1
    _change(row, prior, topic, -1)
    if target < others:
        found = np.uint64(choice.find(scratch.sums, 0, size, target))
        slot = found if lists.counts[first + found] > 0 else slot  # rounding can find a hole
    else:
        slot = np.uint64(find_slot(lists, d, _find_in_prior(row, prior, target - others)))
    lists.slot[token] = slot
    lists.counts[first + slot] += 1
    return int64(lists.topic[first + slot])


@inline
def _weigh(lists: Lists, first: int, size: int, slot: int, row: _Row, scratch: _Scratch) -> float:
    """The sum of n[d, k] · φ[k] over a document's list, without one slot."""
    weights, hole = spread(0.0), len(scratch.mask) // 2 - slot
    for place in range(0, size, WIDTH):
        counts = load(lists.counts, (first + place,)) * load(scratch.mask, (hole + place,))
        weights = weights + counts * gather(row.phi, lists.topic, first + place)
        store(scratch.sums, (0, place), weights)
    return total(weights)


@inline
def _find_in_prior(row: _Row, prior: Prior, target: float) -> int:
    last, run = len(row.phi) - 1, 0
    while run < last >> RUN_BITS and target >= row.runs[np.uint64(run)]:
        target, run = target - row.runs[np.uint64(run)], run + 1
    for topic in range(run << RUN_BITS, last):
        target -= prior.mass[np.uint64(topic)] * row.phi[np.uint64(topic)]
        if target < 0:
            return topic
    return last


@inline
def _join(row: _Row, prior: Prior, topic: int, scratch: _Scratch, used: int) -> int:
    scratch.used[np.uint64(used)] = topic
    _change(row, prior, topic, 1)
    return used + (row.counts[topic] == 1)


@inline
def _change(row: _Row, prior: Prior, topic: int, by: int) -> None:
    row.total[topic] += by
    row.scale[topic] = prior.block_mass[topic] / row.total[topic]
    _set_count(row, prior, topic, row.counts[topic] + by)


@inline
def _set_count(row: _Row, prior: Prior, topic: int, count: int) -> None:
    phi = float32(row.scale[topic] * (count + prior.eta))
    gain = prior.mass[topic] * (np.float64(phi) - row.phi[topic])
    row.counts[topic], row.phi[topic] = count, phi
    row.runs[np.uint64(topic >> RUN_BITS)] += gain
    row.runs[-1] += gain


@inline
def _write_out(row: _Row, prior: Prior, scratch: _Scratch, used: int, new: Block, end: int) -> int:
    """Move the word's counts from the row to the new block. A zero is written over by the next."""
    for place in range(used):
        topic = scratch.used[place]
        new.topic[np.uint64(end)], new.counts[np.uint64(end)] = topic, row.counts[topic]
        end += row.counts[topic] > 0
        _set_count(row, prior, topic, 0)
    return end


@inline
def _copy(block: Block, entries: range, new: Block, end: int) -> int:
    for entry in entries:
        new.topic[end], new.counts[end], end = block.topic[entry], block.counts[entry], end + 1
    return end
