"""Reading CSV and its relatives, a block of lines at a time."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from franchise._formats.tables.header import ROWS_SEARCHED, check_names, width
from franchise._formats.tables.layout import Layout, find_layout
from franchise._formats.tables.table import Part, require_columns
from franchise._formats.text import LONGEST_LINE, open_text
from franchise.pipeline.errors import InputError

BLOCK_CHARACTERS = 1 << 21

Lines = NDArray[np.int64]


def read_delimited(path: Path, required: Sequence[str]) -> Iterator[Part]:
    csv.field_size_limit(max(LONGEST_LINE, csv.field_size_limit()))
    with open_text(path) as stream:
        head = stream.readlines(BLOCK_CHARACTERS) + list(islice(stream, 2))
        layout = _find_layout(path, head[:ROWS_SEARCHED], required)
        names = [""] * layout.has_row_names + [name.strip() for name in layout.header]
        names, decimal_comma = names[: width(names)], layout.decimal_comma
        done = layout.header_lines.stop
        block = head[done:]
        size = BLOCK_CHARACTERS * (1 + len(names) // 1000)  # each block has a cost per column
        while block:
            rows, lines = _split(path, block, stream, layout, done)
            columns, filled = _to_columns(path, rows, lines, layout, len(names))
            frame = pa.table(columns, names=list(map(str, range(len(names))))).to_pandas()
            yield Part(str(path), frame.set_axis(names, axis=1), "line", filled, decimal_comma)
            done, block = int(lines[-1]) - 1, stream.readlines(size)


def _find_layout(path: Path, head: list[str], required: Sequence[str]) -> Layout:
    try:
        layout = find_layout(head, required)
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as a table: {error}") from error
    if layout is None:
        raise InputError(f"{path}: the table is empty")
    start = layout.header_lines.start
    if len(layout.header_lines) > 1:  # a quote left open would swallow rows
        _split(path, head[start : start + 1], iter(head[start + 1 :]), layout, start)
    check_names(layout.header, required, f"{path}, line {start + 1}")
    require_columns(str(path), [name.strip() for name in layout.header], required)
    return layout


def _split(
    path: Path, block: list[str], rest: Iterator[str], layout: Layout, done: int
) -> tuple[pa.Array, Lines]:
    """Each row's cells, and the line that each row starts on, followed by the next row's line.

    `done` lines come before the block. A quoted cell that runs past its end is read from `rest`.
    The parsers of pyarrow and pandas would let a stray quote swallow rows, and count no lines.
    """
    text = pa.array(block, pa.large_string())
    if not layout.padded and not pc.any(pc.match_substring_regex(text, '"')).as_py():
        rows = pc.split_pattern(pc.ascii_rtrim(text, "\n"), layout.separator)  # five times as fast
        return rows, done + 1 + np.arange(len(block) + 1)
    reader = csv.reader(
        chain(block, rest), delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
    )
    rows, lines = [], [done + 1]
    try:
        while reader.line_num < len(block):
            rows.append(next(reader))
            lines.append(done + 1 + reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}, line {lines[-1]}: {_explain(error)}") from error
    return pa.array(rows, pa.list_(pa.large_string())), np.array(lines)


def _explain(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"a quote is never closed, or a cell is longer than {LONGEST_LINE:,} characters"
    return 'a quote is not closed at the end of its cell; inside quotes, write a quote as ""'


def _to_columns(
    path: Path, rows: pa.Array, lines: Lines, layout: Layout, n_columns: int
) -> tuple[list[pa.Array], Lines]:
    """The columns and lines of the rows that are not empty. A short row ends in empty cells."""
    kept, misfit = _is_filled(rows), _is_filled(pc.list_slice(rows, n_columns))
    if layout.separator == " ":  # between spaces, nothing shows which cell a short row lacks
        misfit |= kept & ~_is_filled(pc.list_slice(rows, n_columns - 1))
    if misfit.any():
        row = misfit.argmax()
        raise InputError(
            f"{path}, line {lines[row]}: {width(rows[row].as_py())} cells, but the header on line "
            f"{layout.header_lines.start + 1} has {n_columns}"
        )
    rows = pc.list_slice(rows.filter(kept), 0, n_columns, return_fixed_size_list=True)
    return [pc.list_element(rows, i).fill_null("") for i in range(n_columns)], lines[:-1][kept]


def _is_filled(rows: pa.Array) -> NDArray[np.bool_]:
    joined = pc.binary_join(rows, pa.scalar("", pa.large_string()))
    return np.asarray(pc.binary_length(pc.utf8_trim_whitespace(joined))) > 0
