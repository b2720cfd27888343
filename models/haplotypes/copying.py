"""One sample's chromosomes as imperfect copies of a panel's (Li and Stephens 2003).

A pass sends messages back along the markers, and then draws each unknown call on the way forward.
At an anchor it draws the call's phase together with whether the chromosomes swap after it.

There are three chains of messages: one for each chromosome, and one that sees only homozygous
calls. At an anchor that is still in doubt, the first two start again from the third, so that no
doubtful phase is taken as evidence for another (Browning et al. 2021).

The messages move a *stride* of a few markers at a time, whose alleles are compared as bits. Each
unknown call begins a stride.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.draws import uniform
from franchise.models.haplotypes.bits import WORD, fit
from franchise.models.haplotypes.panel import Choice, Donors, Panel, fill_panel, new_panel
from franchise.models.haplotypes.unknowns import (
    ACROSS,
    ACROSS_LAST,
    ALLOWED,
    ALONG,
    ANCHOR,
    RARE,
    Unknowns,
)
from franchise.models.jit import float32, inline, int64, kernel, uint32, uint64
from franchise.models.lanes import WIDTH, Lanes, load, spread, store, total
from franchise.models.tags import stored

RARE_MISMATCH = 1e-3
HOMOZYGOUS = 2  # the third chain
_PANEL_KEY, _OTHER_DRAWS = np.uint64(0x9FB21C651E98DF25), 1 << 32


@stored("haplotypes/rates", 1)
class Rates(NamedTuple):
    jump: np.ndarray  # (marker,): the expected jumps just before it
    mismatch: float


@stored("haplotypes/phase", 1)
class Phase(NamedTuple):
    """Changed in place."""

    words: np.ndarray  # (haplotype, word)
    doubt: np.ndarray  # (call,), float32: the chance that an anchor's phase is wrong
    votes: np.ndarray  # (call, VOTES), float32


class Pass(NamedTuple):
    choice: Choice
    longest: int  # markers in a stride: a power of two, up to WORD
    most_doubt: float  # of an anchor that is taken as evidence; 1 for all, and 0 for none
    hidden: np.ndarray  # (word,): the markers that are not taken as evidence
    voting: bool
    measured: float  # the share of samples whose jumps and mismatches are counted


class Events(NamedTuple):
    jumps: np.ndarray  # (marker,): expected, summed over the measured chromosomes
    mismatches: np.ndarray  # (marker,)
    chromosomes: np.ndarray  # (1,)
    copied: np.ndarray  # (population, population): pieces that the first copies from the second


class _Strides(NamedTuple):
    first: np.ndarray  # (stride + 1,): its first marker
    call: np.ndarray  # (stride,): the unknown call that begins it, or -1
    jump: np.ndarray  # (stride + 1,): the chance of a jump since the one before
    seen: np.ndarray  # (stride,), uint32: its known calls, at their places in the word


class _Work(NamedTuple):
    """Everything about one sample's pass."""

    unknowns: Unknowns
    phase: Phase
    how: Pass
    mismatch: float
    panel: Panel
    strides: _Strides
    fits: np.ndarray  # (slot,): of the present stride's known calls
    ones: np.ndarray  # (slot,): the alleles at its first marker
    now: np.ndarray  # (chain, slot)
    mass: np.ndarray  # (chain,): by which each is still to be divided
    later: np.ndarray  # (stride, 2, slot): the backward messages, without the unknown call


