"""The numeric columns of a table, and putting them on one scale."""

import csv
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.tables import Table, read_table
from franchise._formats.tables.cells import key
from franchise._formats.tables.partitions import RowGroups
from franchise.pipeline.errors import InputError, first_true, warn

_WITH_UNIT = r"[$€£¥] ?[-\d.,]+|[-\d.,]+ ?[%€°]C?|[-\d.,]+ \D{1,6}|\d*[.,]\d+\D{1,4}"

MOST_COLUMNS = 1_000
FEW_ROWS = 20_000  # from which a column's step and its dependence on the others are judged


class Measurements(NamedTuple):
    table: Table
    names: list[str]
    values: np.ndarray  # (row, column), with NaN for an empty cell

    def only(self, kept: np.ndarray) -> "Measurements":
        names = [name for name, keep in zip(self.names, kept, strict=True) if keep]
        return self if kept.all() else self._replace(names=names, values=self.values[:, kept])

    def rows_to_score(self) -> np.ndarray:
        if not (filled := ~np.isnan(self.values).all(1)).any():
            raise InputError(f"{self.table.name}: has no numbers to score")
        return filled


class Units(NamedTuple):
    center: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Units":
        return cls.pooled([moments_of(values)])

    @classmethod
    def pooled(cls, moments: Sequence[np.ndarray]) -> "Units":
        """From those of some runs of rows."""
        filled, sizes, centers, spreads = np.stack(moments, 1)
        size, shares = sizes.max(0), filled / np.maximum(filled.sum(0), 1)
        size = np.where(size > 0, size, 1.0)
        centers, spreads = centers * (sizes / size), spreads * (sizes / size)
        center = (shares * centers).sum(0)
        spread = np.sqrt((shares * (spreads**2 + (centers - center) ** 2)).sum(0))
        return cls(center * size, np.where(spread > 1e-14, spread, 1.0) * size)

    @classmethod
    def stored(cls, group: Any) -> "Units":
        return cls(*(group[name].to_numpy() for name in cls._fields))

    def padded(self, width: int) -> "Units":
        """With more columns, which are left as they are."""
        more = 0, width - len(self.center)
        return Units(np.pad(self.center, more), np.pad(self.spread, more, constant_values=1))

    def standardize(self, values: np.ndarray) -> np.ndarray:
        standard = np.empty(values.shape, np.float32)
        for i, column in enumerate(values.T):
            standard[:, i] = np.clip((column - self.center[i]) / self.spread[i], -1e9, 1e9)
        return standard

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """(row,): what turns a standardized row's log density into the input's units."""
        return -sum(np.log(s) * ~np.isnan(c) for s, c in zip(self.spread, values.T, strict=True))  # type: ignore[return-value]


def moments_of(values: np.ndarray) -> np.ndarray:
    """(4, column): the filled cells, their largest size, and their mean and deviation over that."""
    moments = np.zeros((4, values.shape[1]))
    for i, column in enumerate(values.T):
        if filled := np.count_nonzero(~np.isnan(column)):
            scaled = column / ((size := np.nanmax(np.abs(column))) or 1.0)
            moments[:, i] = filled, size, np.nanmean(scaled), np.nanstd(scaled)
    return moments


def read_measurements(
    data: Any, columns: str | Sequence[str] | None, others: Sequence[str | None] = ()
) -> Measurements:
    """By default, the numeric columns that are not among the `others` that the job needs."""
    table, names = read_columns(data, columns, others)
    return numbers_of(table, names or choose_columns(table, others))


def read_columns(
    data: Any, columns: str | Sequence[str] | None, others: Sequence[str | None] = ()
) -> tuple[Table, list[str]]:
    """A table, and the named columns as its header spells them."""
    named = split_names(columns)
    taken = [name for name in others if name]
    table = read_table(_as_frame(data, named), [*named, *taken])
    if clash := set(map(key, named)) & set(map(key, taken)):
        raise InputError(
            f"the column '{clash.pop()}' is named by both --columns and another option"
        )
    headers = {key(name): str(name).strip() for name in reversed(table.frame.columns)}
    return table, [headers[key(name)] for name in named]


def check_width(table: Table, names: list[str]) -> None:
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{table.name}: has {len(names):,} columns to fit; the most is {MOST_COLUMNS:,}"
        )


def numbers_of(table: Table, names: list[str]) -> Measurements:
    check_width(table, names)
    values = np.empty((len(table), len(names)), order="F")
    for i, name in enumerate(names):
        values[:, i] = table.numbers(name) if name in table else np.nan
    return Measurements(table, names, values)


def informative(found: Measurements) -> Measurements:
    """Without the columns on which a Gaussian would shrink to no width, and so swamp the rest."""
    ranges, rows = ranges_of(found.values), thin(found.values, FEW_ROWS)
    return found.only(informative_columns(found.table.name, found.names, ranges, rows))


