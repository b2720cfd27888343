"""One sample's chromosomes as imperfect copies of a panel's (Li and Stephens 2003).

A *link* is the phase of a heterozygote against the one before it. Three chains of messages run
along the markers: one for each chromosome, and one that sees only homozygous calls. At a link
still *open*, the first two start again from the third, so that no doubtful link is taken as
evidence for another (Browning et al. 2021).

The messages move a *stride* of a few markers at a time, whose alleles are compared as bits. An open
link begins a stride, and a missing call is one alone.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.haplotypes.calls import ABSENT
from franchise.models.haplotypes.panel import WORD
from franchise.models.jit import float32, inline, int64, kernel, uint32


class Rates(NamedTuple):
    jump: np.ndarray  # (marker,), float32: the chance of changing haplotype just before it
    mismatch: np.ndarray  # (marker,), float32


class Phase(NamedTuple):
    """Changed in place."""

    haplotypes: np.ndarray  # (sample, marker, 2), int8
    open: np.ndarray  # (sample, marker), bool
    odds: np.ndarray  # (sample, marker), float32: log odds that a link is right
    chance: np.ndarray  # (sample, marker, 2), float32: of allele 1, where it was not called


class _Strides(NamedTuple):
    first: np.ndarray  # (stride + 1,): its first marker
    jump: np.ndarray  # (stride + 1,): the chance of a jump since the middle of the one before
    alleles: np.ndarray  # (stride, 3), uint32: that each chain sees, at their places in the word
    seen: np.ndarray  # (stride, 3), uint32: the places that it sees


class _Messages(NamedTuple):
    panel: np.ndarray  # (word, slot), uint32
    now: np.ndarray  # (3, slot)
    mass: np.ndarray  # (3,): the sum of each
    later: np.ndarray  # (stride, 2, slot): the backward messages, with the stride's own calls
    strides: _Strides


@kernel
def _messages(markers: int, slots: int) -> _Messages:
    real, bits = np.float32, np.empty((markers, 3), np.uint32)
    first, jump = np.empty(markers + 1, np.int64), np.zeros(markers + 1, real)
    strides = _Strides(first, jump, bits, bits.copy())
    panel = np.empty((-(-markers // WORD), slots), np.uint32)
    later = np.empty((markers, 2, slots), real)
    return _Messages(panel, np.empty((3, slots), real), np.empty(3, real), later, strides)


@kernel
def settle_links(
    alleles: np.ndarray,
    unsettled: np.ndarray,
    phase: Phase,
    words: np.ndarray,
    panels: np.ndarray,
    rates: Rates,
    threshold: float,
    longest: int,
) -> None:
    """Turn each open link its likelier way, and close it if the log odds reach the threshold.

    `longest` is the most markers in a stride: a power of two, up to WORD.
    """
    m = _messages(alleles.shape[1], panels.shape[2])
    for s in range(len(alleles)):
        calls, pair, open = alleles[s], phase.haplotypes[s], phase.open[s]
        if unsettled[s]:
            count = _cut_strides(calls, pair, open, rates.jump, longest, m.strides)
            _fill_panel(words, panels[s], m.panel)
            _backward(m, count, calls, open, rates, False)
            _forward(m, count, calls, phase, s, rates, threshold)


@kernel
def count_events(
    alleles: np.ndarray, haplotypes: np.ndarray, words: np.ndarray, panels: np.ndarray, rates: Rates
) -> np.ndarray:
    """(2, marker): the mean numbers of jumps and of mismatches on a chromosome, phase given."""
    markers = alleles.shape[1]
    m, events = _messages(markers, panels.shape[2]), np.zeros((2, markers))
    closed = np.zeros(markers, np.bool_)
    for s in range(len(alleles)):
        calls, pair = alleles[s], haplotypes[s]
        _cut_strides(calls, pair, closed, rates.jump, int64(1), m.strides)
        _fill_panel(words, panels[s], m.panel)
        _backward(m, markers, calls, closed, rates, True)
        _begin(m)
        for marker in range(markers):
            jump = rates.jump[marker]
            for side in range(2):
                mass, ones = _meet(m, marker, side, side, jump)
                events[0, marker] += jump * _meet(m, marker, side, side, float32(1))[0] / mass
                if not _is_uncalled(calls, marker):
                    events[1, marker] += abs(ones / mass - pair[marker, side])
            _step(m, marker, 0, jump, rates.mismatch[marker])
    return events / (2 * len(alleles))


@kernel
def _cut_strides(
    calls: np.ndarray,
    pair: np.ndarray,
    open: np.ndarray,
    jump: np.ndarray,
    longest: int,
    strides: _Strides,
) -> int:
    """Return their number. The jumps within a stride are divided between its two ends."""
    at, alone, within = -1, False, float32(0)
    for marker in range(len(calls)):
        after, alone = alone, _is_uncalled(calls, marker)
        if marker & (longest - 1) == 0 or open[marker] or alone or after:
            at += 1
            strides.first[at], strides.jump[at], within = marker, _either(within, jump[marker]), 0
            for chain in range(3):
                strides.alleles[at, chain] = strides.seen[at, chain] = 0
        else:
            strides.jump[at] = _either(strides.jump[at], jump[marker] / 2)
            within = _either(within, jump[marker] / 2)
        bit = uint32(not alone) << marker % WORD
        for chain in range(3):
            strides.alleles[at, chain] |= bit * pair[marker, chain & 1]
            strides.seen[at, chain] |= bit * (chain < 2 or pair[marker, 0] == pair[marker, 1])
    strides.first[at + 1], strides.jump[at + 1] = len(calls), 0
    return at + 1


@inline
def _either(one: float, other: float) -> float:
    return float32(one + other - one * other)


@inline
def _is_uncalled(calls: np.ndarray, marker: int) -> bool:
    return calls[marker, 0] < 0 or ABSENT < calls[marker, 1] < 0


@inline
def _fill_panel(words: np.ndarray, chosen: np.ndarray, panel: np.ndarray) -> None:
    for word in range(len(panel)):
        for slot in range(panel.shape[1]):
            panel[word, slot] = words[word, np.uint64(chosen[word, slot])]


@inline
def _backward(
    m: _Messages, count: int, calls: np.ndarray, open: np.ndarray, rates: Rates, every: bool
) -> None:
    _begin(m)
    for at in range(count - 1, -1, -1):
        marker = m.strides.first[at]
        _step(m, at, 0, m.strides.jump[at + 1], rates.mismatch[marker])
        if every or open[marker] or _is_uncalled(calls, marker):
            for side in range(2):
                for k in range(m.now.shape[1]):
                    m.later[at, side, k] = m.now[side, k]
        if open[marker]:
            _forget(m)


@inline
def _forward(
    m: _Messages,
    count: int,
    calls: np.ndarray,
    phase: Phase,
    s: int,
    rates: Rates,
    threshold: float,
) -> None:
    """`turned` says whether the chromosomes have swapped since the backward messages were made."""
    _begin(m)
    pair, turned = phase.haplotypes[s], 0
    for at in range(count):
        first, jump = m.strides.first[at], m.strides.jump[at]
        if phase.open[s, first]:
            odds = _swap_odds(m, at, turned, jump)
            turned ^= odds > 0
            phase.odds[s, first], phase.open[s, first] = abs(odds), abs(odds) < threshold
            _forget(m)
        for marker in range(first, m.strides.first[at + 1]):
            pair[marker, 0], pair[marker, 1] = pair[marker, turned], pair[marker, 1 - turned]
        if _is_uncalled(calls, first):
            for side in range(2):
                mass, ones = _meet(m, at, side, side ^ turned, jump)
                phase.chance[s, first, side], pair[first, side] = ones / mass, 2 * ones > mass
        _step(m, at, turned, jump, rates.mismatch[first])


@inline
def _begin(m: _Messages) -> None:
    m.mass[2] = m.now.shape[1]
    for k in range(m.now.shape[1]):
        m.now[2, k] = 1
    _forget(m)


@inline
def _forget(m: _Messages) -> None:
    m.mass[0] = m.mass[1] = m.mass[2]
    for k in range(m.now.shape[1]):
        m.now[0, k] = m.now[1, k] = m.now[2, k]


@inline
def _moves(m: _Messages, chain: int, jump: float) -> tuple[float, float]:
    """What multiplies a slot's message, and what lands on every slot."""
    return float32((1 - jump) / m.mass[chain]), float32(jump / m.now.shape[1])


