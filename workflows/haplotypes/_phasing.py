"""Phasing a cohort, a stretch at a time: by copying, or by the votes of the founder model."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from franchise._core.problem import Outcome, Part, Plan, Readers, Stage
from franchise.haplotypes._cohort import Cohort
from franchise.haplotypes._stitching import Core, Phased, cut_core, stitch
from franchise.haplotypes._windows import Stretch, Window, within
from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.phasing import PASSES, VOTING, Phasing, Shard
from franchise.models.haplotypes.unknowns import ALLOWED, ANCHOR, RARE, Unknowns
from franchise.models.hierarchy import Concentration
from franchise.pipeline.pieces import Pieces, put
from franchise.pipeline.shards import even_cuts
from franchise.pipeline.staging import Deferred, Scratch

FEW = 200  # samples, among which founders phase better than copying from a random start does
FOUNDERS_SAY = 0.5  # the weight of their votes, where those of all the runs have 1
DECIDED_AT_ONCE = 250_000  # calls

# A window's markers within a stretch, and its tally: summed over chains, and joined over shards.
Tally = tuple[slice, list[list[Deferred]]]


class Copied(NamedTuple):
    phase: Pieces
    rates: Rates
    weights: np.ndarray  # (population, population), as in `Donors`


def copy(
    cohort: Cohort,
    windows: Sequence[Window],
    stretches: Sequence[Stretch],
    founders: Callable[[Cohort], Part],
    options: dict[str, Any],
    readers: Readers,
    stage: Stage,
) -> Copied:
    """`founders` sets up the founder model for the genotypes of one window."""
    own = [cohort.only(stretch.window.span) for stretch in stretches]
    cuts = even_cuts(len(cohort.phased), options["shards"])
    tallies: Any = [[]] * len(own)
    if guessed := len(cohort.phased) <= FEW:
        tallies = _guess(own, windows, stretches, founders, options, readers, stage)
    shards = list(readers.map(_cut_shards, zip(own, itertools.repeat(cuts), tallies)))
    edges, alpha = np.array([0, *(cut.stop for cut in cuts)]), Concentration(fixed=options["alpha"])
    parts = [
        Part(copying_model(one, edges, guessed, alpha), held, readers.scratch.put)
        for one, held in zip(own, shards, strict=True)
    ]
    plan = Plan(options["seed"], options["chains"], PASSES + 1 - VOTING, VOTING, VOTING, 1)
    learned: list[dict[str, np.ndarray]] = []

    def calls() -> Iterator[tuple]:
        outcomes = stage("copying", "Phasing by copying between samples", parts, plan)
        for runs, *known in zip(outcomes, stretches, own, shards, strict=True):
            draws = [run.record.draws[0] for run in runs]
            learned.append({name: np.mean([d[name] for d in draws], 0) for name in draws[0]})
            yield *known, [run.rows for run in runs]

    phase = stitch(stretches, readers.map(_decide, calls()))
    jump = [one["jump"][s.window.inner] for one, s in zip(learned, stretches, strict=True)]
    mismatch, weights = (np.mean([one[n] for one in learned], 0) for n in ("mismatch", "weights"))
    return Copied(phase, Rates(np.concatenate(jump), float(mismatch)), weights)


def copying_model(cohort: Cohort, *more: Any) -> Phasing:
    frequency, population = cohort.minor / np.maximum(cohort.called, 1), cohort.population
    gaps = bool((cohort.called < 2 * len(population)).any())
    return Phasing(
        cohort.centimorgans, frequency, cohort.rare, gaps, population.astype(np.int32), *more
    )


def _guess(
    own: Sequence[Cohort],
    windows: Sequence[Window],
    stretches: Sequence[Stretch],
    founders: Callable[[Cohort], Part],
    options: dict[str, Any],
    readers: Readers,
    stage: Stage,
) -> Iterator[list[Tally]]:
    """Each stretch's tallies, by founders that see its anchors alone."""
    spans = [[within(windows[w].span, s.window.span) for w in s.numbers] for s in stretches]
    anchors = zip(readers.map(_anchors_only, zip(own, strict=True)), spans, strict=True)
    parts = [founders(one.only(span)) for one, inner in anchors for span in inner]
    plan = Plan(
        options["seed"], options["chains"], options["tune"], 1 + options["tune"] * 2 // 3, keep=1
    )
    outcomes = stage("guess", "Guessing the phase from founders", parts, plan)
    for inner in spans:
        yield [(span, rows_of(next(outcomes))) for span in inner]
    next(outcomes, None)