@kernel
def redraw(
    keys: np.ndarray,
    unknowns: Unknowns,
    first: int,
    phase: Phase,
    donors: Donors,
    rates: Rates,
    how: Pass,
) -> Events:
    """One pass over some samples, which are numbered from `first` on among the donors."""
    markers, slots, real = len(rates.jump), how.choice.slots, np.float32
    numbers, groups = np.empty((2, markers + 1), np.int64), len(donors.weights)
    strides = _Strides(
        numbers[0], numbers[1], np.empty(markers + 1, real), np.empty(markers, np.uint32)
    )
    messages = np.zeros((3, slots), real), np.ones(3, real), np.empty((markers, 2, slots), real)
    panel, fits, place = new_panel(donors, slots), np.zeros((2, slots), real), np.cumsum(rates.jump)
    w = _Work(unknowns, phase, how, rates.mismatch, panel, strides, fits[0], fits[1], *messages)
    events = Events(np.zeros(markers), np.zeros(markers), np.zeros(1), np.zeros((groups, groups)))
    for s, key in enumerate(keys):
        calls = unknowns.edges[s + 1] - unknowns.edges[s]
        measured = uniform(key, _OTHER_DRAWS) < how.measured
        if calls or measured:
            fill_panel(key ^ _PANEL_KEY, panel, donors, first + s, s, how.choice)
        if calls:
            count = _cut_strides(w, s, place, how.longest)
            _backward(w, s, count, how.most_doubt, False)
            pieces = (1 + place[-1]) / calls if groups > 1 else 0.0
            _forward(key, w, s, count, donors, pieces, events.copied[donors.population[first + s]])
        if measured:
            _backward(w, s, _cut_strides(w, s, place, 1), 1.0, True)
            _count_events(w, s, markers, events)
    return events