@inline
def _step(m: _Messages, at: int, turned: int, jump: float, mismatch: float) -> None:
    """Allow a jump, and weigh by the stride's calls. More than two mismatches count as two."""
    word, one, two = np.uint64(m.strides.first[at] // WORD), mismatch, float32(mismatch * mismatch)
    for chain in range(3):
        own = m.strides.alleles[at, chain ^ turned if chain < 2 else chain]
        (stay, land), seen, mass = _moves(m, chain, jump), m.strides.seen[at, chain], float32(0)
        for k in range(m.now.shape[1]):
            wrong = uint32((m.panel[word, k] ^ own) & seen)
            fit = two if uint32(wrong & uint32(wrong - 1)) else one if wrong else float32(1)
            m.now[chain, k] = value = (stay * m.now[chain, k] + land) * fit
            mass += value
        m.mass[chain] = mass


@inline
def _swap_odds(m: _Messages, at: int, turned: int, jump: float) -> float:
    """The log odds that the chromosomes swap here."""
    (stay_0, land), (stay_1, _) = _moves(m, 0, jump), _moves(m, 1, jump)
    kept_0 = kept_1 = swapped_0 = swapped_1 = float32(0)
    here, own, other = np.uint64(at), np.uint64(turned), np.uint64(1 - turned)
    for k in range(m.now.shape[1]):
        first, second = stay_0 * m.now[0, k] + land, stay_1 * m.now[1, k] + land
        kept_0 += first * m.later[here, own, k]
        kept_1 += second * m.later[here, other, k]
        swapped_0 += first * m.later[here, other, k]
        swapped_1 += second * m.later[here, own, k]
    return math.log(np.float64(swapped_0) * swapped_1 / (np.float64(kept_0) * kept_1))


@inline
def _meet(m: _Messages, at: int, chain: int, side: int, jump: float) -> tuple[float, float]:
    """A forward message times a backward one: its sum, and the part on slots with allele 1."""
    (stay, land), marker = _moves(m, chain, jump), m.strides.first[at]
    word, bit = np.uint64(marker // WORD), uint32(1 << marker % WORD)
    mass = ones = float32(0)
    for k in range(m.now.shape[1]):
        value = (stay * m.now[chain, k] + land) * m.later[at, side, k]
        mass += value
        ones += value if uint32(m.panel[word, k] & bit) else float32(0)
    return np.float64(mass), np.float64(ones)