def ranges_of(values: np.ndarray) -> np.ndarray:
    """(2, column): the least and greatest value, or NaN."""
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def informative_columns(
    table: str, names: Sequence[str], ranges: np.ndarray, rows: np.ndarray, others: bool = False
) -> np.ndarray:
    """Which they are, from the columns' ranges and `FEW_ROWS` rows. With `others`, none need be."""
    kept, constant = np.ones(len(names), bool), ranges[0] == ranges[1]

    def leave_out(unfit: np.ndarray, cause: str) -> None:
        for i in np.flatnonzero(unfit).tolist():
            warn(f"{table}: left out the column '{names[i]}', which {cause}")
        kept[unfit] = False

    if (empty := np.isnan(ranges[0])).all() and not others:
        raise InputError(f"{table}: {', '.join(map(repr, names[:5]))} has no numbers")
    leave_out(empty, "is empty")
    if others or not constant[kept].all():
        leave_out(constant, "is constant")
        dependent = np.zeros_like(kept)
        dependent[kept] = _dependent(rows[:, kept])
        leave_out(dependent, "is a linear function of those before it")
    return kept


def steps_of(standard: np.ndarray) -> np.ndarray:
    """The usual gap between each column's distinct values: the precision they were recorded to."""
    distinct = (np.unique(column[~np.isnan(column)]) for column in thin(standard, FEW_ROWS).T)
    return np.array([np.median(np.diff(v)) if len(v) > 1 else 0.0 for v in distinct])


def thin(rows: np.ndarray, most: int) -> np.ndarray:
    """A fixed random choice, in order. Even steps could fall in with a pattern of the rows."""
    return rows if len(rows) <= most else rows[some_rows(len(rows), most)]


def some_rows(size: int, most: int) -> np.ndarray:
    """The numbers of those that `thin` takes."""
    return np.sort(np.random.default_rng(0).choice(size, min(most, size), replace=False))


def read_groups(table: Table, column: str | None) -> tuple[list[str], np.ndarray]:
    """The names, in order of first appearance, and each row's."""
    if not column:
        return ["all"], np.zeros(len(table), np.int64)
    labels = table.labels(column)
    if (row := first_true(labels == "")) is not None:
        raise InputError(f"{table.place(row)}: the column '{column}' is empty; every row needs it")
    codes, names = pd.factorize(labels)
    return list(names), codes.astype(np.int64)


def number_groups(table: Table, column: str | None, fitted: pd.Index) -> np.ndarray:
    """Each new row's. New groups come after a fit's own, and -1 is none."""
    if not (column and column in table):
        if column:
            warn(f"{table.name}: has no column '{column}', so all groups' weights are pooled")
        return np.full(len(table), -1)
    labels = table.labels(column)
    known = fitted.get_indexer(labels.categories)
    numbers = np.where(known >= 0, known, len(fitted) + np.arange(len(known)))
    return np.where(labels.categories == "", -1, numbers)[labels.codes]


def split_names(columns: str | Sequence[str] | None, option: str = "columns") -> list[str]:
    if not isinstance(columns, str):
        return list(columns or [])
    names = [name.strip() for name in next(csv.reader([columns], skipinitialspace=True), [])]
    if not all(names) or not names or len(set(map(key, names))) < len(names):
        raise InputError(f"option '{option}' is {columns!r}: it should name each column once")
    return names


def _as_frame(data: Any, names: Sequence[str]) -> Any:
    """An array's columns are called x0, x1, …, or by the names given if they are as many."""
    if isinstance(data, pd.Series):
        return data.to_frame()
    first = data[0] if isinstance(data, list | tuple) and data else None
    if isinstance(first, list | tuple | float | int) and not isinstance(first, RowGroups):
        data = np.array(data, object)
    if not isinstance(data, np.ndarray):
        return data
    if data.ndim not in (1, 2):
        raise InputError(f"an array should be (row, column), not of shape {data.shape}")
    frame = pd.DataFrame(data, copy=False)
    return frame.set_axis(names, axis=1) if len(names) == frame.shape[1] else frame.add_prefix("x")


def choose_columns(table: Table, others: Sequence[str | None], numeric: bool = True) -> list[str]:
    """A column without a name is an index."""
    names = [str(name).strip() for name in table.frame.columns]
    taken = "", "unnamed: 0", *(key(name) for name in others if name)
    left = [name for name in names if key(name) not in taken]
    if not (found := list(filter(table.looks_numeric, left)) if numeric else left):
        raise InputError(f"{table.name}: has no {'numeric' if numeric else 'other'} column to fit")
    for name in sorted(set(left) - set(found), key=left.index):
        if unit := unit_in(table, name):
            warn(f"{table.name}: left out the column '{name}', which has units, as in {unit!r}")
    return found


def unit_in(table: Table, name: str) -> str | None:
    """One of its cells, if most of them are numbers with units."""
    cells = table.labels(name).categories[:100]
    return cells[-1] if cells.str.fullmatch(_WITH_UNIT).mean() > 0.5 else None


def _dependent(values: np.ndarray) -> np.ndarray:
    rows = values[~np.isnan(values).any(1)]
    if len(rows) < 2 * values.shape[1] + 10:
        return np.zeros(values.shape[1], bool)
    standard = Units.of(rows).standardize(rows).astype(float)
    rest, dependent = standard.T @ standard / len(rows), np.zeros(values.shape[1], bool)
    for i in range(len(rest)):
        if rest[i, i] > 1e-9:
            rest -= np.outer(rest[i], rest[i]) / rest[i, i]
        else:
            dependent[i] = standard[:, i].any()
    return dependent
