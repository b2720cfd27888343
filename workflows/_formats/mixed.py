"""A training table of numbers, categories and counts, which workers read in parts.

The kinds follow from all the rows, or from the same few of them however they lie in files.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats import inferring, measurements
from franchise._formats.divided import DividedTable
from franchise._formats.kinds import Kinds, read_categories, read_counts, spell, warn_of_alike
from franchise._formats.measurements import choose_columns, some_rows, split_names
from franchise._formats.prose import list_names
from franchise._formats.tables import Table
from franchise._formats.tables.cells import key
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pieces import Pieces, rows_in_piece
from franchise.pipeline.staging import Readers

Frequencies = tuple[np.ndarray, np.ndarray]  # a column's distinct values, and the rows with each
FLAGS = "columns", "categorical", "counts"


class Mixed(NamedTuple):
    kinds: Kinds
    labels: list[str]  # of the groups, in order of first appearance
    rows: Pieces  # values, with the numbers standardized; and each row's group
    checksum: str
    categories: list[np.ndarray]  # the rows in each category of each column
    counts: list[Frequencies]


def open_table(
    data: Any, options: Mapping[str, Any], group: str | None, readers: Readers
) -> DividedTable:
    """With the columns that any of the `FLAGS` names."""
    named = {flag: split_names(options.get(flag), flag) for flag in FLAGS}
    for one, other in (("categorical", "counts"), ("categorical", ""), ("counts", "")):
        if clash := set(map(key, named[one])) & set(map(key, named.get(other, [group or ""]))):
            rival = f"--{other}" if other else "another option"
            raise InputError(f"the column '{clash.pop()}' is named by both --{one} and {rival}")
    every = {key(name): name for name in itertools.chain(*named.values())}
    return DividedTable(data, list(every.values()), group, readers)


def read_mixed(
    table: DividedTable, options: Mapping[str, Any], infer: bool, content: Callable[..., Any]
) -> Mixed:
    """Without `infer`, a column that no flag gives another kind is of numbers, or is left out.

    `content(names, labels, values, groups)` is what the checksum covers.
    """
    given = {key(name): flag for flag in FLAGS[1:] for name in split_names(options.get(flag), flag)}
    names, text = _candidates(table, given, bool(options["columns"]), infer)
    named_counts = [name for name in names if given.get(key(name)) == "counts"]
    reader = _Reader(table, names, text, named_counts)
    kinds = {name: given.get(key(name)) or reader.guess(name, infer) for name in names}
    seen = reader.frequencies([name for name in names if kinds[name] in FLAGS[1:]])
    for name, (distinct, rows) in seen.items():
        if not len(distinct):
            kinds[name] = _leave_out(table, name, "is empty")
        elif kinds[name] == "categorical":
            kinds[name] = reader.confirm(name, rows, key(name) in given)
    numbers, categorical, counts = ([n for n in names if kinds[n] == flag] for flag in FLAGS)
    numbers = reader.informative(numbers, bool(categorical or counts), options)
    levels = {n: reader.levels.get(n) or list(map(spell, seen[n][0])) for n in categorical}
    for name, own in levels.items():
        warn_of_alike(table.name, name, own)
    kept = [*numbers, *categorical, *counts]
    raw = reader.only(kept, {name: seen[name][0] for name in categorical})
    spelled = kept if kept == numbers else [*kept, repr((levels, counts))]
    units, values, digest = table.scale(
        raw, len(kept), len(numbers), partial(content, spelled, reader.labels)
    )
    found = Kinds([name for name in names if name in kept], numbers, levels, counts, units)
    frequencies = [seen[name][1] for name in categorical], [seen[name] for name in counts]
    return Mixed(found, reader.labels, values, digest, *frequencies)


def _candidates(
    table: DividedTable, given: Mapping[str, str], named: bool, infer: bool
) -> tuple[list[str], list[str]]:
    """The columns to read, and those of them to read as text."""
    sample, taken = table.sample, [table.group]
    if not (named or infer or given):
        return choose_columns(sample, taken), []
    names, text = list[str](), list[str]()
    for name in table.named if named else choose_columns(sample, taken, numeric=False):
        flag = given.get(key(name))
        if flag == "categorical":
            text.append(name)
        elif not (flag or (named and not infer) or (name in sample and sample.looks_numeric(name))):
            if cause := inferring.unfit_text(sample, name) if infer else "is not of numbers":
                _leave_out(table, name, cause)
                continue
            text.append(name)
        names.append(name)
    if not names:
        raise _nothing_to_fit(table)
    return names, text


def _leave_out(table: DividedTable, name: str, cause: str) -> str:
    warn(f"{table.name}: left out the column '{name}', which {cause}")
    return ""


def _nothing_to_fit(table: DividedTable) -> InputError:
    return InputError(f"{table.name}: has no numeric column to fit, and none of categories")


class _Reader:
    """The candidates' values as they were read, with text as numbers among its `levels`."""

    def __init__(
        self, table: DividedTable, names: list[str], text: list[str], counts: list[str]
    ) -> None:
        self.table, self.names = table, names
        parts, self.labels, notes = table.read(partial(_convert, names, text, counts))
        self.levels = {n: sorted(set().union(*(note.levels[n] for note in notes))) for n in text}
        indexes = {name: pd.Index(levels) for name, levels in self.levels.items()}
        pieces = []
        for own, note in zip(parts, notes, strict=True):
            maps = {
                names.index(n): index.get_indexer(note.levels[n]) for n, index in indexes.items()
            }
            pieces += [(part.then(_renumber, maps) if maps else part, size) for part, size in own]
        self.raw = Pieces.of(pieces)
        chosen = some_rows(len(self.raw), measurements.FEW_ROWS)
        self.some = self.raw.fetch(table.readers, chosen)[0]
        self.ranges = measurements.ranges_of(np.vstack([note.ranges for note in notes]))
        self.whole = np.all([note.whole for note in notes], 0)

    def _filled(self, name: str) -> np.ndarray:
        column = self.some[:, self.names.index(name)]
        return column[~np.isnan(column)]

    def _has_few(self, name: str) -> bool:
        return inferring.are_few(len(np.unique(some := self._filled(name))), len(some))

    def guess(self, name: str, infer: bool) -> str:
        """The flag that would name it, or "" if it is left out."""
        if name in self.levels or not infer:
            return "categorical" if name in self.levels else "columns"
        some, span = self._filled(name), self.ranges[:, self.names.index(name)]
        if self.whole[self.names.index(name)]:
            if inferring.is_identifier(name, some, span, len(self.raw)):
                return _leave_out(self.table, name, "looks like identifiers")
            if inferring.is_count(some, span):
                return "counts"
            if inferring.is_count_but_for_negatives(some, span):
                warn(
                    f"{self.table.name}: the column '{name}' is not taken for counts, because it "
                    f"has {span[0]:.0f}; if that stands for no answer, empty those cells"
                )
        return "categorical" if self._has_few(name) else "columns"

    def confirm(self, name: str, rows: np.ndarray, named: bool) -> str:
        """The same for a column that was taken for categories, once all its rows are counted."""
        if name not in self.levels:
            return "categorical" if inferring.are_few(len(rows), rows.sum()) else "columns"
        if (cause := inferring.unfit_categories(rows, named)) and named:
            raise InputError(f"{self.table.name}: the column '{name}' {cause}; leave it out")
        return _leave_out(self.table, name, cause) if cause else "categorical"

    def frequencies(self, names: list[str]) -> dict[str, Frequencies]:
        if not names:
            return {}
        task = partial(_frequencies, list(map(self.names.index, names)))
        each = self.table.readers.apply(task, zip(self.raw.in_runs(rows_in_piece(len(self.names)))))
        return dict(zip(names, map(_pooled, zip(*each, strict=True)), strict=True))

    def informative(
        self, numbers: list[str], others: bool, options: Mapping[str, Any]
    ) -> list[str]:
        if not (numbers or others):
            raise _nothing_to_fit(self.table)
        places = list(map(self.names.index, numbers))
        given = self.ranges[:, places], self.some[:, places], others
        kept = measurements.informative_columns(self.table.name, numbers, *given)
        numbers = list(itertools.compress(numbers, kept))
        if few := [repr(name) for name in numbers if self._has_few(name)]:
            flags = " or ".join(f"--{flag}" for flag in FLAGS[1:] if flag in options)
            warn(
                f"{self.table.name}: few distinct values are fitted as Gaussian in "
                f"{list_names(few)}; {flags} may suit better"
            )
        return numbers

    def only(self, names: list[str], categories: Mapping[str, np.ndarray]) -> Pieces:
        """These columns, with some as numbers among their distinct values."""
        coded = {names.index(n): own for n, own in categories.items() if n not in self.levels}
        if names == self.names and not coded:
            return self.raw
        return self.raw.then(partial(_select, list(map(self.names.index, names)), coded))


