"""The first part of an input that is too large to read for an estimate."""

import gzip
import shutil
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from franchise._formats.folders import files_in

MOST_BYTES = 32 << 20  # as stored
TEXT = ".csv", ".tsv", ".txt", ".jsonl", ".ldac", ".vcf", ".trees"  # which may end at any line


def first_part(inputs: Sequence[Path], scratch: Path) -> tuple[list[Path], float]:
    """Inputs of a size that is quick to read, and the share of the whole that they hold."""
    files = [file for path in inputs for file in (_files(path) if path.is_dir() else [path])]
    sizes = [file.stat().st_size for file in files]
    if sum(sizes) <= MOST_BYTES:
        return list(inputs), 1.0
    if sizes[0] > MOST_BYTES:
        share = _copy_start(files[0], start := scratch / files[0].name, MOST_BYTES / sizes[0])
        taken = share * sizes[0]
        return [start if share < 1 else files[0]], taken / sum(sizes)
    number = taken = 0
    while taken + sizes[number] <= MOST_BYTES:
        number, taken = number + 1, taken + sizes[number]
    if not inputs[0].is_dir():
        return files[:number], taken / sum(sizes)
    for place, file in enumerate(files[:number]):  # a folder is not read as a list of its files is
        (folder := scratch / str(place)).mkdir()
        shutil.copyfile(file, folder / file.name)
    return [scratch], taken / sum(sizes)


def _files(folder: Path) -> list[Path]:
    return files_in(folder, "data", lambda file: not file.name.startswith("_"))


def _copy_start(source: Path, target: Path, share: float) -> float:
    """Return the share that was copied. It is 1, with no copy, for a format that cannot be cut."""
    name = source.name.lower()
    if name.endswith(".parquet"):
        with pq.ParquetFile(source) as table:
            rows = table.metadata.num_rows
            batch = next(table.iter_batches(max(int(rows * share), 1)))
        with pq.ParquetWriter(target, batch.schema) as writer:
            writer.write_batch(batch)
        return len(batch) / rows
    if not name.removesuffix(".gz").endswith(TEXT):
        return 1.0
    zipped, quotes = name.endswith(".gz"), 0
    with (
        source.open("rb") as raw,
        gzip.open(target, "wb", 1) if zipped else target.open("wb") as copy,
    ):
        for line in gzip.GzipFile(fileobj=raw) if zipped else raw:
            copy.write(line)
            quotes += line.count(b'"') if ".csv" in name else 0  # a cell may have several lines
            if raw.tell() > MOST_BYTES and quotes % 2 == 0:
                break
        return min(raw.tell() / source.stat().st_size, 1 - 1e-9)
