"""Reading the one sheet of an xlsx workbook that holds the table."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._formats.tables.header import ROWS_SEARCHED, check_names, find_header, names_all
from franchise._formats.tables.table import Part
from franchise._formats.text import open_bytes
from franchise.pipeline.errors import InputError

Sheet = dict[int, list[Any]]  # the values of the rows that are not empty, by row number


def read_workbook(path: Path, required: Sequence[str]) -> Iterator[Part]:
    sheets = _load(path)
    headers = {title: _header_row(sheet, required) for title, sheet in sheets.items()}
    tables = [title for title, sheet in sheets.items() if headers[title] < max(sheet)]
    fitting = [
        title for title in tables if names_all(_spell(sheets[title][headers[title]]), required)
    ]
    if len(fitting) > 1:
        raise InputError(
            f"{path}: sheets {' and '.join(map(repr, fitting))} could each be the table; "
            "hide the others, or save it in a file of its own"
        )
    if tables:  # if none fits, the largest gets the message about its columns
        title = max(fitting or tables, key=lambda title: len(sheets[title]))
        yield _to_part(f"{path}, sheet {title!r}", sheets[title], headers[title], required)


def _load(path: Path) -> dict[str, Sheet]:
    """The visible sheets that are not empty, with each formula replaced by its saved result."""
    sheets: dict[str, Sheet] = {}
    formulas = set()
    for title, cell in _cells(path, results=False):
        if cell.data_type == "f":
            formulas.add((title, cell.row, cell.column))
        if str(cell.value or "").strip() or cell.value == 0:
            row = sheets.setdefault(title, {}).setdefault(cell.row, [])
            row += [None] * (cell.column - 1 - len(row)) + [cell.value]
    for title, cell in _cells(path, results=True) if formulas else ():
        if (title, cell.row, cell.column) in formulas:
            if cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{path}, sheet {title!r}, cell {cell.coordinate}: the formula has no saved "
                    "result; open the workbook in a spreadsheet and save it"
                )
            sheets[title][cell.row][cell.column - 1] = cell.value
    return sheets


def _cells(path: Path, results: bool) -> Iterator[tuple[str, Any]]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    with open_bytes(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it skips
        try:
            with closing(load_workbook(file, read_only=True, data_only=results)) as book:
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some programs understate them
                    for row in sheet.iter_rows() if sheet.sheet_state == "visible" else ():
                        yield from ((sheet.title, cell) for cell in row if cell is not EMPTY_CELL)
        except Exception as error:  # damage surfaces as almost any type
            raise InputError(f"{path}: damaged, encrypted or not an xlsx workbook") from error


def _header_row(sheet: Sheet, required: Sequence[str]) -> int:
    head = [_spell(row) for row in islice(sheet.values(), ROWS_SEARCHED)]
    return list(sheet)[find_header(head, required)]


def _to_part(name: str, sheet: Sheet, header_row: int, required: Sequence[str]) -> Part:
    names = _spell(sheet[header_row])
    check_names(names, required, f"{name}, row {header_row}")
    body = {n: row for n, row in sheet.items() if n > header_row and any(_spell(row))}
    cells = pd.DataFrame(list(body.values()), dtype=object)
    names += [""] * (cells.shape[1] - len(names))
    cells = cells.reindex(columns=range(len(names)))
    used = [i for i, name in enumerate(names) if name or cells[i].notna().any()]
    frame = cells[used].infer_objects().set_axis([names[i] for i in used], axis=1)
    return Part(name, frame, "row", np.array(list(body)))


def _spell(row: Sequence[Any]) -> list[str]:
    return ["" if value is None else str(value).strip() for value in row]
