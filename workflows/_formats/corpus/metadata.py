"""What is known of the documents besides their text, kept as the text that its cells hold."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from franchise._formats.prose import list_names
from franchise._formats.tables import Table
from franchise._formats.tables.cells import key
from franchise.pipeline.errors import InputError, warn

LONGEST = 500  # characters. A column with longer cells is a text in its own right


class Columns(NamedTuple):
    """Of some documents. Each dict is by the key of a column's name."""

    names: dict[str, str]
    cells: dict[str, list[str]]  # lacks the columns that cannot be kept

    @classmethod
    def of(cls, tables: Iterable[Table], but: str) -> "Columns":
        """A column that only some of the tables have is empty in the others."""
        found, size = cls({}, {}), 0
        for table in tables:
            for name in map(str, table.frame.columns):
                if key(name) not in (*found.names, key(but)):
                    found.names[key(name)], found.cells[key(name)] = name, [""] * size
            for column in list(found.cells):
                if (cells := _plain_cells(table, column)) is None:
                    del found.cells[column]
                else:
                    found.cells[column] += cells
            size += len(table)
        return found

    def only(self, run: slice) -> "Columns":
        return Columns(self.names, {name: cells[run] for name, cells in self.cells.items()})


def _plain_cells(table: Table, column: str) -> list[str] | None:
    try:
        cells = table.texts(column) if column in table else [""] * len(table)
    except InputError:  # binary data, or a name that two columns have
        return None
    return None if any(len(cell) > LONGEST or "\0" in cell for cell in cells) else cells


def choose_columns(parts: Sequence[Columns]) -> list[str]:
    """The names of those that can be kept in every part."""
    names: dict[str, str] = {}
    for part in parts:
        names |= {column: name for column, name in part.names.items() if column not in names}
    unfit = {column for part in parts for column in part.names.keys() - part.cells.keys()}
    if unfit:
        warn(
            "the result will not keep these columns, which share a name, or hold binary data or "
            f"over {LONGEST} characters in a cell: "
            + list_names([repr(name) for column, name in names.items() if column in unfit])
        )
    return [name for column, name in names.items() if column not in unfit]


def as_array(columns: tuple[list[str], ...]) -> np.ndarray:
    """(document, column)"""
    return np.array(columns, object).T
