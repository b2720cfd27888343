"""From records to the biallelic markers that the model takes."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.prose import count
from franchise.haplotypes._vcf import Copy, open_vcf, records
from franchise.models.haplotypes.calls import ABSENT, MISSING
from franchise.pipeline.errors import InputError, first_true, warn

MOST_CALLS = 2 * 10**9
IDENTITY = ["chrom", "position", "ref", "alt"]


class Genotypes(NamedTuple):
    name: str
    samples: list[str]
    markers: pd.DataFrame  # IDENTITY, and the `record` number; each chromosome by position
    alleles: np.ndarray  # (sample, marker, 2)
    unphased: np.ndarray  # (marker,): whether a heterozygote there is written without phase
    copy: np.ndarray  # the bytes of a gzipped VCF, which has every record of the region


class Region(NamedTuple):
    text: str | None

    def holds(self, chrom: str, position: int) -> bool:
        """A contig's own name may have colons, so it is tried whole first."""
        if self.text is None or self.text == chrom:
            return True
        name, _, span = self.text.rpartition(":")
        if name != chrom:
            return False
        ends = re.fullmatch(r"(\d+)(?:-(\d*))?", re.sub(r"[,_ ]", "", span))
        if not ends:
            raise InputError(f"option 'region' is {self.text!r}: it should be like chr1:100-900")
        last = ends[1] if ends[2] is None else ends[2] or position
        return int(ends[1]) <= position <= int(last)


def read_genotypes(data: Any, region: str | None = None, remark: bool = True) -> Genotypes:
    reader = _Reader(Region(region))
    with _as_files(data) as (name, paths):
        for path in paths:
            reader.read(path)
    if not reader.markers:
        raise InputError(f"{name}: {reader.why_empty()}")
    markers = pd.DataFrame(reader.markers, columns=[*IDENTITY, "record"])
    order = np.lexsort((markers["position"], markers["chrom"].factorize()[0]))
    calls = np.stack([reader.calls[m] for m in order], 1)
    alleles = _settle_ploidy(np.ascontiguousarray(calls[..., :2]))
    if not (alleles >= 0).any():
        raise InputError(f"{name}: has no genotypes: every call is missing")
    if remark and reader.passed:
        warn(f"{name}: left unphased: {reader.passed_over()}")
    if remark and (np.diff(order) < 0).any():
        message = "is not sorted; it is phased by position, and written in its own order"
        warn(f"{name}: {message}")
    mixed = (alleles[..., 0] != alleles[..., 1]) & (alleles[..., 1] != ABSENT)
    unphased = (mixed & (calls[..., 2] == 0)).any(0)
    markers = markers.iloc[order].reset_index(drop=True)
    return Genotypes(name, reader.samples, markers, alleles, unphased, reader.copy.close())


