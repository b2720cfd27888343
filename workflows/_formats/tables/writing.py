"""Writing a table so that text stays text when a spreadsheet opens it."""

import io
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import date, time, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from franchise._formats.outputs import check_output, open_output
from franchise._formats.tables.cells import NUMBER, to_text
from franchise.pipeline.errors import InputError

SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_575, 16_384, 32_767
_USE_ANOTHER = "write .csv or .parquet instead"


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write in the format that the suffix names, without the index."""
    write = _writer(path)
    if write is _write_workbook:
        _check_fits_sheet(frame, path)
    with open_output(path) as draft:
        write(frame, draft)


def check_table_output(path: Path) -> None:
    """Fail now, before any long work, if `write_table` could not write here."""
    check_table_name(path)
    check_output(path)


def check_table_name(path: Path) -> None:
    _writer(path)


def _writer(path: Path) -> Callable[[pd.DataFrame, Path], None]:
    if path.is_dir():
        raise InputError(f"{path}: cannot be written: it is a folder")
    for suffix, write in _WRITERS.items():
        if path.name.lower().endswith(suffix):
            return write
    raise InputError(f"{path}: a table's name must end in one of {', '.join(_WRITERS)}")


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    columns = [
        cells if cells.dtype.kind in "biufmM" else _defuse(cells) for cells in _columns(frame)
    ]
    pd.DataFrame(dict(enumerate(columns))).to_csv(
        path,
        sep=separator,
        header=list(_defuse(pd.Series(_names(frame)))),
        index=False,
        lineterminator="\n",
    )


def _defuse(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = pc.replace_substring_regex(to_text(cells), r"\r\n?", "\n")  # csv may not quote a bare \r
    risky = pc.match_substring_regex(text, r"^\s*[-+=@]")
    harmless = pc.match_substring_regex(text, rf"^\s*({NUMBER}|-)\s*$")
    marked = pc.utf8_replace_slice(text, 0, 0, "'")
    return pc.if_else(pc.and_not(risky, harmless), marked, text).to_pandas()


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    pq.write_table(pa.table(list(map(_to_arrow, _columns(frame))), names=_names(frame)), path)


def _to_arrow(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # a Parquet column has one type
        return to_text(cells)


def _check_fits_sheet(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS:
        raise InputError(
            f"{path}: {len(frame):,} rows by {frame.shape[1]:,} columns do not fit in a sheet "
            f"({SHEET_ROWS:,} by {SHEET_COLUMNS:,}); {_USE_ANOTHER}"
        )
    for name, cells in zip(_names(frame), _columns(frame), strict=True):
        text = to_text(pd.Series([name]), cells)
        for bad, cause in [
            (pc.greater(pc.utf8_length(text), SHEET_CELL), f"over {SHEET_CELL:,} characters"),
            (pc.match_substring_regex(text, r"[\x00-\x08\x0b\x0c\x0e-\x1f]"), "control characters"),
        ]:
            if (row := pc.index(bad, True).as_py()) >= 0:
                place = f"{path}, row {row + 1}, column {name!r}"
                raise InputError(f"{place}: a sheet's cell cannot hold {cause}; {_USE_ANOTHER}")


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def to_cell(value: Any) -> Any:
        if value is None or _sheet_can_hold(value):
            return value
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s"  # or text that starts with = becomes a formula
        return cell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    columns = [cells.astype(object).where(cells.notna(), None) for cells in _columns(frame)]
    try:
        for row in chain([_names(frame)], zip(*columns, strict=True)):
            sheet.append(list(map(to_cell, row)))
        book.save(packed := io.BytesIO())
    except Exception as error:  # rows wait in a temporary file, and lxml's errors are its own
        for unclosed in (sheet._rows, sheet._writer):  # or they would fail again, when collected
            with suppress(Exception):
                unclosed.close()
        if isinstance(error, OSError) or "IO_" in str(error):
            raise OSError(f"no room for its rows in {tempfile.gettempdir()} ({error})") from error
        raise
    path.write_bytes(packed.getvalue())


def _sheet_can_hold(value: object) -> bool:
    """Whether a sheet has a type for this besides text. Its numbers have 15 digits."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None)


def _names(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name in frame.columns]


def _columns(frame: pd.DataFrame) -> list[pd.Series]:
    return [cells.reset_index(drop=True) for _, cells in frame.items()]


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".csv.gz": partial(_write_delimited, separator=","),
    ".tsv.gz": partial(_write_delimited, separator="\t"),
    ".parquet": write_parquet,
    ".xlsx": _write_workbook,
}
