"""Writing an input's records back in phase, with any imputed ones among them."""

import gzip
import io
import itertools
import struct
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from franchise._formats.outputs import check_output, open_output
from franchise._formats.prose import count
from franchise.haplotypes import _records
from franchise.haplotypes._vcf import BGZF_END, cyvcf2, open_vcf
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pieces import rows_in_piece

SUFFIXES = ".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"
BLOCK = 0xFF00  # bytes of text in a block of a bgzip file


class Phase(NamedTuple):
    copy: np.ndarray  # the input's records, gzipped
    record: np.ndarray  # (marker,): its number there, or -1
    take: Callable[[np.ndarray], tuple]  # some markers' haplotypes and confidence, markers first


def check_vcf_output(path: Path) -> None:
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"{path}: a phased file's name must end in .vcf, .vcf.gz or .bcf")
    check_output(path)


def write_phased(phase: Phase, imputed: xr.Dataset | None, path: Path) -> None:
    check_vcf_output(path)
    changes, suffix = Counter[str](), path.suffix.lower()
    lines = _lines(phase, imputed, changes)
    with open_output(path) as draft:
        if suffix == ".bcf":
            _write_bcf(lines, draft, path)
        else:
            with draft.open("wb") as file:
                file.writelines(lines if suffix == ".vcf" else _bgzip(lines))
    if changes:
        told = (f"{what} in {count(size, 'record')}" for what, size in changes.items())
        warn(f"{path}: so that all agrees with the new calls, {'; '.join(told)}")


def _lines(phase: Phase, imputed: xr.Dataset | None, changes: Counter[str]) -> Iterator[bytes]:
    text, header = gzip.GzipFile(fileobj=io.BytesIO(phase.copy.tobytes())), list[bytes]()
    while not header or header[-1].startswith(b"##"):
        header.append(text.readline())
    yield from _records.declare(header, imputed is not None)
    records = _phased(
        text, phase, rows_in_piece(header[-1].count(b"\t")), imputed is not None, changes
    )
    yield from records if imputed is None else _among(records, imputed)


def _phased(
    text: Iterator[bytes], phase: Phase, batch: int, dosages: bool, changes: Counter[str]
) -> Iterator[bytes]:
    order, first = np.argsort(phase.record, kind="stable"), 0
    records = phase.record[order]
    while lines := list(itertools.islice(text, batch)):
        edges = np.searchsorted(records, first + np.arange(len(lines) + 1))
        markers, first = order[edges[0] : edges[-1]], first + len(lines)
        found = phase.take(markers) if len(markers) else ()
        for line, (a, b) in zip(lines, itertools.pairwise(edges - edges[0]), strict=True):
            if a == b:
                yield _records.passed_record(line, changes)
            else:
                yield _records.phased_record(line, found[0][a:b], found[1][a:b], dosages, changes)


def _among(records: Iterator[bytes], imputed: xr.Dataset) -> Iterator[bytes]:
    """Each chromosome's imputed records go before the first of the input's that lies after them."""
    names = [f"imputed_{name}" for name in ("chrom", "position", "id", "ref", "alt", "quality")]
    table = pd.DataFrame({name: imputed[name].to_numpy() for name in names})
    waiting = {str(chrom).encode(): own for chrom, own in table.groupby(names[0], sort=False)}
    for chrom, lines in itertools.groupby(records, lambda line: line[: line.index(b"\t")]):
        own = waiting.pop(chrom, table[:0])
        made, position, done = (
            _imputed(own, imputed["imputed_percent"]),
            own[names[1]].to_numpy(),
            0,
        )
        for line in lines:
            due = max(done, int(position.searchsorted(int(line.split(b"\t", 2)[1]))))
            yield from itertools.islice(made, due - done)
            yield line
            done = due
        yield from made


def _imputed(markers: pd.DataFrame, percent: xr.DataArray) -> Iterator[bytes]:
    size = rows_in_piece(2 * len(percent))
    for run in (markers[first : first + size] for first in range(0, len(markers), size)):
        chances = percent[:, run.index[0] : run.index[-1] + 1].to_numpy().swapaxes(0, 1)
        for (*fixed, quality), own in zip(run.itertuples(index=False), chances, strict=True):
            yield _records.imputed_record(tuple(fixed), quality, own)


def _bgzip(lines: Iterable[bytes]) -> Iterator[bytes]:
    """cyvcf2 writes only what it has parsed, which rounds numbers."""
    waiting = bytearray()
    for line in lines:
        waiting += line
        while len(waiting) >= BLOCK:
            yield _block(waiting[:BLOCK])
            del waiting[:BLOCK]
    yield _block(waiting) + BGZF_END


def _block(text: bytearray) -> bytes:
    packed = zlib.compress(text, 3, wbits=-15)
    end = struct.pack("<II", zlib.crc32(text), len(text))
    return BGZF_END[:16] + struct.pack("<H", len(packed) + 25) + packed + end


def _write_bcf(lines: Iterable[bytes], draft: Path, path: Path) -> None:
    """cyvcf2 reports no failed write, so a full disk shows only on reading back."""
    with tempfile.TemporaryDirectory() as scratch:
        with (text := Path(scratch, "phased.vcf.gz")).open("wb") as file:
            file.writelines(_bgzip(lines))
        with (
            open_vcf(text, path) as vcf,
            closing(cyvcf2.Writer(str(draft.absolute()), vcf, "wb")) as out,
        ):
            size = len([out.write_record(record) for record in vcf])
    try:
        with open_vcf(draft, path) as vcf:
            whole = sum(1 for _ in vcf) == size
    except Exception:
        whole = False
    if not whole:
        raise InputError(f"{path}: cannot be written whole; the disk may be full")
