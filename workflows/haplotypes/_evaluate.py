"""Applying a result's founders to new samples, each on its own."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from franchise._formats.prose import count
from franchise.haplotypes import _phasing
from franchise.haplotypes._founders import open_windows
from franchise.haplotypes._genotypes import IDENTITY, Genotypes, match_markers, read_genotypes
from franchise.haplotypes._windows import runs
from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.model import Founders
from franchise.models.haplotypes.paths import draw_paths, draw_reads
from franchise.models.haplotypes.refining import Stretch
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pools import Pool, iterate_tasks

PHASES = 64  # drawn for each sample, over all the kept draws


class Matched(NamedTuple):
    genotypes: Genotypes
    alleles: np.ndarray  # at the fit's markers
    fitted: np.ndarray  # the numbers in the fit of the markers that both have
    given: np.ndarray  # and in the genotypes


def read_new(tree: xr.DataTree, data: Any, region: str | None) -> Matched:
    new, known = read_genotypes(data, region), tree["constant_data"].to_dataset()[IDENTITY]
    fitted, given = match_markers(known.to_dataframe(), new.markers)
    if not len(fitted):
        raise InputError(f"{new.name}: has none of the fit's markers, by position, REF and ALT")
    if others := len(new.markers) - len(given):
        message = f"passed over {count(others, 'marker')} that the fit does not have"
        warn(f"{new.name}: {message}")
    alleles = np.full((len(new.samples), known.sizes["marker"], 2), c.MISSING, np.int8)
    alleles[:, fitted] = new.alleles[:, given]
    return Matched(new, alleles, fitted, given)


def phase(tree: xr.DataTree, alleles: np.ndarray, refine: bool, pool: Pool) -> _phasing.Phased:
    data, components = tree["constant_data"], tree["components"]
    windows = list(open_windows(tree))
    calls = ((np.array(alleles[:, window.span]), *rest) for window, *rest in windows)
    tallies = zip(windows, iterate_tasks(pool, _tally, None, calls), strict=True)
    chromosomes = []
    for markers in runs(data["chrom"].to_numpy()):
        own = np.array(alleles[:, markers])
        tally = c.empty_tally(own)
        for ((span, _), *_), found in tallies:
            c.add_window(
                tally, own, slice(span.start - markers.start, span.stop - markers.start), found
            )
            if span.stop == markers.stop:
                break
        if refine:
            known = tree["summary"]["haplotype"], data["reference_haplotype"]
            given = _phasing.as_given(np.concatenate([h.to_numpy()[:, markers] for h in known]))
            rates = Rates(*(components[f"copy_{n}"].to_numpy()[markers] for n in Rates._fields))
            tally = _phasing.refine(Stretch(own, tally, given, mutual=False), rates, 0, pool)
        chromosomes.append(_phasing.settle(tally, own))
    return _phasing.join(chromosomes)


def log_likelihood(tree: xr.DataTree, alleles: np.ndarray, pool: Pool) -> np.ndarray:
    """Of each sample's calls. Each window scores its core, so no marker counts twice."""

    def calls() -> Iterator[tuple]:
        for window, *rest in open_windows(tree):
            core = np.full_like(alleles[:, window.span], c.MISSING, order="C")
            core[:, window.inner] = alleles[:, window.core]
            yield core, *rest

    half_called = ((alleles == c.MISSING).any(2) & (alleles >= 0).any(2)).sum(1)
    return sum(iterate_tasks(pool, _log_likelihood, None, calls())) - np.log(2) * half_called


def _unphased(alleles: np.ndarray) -> c.Calls:
    return c.Calls(alleles, np.zeros(len(alleles), np.int64), np.zeros(len(alleles), bool))


def _tally(_: None, alleles: np.ndarray, edges: np.ndarray, draws: list[Founders]) -> np.ndarray:
    calls, tally = _unphased(alleles), c.empty_tally(alleles)
    for index in range(max(PHASES, len(draws))):
        keys, copying = c.sample_keys(alleles, index), draws[index % len(draws)].copying(edges)
        paths = draw_paths(keys, calls, copying)
        c.add_to_tally(tally, alleles, draw_reads(keys, calls, copying, paths.founder).haplotypes)
    return tally


def _log_likelihood(
    _: None, alleles: np.ndarray, edges: np.ndarray, draws: list[Founders]
) -> np.ndarray:
    calls, keys = _unphased(alleles), c.sample_keys(alleles)
    each = [draw_paths(keys, calls, draw.copying(edges)).log_likelihood for draw in draws]
    return logsumexp(each, 0) - np.log(len(draws))
