"""The genotypes of an input: its markers here, and their calls in pieces that workers hold."""

import gzip
import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.checksums import checksum
from franchise._formats.prose import count
from franchise.haplotypes._parsing import Batch, Region, read_part
from franchise.haplotypes._vcf import divide, open_lines, read_header
from franchise.pipeline.errors import InputError, first_true, warn
from franchise.pipeline.pieces import Piece, Pieces, put, rows_in_piece
from franchise.pipeline.staging import Readers, Scratch

MOST_CALLS = 2 * 10**9  # in one process's memory
MOST_SAMPLES = 100_000


class Genotypes(NamedTuple):
    name: str
    samples: list[str]
    markers: pd.DataFrame  # as a `Batch` has them, and each one's `row` of the calls
    calls: Pieces  # (marker, sample, 2), in the input's order
    copy: Pieces  # the bytes of a gzipped VCF, which has every record of the region
    checksum: str
    in_blocks: str | None  # a sample whose phase is given in several sets on one chromosome

    def without_split(self) -> "Genotypes":
        """Records that have several ALT alleles are then no markers."""
        if len(split := self.markers.query("split").drop_duplicates("record")):
            first = f"{split['chrom'].iloc[0]}:{split['position'].iloc[0]}"
            cause = f"{count(len(split), 'record')} with several ALT alleles (first: {first})"
            if self.markers["split"].all():
                raise InputError(f"{self.name}: has no genotypes to phase, only {cause}")
            warn(f"{self.name}: left unphased: {cause}")
        return self._replace(markers=self.markers.query("not split").reset_index(drop=True))


def readers_for(readers: Readers, *sources: Any) -> Readers:
    """Those that can see all of these inputs."""
    paths = [_paths(source) for source in sources if source is not None]
    return readers.for_files(None if None in paths else list(itertools.chain(*paths)))  # type: ignore[arg-type]


def read_genotypes(
    data: Any, region: str | None, readers: Readers, remark: bool = True
) -> Genotypes:
    """Each chromosome's markers are in order of position."""
    with _as_files(data) as (name, paths):
        samples = _read_samples(paths)
        parts = [part for path in readers.spell(paths) for part in divide(path)]
        batches, outside, size = list[Batch](), list[str](), 0
        most = np.inf if readers.scratch.folder else MOST_CALLS / len(samples)
        for found, others in readers.map(read_part, ((p, Region(region), most) for p in parts)):
            batches, outside = batches + found, outside + others
            if (size := size + sum(len(batch.markers) for batch in found)) > most:
                raise InputError(
                    f"{name}: over {MOST_CALLS:,} calls; take a --region at a time, or use "
                    "--cluster local, which keeps them on disk"
                )
    passed = _passed_over(batches)
    if not size:
        raise InputError(f"{name}: {_why_empty(passed, region, outside)}")
    markers = _sorted_markers(batches)
    if not markers["called"].any():
        raise InputError(f"{name}: has no genotypes: every call is missing")
    if remark and passed:
        warn(f"{name}: left unphased: {passed}")
    if remark and not markers["row"].is_monotonic_increasing:
        warn(f"{name}: is not sorted; it is phased by position, and written in its own order")
    header = _join_headers(batches)
    start = put(Scratch(), np.frombuffer(gzip.compress(header, mtime=0), np.uint8))
    return Genotypes(
        name,
        samples,
        markers,
        Pieces.of(piece for batch in batches for piece in batch.calls),
        Pieces.of([start, *(batch.text for batch in batches)]),
        checksum((samples, np.concatenate([batch.digests for batch in batches]))),
        _in_blocks(batches, samples),
    )


def gather_rows(
    readers: Readers, sources: Sequence[tuple[Pieces, np.ndarray, np.ndarray]]
) -> Pieces:
    """Some inputs' samples side by side, at the same markers.

    Each is its calls; the row there of each marker, or -1; and whether its alleles are swapped.
    """
    (calls, rows, swapped), *others = sources
    if not others and not swapped.any() and np.array_equal(rows, np.arange(len(calls))):
        return calls
    widths = list(readers.apply(_width, [(calls.only(slice(1)),) for calls, *_ in sources]))
    size = rows_in_piece(2 * sum(widths))
    runs = (slice(first, first + size) for first in range(0, len(rows), size))
    wanted = (([(*near(c, r[run]), s[run]) for c, r, s in sources],) for run in runs)
    return Pieces.of(readers.map(partial(_gather, widths), wanted))


