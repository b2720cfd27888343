"""From the windows' tallies to whole chromosomes in phase, for a fit and for new samples."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from franchise.haplotypes._windows import cut_windows
from franchise.models.haplotypes import refining
from franchise.models.haplotypes.calls import ABSENT, add_window, decide, empty_tally
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.refining import Stretch
from franchise.pipeline.pools import Pool, iterate_tasks

LONGEST_STRETCH = 1500  # markers; far more than a window, since a link may span a long way
DECIDED_AT_ONCE = 250_000  # calls


class Phased(NamedTuple):
    haplotypes: np.ndarray  # (sample, marker, 2), with ABSENT for a haploid call's second
    confidence: np.ndarray  # (sample, marker)


def settle(tally: np.ndarray, alleles: np.ndarray) -> Phased:
    """Decide one chromosome."""
    phased = Phased(np.empty_like(alleles), np.empty(alleles.shape[:2], np.float32))
    step = max(DECIDED_AT_ONCE // alleles.shape[1], 1)
    for rows in (slice(first, first + step) for first in range(0, len(alleles), step)):
        phased.haplotypes[rows], phased.confidence[rows] = decide(tally[rows], alleles[rows])
    phased.haplotypes[alleles == ABSENT] = ABSENT
    return phased


def join(chromosomes: list[Phased]) -> Phased:
    return Phased(*(np.concatenate(parts, 1) for parts in zip(*chromosomes, strict=True)))


def as_given(haplotypes: np.ndarray) -> np.ndarray:
    """Haplotypes to copy from: a haploid sample offers its one twice."""
    return np.where(haplotypes == ABSENT, haplotypes[..., :1], haplotypes)


def learn_rates(whole: Stretch, centimorgans: np.ndarray, pool: Pool) -> Rates:
    windows = cut_windows(slice(0, len(centimorgans)), LONGEST_STRETCH)
    calls = ((_part(whole, window.span), centimorgans[window.span]) for window in windows)
    found = zip(windows, iterate_tasks(pool, _learn, None, calls), strict=True)
    return Rates(*np.hstack([np.array(rates)[:, window.inner] for window, rates in found]))


def refine(whole: Stretch, rates: Rates, seed: int, pool: Pool) -> np.ndarray:
    """The tally of one chromosome, over all runs."""
    spans = [window.span for window in cut_windows(slice(0, len(rates.jump)), LONGEST_STRETCH)]

    def calls() -> Iterator[tuple]:
        for span in spans:
            part = _part(whole, span), Rates(*(np.array(rate[span]) for rate in rates))
            yield from ((*part, (seed, span.start, run)) for run in range(refining.RUNS))

    tally, found = empty_tally(whole.alleles), iterate_tasks(pool, _refine, None, calls())
    for span in spans:
        add_window(tally, whole.alleles, span, reduce(np.add, islice(found, refining.RUNS)))
    return refining.pool_votes(tally, whole.tally)


def _part(whole: Stretch, span: slice) -> Stretch:
    alleles, tally, given = (np.array(array[:, span]) for array in whole[:3])
    return Stretch(alleles, tally, given, whole.mutual)


def _learn(_: None, stretch: Stretch, centimorgans: np.ndarray) -> Rates:
    return refining.learn_rates(stretch, centimorgans)


def _refine(_: None, stretch: Stretch, rates: Rates, seed: tuple[int, ...]) -> np.ndarray:
    return refining.refine(stretch, rates, seed)