def rows_of(chains: Sequence[Outcome]) -> list[list[Deferred]]:
    return [chain.rows for chain in chains]


def _anchors_only(scratch: Scratch, cohort: Cohort) -> Cohort:
    calls = _recoded(cohort)
    unknowns = Unknowns.of(calls, cohort.rare)
    rare = unknowns.kind == RARE
    calls.alleles[unknowns.sample[rare], unknowns.marker[rare]] = 0
    return cohort._replace(calls=Pieces.of([put(scratch, calls.alleles.transpose(1, 0, 2))]))


def _recoded(cohort: Cohort) -> c.Calls:
    calls = cohort.get()
    return calls._replace(alleles=cohort.recode(calls.alleles))


def _cut_shards(
    scratch: Scratch, cohort: Cohort, cuts: Sequence[slice], tallies: list[Tally]
) -> list[Deferred]:
    calls, shards = _recoded(cohort), []
    tally = (
        _join_tallies(_anchors_only(Scratch(), cohort).get().alleles, tallies) if tallies else None
    )
    for cut in cuts:
        unknowns, guess = Unknowns.of(calls.take(cut), cohort.rare), None
        if tally is not None:
            guess = tally[cut][unknowns.sample, unknowns.marker] + 1e-6
            guess *= ALLOWED[unknowns.kind] > 0
            guess /= guess.sum(1, keepdims=True)
        shards.append(scratch.put(Shard(unknowns, cut.start, guess)))
    return shards


def _join_tallies(alleles: np.ndarray, tallies: list[Tally]) -> np.ndarray:
    whole = c.empty_tally(alleles)
    for span, chains in tallies:
        each = (np.vstack([shard.get() for shard in chain]) for chain in chains)
        c.add_window(whole, alleles, span, np.asarray(sum(each)))
    return whole


def _decide(
    scratch: Scratch,
    stretch: Stretch,
    cohort: Cohort,
    shards: list[Deferred],
    runs: list[list[Deferred]],
) -> Core:
    called = cohort.get().alleles
    phased = unphased(cohort.recode(called))
    for deferred, *own in zip(shards, *runs, strict=True):
        shard, votes = deferred.get(), np.mean([run.get() for run in own], 0)
        if shard.guess is not None:
            votes[:, :4] += FOUNDERS_SAY * shard.guess * (shard.unknowns.kind != RARE)[:, None]
        enter(phased, shard, votes)
    return cut_core(
        scratch,
        stretch,
        cohort,
        called,
        phased._replace(haplotypes=cohort.recode(phased.haplotypes)),
    )


def unphased(alleles: np.ndarray) -> Phased:
    shape = alleles.shape[:2]
    return Phased(alleles, np.full(shape, np.nan, np.float32), np.zeros(shape, bool))


def enter(phased: Phased, shard: Shard, votes: np.ndarray) -> None:
    at = shard.first + shard.unknowns.sample, shard.unknowns.marker
    phased.haplotypes[at], phased.confidence[at] = shard.unknowns.decide(votes)
    phased.anchor[at] = shard.unknowns.kind == ANCHOR


def vote(
    cohort: Cohort,
    windows: Sequence[Window],
    stretches: Sequence[Stretch],
    tallies: Sequence[list[list[Deferred]]],
    readers: Readers,
) -> Pieces:
    """The phase that the windows' tallies give, with no copying."""
    calls = (
        (
            s,
            cohort.only(span := s.window.span),
            [(within(windows[w].span, span), tallies[w]) for w in s.numbers],
        )
        for s in stretches
    )
    return stitch(stretches, readers.map(_settle, calls))


def _settle(scratch: Scratch, stretch: Stretch, cohort: Cohort, tallies: list[Tally]) -> Core:
    alleles = cohort.get().alleles
    tally, mixed = _join_tallies(alleles, tallies), c.heterozygous(alleles)
    known, given = c.empty_tally(alleles), mixed & cohort.phased[:, None]
    c.add_to_tally(known, alleles, np.maximum(alleles, 0))
    tally[given] = known[given]  # even where no window holds both ends of a link
    phased = unphased(np.empty_like(alleles))._replace(anchor=mixed)
    for rows in even_cuts(len(alleles), -(-mixed.size // DECIDED_AT_ONCE)):
        phased.haplotypes[rows], phased.confidence[rows] = c.decide(tally[rows], alleles[rows])
    return cut_core(scratch, stretch, cohort, alleles, phased)
