"""The alleles of markers that only a reference panel has.

Each haplotype copies from the panel's at the markers that both have, and between two of those its
chances of copying each are interpolated (Browning and Browning 2016).
"""

from typing import NamedTuple

import numpy as np

from franchise.models.haplotypes.bits import WORD, pack, pack_pairs
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.neighbors import sort_haplotypes
from franchise.models.haplotypes.panel import Choice, Donors, Panel, fill_panel, new_panel
from franchise.models.jit import float32, inline, int64, kernel, uint32, uint64

SLOTS = 4096  # many haplotypes are alike at a chip's markers, and each tells of other rare alleles
NEGLIGIBLE = 1e-5  # a chance of copying


class Untyped(NamedTuple):
    words: np.ndarray  # (reference haplotype, word), with 1 for the minor allele
    edges: np.ndarray  # (typed + 2,): the first of them that lies before each typed marker
    onward: np.ndarray  # (untyped,): how far it lies from the typed marker before to that after


def impute(
    typed: np.ndarray,
    panel: np.ndarray,
    population: np.ndarray,
    weights: np.ndarray,
    rates: Rates,
    places: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """(marker, sample, 2) chances of ALT.

    `typed` is (sample, marker, 2) haplotypes of the reference and then of the others, as is
    `population`. `panel` has the reference at the untyped markers. `places` are the centimorgans
    of both kinds of marker.
    """
    major = (panel == 1).sum((0, 2)) > (panel == 0).sum((0, 2))
    minor = pack_pairs(np.where(major[:, None] & (panel >= 0), 1 - panel, panel))
    after = np.searchsorted(places[0], places[1])
    low, high = (places[0][at.clip(0, len(places[0]) - 1)] for at in (after - 1, after))
    onward = ((places[1] - low) / np.maximum(high - low, 1e-12)).clip(0, 1).astype(np.float32)
    untyped = Untyped(minor, np.searchsorted(after, np.arange(len(places[0]) + 2)), onward)

    words, count = pack_pairs(typed), len(minor)
    ties = np.r_[np.random.default_rng(0).permutation(count), count : len(words)].astype(np.int32)
    seen = pack(np.ones((2, typed.shape[1])))
    order = sort_haplotypes(words, ties, count, seen)
    donors = Donors(words, population, weights, order._replace(place=order.place[count:]))
    slots = min(SLOTS, count + -count % 8)
    chance = _impute(donors, Choice(slots, 0, slots // 32), rates, untyped).T
    return np.where(major[:, None], 1 - chance, chance).reshape(len(major), -1, 2)


@kernel
def _impute(donors: Donors, choice: Choice, rates: Rates, untyped: Untyped) -> np.ndarray:
    count, p = len(untyped.words), new_panel(donors, choice.slots)
    chance = np.zeros((len(donors.words) - count, len(untyped.onward)), np.float32)
    copied = np.empty((len(rates.jump), choice.slots), np.float32)
    later, jump = np.empty(choice.slots, np.float32), -np.expm1(-rates.jump).astype(np.float32)
    for h in range(len(chance)):
        if h % 2 == 0:
            fill_panel(np.uint64(h), p, donors, (count + h) // 2, h // 2, choice)
        own, mismatch = donors.words[count + h], float32(rates.mismatch)
        _smooth(p, own, np.maximum(jump, float32(1e-7)), mismatch, copied, later)
        for marker in range(len(copied)):
            _add_alleles(p, copied, marker, untyped, chance[h])
    return chance


@inline
def _smooth(
    p: Panel, own: np.ndarray, jump: np.ndarray, wrong: float, copied: np.ndarray, later: np.ndarray
) -> None:
    """Fill in (marker, slot) chances of copying."""
    mass = float32(1)
    for marker in range(len(copied)):
        word, bit, before = uint64(marker // WORD), uint32(1 << marker % WORD), max(marker - 1, 0)
        lands = jump[marker] if marker else float32(1)
        stay, mass = float32((1 - lands) / mass), float32(0)
        for k in range(len(later)):
            later[k] = copied[uint64(before), k] if marker else float32(0)
        for k in range(len(later)):
            value = stay * later[k] + lands * p.weight[word, k]
            value *= wrong if uint32((p.bits[word, k] ^ own[word]) & bit) else float32(1)
            copied[marker, k], mass = value, mass + value
    later[:] = 1
    for marker in range(len(copied) - 1, -1, -1):
        word, bit, row = uint64(marker // WORD), uint32(1 << marker % WORD), uint64(marker)
        whole = mass = float32(0)
        for k in range(len(later)):
            whole += copied[row, k] * later[k]
        for k in range(len(later)):
            copied[row, k] *= later[k] * (float32(1) / whole)
            later[k] *= wrong if uint32((p.bits[word, k] ^ own[word]) & bit) else float32(1)
            mass += later[k] * p.weight[word, k]
        stay, lands = float32((1 - jump[marker]) / mass), jump[marker]
        for k in range(len(later)):
            later[k] = stay * later[k] + lands


@inline
def _add_alleles(
    p: Panel, copied: np.ndarray, marker: int, untyped: Untyped, out: np.ndarray
) -> None:
    """What is copied at one typed marker says, of the untyped ones on both sides of it."""
    first, middle, end = untyped.edges[marker], untyped.edges[marker + 1], untyped.edges[marker + 2]
    for k in range(copied.shape[1] if first < end else 0):
        share = copied[marker, k]
        if share < NEGLIGIBLE:
            continue
        h = uint64(p.haplotype[marker // WORD, k])
        for word in range(first // WORD, (end - 1) // WORD + 1):
            bits = int64(untyped.words[h, word])
            while bits:
                at, bits = word * WORD + _ones((bits & -bits) - 1), bits & bits - 1
                if first <= at < middle:
                    out[at] += share * (untyped.onward[at] if marker else 1)
                elif middle <= at < end:
                    out[at] += share * (1 - untyped.onward[at] * (marker + 1 < len(copied)))


@inline
def _ones(bits: int) -> int:
    count = 0
    while bits:  # which the compiler knows as one instruction
        bits, count = bits & (bits - 1), count + 1
    return count


def quality(chance: np.ndarray) -> np.ndarray:
    """Of (marker, chromosome) chances, which may be NaN: the expected r² with the true alleles."""
    mean = np.nanmean(chance, 1)
    return (np.nanvar(chance, 1) / np.maximum(mean * (1 - mean), 1e-12)).clip(0, 1)