def near(calls: Pieces, rows: np.ndarray) -> tuple[Pieces, np.ndarray]:
    """Only the run of the calls that has these rows, and the rows there. -1 stays negative."""
    first = rows[rows >= 0].min(initial=len(calls) - 1)
    return calls.only(slice(first, rows.max(initial=first) + 1)), np.where(
        rows < 0, -1, rows - first
    )


def _width(calls: Pieces) -> int:
    return calls.get().shape[1]


def _gather(widths: list[int], scratch: Scratch, sources: list[tuple]) -> Piece:
    joined = []
    for width, (calls, rows, swapped) in zip(widths, sources, strict=True):
        joined.append(own := np.full((len(rows), width, 2), -1, np.int8))
        if (rows >= 0).any():
            own[rows >= 0] = calls.take(rows[rows >= 0])
        own[swapped] = np.where(own[swapped] < 0, own[swapped], 1 - own[swapped])
    return put(scratch, np.concatenate(joined, 1))


def _read_samples(paths: Sequence[Path]) -> list[str]:
    samples: list[str] = []
    for path in paths:
        with open_lines(read_header(path), [], path) as vcf:
            if not vcf.samples:
                raise InputError(f"{path}: has no genotypes: its header names no sample")
            if samples and vcf.samples != samples:
                raise InputError(
                    f"{path}: its samples, or their order, differ from the first file's"
                )
            if len(samples := vcf.samples) > MOST_SAMPLES:
                raise InputError(f"{path}: has over {MOST_SAMPLES:,} samples")
    return samples


def _sorted_markers(batches: Sequence[Batch]) -> pd.DataFrame:
    firsts = itertools.accumulate((len(batch.digests) for batch in batches), initial=0)
    frames = (b.markers.assign(record=b.markers["record"] + n) for b, n in zip(batches, firsts))  # noqa: B905
    markers = pd.concat([frame for frame in frames if len(frame)], ignore_index=True)
    order = np.lexsort((markers["position"], markers["chrom"].factorize()[0]))
    return markers.iloc[order].reset_index(names="row")


def _join_headers(batches: Sequence[Batch]) -> bytes:
    version, *_, columns = batches[0].header
    lines = dict.fromkeys(line for batch in batches for line in batch.header[1:-1])
    return "\n".join([version, *lines, columns, ""]).encode()


def _passed_over(batches: Sequence[Batch]) -> str:
    passed: dict[str, list[str]] = {}
    for cause, places in itertools.chain(*(batch.passed.items() for batch in batches)):
        passed.setdefault(cause, []).extend(places)
    return ", ".join(
        f"{count(len(places), 'record')} with {cause} (first: {places[0]})"
        for cause, places in passed.items()
    )


def _why_empty(passed: str, region: str | None, outside: list[str]) -> str:
    if passed:
        return f"has no genotypes to phase, only {passed}"
    if outside:
        found = ", ".join(list(dict.fromkeys(outside))[:30])
        return f"has no records in the region {region}; its chromosomes: {found}"
    return "has no genotypes: there are no records"


def _in_blocks(batches: Sequence[Batch], samples: list[str]) -> str | None:
    for chrom in {chrom: None for batch in batches for chrom in batch.phase_sets}:
        ends = np.vstack([b.phase_sets[chrom] for b in batches if chrom in b.phase_sets])
        if (sample := first_true(np.fmin.reduce(ends) < np.fmax.reduce(ends))) is not None:
            return samples[sample]
    return None


def _paths(data: Any) -> list[Path] | None:
    items = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    named = items and all(isinstance(item, str | os.PathLike) for item in items)
    return list(map(Path, items)) if named else None


@contextmanager
def _as_files(data: Any) -> Iterator[tuple[str, list[Path]]]:
    if paths := _paths(data):
        yield f"{paths[0]}" + f" and {len(paths) - 1} more" * (len(paths) > 1), paths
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