def match_markers(known: pd.DataFrame, given: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each that are the same marker. Repeats of a marker pair off in order."""

    def keyed(frame: pd.DataFrame) -> pd.DataFrame:
        keys = frame[IDENTITY].assign(chrom=frame["chrom"].map(bare_chromosome))
        keys = keys.assign(ref=keys["ref"].str.upper(), alt=keys["alt"].str.upper())
        return keys.assign(repeat=keys.groupby(IDENTITY).cumcount(), row=range(len(keys)))

    both = keyed(known).merge(keyed(given), on=[*IDENTITY, "repeat"])
    return both["row_x"].to_numpy(), both["row_y"].to_numpy()


def bare_chromosome(name: str) -> str:
    return name.lower().removeprefix("chr")


class _Reader:
    def __init__(self, region: Region) -> None:
        self.region, self.copy = region, Copy()
        self.samples: list[str] = []
        self.markers: list[tuple] = []
        self.calls: list[np.ndarray] = []  # (sample, 3): two alleles, and whether in phase
        self.passed: dict[str, list[str]] = {}  # places, by cause
        self.outside: dict[str, None] = {}  # chromosomes

    def read(self, path: Path) -> None:
        with open_vcf(path) as vcf:
            try:
                self._check_samples(vcf.samples, path)
                for record in records(vcf, path):
                    if self.region.holds(record.CHROM, record.POS):
                        self._add(record, path)
                    else:
                        self.outside[record.CHROM] = None
                self.copy.add_header(vcf)
            except UnicodeDecodeError as error:
                raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8") from error

    def _check_samples(self, samples: list[str], path: Path) -> None:
        if not samples:
            raise InputError(f"{path}: has no genotypes: its header names no sample")
        if self.samples and samples != self.samples:
            raise InputError(f"{path}: its samples, or their order, differ from the first file's")
        self.samples = samples

    def _add(self, record: Any, path: Path) -> None:
        calls = record.genotype.array() if "GT" in record.FORMAT else None
        if calls is None or len(record.ALT) != 1 or calls.shape[1] > 3:
            cause = "no GT" if calls is None else "over two alleles in a call"
            cause = {0: "no ALT", 1: cause}.get(len(record.ALT), "several ALT alleles")
            self.passed.setdefault(cause, []).append(f"{record.CHROM}:{record.POS}")
        else:
            if (sample := first_true(calls[:, :-1].max(1) > 1)) is not None:
                raise InputError(
                    f"{path}: at {record.CHROM}:{record.POS}, sample {self.samples[sample]} has "
                    "an allele that the record does not list"
                )
            calls = calls if calls.shape[1] == 3 else np.insert(calls, 1, ABSENT, 1)
            self.calls.append(calls.astype(np.int8))
            self.markers.append((record.CHROM, record.POS, record.REF, *record.ALT, self.copy.size))
        self.copy.add(record)
        if len(self.markers) * len(self.samples) > MOST_CALLS:
            raise InputError(f"{path}: over {MOST_CALLS:,} calls; take a --region at a time")

    def passed_over(self) -> str:
        return ", ".join(
            f"{count(len(places), 'record')} with {cause} (first: {places[0]})"
            for cause, places in self.passed.items()
        )

    def why_empty(self) -> str:
        if self.passed:
            return f"has no genotypes to phase, only {self.passed_over()}"
        if self.outside:
            found = ", ".join(list(self.outside)[:30])
            return f"has no records in the region {self.region.text}; its chromosomes: {found}"
        return "has no genotypes: there are no records"


def _settle_ploidy(alleles: np.ndarray) -> np.ndarray:
    """A lone dot says nothing of ploidy. It is haploid only between a sample's haploid calls."""
    dot = (alleles[..., 0] < 0) & (alleles[..., 1] == ABSENT)
    for sample in np.flatnonzero(dot.any(1)):
        told, dots = np.flatnonzero(~dot[sample]), np.flatnonzero(dot[sample])
        haploid = np.interp(dots, told, alleles[sample, told, 1] == ABSENT) if len(told) else 0
        alleles[sample, dots, 0] = MISSING
        alleles[sample, dots, 1] = np.where(haploid == 1, ABSENT, MISSING)
    return alleles


@contextmanager
def _as_files(data: Any) -> Iterator[tuple[str, list[Path]]]:
    items = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        more = f" and {len(items) - 1} more" if len(items) > 1 else ""
        yield f"{items[0]}{more}", [Path(item) for item in items]
        return
    with tempfile.TemporaryDirectory() as scratch:
        with (path := Path(scratch, "array.vcf")).open("w") as file:
            file.writelines(_as_lines(np.asarray(data)))
        yield "the array", [path]


def _as_lines(calls: np.ndarray) -> Iterator[str]:
    if calls.ndim != 3 or calls.shape[2] != 2 or not np.isin(calls, [-1, 0, 1]).all():
        raise InputError("genotypes are paths, or a (marker, sample, 2) array of 0, 1 and -1")
    yield "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
    yield "".join(f"\t{sample}" for sample in range(calls.shape[1]))
    for marker, row in enumerate(calls.astype(int), 1):
        yield f"\n1\t{1000 * marker}\t.\tN\t<ALT>\t.\t.\t.\tGT"
        yield "".join(f"\t{'01.'[a]}/{'01.'[b]}" for a, b in row.tolist())
    yield "\n"
