"""A table whose rows remember where they came from."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from franchise._formats.tables.cells import count_numbers, key, to_numbers, to_text
from franchise.pipeline.errors import InputError


@dataclass(frozen=True)
class Part:
    """Rows of one source. Row `i` is at `unit` number `positions[i]`, such as line 12."""

    name: str
    frame: pd.DataFrame
    unit: str
    positions: range | NDArray[np.int64]
    decimal_comma: bool = False

    @cached_property
    def columns_by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for i, name in enumerate(self.frame.columns):
            found.setdefault(key(name), []).append(i)
        return found

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.positions[row]}"

    def cells(self, column: str) -> pd.Series:
        """The column, which is empty if only other sources have it."""
        found = self.columns_by_key.get(key(column), [])
        if len(found) > 1:
            clash = " and ".join(str(i + 1) for i in found)
            raise InputError(f"{self.name}: columns {clash} are each named {column!r}; rename one")
        return self.frame.iloc[:, found[0]] if found else pd.Series(np.nan, self.frame.index)

    def thinned(self, step: int) -> "Part":
        """One row in `step`, and each column's first that is filled."""
        firsts = [_first_filled(cells) for _, cells in self.frame.items()]
        rows = np.union1d(np.arange(0, len(self.frame), step), firsts).astype(int)
        return replace(
            self, frame=self.frame.iloc[rows], positions=np.array([self.positions[i] for i in rows])
        )

    def numbers(self, column: str) -> NDArray[np.float64]:
        return to_numbers(
            self.cells(column),
            self.decimal_comma,
            lambda row: f"{self.place(row)}, column {column!r}",
        )


class Table:
    """One or more sources, stacked. Column lookups ignore letter case and padding."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self.name = _list_briefly(list(dict.fromkeys(part.name for part in parts)), 3)

    def __len__(self) -> int:
        return sum(len(part.frame) for part in self._parts)

    def __contains__(self, column: str) -> bool:
        return any(key(column) in part.columns_by_key for part in self._parts)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every column under its own header. Only a lone DataFrame keeps its index."""
        return stack([part.frame for part in self._parts])

    @classmethod
    def column_of(cls, tables: Iterable["Table"], column: str) -> "Table":
        """One column of some tables, stacked, without holding their others."""
        parts = (part for table in tables for part in table._parts)
        return cls([replace(part, frame=part.cells(column).to_frame().copy()) for part in parts])

    @classmethod
    def joined(cls, tables: Iterable["Table"]) -> "Table":
        return cls([part for table in tables for part in table._parts])

    def thinned(self, cells: int) -> "Table":
        """About so many cells, from which to tell what the columns hold."""
        step = -(-sum(part.frame.size for part in self._parts) // cells)
        return Table([part.thinned(step) for part in self._parts]) if step > 1 else self

    def first_rows(self) -> NDArray[np.int64]:
        """The position at which each source starts."""
        return np.cumsum([0, *(len(part.frame) for part in self._parts[:-1])])

    def place(self, row: int) -> str:
        """Where the row at this position came from, such as `angles.csv, line 12`."""
        for part in self._parts:
            if row < len(part.frame):
                return part.place(row)
            row -= len(part.frame)
        raise IndexError("row is past the end of the table")

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Finite numbers, and NaN where a value is missing."""
        self._require(column)
        numbers = [part.numbers(column) for part in self._parts]
        return np.concatenate(numbers) if len(numbers) > 1 else numbers[0]

    def looks_numeric(self, column: str) -> bool:
        """Whether most of its filled cells are numbers. `numbers` then names any that is not."""
        numbers, others = np.sum([count_numbers(part.cells(column)) for part in self._parts], 0)
        return bool(numbers > others)

    def labels(self, column: str) -> pd.Categorical:
        """Text without its padding, in sorted categories. An empty cell is ""."""
        text = self._text(column)
        spellings = pc.unique(text)
        labels = pd.Categorical(pc.utf8_trim_whitespace(spellings).to_pandas())
        codes = labels.codes[pc.index_in(text, spellings).to_numpy()]
        return pd.Categorical.from_codes(codes, dtype=labels.dtype)

    def texts(self, column: str) -> list[str]:
        return self._text(column).to_pylist()

    def _text(self, column: str) -> pa.ChunkedArray:
        self._require(column)
        cells = [part.cells(column) for part in self._parts]
        return to_text(*cells, place=lambda row: f"{self.place(row)}, column {column!r}")

    def _require(self, column: str) -> None:
        if column not in self:
            names = (name for part in self._parts for name in part.frame.columns)
            require_columns(self.name, names, [column])


def require_columns(name: str, columns: Iterable[object], required: Sequence[str]) -> None:
    found = {key(column): repr(str(column)[:40]) for column in columns}
    if absent := [repr(column) for column in required if key(column) not in found]:
        listed = _list_briefly(list(found.values()), 30)
        raise InputError(f"{name}: no column named {' or '.join(absent)}; found {listed}")


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Match columns by name, and repeats of a name by order. The first spelling is kept."""
    if len(frames) == 1:
        return frames[0]
    slots: dict[tuple[str, int], tuple[int, object]] = {}
    numbered = []
    for frame in frames:
        repeats: Counter[str] = Counter()
        numbers = []
        for name in frame.columns:
            repeats[key(name)] += 1
            numbers.append(slots.setdefault((key(name), repeats[key(name)]), (len(slots), name))[0])
        numbered.append(frame.set_axis(numbers, axis=1))
    stacked = pd.concat(numbered, ignore_index=True)
    return stacked.set_axis([name for _, name in slots.values()], axis=1)


def _first_filled(cells: pd.Series) -> int:
    filled = cells.fillna("").ne("") if isinstance(cells.dtype, pd.StringDtype) else cells.notna()
    return int(filled.argmax())


def _list_briefly(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
