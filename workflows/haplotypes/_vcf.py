"""A VCF or BCF as lines of text, in parts that workers can read on their own.

Plain and bgzipped text is divided by bytes, so no index is needed, and none can be out of date.
"""

import codecs
import gzip
import io
import itertools
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from franchise._formats.text import open_bytes
from franchise.pipeline.errors import InputError, extra

with extra("haplotypes"):
    import cyvcf2

PART_BYTES = 1 << 26  # of text
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BLOCK_TEXT = 1 << 16  # the most in a block of a bgzip file


class FilePart(NamedTuple):
    """The lines that begin after one byte of a file, and no later than another."""

    path: Path
    start: int = 0
    stop: int | None = None


def divide(path: Path) -> list[FilePart]:
    with open_bytes(path) as file:
        start, size = file.read(16), file.seek(0, io.SEEK_END)
        if _is_bgzf(start):
            file.seek(max(size - len(BGZF_END), 0))
            if file.read() != BGZF_END:
                raise InputError(f"{path}: cut short: the block that ends a bgzip file is missing")
            cuts = list(_blocks(file, size))[:: max(PART_BYTES // _BLOCK_TEXT, 1)]
        else:
            cuts = [0] if start.startswith(b"\x1f\x8b") else list(range(0, size, PART_BYTES))
    if len(cuts) < 2 or _is_bcf(path):
        return [FilePart(path)]
    return [FilePart(path, *ends) for ends in itertools.pairwise([*cuts, size])]


def _is_bgzf(start: bytes) -> bool:
    return start[:4] + start[12:16] == BGZF_END[:4] + BGZF_END[12:16]


def _blocks(file: BinaryIO, size: int) -> Iterator[int]:
    at = 0
    while at < size and _is_bgzf(start := (file.seek(at), file.read(18))[1]):
        yield at
        at += int.from_bytes(start[16:], "little") + 1


@contextmanager
def _open(path: Path) -> Iterator[tuple[io.BufferedReader, bool]]:
    """The file, and whether it is gzipped."""
    with open_bytes(path) as file:
        try:
            yield file, file.peek(2).startswith(b"\x1f\x8b")
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the gzip file is damaged or cut short") from error


def _is_bcf(path: Path) -> bool:
    with _open(path) as (file, zipped):
        return (gzip.GzipFile(fileobj=file) if zipped else file).read(3) == b"BCF"


def read_header(path: Path) -> bytes:
    if _is_bcf(path):
        with open_vcf(path, path) as vcf:
            return vcf.raw_header.encode()
    lines = (line.removeprefix(codecs.BOM_UTF8).rstrip() for line in _text_lines(FilePart(path)))
    header = itertools.takewhile(lambda line: line.startswith(b"#"), filter(None, lines))
    return b"".join(line + b"\n" for line in header)


def read_records(part: FilePart) -> Iterator[bytes]:
    """Without their ends, or the marks that VCF 4.4 allows before a call's first allele."""
    lines = _bcf_lines(part.path) if _is_bcf(part.path) else _text_lines(part)
    for line in map(bytes.rstrip, lines):
        if line and not line.startswith((b"#", codecs.BOM_UTF8)):
            marked = b"\t|" in line or b"\t/" in line
            yield re.sub(rb"\t[|/](?=[\d.])", b"\t", line) if marked else line


def _text_lines(part: FilePart) -> Iterator[bytes]:
    with _open(part.path) as (file, zipped):
        file.seek(part.start)
        own = b"" if part.stop is None else file.read(part.stop - part.start)
        rest = gzip.GzipFile(fileobj=file) if zipped else file
        if part.stop is None:
            yield from rest
        else:
            text = io.BytesIO((gzip.decompress(own) if zipped else own) + rest.readline())
            yield from itertools.islice(text, bool(part.start), None)


def _bcf_lines(path: Path) -> Iterator[bytes]:
    with open_vcf(path, path) as vcf:
        try:
            yield from (str(record).encode() for record in vcf)
        except Exception as error:  # cyvcf2 raises nothing narrower
            raise InputError(f"{path}: the BCF file is damaged or cut short") from error


@contextmanager
def open_vcf(path: Path, name: Path) -> Iterator[cyvcf2.VCF]:
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        vcf = cyvcf2.VCF(str(path.absolute()))  # htslib takes some relative names for addresses
    except Exception as error:
        raise InputError(
            f"{name}: not a VCF or BCF, or its header is broken: it must open with ##fileformat, "
            "and end with a #CHROM line that has tabs and no sample twice"
        ) from error
    with closing(vcf):
        yield vcf


@contextmanager
def open_lines(header: bytes, lines: Sequence[bytes], name: Path) -> Iterator[cyvcf2.VCF]:
    """Some records of the file that has this name."""
    with tempfile.TemporaryDirectory() as scratch:
        text = b"\n".join([header.rstrip(), *lines, b""])
        try:
            text.decode()
        except UnicodeDecodeError as error:
            raise InputError(f"{name}: not UTF-8 text; save the file as UTF-8") from error
        (path := Path(scratch, "part.vcf")).write_bytes(text)
        with open_vcf(path, name) as vcf:
            yield vcf


def parse(vcf: cyvcf2.VCF, lines: Sequence[bytes], name: Path) -> Iterator[cyvcf2.Variant]:
    for line in lines:
        try:
            yield next(vcf)
        except Exception as error:
            place = ":".join(line[:200].decode(errors="replace").split()[:2])
            raise InputError(
                f"{name}: the record at {place} is malformed or cut short; each needs a column "
                "for every sample, with tabs between them"
            ) from error
