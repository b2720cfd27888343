"""Setting up one sampler for each window of markers, and joining what they return."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.problem import Contents, Outcome, Part, Pool, Readers, Setup, records_of
from franchise._formats.checksums import checksum
from franchise._formats.prose import count
from franchise.haplotypes import _phasing
from franchise.haplotypes._founders import WindowChains, pool_traces, pool_windows, summarize
from franchise.haplotypes._genotypes import IDENTITY, Genotypes, match_markers, read_genotypes
from franchise.haplotypes._map import centimorgans
from franchise.haplotypes._populations import read_populations
from franchise.haplotypes._windows import Window, cut_blocks, cut_windows, runs
from franchise.models.haplotypes.calls import (
    MISSING,
    Calls,
    add_to_tally,
    add_window,
    empty_tally,
    heterozygous,
)
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.model import Haplotypes
from franchise.models.haplotypes.refining import Stretch
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.shards import balance, default_shards

MOST_FOUNDERS = 512
SEEDS = 512  # samples from which founders may start


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["alpha"] is not None and options["populations"] is None:
            raise InputError("--alpha ties populations, so it needs --populations")
        self.genotypes = genotypes = read_genotypes(data, options["region"])
        self.places = centimorgans(genotypes.markers, options["map"])
        self.calls, self.populations = _gather(genotypes, options)
        options["refine"] &= len(self.calls.phased) > 1
        self.defaults = _defaults(self.calls, options["recombination"])
        records = genotypes.copy[-8:]  # gzip ends with the text's checksum, however it was packed
        labels = genotypes.samples, self.populations
        self.checksum = checksum((self.calls, self.places.round(7), labels, records))

    def set_up(self, options: dict[str, Any]) -> Setup:
        if options["capacity"] > MOST_FOUNDERS:
            raise InputError(f"option 'capacity' can be at most {MOST_FOUNDERS} for this job")
        self.options, genotypes = options, self.genotypes
        self.chromosomes = {
            run.start: cut_windows(run, options["window_markers"])
            for run in runs(genotypes.markers["chrom"])
        }
        self.windows = list(itertools.chain(*self.chromosomes.values()))
        self.description = (
            f"{count(len(genotypes.samples), 'sample')} at {count(len(self.places), 'marker')}, "
            f"in {count(len(self.windows), 'window')}"
        )
        return Setup(list(map(self._part, self.windows)), kept=16, thin=2)

    def _part(self, window: Window) -> Part:
        options, size = self.options, len(self.calls.phased)
        edges, distance = cut_blocks(self.places[window.span])
        model = Haplotypes(
            self.calls.alleles[:: -(-size // SEEDS), window.span],
            edges,
            distance if options["recombination"] else None,
            len(self.populations),
            options["capacity"],
            Haplotypes.alpha._replace(fixed=options["alpha"]),
            Haplotypes.gamma._replace(fixed=options["gamma"]),
        )
        cuts = balance(np.ones(size), options["shards"])
        return Part(model, [self.calls.take(cut, window.span) for cut in cuts])

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        sampled: list[WindowChains] = []
        chromosomes, rates = [], []
        for first, windows in self.chromosomes.items():
            markers = slice(first, windows[-1].span.stop)
            alleles = np.array(self.calls.alleles[:, markers])
            tally = empty_tally(alleles)
            for window, chains in zip(windows, outcomes, strict=False):
                span = slice(window.span.start - first, window.span.stop - first)
                add_window(tally, alleles, span, np.sum([np.vstack(c.rows) for c in chains], 0))
                edges = cut_blocks(self.places[window.span])[0]
                sampled.append(WindowChains(window, edges, records_of(chains)))
            phased, rate = self._phase(alleles, tally, self.places[markers], pool)
            chromosomes.append(phased)
            rates.append(rate)
        return self._label(sampled, _phasing.join(chromosomes), Rates(*np.hstack(rates)))

    def _phase(
        self, alleles: np.ndarray, tally: np.ndarray, places: np.ndarray, pool: Pool
    ) -> tuple[_phasing.Phased, Rates]:
        """One chromosome of the samples, and then of the reference."""
        own = len(self.genotypes.samples)
        known, mixed = empty_tally(alleles[own:]), heterozygous(alleles[own:])
        add_to_tally(known, alleles[own:], np.maximum(alleles[own:], 0))
        tally[own:][mixed] = known[mixed]  # even where no window holds both ends of a link
        rates = Rates(*np.zeros((2, len(places)), np.float32))
        if self.options["refine"]:
            given = _phasing.as_given(_phasing.settle(tally[own:], alleles[own:]).haplotypes)
            whole = Stretch(alleles[:own], tally[:own], given, mutual=True)
            rates = _phasing.learn_rates(whole, places, pool)
            tally[:own] = _phasing.refine(whole, rates, self.options["seed"], pool)
        return _phasing.settle(tally, alleles), rates

    def _label(
        self, sampled: Sequence[WindowChains], phased: _phasing.Phased, rates: Rates
    ) -> Contents:
        markers, own = self.genotypes.markers, len(self.genotypes.samples)
        labels = {"sample": self.genotypes.samples, "population": self.populations}
        calls = Calls(phased.haplotypes[:own], self.calls.population[:own], np.ones(own, bool))
        summary = summarize(sampled, calls) | {
            "haplotype": phased.haplotypes[:own],
            "confidence": phased.confidence[:own],
        }
        data = {name: markers[name].to_numpy() for name in [*IDENTITY, "record"]} | {
            "centimorgans": self.places,
            "sample_population": np.array(self.populations)[calls.population],
            "population_size": np.bincount(self.calls.population),
            "reference_haplotype": phased.haplotypes[own:],
            "window_start": [window.span.start for window in self.windows],
            "window_stop": [window.span.stop for window in self.windows],
            "marker_window": np.repeat(
                range(len(self.windows)), [w.core.stop - w.core.start for w in self.windows]
            ),
            "vcf": self.genotypes.copy,
        }
        copying = {"copy_jump": rates.jump, "copy_mismatch": rates.mismatch}
        components = pool_windows(sampled) | copying
        return Contents(pool_traces(sampled), components, labels | data, labels | summary)


def _defaults(calls: Calls, mosaic: bool) -> dict[str, Any]:
    """Many short chains phase better than a few long ones. Small data gets more of both."""
    samples, markers, _ = calls.alleles.shape
    small, tiny = samples * markers < 200_000, samples * markers < 50_000
    return {
        "chains": 16 if tiny else 8 if small else 4,
        "tune": 60 if small else 30,
        "draws": 40 if small else 20,
        "shards": default_shards(samples, least=256),
        "capacity": 32 if mosaic else 64,
        "window_markers": 192 if mosaic else 48,
    }


def _gather(genotypes: Genotypes, options: dict[str, Any]) -> tuple[Calls, list[str]]:
    """The samples and then the reference, which is a population of its own if there are any."""
    alleles, own = genotypes.alleles, len(genotypes.samples)
    names, other = ["all"] * own, "all"
    if options["populations"] is not None:
        names, other = read_populations(options["populations"], genotypes.samples), "reference"
    if options["reference"] is not None:
        alleles = np.concatenate([alleles, _read_reference(genotypes, options)])
    codes, populations = pd.factorize(np.array(names + [other] * (len(alleles) - own), object))
    return Calls(alleles, codes, np.arange(len(alleles)) >= own), populations.tolist()


def _read_reference(genotypes: Genotypes, options: dict[str, Any]) -> np.ndarray:
    panel = read_genotypes(options["reference"], options["region"], remark=False)
    ours, theirs = match_markers(genotypes.markers, panel.markers)
    if not len(ours):
        raise InputError(f"{panel.name}: has none of the markers of {genotypes.name}")
    if len(unphased := theirs[panel.unphased[theirs]]):
        marker = panel.markers.iloc[unphased[0]]
        raise InputError(
            f"{panel.name}: a reference must be phased, and is not at {marker.chrom}:"
            f"{marker.position}"
        )
    if lacking := len(genotypes.markers) - len(ours):
        message = f"lacks {count(lacking, 'marker')}, whose phase comes from the samples alone"
        warn(f"{panel.name}: {message}")
    alleles = np.full((len(panel.samples), len(genotypes.markers), 2), MISSING, np.int8)
    alleles[:, ours] = panel.alleles[:, theirs]
    return alleles
