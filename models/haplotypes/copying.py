"""One sample's chromosomes as imperfect copies of a panel's (Li and Stephens 2003).

A *link* is the phase of a heterozygote against the one before it. Three chains of messages run
along the markers: one for each chromosome, and one that sees only homozygous calls. At a link
still *open*, the first two start again from the third, so that no doubtful link is taken as
evidence for another (Browning et al. 2021).
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.choice import whole_lanes
from franchise.models.haplotypes.calls import ABSENT, is_heterozygous
from franchise.models.haplotypes.panel import unpack
from franchise.models.jit import float32, inline, int64, kernel
from franchise.models.lanes import WIDTH, load, spread, store, total


class Rates(NamedTuple):
    jump: np.ndarray  # (marker,), float32: the chance of changing haplotype just before it
    mismatch: np.ndarray  # (marker,), float32


class Phase(NamedTuple):
    """Changed in place."""

    haplotypes: np.ndarray  # (sample, marker, 2), int8
    open: np.ndarray  # (sample, marker), bool
    odds: np.ndarray  # (sample, marker), float32: log odds that a link is right
    chance: np.ndarray  # (sample, marker, 2), float32: of allele 1, where it was not called


class _Messages(NamedTuple):
    panel: np.ndarray  # (marker, slot)
    words: np.ndarray  # (slot,)
    prior: np.ndarray  # (slot,): even, but zero in the padding
    now: np.ndarray  # (3, slot)
    mass: np.ndarray  # (3,): the sum of each
    later: np.ndarray  # (marker, 2, slot): the backward messages, with the marker's own call


@kernel
def _messages(markers: int, slots: int) -> _Messages:
    size, real = whole_lanes(slots), np.float32
    prior = (np.arange(size) < slots).astype(real) / real(slots)
    panel, later = np.empty((markers, size), real), np.empty((markers, 2, size), real)
    now, mass = np.empty((3, size), real), np.empty(3, real)
    return _Messages(panel, np.zeros(size, np.uint32), prior, now, mass, later)


@kernel
def settle_links(
    alleles: np.ndarray,
    phase: Phase,
    words: np.ndarray,
    panels: np.ndarray,
    rates: Rates,
    threshold: float,
) -> None:
    """Turn each open link its likelier way, and close it if the log odds reach the threshold."""
    m = _messages(alleles.shape[1], panels.shape[2])
    for s in range(len(alleles)):
        unpack(words, panels[s], m.words, m.panel)
        _backward(m, alleles[s], phase.haplotypes[s], phase.open[s], rates, False)
        _forward(m, alleles[s], phase, s, rates, threshold)


@inline
def _backward(
    m: _Messages, calls: np.ndarray, pair: np.ndarray, open: np.ndarray, rates: Rates, every: bool
) -> None:
    _begin(m)
    for marker in range(len(calls) - 1, -1, -1):
        jump = rates.jump[min(marker + 1, len(calls) - 1)]
        _step(m, marker, _seen(calls, pair, marker), jump, rates.mismatch[marker])
        if every or open[marker] or _is_uncalled(calls, marker):
            for k in range(0, len(m.prior), WIDTH):
                store(m.later, (marker, 0, k), load(m.now, (0, k)))
                store(m.later, (marker, 1, k), load(m.now, (1, k)))
        if open[marker]:
            _forget(m)


@inline
def _forward(
    m: _Messages, calls: np.ndarray, phase: Phase, s: int, rates: Rates, threshold: float
) -> None:
    """`turned` says whether the chromosomes have swapped since the backward messages were made."""
    _begin(m)
    pair, turned = phase.haplotypes[s], 0
    for marker in range(len(calls)):
        jump = rates.jump[marker]
        if phase.open[s, marker]:
            kept = _meet(m, marker, 0, turned, jump)[0] * _meet(m, marker, 1, 1 - turned, jump)[0]
            other = _meet(m, marker, 0, 1 - turned, jump)[0] * _meet(m, marker, 1, turned, jump)[0]
            turned ^= other > kept
            phase.odds[s, marker] = abs(math.log(kept / other))
            phase.open[s, marker] = phase.odds[s, marker] < threshold
            _forget(m)
        pair[marker, 0], pair[marker, 1] = pair[marker, turned], pair[marker, 1 - turned]
        if _is_uncalled(calls, marker):
            for side in range(2):
                mass, ones = _meet(m, marker, side, side ^ turned, jump)
                phase.chance[s, marker, side] = ones / mass
                pair[marker, side] = 2 * ones > mass
        _step(m, marker, _seen(calls, pair, marker), jump, rates.mismatch[marker])


@kernel
def count_events(
    alleles: np.ndarray, haplotypes: np.ndarray, words: np.ndarray, panels: np.ndarray, rates: Rates
) -> np.ndarray:
    """(2, marker): the mean numbers of jumps and of mismatches on a chromosome, phase given."""
    markers = alleles.shape[1]
    m, events = _messages(markers, panels.shape[2]), np.zeros((2, markers))
    for s in range(len(alleles)):
        calls, pair = alleles[s], haplotypes[s]
        unpack(words, panels[s], m.words, m.panel)
        _backward(m, calls, pair, np.zeros(markers, np.bool_), rates, True)
        _begin(m)
        for marker in range(markers):
            jump, seen = rates.jump[marker], _seen(calls, pair, marker)
            for side in range(2):
                mass, ones = _meet(m, marker, side, side, jump)
                events[0, marker] += jump * _meet(m, marker, side, side, float32(1))[0] / mass
                events[1, marker] += abs(ones / mass - seen[side]) if seen[side] >= 0 else 0.0
            _step(m, marker, seen, jump, rates.mismatch[marker])
    return events / (2 * len(alleles))


@inline
def _is_uncalled(calls: np.ndarray, marker: int) -> bool:
    return calls[marker, 0] < 0 or ABSENT < calls[marker, 1] < 0


@inline
def _seen(calls: np.ndarray, pair: np.ndarray, marker: int) -> tuple[int, int, int]:
    """The allele that each chain of messages sees, or -1."""
    if _is_uncalled(calls, marker):
        return -1, -1, -1
    both = -1 if is_heterozygous(calls[marker, 0], calls[marker, 1]) else int64(pair[marker, 0])
    return int64(pair[marker, 0]), int64(pair[marker, 1]), both


@inline
def _begin(m: _Messages) -> None:
    m.mass[2] = 1.0
    for k in range(0, len(m.prior), WIDTH):
        store(m.now, (2, k), load(m.prior, (k,)))
    _forget(m)


@inline
def _forget(m: _Messages) -> None:
    m.mass[0] = m.mass[1] = m.mass[2]
    for k in range(0, len(m.prior), WIDTH):
        store(m.now, (0, k), load(m.now, (2, k)))
        store(m.now, (1, k), load(m.now, (2, k)))


@inline
def _step(m: _Messages, marker: int, seen: tuple, jump: float, mismatch: float) -> None:
    """Allow a jump, and weigh by the call."""
    for chain in range(3):
        at_0, at_1 = mismatch if seen[chain] == 1 else 1.0, mismatch if seen[chain] == 0 else 1.0
        stay, mass = (1 - jump) / m.mass[chain], spread(0.0)
        for k in range(0, len(m.prior), WIDTH):
            allele = load(m.panel, (marker, k))
            value = stay * load(m.now, (chain, k)) + jump * load(m.prior, (k,))
            value = value * (at_0 * (1.0 - allele) + at_1 * allele)
            store(m.now, (chain, k), value)
            mass = mass + value
        m.mass[chain] = total(mass)


@inline
def _meet(m: _Messages, marker: int, chain: int, side: int, jump: float) -> tuple[float, float]:
    """A forward message times a backward one: its sum, and the part on slots with allele 1."""
    stay, mass, ones = (1 - jump) / m.mass[chain], spread(0.0), spread(0.0)
    for k in range(0, len(m.prior), WIDTH):
        value = stay * load(m.now, (chain, k)) + jump * load(m.prior, (k,))
        value = value * load(m.later, (marker, side, k))
        mass, ones = mass + value, ones + value * load(m.panel, (marker, k))
    return np.float64(total(mass)), np.float64(total(ones))
