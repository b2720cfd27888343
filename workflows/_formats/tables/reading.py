"""Reading any mix of files and DataFrames as one table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from franchise._formats.tables.delimited import read_delimited
from franchise._formats.tables.partitions import (
    PARQUET,
    RowGroups,
    TableSource,
    list_sources,
    open_parquet,
)
from franchise._formats.tables.table import Part, Table, require_columns, stack
from franchise._formats.tables.workbook import read_workbook
from franchise.pipeline.errors import InputError

BATCH_BYTES = 1 << 24
BATCH_ROWS = 1 << 16


def read_table(sources: TableSource | Sequence[TableSource], required: Sequence[str] = ()) -> Table:
    """Stack the sources in order. Each must have rows, and the `required` columns."""
    table = Table([_join(list(parts)) for parts in _read_each(sources, required)])
    pa.default_memory_pool().release_unused()  # or Arrow keeps what the pieces took
    return table


def read_chunks(
    sources: TableSource | Sequence[TableSource], required: Sequence[str] = ()
) -> Iterator[Table]:
    """The rows of `read_table`, in pieces. Text and Parquet are never held whole."""
    return (Table([part]) for parts in _read_each(sources, required) for part in parts)


def _read_each(
    sources: TableSource | Sequence[TableSource], required: Sequence[str]
) -> Iterator[Iterator[Part]]:
    listed = list_sources(sources)
    for number, source in enumerate(listed, 1):
        if isinstance(source, pd.DataFrame):
            name = f"DataFrame {number}" if len(listed) > 1 else "the DataFrame"
            source = Part(name, source.copy(deep=False), "row", range(1, len(source) + 1))
        if isinstance(source, Part):
            yield _checked(source.name, [source], required)
        elif isinstance(source, RowGroups):
            yield _checked(str(source.path), _read_parquet(*source), required)
        elif isinstance(source, str | os.PathLike):
            yield _checked(os.fspath(source), _read_file(Path(source), required), required)
        else:
            raise InputError(f"a table is a path or a DataFrame, not {type(source).__name__}")


def _checked(name: str, parts: Iterable[Part], required: Sequence[str]) -> Iterator[Part]:
    empty = True
    for part in parts:
        if len(part.frame):
            require_columns(part.name, part.frame.columns, required)
            empty = False
            yield part
    if empty:
        raise InputError(f"{name}: the table has no rows")


def _read_file(path: Path, required: Sequence[str]) -> Iterator[Part]:
    match path.suffix.lower():
        case suffix if suffix in PARQUET:
            return _read_parquet(path)
        case ".xlsx" | ".xlsm":
            return read_workbook(path, required)
        case ".xls" | ".xlsb" | ".ods" | ".numbers":
            raise InputError(f"{path}: {path.suffix} files are not read; save it as .xlsx or .csv")
    return read_delimited(path, required)


def _read_parquet(path: Path, groups: range | None = None) -> Iterator[Part]:
    with open_parquet(path) as file:
        groups = groups or range(file.num_row_groups)
        first = 1 + sum(file.metadata.row_group(index).num_rows for index in range(groups.start))
        for frame in map(_to_frame, _batches(file, groups)):
            yield Part(str(path), frame, "row", range(first, first + len(frame)))
            first += len(frame)


def _batches(file: pq.ParquetFile, groups: range) -> Iterator[pa.RecordBatch]:
    for index in groups:
        group = file.metadata.row_group(index)
        rows = min(BATCH_ROWS, 1 + BATCH_BYTES * group.num_rows // (1 + group.total_byte_size))
        yield from file.iter_batches(rows, row_groups=[index], use_threads=False)


def _to_frame(batch: pa.RecordBatch) -> pd.DataFrame:
    """A saved index becomes a column if it has a name."""
    names = batch.schema.names
    if len(set(names)) < len(names):  # pyarrow would give namesakes one type
        return pd.concat([cells.to_pandas() for cells in batch.columns], axis=1, keys=names)
    frame = batch.to_pandas(integer_object_nulls=True, use_threads=False)
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)


def _join(parts: Sequence[Part]) -> Part:
    """The pieces of one source as one, so that a column's numbers are judged together."""
    frame = stack([part.frame for part in parts])
    if isinstance(rows := parts[0].positions, range):
        return replace(parts[0], frame=frame, positions=range(rows.start, rows.start + len(frame)))
    return replace(parts[0], frame=frame, positions=np.concatenate([p.positions for p in parts]))
