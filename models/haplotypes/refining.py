"""Improving a phase by letting each sample copy from the others' haplotypes.

This is no draw from the posterior. One *run* starts from a draw of the founders' tally, and
settles the surest links first. Runs are averaged.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes.copying import Phase, Rates, count_events, settle_links
from franchise.models.haplotypes.panel import SLOTS, choose_panel, pack

RUNS = 8
FOUNDERS_SAY = 0.5  # the weight of the founders' own tally, where all the runs have 1
# The log odds that close a link, and the longest stride. Missing calls need the last one's care.
PASSES = [(99.0, 8)] * 3 + [(odds, 8 if odds else 1) for odds in np.linspace(11.5, 0, 12)]
MOST_CANDIDATES = 4096  # so that time grows only in step with the samples
RATE_SAMPLES, RATE_STEPS = 128, 5

# The rates are fitted to haplotypes that were themselves made to resemble each other.
JUMP_SCALE, MISMATCH_SCALE = 1.5, 0.3

# An average of runs doubts too much: on three sets of real genotypes, by 1.4 to 2 in log odds.
SHARPNESS = 1.4


class Stretch(NamedTuple):
    """Samples to phase, and haplotypes that are given, over the same markers."""

    alleles: np.ndarray  # (sample, marker, 2)
    tally: np.ndarray  # (sample, marker, 4): the founders'
    given: np.ndarray  # (other sample, marker, 2)
    mutual: bool  # whether the samples copy from each other too


def learn_rates(stretch: Stretch, centimorgans: np.ndarray) -> Rates:
    """Expectation-maximization. Each marker's jump rate is shrunk toward that of its distance."""
    haplotypes = c.decide(stretch.tally, stretch.alleles)[0]
    words = _words(stretch, haplotypes)
    chosen = np.arange(0, len(haplotypes), -(-len(haplotypes) // RATE_SAMPLES))
    panels = _panels(stretch, haplotypes, words, chosen, np.random.default_rng(0))
    distance = np.diff(centimorgans, prepend=centimorgans[0]) + 1e-9
    distance = np.minimum(distance / distance.mean(), 50)
    jump, mismatch, size = -np.expm1(-0.01 * distance), 1e-3, 2 * len(chosen)
    for _ in range(RATE_STEPS):
        rates = _rates(jump, mismatch)
        jumps, mismatches = count_events(
            stretch.alleles[chosen], haplotypes[chosen], words, panels, rates
        )
        usual = -np.expm1(-distance * max(jumps[1:].sum(), 1e-6) / distance.sum())
        jump, mismatch = (size * jumps + 1) / (size + 1 / usual), max(mismatches.mean(), 1e-5)
    return _rates(JUMP_SCALE * jump, MISMATCH_SCALE * mismatch)


def refine(stretch: Stretch, rates: Rates, seed: tuple[int, ...]) -> np.ndarray:
    """The tally of one run."""
    alleles, markers = stretch.alleles, stretch.alleles.shape[1]
    keys = c.sample_keys(alleles, *seed)
    chance = np.array([np.random.default_rng(key).random(markers) for key in keys])
    mixed = c.heterozygous(alleles)
    phase = Phase(
        c.draw_haplotypes(chance, stretch.tally, alleles),
        mixed & (np.cumsum(mixed, 1) > 1),
        np.full(mixed.shape, np.inf, np.float32),
        np.zeros(alleles.shape, np.float32),
    )
    words, everyone = _words(stretch, phase.haplotypes), np.arange(len(alleles))
    panels = _panels(stretch, phase.haplotypes, words, everyone, np.random.default_rng(seed))
    uncalled = (alleles == c.MISSING).any((1, 2))
    for threshold, stride in PASSES:
        words, unsettled = _words(stretch, phase.haplotypes), uncalled | phase.open.any(1)
        settle_links(alleles, unsettled, phase, words, panels, rates, threshold, stride)
    return _soft_tally(alleles, phase)


def pool_votes(runs: np.ndarray, founders: np.ndarray) -> np.ndarray:
    """One tally from that of all the runs, which it replaces, and the founders' own."""
    for votes, own in zip(runs, founders, strict=True):  # a sample at a time, to spare memory
        votes /= votes.sum(1, keepdims=True)
        votes += FOUNDERS_SAY * own / own.sum(1, keepdims=True)
        sharp = votes[:, 1:3] ** SHARPNESS + 1e-30
        votes[:, 1:3] = sharp * (votes[:, 1:3].sum(1) / sharp.sum(1))[:, None]
    return runs


def _rates(jump: np.ndarray, mismatch: float) -> Rates:
    return Rates(np.clip(jump, 1e-7, 0.9).astype(np.float32), np.full(len(jump), mismatch, "f4"))


def _words(stretch: Stretch, haplotypes: np.ndarray) -> np.ndarray:
    return pack(np.concatenate([haplotypes, stretch.given]) if stretch.mutual else stretch.given)


def _panels(
    stretch: Stretch,
    haplotypes: np.ndarray,
    words: np.ndarray,
    samples: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """(sample, word, slot). No sample copies from itself."""
    own, shuffled = pack(haplotypes), rng.permutation(words.shape[1])
    slots = min(SLOTS, len(shuffled) - 2 * stretch.mutual)
    panels = np.empty((len(samples), len(words), slots), np.int32)
    for sample, panel in zip(samples, panels, strict=True):
        others = rng.permutation(shuffled[shuffled // 2 != sample]) if stretch.mutual else shuffled
        pair = own[:, 2 * sample : 2 * sample + 2].copy()
        panel[:] = choose_panel(pair, words, others[:MOST_CANDIDATES])
    return panels


def _soft_tally(alleles: np.ndarray, phase: Phase) -> np.ndarray:
    """Links count by their odds, and uncalled alleles by their chances."""
    tally, mixed = c.empty_tally(alleles), c.heterozygous(alleles)
    c.add_to_tally(tally, alleles, phase.haplotypes)
    sure = expit(phase.odds[mixed])[:, None]
    tally[mixed] = sure * tally[mixed] + (1 - sure) * tally[mixed][:, ::-1]

    sample, marker = np.nonzero((alleles == c.MISSING).any(2))
    anchor = np.maximum.accumulate(np.where(mixed, np.arange(mixed.shape[1]), 0), 1)
    anchor = np.maximum(anchor[sample, marker], mixed.argmax(1)[sample])
    side = phase.haplotypes[sample, anchor, 0] * mixed[sample, anchor]
    a, b = (np.clip(phase.chance[sample, marker, s], 1e-6, 1 - 1e-6) for s in (side, 1 - side))
    entries = np.stack([(1 - a) * (1 - b), (1 - a) * b, a * (1 - b), a * b], 1)
    called = alleles[sample, marker]
    entries[called.max(1) == 0] *= 2, 1, 1, 0  # the allele that was called is either of the two
    entries[called.max(1) == 1] *= 0, 1, 1, 2
    haploid, one = called[:, 1] == c.ABSENT, (a + b)[:, None] / 2
    entries[haploid] = (one * [0, 0, 0, 1] + (1 - one) * [1, 0, 0, 0])[haploid]
    tally[sample, marker] = entries / entries.sum(1, keepdims=True)
    return tally
