"""Applying a result to new samples, each on its own."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from franchise._formats.prose import count
from franchise.haplotypes import _phasing
from franchise.haplotypes._cohort import Cohort
from franchise.haplotypes._founders import open_windows
from franchise.haplotypes._genotypes import Genotypes, gather_rows, read_genotypes, readers_for
from franchise.haplotypes._matching import IDENTITY, match_markers
from franchise.haplotypes._stitching import Core, cut_core, stitch
from franchise.haplotypes._windows import Stretch, cut_stretches, runs
from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes.bits import pack_pairs
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.model import Founders
from franchise.models.haplotypes.paths import draw_paths, draw_reads
from franchise.models.haplotypes.phasing import LEAST_MISMATCH, Shard, vote_against
from franchise.models.haplotypes.unknowns import Unknowns
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.staging import Deferred, Readers, Scratch

PHASES = 64  # drawn for each sample from the founders, over all the kept draws
RUNS = 4  # of copying


class New(NamedTuple):
    genotypes: Genotypes
    cohort: Cohort  # at the fit's markers, and with its alleles
    row: np.ndarray  # for each of those, its number among the genotypes' markers, or -1
    swapped: np.ndarray
    readers: Readers


def read_new(tree: xr.DataTree, data: Any, region: str | None, readers: Readers) -> New:
    new = read_genotypes(data, region, readers := readers_for(readers, data))
    known = tree["constant_data"].to_dataset()[[*IDENTITY, "record", "centimorgans"]].to_dataframe()
    known["split"] = known["record"].duplicated(keep=False)
    row, swapped = match_markers(known, new.markers, new.name)
    records = new.markers["record"].to_numpy()
    partly = np.delete(records, row[row >= 0])  # a record is phased with all its alleles or none
    row[np.isin(records[row], partly)] = -1
    if (row < 0).all():
        raise InputError(f"{new.name}: has none of the fit's markers, by position, REF and ALT")
    if others := len(records) - np.count_nonzero(row >= 0):
        warn(f"{new.name}: passed over {count(others, 'marker')} that the fit does not have")
    rows = np.where(row < 0, -1, new.markers["row"].to_numpy()[row])
    calls, none = (
        gather_rows(readers, [(new.calls, rows, swapped)]),
        np.zeros(len(new.samples), int),
    )
    places = known["centimorgans"].to_numpy(), known["position"].to_numpy()
    return New(new, Cohort(calls, none, none > 0, *places, 0 * row, 0 * row), row, swapped, readers)


def phase(tree: xr.DataTree, new: New, refine: bool) -> Pieces:
    windows = [window for window, *_ in open_windows(tree)]
    stretches = cut_stretches(windows, runs(tree["constant_data"]["chrom"].to_numpy()))
    if refine:
        calls = (
            (s, new.cohort.only(s.window.span), *_given(tree, s.window.span)) for s in stretches
        )
        return stitch(stretches, new.readers.map(_copy, calls))
    founders = ((new.cohort.only(window.span), *rest) for window, *rest in open_windows(tree))
    tallies = [[[tally]] for tally in new.readers.map(_tally, founders)]
    return _phasing.vote(new.cohort, windows, stretches, tallies, new.readers)


def known_haplotypes(tree: xr.DataTree, markers: slice) -> np.ndarray:
    """The samples', and then the reference's."""
    known = tree["summary"].ds["haplotype"], tree["constant_data"].ds["reference_haplotype"]
    return np.concatenate([one[:, markers].to_numpy() for one in known])


def _given(tree: xr.DataTree, markers: slice) -> tuple[np.ndarray, Rates]:
    jump, mismatch = (tree["components"].ds[f"copy_{n}"][markers].to_numpy() for n in Rates._fields)
    rates = Rates(jump.astype(float), max(float(mismatch.mean()), LEAST_MISMATCH))
    return known_haplotypes(tree, markers), rates


def _copy(
    scratch: Scratch, stretch: Stretch, cohort: Cohort, given: np.ndarray, rates: Rates
) -> Core:
    cohort = cohort._replace(alts=(given == 1).sum((0, 2)), called=(given >= 0).sum((0, 2)))
    calls, words = cohort.get(), pack_pairs(cohort.recode(given))
    phased, model = (
        _phasing.unphased(cohort.recode(calls.alleles)),
        _phasing.copying_model(cohort, None),
    )
    unknowns = Unknowns.of(calls._replace(alleles=phased.haplotypes), model.rare)
    keys = (c.sample_keys(calls.alleles, run) for run in range(RUNS))
    votes = np.mean([vote_against(words, unknowns, own, model, rates) for own in keys], 0)
    _phasing.enter(phased, Shard(unknowns, 0), votes)
    phased = phased._replace(haplotypes=cohort.recode(phased.haplotypes))
    return cut_core(scratch, stretch, cohort, calls.alleles, phased)


def _tally(scratch: Scratch, cohort: Cohort, edges: np.ndarray, draws: list[Founders]) -> Deferred:
    calls = cohort.get()
    tally = c.empty_tally(alleles := calls.alleles)
    for index in range(max(PHASES, len(draws))):
        keys, copying = c.sample_keys(alleles, index), draws[index % len(draws)].copying(edges)
        paths = draw_paths(keys, calls, copying)
        c.add_to_tally(tally, alleles, draw_reads(keys, calls, copying, paths.founder).haplotypes)
    return scratch.put(tally)


def log_likelihood(tree: xr.DataTree, new: New) -> np.ndarray:
    """Of each sample's calls. Each window scores its core, so no marker counts twice."""
    calls: Iterator[tuple] = (
        (new.cohort.only(window.span), window.inner, *rest) for window, *rest in open_windows(tree)
    )
    return np.asarray(sum(new.readers.apply(_log_likelihood, calls)))


def _log_likelihood(
    cohort: Cohort, core: slice, edges: np.ndarray, draws: list[Founders]
) -> np.ndarray:
    whole = cohort.get()
    calls = whole._replace(alleles=np.full_like(whole.alleles, c.MISSING))
    calls.alleles[:, core] = own = whole.alleles[:, core]
    keys, half_called = c.sample_keys(own), ((own == c.MISSING).any(2) & (own >= 0).any(2)).sum(1)
    each = [draw_paths(keys, calls, draw.copying(edges)).log_likelihood for draw in draws]
    return logsumexp(each, 0) - np.log(len(draws)) - np.log(2) * half_called