class _Note(NamedTuple):
    """Of a partition."""

    ranges: np.ndarray
    whole: np.ndarray  # (column,): whether all its values are
    levels: dict[str, list[str]]


def _convert(
    names: list[str], text: list[str], counts: list[str], table: Table
) -> tuple[np.ndarray, _Note]:
    measurements.check_width(table, names)
    values = np.full((len(table), len(names)), np.nan, order="F")
    levels = {name: list[str]() for name in text}
    for i, name in enumerate(names):
        if name in table and name in text:
            values[:, i], levels[name] = read_categories(table, name)
        elif name in table:
            values[:, i] = read_counts(table, name) if name in counts else table.numbers(name)
    whole = np.array([not (np.floor(column) < column).any() for column in values.T])
    return values, _Note(measurements.ranges_of(values), whole, levels)


def _renumber(
    rows: tuple[np.ndarray, ...], maps: Mapping[int, np.ndarray]
) -> tuple[np.ndarray, ...]:
    values = rows[0].copy("K")
    for i, numbers in maps.items():
        values[:, i] = np.append(numbers, np.nan)[np.nan_to_num(values[:, i], nan=-1).astype(int)]
    return values, rows[1]


def _select(
    places: list[int], coded: Mapping[int, np.ndarray], rows: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, ...]:
    values = rows[0][:, places]
    for i, distinct in coded.items():
        values[:, i] = np.where(np.isnan(values[:, i]), np.nan, distinct.searchsorted(values[:, i]))
    return values, rows[1]


def _frequencies(places: Sequence[int], run: Pieces) -> list[pd.Series]:
    values = run.get()[0]
    return [pd.Series(values[:, i]).value_counts(sort=False) for i in places]


def _pooled(runs: Sequence[pd.Series]) -> Frequencies:
    found = pd.concat(runs).groupby(level=0).sum()
    return found.index.to_numpy(float), found.to_numpy(np.int64)
