"""From one part of a file to markers and their calls. A record is a marker for each ALT allele."""

import gzip
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise.haplotypes._matching import bare_chromosome
from franchise.haplotypes._vcf import FilePart, open_lines, parse, read_header, read_records
from franchise.models.haplotypes.calls import ABSENT, MISSING
from franchise.pipeline.errors import InputError, first_true
from franchise.pipeline.pieces import Piece, put, put_in_runs, rows_in_piece
from franchise.pipeline.staging import Scratch

BATCH_BYTES = 1 << 25
MOST_ALTS = 100
COLUMNS = ["chrom", "position", "ref", "alt", "id", "record", "split"]


class Region(NamedTuple):
    text: str | None

    def holds(self, chrom: str, position: int) -> bool:
        """A contig's own name may have colons, so it is tried whole first."""
        if self.text is None or bare_chromosome(self.text) == bare_chromosome(chrom):
            return True
        name, _, span = self.text.rpartition(":")
        if bare_chromosome(name) != bare_chromosome(chrom):
            return False
        ends = re.fullmatch(r"(\d+)(?:-(\d*))?", re.sub(r"[,_ ]", "", span))
        if not ends:
            raise InputError(f"option 'region' is {self.text!r}: it should be like chr1:100-900")
        last = ends[1] if ends[2] is None else ends[2] or position
        return int(ends[1]) <= position <= int(last)


class Batch(NamedTuple):
    """Some records in a row, of which only a few numbers a marker come to the driver."""

    markers: pd.DataFrame  # COLUMNS; the counts `alts` and `called`; and whether `unphased`
    calls: list[Piece]  # (marker, sample, 2)
    text: Piece  # gzipped
    digests: np.ndarray  # (record,)
    header: list[str]  # htslib adds the contigs and fields that are used undeclared
    passed: dict[str, list[str]]  # the places of records that are no marker, by cause
    phase_sets: dict[str, np.ndarray]  # by chromosome, (2, sample): the least and greatest PS


def read_part(
    scratch: Scratch, part: FilePart, region: Region, most: float
) -> tuple[list[Batch], list[str]]:
    """And the chromosomes of the records outside the region. It stops past `most` markers."""
    header, outside = read_header(part.path), dict[str, None]()

    def batches() -> Iterator[list[bytes]]:
        lines, size = list[bytes](), 0
        for line in read_records(part):
            chrom, position, *_ = [*line[:1000].decode(errors="replace").split("\t", 2), ""]
            if position.isdecimal() and not region.holds(chrom, int(position)):
                outside[chrom] = None
                continue
            lines.append(line)
            if (size := size + len(line)) > BATCH_BYTES:
                yield lines
                lines, size = [], 0
        yield from filter(None, [lines])

    found, markers = [], 0
    for lines in batches():
        found.append(_read_batch(scratch, header, lines, part.path))
        if (markers := markers + len(found[-1].markers)) > most:
            break
    return found, list(outside)


def _read_batch(scratch: Scratch, header: bytes, lines: list[bytes], path: Path) -> Batch:
    rows, calls, passed, sets = list[tuple](), [], dict[str, list[str]](), dict[str, np.ndarray]()
    with open_lines(header, lines, path) as vcf:
        for number, record in enumerate(parse(vcf, lines, path)):
            called = record.genotype.array() if "GT" in record.FORMAT else None
            if cause := _why_passed(record, called):
                passed.setdefault(cause, []).append(f"{record.CHROM}:{record.POS}")
                continue
            called = _as_pairs(called, record, vcf.samples, path)
            for k, alt in enumerate(alts := record.ALT, 1):
                own = record.CHROM, record.POS, record.REF, alt, record.ID or "."
                rows.append((*own, number, len(alts) > 1))
                calls.append(called if len(alts) == 1 else _one_allele(called, k))
            if "PS" in record.FORMAT:
                _note_phase_sets(sets, record, called)
        declared = vcf.raw_header.rstrip("\n").split("\n")
        stacked = np.array(calls, np.int8).reshape(len(calls), len(vcf.samples), 3)
    alleles = _settle_ploidy(np.ascontiguousarray(stacked[..., :2]))
    mixed = (alleles[..., 0] != alleles[..., 1]) & (alleles[..., 1] != ABSENT)
    markers = pd.DataFrame(rows, columns=COLUMNS).assign(
        alts=np.count_nonzero(alleles == 1, (1, 2)),
        called=np.count_nonzero(alleles >= 0, (1, 2)),
        unphased=(mixed & (stacked[..., 2] == 0)).any(1),
    )
    text = np.frombuffer(gzip.compress(b"\n".join([*lines, b""]), 1, mtime=0), np.uint8)
    digests = np.frombuffer(b"".join(hashlib.sha256(line).digest()[:8] for line in lines), "<u8")
    pieces = put_in_runs(scratch, alleles, rows_in_piece(2 * alleles.shape[1]))
    return Batch(markers, pieces, put(scratch, text), digests, declared, passed, sets)


def _why_passed(record: Any, called: np.ndarray | None) -> str | None:
    if not record.ALT or len(record.ALT) > MOST_ALTS:
        return f"over {MOST_ALTS} ALT alleles" if record.ALT else "no ALT"
    if called is None:
        return "no GT"
    return "over two alleles in a call" if called.shape[1] > 3 else None


def _as_pairs(called: Any, record: Any, samples: list[str], path: Path) -> np.ndarray:
    """(sample, 3): two alleles, and whether they are in phase."""
    if called.max() > len(record.ALT):
        sample = first_true(called[:, :-1].max(1) > len(record.ALT)) or 0
        raise InputError(
            f"{path}: at {record.CHROM}:{record.POS}, sample {samples[sample]} has an allele that "
            "the record does not list"
        )
    return (called if called.shape[1] == 3 else np.insert(called, 1, ABSENT, 1)).astype(np.int8)


def _one_allele(called: np.ndarray, allele: int) -> np.ndarray:
    return np.c_[np.where(called[:, :2] < 0, called[:, :2], called[:, :2] == allele), called[:, 2]]


def _note_phase_sets(sets: dict[str, np.ndarray], record: Any, called: np.ndarray) -> None:
    """htslib gives a missing number as a large negative one."""
    given = record.format("PS").reshape(len(called), -1)[:, 0]
    number = pd.to_numeric(given, errors="coerce").astype(float)
    number[(number < 0) | (called[:, 0] == called[:, 1]) | (called[:, 1] == ABSENT)] = np.nan
    low, high = sets.get(record.CHROM, (number, number))
    sets[record.CHROM] = np.array([np.fmin(low, number), np.fmax(high, number)])


def _settle_ploidy(alleles: np.ndarray) -> np.ndarray:
    """A lone dot says nothing of ploidy. It is haploid only between a sample's haploid calls."""
    dot = (alleles[..., 0] < 0) & (alleles[..., 1] == ABSENT)
    for sample in np.flatnonzero(dot.any(0)):
        told, dots = np.flatnonzero(~dot[:, sample]), np.flatnonzero(dot[:, sample])
        haploid = np.interp(dots, told, alleles[told, sample, 1] == ABSENT) if len(told) else 0
        alleles[dots, sample, 0] = MISSING
        alleles[dots, sample, 1] = np.where(haploid == 1, ABSENT, MISSING)
    return alleles