@inline
def _cut_strides(w: _Work, s: int, place: np.ndarray, longest: int) -> int:
    """Return their number. A stride lies at its unknown call, or else at its middle."""
    strides, marker = w.strides, w.unknowns.marker
    count, start, call, end, before = 0, 0, w.unknowns.edges[s], w.unknowns.edges[s + 1], 0.0
    while start < len(place):
        begun = call < end and marker[call] == start
        strides.first[count], strides.call[count] = start, call if begun else -1
        call += begun
        stop = min((start | longest - 1) + 1, marker[call] if call < end else len(place))
        known = (1 << stop - start) - 1 - begun << start % WORD
        strides.seen[count] = known & ~int64(w.how.hidden[start // WORD])
        here = place[start] if begun else (place[start] + place[stop - 1]) / 2
        strides.jump[count] = min(max((here - before) / (1 + 0.7 * (here - before)), 1e-7), 0.6)
        count, start, before = count + 1, stop, here
    strides.first[count], strides.jump[count], strides.jump[0] = len(place), 1, 1
    return count


@inline
def _where(w: _Work, at: int) -> tuple[int, int]:
    """The word of a stride, and the bit of its first marker."""
    return uint64(w.strides.first[at] // WORD), uint32(1 << w.strides.first[at] % WORD)


@inline
def _fit_known(w: _Work, s: int, at: int) -> None:
    (word, bit), seen = _where(w, at), w.strides.seen[at]
    own, mismatch = w.phase.words[2 * s, word], float32(w.mismatch)
    for k in range(len(w.fits)):
        bits = w.panel.bits[word, k]
        w.fits[k], w.ones[k] = fit(bits, own, seen, mismatch), uint32(bits & bit) != 0


@inline
def _fit_unknown(w: _Work, k: int, one: float) -> Lanes:
    """Of some slots, given `_fit_of_one`."""
    ones = load(w.ones, (k,))
    return ones * one + (1 - ones) * float32(1 - one)


@inline
def _before(w: _Work, at: int, chain: int, k: int, stay: float) -> Lanes:
    """The forward message of some slots, as it enters a stride."""
    lands = w.strides.jump[at] * load(w.panel.weight, (_where(w, at)[0], k))
    return stay * load(w.now, (chain, k)) + lands


@inline
def _stay(w: _Work, at: int, chain: int) -> float:
    return (float32(1) - w.strides.jump[at]) / w.mass[chain]


@inline
def _fit_of_one(w: _Work, s: int, at: int, chain: int) -> float:
    """The chance of a chain's allele at the unknown call, under a haplotype that has 1 there."""
    call, (word, bit) = w.strides.call[at], _where(w, at)
    if call < 0 or chain == HOMOZYGOUS or w.unknowns.kind[call] > RARE:
        return float32(0.5)
    rare = w.unknowns.kind[call] == RARE
    wrong = (0.5 if w.how.hidden[word] & bit else RARE_MISMATCH) if rare else w.mismatch
    return float32(1 - wrong if w.phase.words[2 * s + chain, word] & bit else wrong)


@inline
def _backward(w: _Work, s: int, count: int, most_doubt: float, every: bool) -> None:
    """Keep the messages at each unknown call, or at `every` stride."""
    for at in range(count - 1, -1, -1):
        word, call, jump = _where(w, at)[0], w.strides.call[at], w.strides.jump[at + 1]
        _fit_known(w, s, at)
        for chain in range(3 if most_doubt < 1 else 2):
            stay, one, mass = _stay(w, at + 1, chain), _fit_of_one(w, s, at, chain), spread(0.0)
            kept = chain < HOMOZYGOUS and (call >= 0 or every)
            for k in range(0, len(w.fits), WIDTH):
                value = (stay * load(w.now, (chain, k)) + jump) * load(w.fits, (k,))
                if kept:
                    store(w.later, (at, chain, k), value)
                    value = value * _fit_unknown(w, k, one)
                store(w.now, (chain, k), value)
                mass = mass + value * load(w.panel.weight, (word, k))
            w.mass[chain] = total(mass)
        if call >= 0 and w.unknowns.kind[call] == ANCHOR and w.phase.doubt[call] > most_doubt:
            _forget(w)


@inline
def _forget(w: _Work) -> None:
    w.mass[0] = w.mass[1] = w.mass[HOMOZYGOUS]
    for k in range(len(w.fits)):
        w.now[0, k] = w.now[1, k] = w.now[HOMOZYGOUS, k]


@inline
def _forward(
    key: np.uint64, w: _Work, s: int, count: int, donors: Donors, pieces: float, copied: np.ndarray
) -> None:
    """`turned` says whether the chromosomes have swapped since the backward messages were made.

    `anchor` and `last` are the first chromosome's alleles at the last anchor and heterozygote.
    """
    turned, anchor, last = 0, -1, 0
    for at in range(count):
        _fit_known(w, s, at)
        call = w.strides.call[at]
        if call >= 0:
            marker, kind = w.strides.first[at], w.unknowns.kind[call]
            if uniform(key, _OTHER_DRAWS + 1 + 3 * marker) < pieces:
                _count_donors(key, w, at, turned, donors, copied)
            if kind > RARE:
                _fill(uniform(key, marker), w, s, at, turned, max(anchor, 0))
            else:
                last, swap = _order(uniform(key, marker), w, s, at, turned, anchor, last)
                turned, anchor = turned ^ swap, last if kind == ANCHOR else anchor
        for chain in range(3 if w.how.most_doubt < 1 else 2):
            _step(w, s, at, chain)


@inline
def _step(w: _Work, s: int, at: int, chain: int) -> None:
    stay, one, mass = _stay(w, at, chain), _fit_of_one(w, s, at, chain), spread(0.0)
    for k in range(0, len(w.fits), WIDTH):
        value = _before(w, at, chain, k, stay) * load(w.fits, (k,))
        if one != 0.5:
            value = value * _fit_unknown(w, k, one)
        store(w.now, (chain, k), value)
        mass = mass + value
    w.mass[chain] = total(mass)


@inline
def _meet(w: _Work, at: int, chain: int, side: int, wrong: float) -> tuple[float, float]:
    """A forward message times a backward one, if the unknown call reads 0, and if it reads 1."""
    stay, zeros, ones = _stay(w, at, chain), spread(0.0), spread(0.0)
    for k in range(0, len(w.fits), WIDTH):
        value, has = (
            _before(w, at, chain, k, stay) * load(w.later, (at, side, k)),
            load(w.ones, (k,)),
        )
        zeros, ones = zeros + value * (1 - has), ones + value * has
    return total(zeros) + wrong * total(ones), total(ones) + wrong * total(zeros)


@inline
def _order(
    chance: float, w: _Work, s: int, at: int, turned: int, anchor: int, last: int
) -> tuple[int, int]:
    """Draw a heterozygote's first allele, and whether the chromosomes swap after it."""
    call = w.strides.call[at]
    rare = w.unknowns.kind[call] == RARE
    wrong = RARE_MISMATCH if rare else w.mismatch
    (a0, a1), (b0, b1) = _meet(w, at, 0, turned, wrong), _meet(w, at, 1, 1 - turned, wrong)
    c0 = c1 = d0 = d1 = 0.0
    if not rare:
        (c0, c1), (d0, d1) = _meet(w, at, 0, 1 - turned, wrong), _meet(w, at, 1, turned, wrong)
    zero, one = a0 * b1 + c0 * d1, (a1 * b0 + c1 * d0) * (anchor >= 0)  # the first is always 0|1
    target, of_one = chance * (zero + one), one / (zero + one)
    first = int64(target < one)
    swap = int64(target >= a1 * b0 if first else target - one >= a0 * b1) * (not rare)
    _set(w, s, at, first, 1 - first)
    if w.how.voting:
        across = 1 - of_one if anchor == 1 else of_one
        w.phase.votes[call, ALONG] += 1 - across
        w.phase.votes[call, ACROSS] += across
        w.phase.votes[call, ACROSS_LAST] += 1 - of_one if last else of_one
    doubts = 1 - of_one if first else of_one, np.float64(w.phase.doubt[call])
    w.phase.doubt[call] = min(doubts) if w.how.most_doubt else max(doubts[0], 1e-30)
    if not rare and max(doubts) > w.how.most_doubt:
        _forget(w)
    return first, swap


@inline
def _fill(chance: float, w: _Work, s: int, at: int, turned: int, anchor: int) -> None:
    """Draw the alleles of a call that lacks one or both."""
    call = w.strides.call[at]
    a, b = _meet(w, at, 0, turned, w.mismatch), _meet(w, at, 1, 1 - turned, w.mismatch)
    (a, b), kind, mass = (b, a) if anchor else (a, b), w.unknowns.kind[call], 0.0
    for entry in range(4):
        mass += ALLOWED[kind, entry] * a[entry >> 1] * b[entry & 1]
    drawn = 0
    for entry in range(4):
        share = ALLOWED[kind, entry] * a[entry >> 1] * b[entry & 1] / mass
        w.phase.votes[call, entry] += share * w.how.voting
        drawn, chance = entry if chance >= 0 and share else drawn, chance - share
    _set(w, s, at, drawn >> 1 - anchor & 1, drawn >> anchor & 1)


@inline
def _set(w: _Work, s: int, at: int, first: int, second: int) -> None:
    (word, bit), words = _where(w, at), w.phase.words
    words[2 * s, word] = words[2 * s, word] & ~bit | bit * first
    words[2 * s + 1, word] = words[2 * s + 1, word] & ~bit | bit * second


@inline
def _count_donors(
    key: np.uint64, w: _Work, at: int, turned: int, donors: Donors, copied: np.ndarray
) -> None:
    """Draw whom each chromosome copies here."""
    word, jump = _where(w, at)[0], w.strides.jump[at]
    for chain in range(2):
        stay, side = (1 - jump) / w.mass[chain], chain ^ turned
        chance = uniform(key, _OTHER_DRAWS + 2 + 3 * w.strides.first[at] + chain)
        target, slot = chance * _meet(w, at, chain, side, 1.0)[0], -1
        while target >= 0 and slot + 1 < len(w.fits):
            slot += 1
            before = stay * w.now[chain, slot] + jump * w.panel.weight[word, slot]
            target -= before * w.later[at, side, slot]
        copied[donors.population[w.panel.haplotype[word, slot] >> 1]] += 1


@inline
def _count_events(w: _Work, s: int, markers: int, events: Events) -> None:
    """Given the phase, with a stride for each marker."""
    for at in range(markers):
        (word, bit), jump = _where(w, at), w.strides.jump[at]
        _fit_known(w, s, at)
        for chain in range(2):
            one, lands = _fit_of_one(w, s, at, chain), spread(0.0)
            for k in range(0, len(w.fits), WIDTH):
                later = load(w.later, (at, chain, k)) * _fit_unknown(w, k, one)
                lands = lands + later * load(w.panel.weight, (word, k))
            zeros, ones = _meet(w, at, chain, chain, 0.0)
            zeros, ones = zeros * (1 - one), ones * one
            wrong = zeros if w.phase.words[2 * s + chain, word] & bit else ones
            events.jumps[at] += jump * total(lands) / (zeros + ones)
            events.mismatches[at] += (
                wrong / (zeros + ones) * (one != 0.5 or w.strides.seen[at] != 0)
            )
            _step(w, s, at, chain)
    events.chromosomes[0] += 2
