"""Reading genotypes from VCF and BCF, and writing the same records back in phase."""

import gzip
import io
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from franchise._formats.outputs import check_output, open_output
from franchise._formats.text import open_bytes
from franchise.models.haplotypes.calls import ABSENT
from franchise.pipeline.errors import InputError, extra

with extra("haplotypes"):
    import cyvcf2

MODES = {".vcf": "w", ".vcf.gz": "wz", ".vcf.bgz": "wz", ".bcf": "wb"}
CONFIDENCE = {
    "ID": "PHC",
    "Number": "1",
    "Type": "Float",
    "Description": "Chance that the phase is right, against the previous called heterozygote",
}
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_NO_FLOAT = np.uint32(0x7F800001)  # the NaN that htslib writes as a dot


@contextmanager
def open_vcf(path: Path) -> Iterator[cyvcf2.VCF]:
    with open_bytes(path) as file:
        start = file.read(16)
        file.seek(max(file.seek(0, io.SEEK_END) - len(_BGZF_END), 0))
        if start[:4] + start[12:] == _BGZF_END[:4] + _BGZF_END[12:16] and file.read() != _BGZF_END:
            raise InputError(f"{path}: cut short: the block that ends a bgzip file is missing")
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        vcf = cyvcf2.VCF(str(path.absolute()))  # htslib takes some relative names for addresses
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(
            f"{path}: not a VCF or BCF, or its header is broken: it must open with ##fileformat, "
            "and end with a #CHROM line that has tabs and no sample twice"
        ) from error
    with closing(vcf):
        yield vcf


def records(vcf: cyvcf2.VCF, path: Path) -> Iterator[cyvcf2.Variant]:
    place = "the first record"
    try:
        for number, record in enumerate(vcf, 2):
            if not record.CHROM:  # htslib lets some empty lines through
                raise ValueError
            place = f"record {number:,}, after {record.CHROM}:{record.POS},"
            yield record
    except Exception as error:
        raise InputError(
            f"{path}: {place} is malformed or cut short; each needs a column for every sample, "
            "and no line may be empty or end in spaces"
        ) from error


class Copy:
    """Records of one or more files, as one gzipped VCF in memory."""

    def __init__(self) -> None:
        self._header: dict[str, None] = {}
        self._columns = ""
        self._buffer = io.BytesIO()
        self._body = gzip.GzipFile(fileobj=self._buffer, mode="wb", compresslevel=3, mtime=0)
        self.size = 0

    def add(self, record: cyvcf2.Variant) -> None:
        self._body.write(str(record).encode())
        self.size += 1

    def add_header(self, vcf: cyvcf2.VCF) -> None:
        """After its records: htslib declares the contigs and fields that they use undeclared."""
        *lines, self._columns = vcf.raw_header.rstrip("\n").split("\n")
        self._header |= dict.fromkeys(lines[bool(self._header) :])

    def close(self) -> np.ndarray:
        self._body.close()
        header = "\n".join([*self._header, self._columns, ""]).encode()
        return np.frombuffer(gzip.compress(header, mtime=0) + self._buffer.getvalue(), np.uint8)


def check_vcf_output(path: Path) -> str:
    """Return htslib's mode for it."""
    for suffix, mode in MODES.items():
        if path.name.lower().endswith(suffix):
            check_output(path)
            return mode
    raise InputError(f"{path}: a phased file's name must end in .vcf, .vcf.gz or .bcf")


def write_phased(
    copy: np.ndarray, record: np.ndarray, haplotypes: np.ndarray, confidence: np.ndarray, path: Path
) -> None:
    """Marker m is record number `record[m]` of the copy. Other records are left as they are."""
    mode, marker_of = check_vcf_output(path), {int(r): m for m, r in enumerate(record)}
    with open_output(path) as draft, tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "copy.vcf.gz")).write_bytes(copy.tobytes())
        with open_vcf(source) as vcf:
            vcf.add_format_to_header(CONFIDENCE)
            with closing(cyvcf2.Writer(str(draft.absolute()), vcf, mode)) as writer:
                for number, one in enumerate(records(vcf, path)):
                    if (marker := marker_of.get(number)) is not None:
                        _set_phase(one, haplotypes[:, marker], confidence[:, marker])
                    writer.write_record(one)
        _check_whole(draft, number + 1, path)


def _set_phase(record: Any, haplotypes: np.ndarray, confidence: np.ndarray) -> None:
    calls = np.insert(haplotypes, 2, True, 1).tolist()
    for sample in np.flatnonzero(haplotypes[:, 1] == ABSENT):
        calls[sample][1:] = [False]
    record.genotypes = calls
    bits = np.round(confidence, 3).astype(np.float32).view(np.uint32)
    record.set_format("PHC", np.where(np.isnan(confidence), _NO_FLOAT, bits).view(np.float32))


def _check_whole(draft: Path, size: int, path: Path) -> None:
    """cyvcf2 reports no failed write, so a full disk shows only on reading back."""
    try:
        with open_vcf(draft) as vcf:
            if sum(1 for _ in records(vcf, draft)) == size:
                return
    except InputError:
        pass
    raise InputError(f"{path}: cannot be written whole; the disk may be full")
