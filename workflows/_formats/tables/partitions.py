"""Cutting a table's sources into pieces that workers can read apart."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from franchise._formats.collections import is_collection, partitions_of
from franchise._formats.folders import files_in
from franchise._formats.tables.table import Part
from franchise._formats.text import open_bytes
from franchise.pipeline.errors import InputError
from franchise.pipeline.staging import Readers

PARQUET = ".parquet", ".pq"
SUFFIXES = *PARQUET, ".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".xlsm"
LEAST_BYTES = 1 << 22  # of the files in a partition
LEAST_ROWS = 250_000  # of the row groups in one


class RowGroups(NamedTuple):
    """Part of a Parquet file."""

    path: Path
    numbers: range


TableSource: TypeAlias = str | os.PathLike | pd.DataFrame | RowGroups | Part


def list_sources(given: TableSource | Sequence[TableSource]) -> list[TableSource]:
    """With each folder replaced by its tables."""
    one = isinstance(given, str | RowGroups) or not isinstance(given, Sequence)
    sources: list = []
    for source in [given] if one else given:  # type: ignore[union-attr]
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            sources += files_in(Path(source), "tables", is_table)
        else:
            sources.append(source)
    if not sources:
        raise InputError("no table was given")
    return sources


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def files_of(sources: Sequence[TableSource]) -> list[Path] | None:
    """None unless every source is a file that is there."""
    if all(isinstance(source, str | os.PathLike) and Path(source).is_file() for source in sources):
        return [Path(source) for source in sources]  # type: ignore[arg-type]
    return None


def partition(paths: Sequence[Path], cut: bool = True) -> list[list[TableSource]]:
    """Small files are put together, and a Parquet file is `cut` between its row groups."""
    partitions: list[list[TableSource]] = []
    held = LEAST_BYTES
    for path in paths:
        pieces = list(_row_groups(path)) if cut and path.suffix.lower() in PARQUET else []
        if len(pieces) > 1:
            partitions += [[piece] for piece in pieces]
            held = LEAST_BYTES
            continue
        if held >= LEAST_BYTES:
            partitions.append([])
            held = 0
        partitions[-1].append(path)
        held += path.stat().st_size
    return partitions


def divide(data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
    """A table's partitions, and those who can read them. What is in memory is one."""
    if is_collection(data):
        return readers.for_files([]), partitions_of(data)
    given = data if isinstance(data, list | tuple) and data else [data]
    named = all(isinstance(one, str | os.PathLike) for one in given)
    if not named:
        return readers.for_files(None), [data]
    readers = readers.for_files(paths := files_of(sources := list_sources(given)))
    return readers, partition(readers.spell(paths)) if paths else [sources]


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    with open_bytes(path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{path}: damaged or not a Parquet file") from error


def _row_groups(path: Path) -> Iterator[RowGroups]:
    with open_parquet(path) as file:
        first, rows, left = 0, 0, file.metadata.num_rows
        for number in range(file.num_row_groups):
            rows += file.metadata.row_group(number).num_rows
            if rows and (rows >= LEAST_ROWS or rows == left):
                yield RowGroups(path, range(first, number + 1))
                first, rows, left = number + 1, 0, left - rows
