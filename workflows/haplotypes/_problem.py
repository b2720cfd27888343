"""Phasing a cohort, setting up one founder sampler for each window, and joining what they give."""

import gzip
import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.problem import Contents, Outcome, Part, Pool, Readers, Setup, Stage, records_of
from franchise._formats.checksums import checksum
from franchise._formats.prose import count
from franchise.haplotypes import _phasing
from franchise.haplotypes._cohort import Cohort, gather
from franchise.haplotypes._founders import (
    WindowChains,
    chromosomes_of,
    pool_traces,
    pool_windows,
    summarize,
)
from franchise.haplotypes._genotypes import read_genotypes, readers_for
from franchise.haplotypes._imputing import impute_markers
from franchise.haplotypes._map import centimorgans
from franchise.haplotypes._matching import IDENTITY
from franchise.haplotypes._populations import read_populations
from franchise.haplotypes._stitching import confidence_of, haplotypes_of
from franchise.haplotypes._windows import cut_blocks, cut_stretches, cut_windows, runs
from franchise.models.haplotypes.copying import Rates
from franchise.models.haplotypes.model import Haplotypes
from franchise.models.haplotypes.mosaics import PhasedHaplotypes
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.shards import balance, default_shards
from franchise.pipeline.staging import Deferred

MOST_FOUNDERS = 512
SEEDS = 512  # samples from which founders may start
PHASED_SHARE = 16  # times as many samples in a shard, when the founders are given their phase


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        _check(options)
        self.readers = readers = readers_for(readers, data, reference := options["reference"])
        self.genotypes, self.panel = read_genotypes(data, options["region"], readers), None
        if reference is not None:
            self.panel = read_genotypes(reference, options["region"], readers, remark=False)
        self.places = centimorgans(self.genotypes.markers, options["map"])
        own, others = self.genotypes.samples, self.panel.samples if self.panel else []
        self.names = ["all"] * (len(own) + len(others))
        if options["populations"] is not None:
            self.names = read_populations(options["populations"], own, others)
        options["refine"] &= len(self.names) > 1
        self.defaults = _defaults(len(self.names), len(self.places), options)
        files = [one.checksum for one in (self.genotypes, self.panel) if one]
        self.checksum, self.options = checksum((files, self.places.round(7), self.names)), options

    def set_up(self, options: dict[str, Any]) -> Setup:
        if options["capacity"] > MOST_FOUNDERS:
            raise InputError(f"option 'capacity' can be at most {MOST_FOUNDERS} for this job")
        self.options = options
        self.own, self.populations, self.cohort, self.untyped = self._gather(options)
        chromosomes = runs(self.own.markers["chrom"])
        self.windows = [
            w for run in chromosomes for w in cut_windows(run, options["window_markers"])
        ]
        self.stretches = cut_stretches(self.windows, chromosomes)
        markers = count(len(self.own.markers), "marker")
        self.description = (
            f"{count(len(self.own.samples), 'sample')} at {markers}, "
            f"in {count(len(self.windows), 'window')}"
        )
        return Setup([], kept=16, thin=2)

    def _gather(self, options: dict[str, Any]) -> tuple[Any, list[str], Cohort, pd.DataFrame]:
        own, places, names = self.genotypes, self.places, self.names
        if not options["multiallelic"]:
            own, places = own.without_split(), places[~own.markers["split"]]
        if options["founders_on"] == "genotypes" and options["populations"] is not None:
            names = [n if i < len(own.samples) else "reference" for i, n in enumerate(names)]
        codes, populations = pd.factorize(np.array(names, object))
        return (
            own,
            populations.tolist(),
            *gather(own, self.panel, codes, places, options, self.readers),
        )

    def prepare(self, stage: Stage) -> list[Part]:
        cohort, options = self.cohort, self.options
        founders, self.copied = partial(self._part, Haplotypes), None
        if options["refine"]:
            layout = self.windows, self.stretches
            self.copied = _phasing.copy(cohort, *layout, founders, options, self.readers, stage)
            if options["founders_on"] == "haplotypes":
                cohort = cohort._replace(calls=haplotypes_of(self.copied.phase))
                founders = partial(self._part, PhasedHaplotypes)
        return [founders(cohort.only(window.span)) for window in self.windows]

    def _part(self, kind: type[Haplotypes], window: Cohort) -> Part:
        options, size = self.options, len(window.phased)
        edges, distance = cut_blocks(window.centimorgans)
        model = kind(
            partial(_seeds, window),
            edges,
            distance if options["recombination"] else None,
            len(self.populations),
            options["capacity"],
            Haplotypes.alpha._replace(fixed=options["alpha"]),
            Haplotypes.gamma._replace(fixed=options["gamma"]),
        )
        if kind is PhasedHaplotypes:
            cuts = balance(np.ones(size), -(-options["shards"] // PHASED_SHARE))
            return Part(model, [Deferred(chromosomes_of, window, cut, edges) for cut in cuts])
        cuts = balance(np.ones(size), options["shards"])
        return Part(model, [Deferred(window.get, cut) for cut in cuts], self.readers.scratch.put)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        sampled, tallies, cohort = list[WindowChains](), [], self.cohort
        for window, chains in zip(self.windows, outcomes, strict=True):
            edges = cut_blocks(cohort.centimorgans[window.span])[0]
            sampled.append(WindowChains(window, edges, records_of(chains)))
            tallies.append([] if self.copied else _phasing.rows_of(chains))
        phase, rates, weights = self.copied or (
            _phasing.vote(cohort, self.windows, self.stretches, tallies, self.readers),
            Rates(np.zeros(len(cohort.position)), 0.0),
            np.ones((len(self.populations),) * 2, np.float32),
        )
        own, markers = slice(len(self.own.samples)), self.own.markers
        labels = {"sample": self.own.samples, "population": self.populations}
        haplotype = haplotypes_of(phase, own)
        samples = cohort._replace(
            calls=haplotype, population=cohort.population[own], phased=cohort.phased[own]
        )
        summary = summarize(sampled, samples, self.readers) | {
            "haplotype": haplotype,
            "confidence": confidence_of(phase, own),
            "copy_weight": weights,
            "donor": self.populations,
        }
        if self.panel and len(self.untyped):
            phased = cohort._replace(calls=haplotypes_of(phase))
            known = markers["chrom"], self.panel.calls, self.untyped, rates, weights
            summary |= impute_markers(phased, *known, self.readers)
        data = self._data() | {"reference_haplotype": haplotypes_of(phase, slice(own.stop, None))}
        copying = {
            "copy_jump": rates.jump.astype(np.float32),
            "copy_mismatch": np.full(len(markers), rates.mismatch, np.float32),
        }
        components = pool_windows(sampled) | copying
        return Contents(pool_traces(sampled), components, labels | data, labels | summary)

    def _data(self) -> dict[str, Any]:
        names, own = np.array(self.populations)[self.cohort.population], len(self.own.samples)
        return {name: self.own.markers[name].to_numpy() for name in [*IDENTITY, "record"]} | {
            "centimorgans": self.cohort.centimorgans,
            "sample_population": names[:own],
            "reference_population": self.cohort.population[own:],
            "population_size": np.bincount(self.cohort.population),
            "window_start": [window.span.start for window in self.windows],
            "window_stop": [window.span.stop for window in self.windows],
            "marker_window": np.repeat(
                range(len(self.windows)), [w.core.stop - w.core.start for w in self.windows]
            ),
            "vcf": self.own.copy,
        }

    def format_1_content(self) -> tuple:
        """What its `data_checksum` covered."""
        then = self.options | {"multiallelic": False, "founders_on": "genotypes"}
        with collected_warnings():
            own, populations, cohort, _ = self._gather(then)
        header, *records = (part.get().tobytes() for part in own.copy.parts)
        with gzip.GzipFile(
            fileobj=(body := io.BytesIO()), mode="wb", compresslevel=3, mtime=0
        ) as file:
            file.writelines(map(gzip.decompress, records))
        copy = np.frombuffer(header + body.getvalue(), np.uint8)
        return cohort.get(), cohort.centimorgans, populations, copy


def _seeds(window: Cohort) -> np.ndarray:
    return window.get(slice(None, None, -(-len(window.phased) // SEEDS))).alleles


def _check(options: dict[str, Any]) -> None:
    if options["alpha"] is not None and options["populations"] is None:
        raise InputError("--alpha ties populations, so it needs --populations")
    if options["impute"] and options["reference"] is None:
        raise InputError("--impute needs a --reference that has the other markers")
    if not options["refine"] and (options["impute"] or options["founders_on"] == "haplotypes"):
        asked = "--impute" if options["impute"] else "--founders-on haplotypes"
        raise InputError(f"{asked} needs the copying that --no-refine leaves out")


def _defaults(samples: int, markers: int, options: dict[str, Any]) -> dict[str, Any]:
    """Many short chains phase better than a few long ones. Small data gets more of both."""
    calls, mosaic = samples * markers, options["recombination"]
    small, guessed = calls < 200_000, samples <= _phasing.FEW or not options["refine"]
    return {
        "chains": 16 if calls < 50_000 else 8 if calls < (200_000 if guessed else 2e6) else 4,
        "tune": 60 if small and guessed else 30 if guessed else 16,
        "draws": 40 if small else 20 if guessed else 14,
        "shards": default_shards(samples, least=256),
        "capacity": 32 if mosaic else 64,
        "window_markers": 192 if mosaic else 48,
        "founders_on": "haplotypes" if options["refine"] else "genotypes",
        "multiallelic": True,
    }
