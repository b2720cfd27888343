"""A fit's columns of numbers, categories and counts, and reading other tables alike."""

import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.measurements import Measurements, Units, read_columns
from franchise._formats.prose import count, list_names
from franchise._formats.tables import Table
from franchise._formats.tables.cells import is_number
from franchise.pipeline.errors import InputError, first_true, warn

LARGEST_COUNT = 10_000_000  # which float32 holds exactly
FEW = 20  # distinct values, that are taken for categories

# "None" and a dash are answers as often as not, so among categories they are kept.
_NO_ANSWER = "na", "nan", "n/a", "#n/a", "<na>", "null", ".", "?"


class Kinds(NamedTuple):
    """Its *values* are (row, column) in the order of `names`, with NaN for an empty cell.

    A category is its number in its column, where the one past the last stands for any other.
    """

    order: list[str]  # of all the columns, as the input has them
    numbers: list[str]
    levels: dict[str, list[str]]  # each column's categories
    counts: list[str]
    units: Units  # of the numbers

    @property
    def names(self) -> list[str]:
        return [*self.numbers, *self.levels, *self.counts]

    @property
    def numeric(self) -> list[str]:
        """The columns that have a mean. Categories do if they are a few numbers, as on a scale."""
        return [n for n in self.order if n not in self.levels or self.scale_of(n) is not None]

    def scale_of(self, name: str) -> np.ndarray | None:
        """The numbers that a column's categories are, if they are."""
        levels = self.levels[name]
        plain = (is_number(one) and not re.match(r"0\d|.*[,−]", one) for one in levels)
        return np.array(levels, float) if len(levels) <= FEW and all(plain) else None

    def largest_of(self, name: str) -> float:
        """The greatest size of those numbers, or 1: a unit in which their squares are finite."""
        scale = self.scale_of(name) if name in self.levels else None
        return 1.0 if scale is None else float(np.abs(scale).max(initial=1))

    def kind_of(self, name: str) -> str:
        if name in self.levels:
            return "yes or no" if len(self.levels[name]) == 2 else "category"
        return "count" if name in self.counts else "number"

    def __str__(self) -> str:
        if self.names == self.numbers:
            return list_names(self.numbers)
        plurals = {"number": "numbers", "count": "counts", "category": "categories"}
        found: dict[str, list[str]] = {}
        for name in self.order:
            found.setdefault(self.kind_of(name), []).append(name)
        return "; ".join(
            f"{list_names(names)} as {plurals.get(kind, kind)}" for kind, names in found.items()
        )

    def stored(self) -> dict[str, Any]:
        found = {"column": np.array(self.numbers, str), **self.units._asdict()}
        found["other_column"] = found["column"]
        if others := self.names[len(self.numbers) :]:
            sizes = [len(self.levels.get(name, ())) for name in others]
            found |= {"fitted_column": self.order, "discrete_column": others, "n_levels": sizes}
        return found | ({"level": np.concatenate([*self.levels.values()])} if self.levels else {})

    @classmethod
    def open(cls, group: Any) -> "Kinds":
        def listed(name: str) -> list[Any]:
            return group[name].to_numpy().tolist() if name in group.variables else []

        sizes = dict(zip(listed("discrete_column"), listed("n_levels"), strict=True))
        every = iter(listed("level"))
        levels = {name: [next(every) for _ in range(size)] for name, size in sizes.items() if size}
        numbers, counts = listed("column"), [name for name in sizes if name not in levels]
        return cls(listed("fitted_column") or numbers, numbers, levels, counts, Units.stored(group))

    @property
    def all_units(self) -> Units:
        """Which leave categories and counts as they are."""
        return self.units.padded(len(self.names))

    def read(self, data: Any) -> Measurements:
        """New rows. A column of text that they lack counts as empty."""
        table = read_columns(data, self.numeric)[0]
        values = np.full((len(table), len(self.names)), np.nan, order="F")
        for i, name in enumerate(self.names):
            if name in table and name in self.levels:
                values[:, i] = _number_categories(table, name, self.levels[name])
            elif name in table:
                values[:, i] = (
                    read_counts(table, name) if name in self.counts else table.numbers(name)
                )
        if absent := [repr(name) for name in self.order if name not in table]:
            if len(absent) == len(self.order):
                raise InputError(
                    f"{table.name}: has none of the fit's columns, {list_names(absent)}"
                )
            warn(f"{table.name}: has no column {list_names(absent)}, whose cells count as empty")
        return Measurements(table, self.names, values)

    def frame(self, standard: np.ndarray) -> pd.DataFrame:
        """Values that have no empty cell, as the user would write them."""
        values, found = standard * self.all_units.spread + self.all_units.center, {}
        for name, column in zip(self.names, values.T, strict=True):
            found[name] = column if name in self.numbers else column.astype(np.int64)
            if name in self.levels:
                scale = self.scale_of(name)
                if scale is not None and not (scale % 1).any():
                    scale = scale.astype(np.int64)
                found[name] = (np.array(self.levels[name]) if scale is None else scale)[found[name]]
        return pd.DataFrame(found)[self.order]


def read_counts(table: Table, name: str) -> np.ndarray:
    values = table.numbers(name)
    faults: Mapping[str, np.ndarray] = {
        "is negative, so it is no count": values < 0,
        "is not a whole number, so it is no count": values % 1 > 0,
        f"is past the largest count, {LARGEST_COUNT:,}": values > LARGEST_COUNT,
    }
    for cause, bad in faults.items():
        if (row := first_true(bad)) is not None:
            raise InputError(f"{table.place(row)}, column {name!r}: {values[row]:.10g} {cause}")
    return values


def read_categories(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's number among the column's categories, or NaN; and those categories."""
    labels = table.labels(name)
    unanswered = np.asarray(labels.categories.str.lower().isin(_NO_ANSWER))
    if unanswered.any():
        spelled = list_names(list(map(repr, labels.categories[unanswered])))
        warn(f"{table.name}: {spelled} in the column '{name}' is taken for an empty cell")
    kept = ~unanswered & (labels.categories != "")
    # What looks the same is the same, however an accent or a space is encoded.
    alike = labels.categories.str.normalize("NFC").str.replace("\xa0", " ")
    numbers, levels = pd.factorize(alike.where(kept))
    return np.where(kept, numbers, np.nan)[labels.codes], list(levels)


def warn_of_alike(table: str, name: str, levels: list[str]) -> None:
    loose = pd.Index(list(map(_loosely, levels)))
    if alike := [repr(one) for one in itertools.compress(levels, loose.duplicated(False))]:
        warn(f"{table}: {list_names(alike, 6)} in the column '{name}' are different categories")


def spell(number: float) -> str:
    """As a category. Seven digits are what float32 and float64 agree on."""
    return f"{number + 0.0:.0f}" if number % 1 == 0 else f"{number:.7g}"


def _loosely(label: str) -> str:
    """What `1` and `1.0`, or `True` and `TRUE`, have in common."""
    if not is_number(label):
        return label.casefold()
    return spell(float(label.replace(",", ".").replace("−", "-")))


def _number_categories(table: Table, name: str, levels: list[str]) -> np.ndarray:
    codes, seen = read_categories(table, name)
    exact, loose = (
        {spelled(one): i for i, one in enumerate(levels)} for spelled in (str, _loosely)
    )
    numbers = [exact.get(one, loose.get(_loosely(one), len(levels))) for one in seen]
    found = np.array([*numbers, np.nan])[np.nan_to_num(codes, nan=-1).astype(np.int64)]
    if new := [repr(one) for one, i in zip(seen, numbers, strict=True) if i == len(levels)]:
        warn(
            f"{table.name}: the fit has not seen {list_names(new, 5)} in the column '{name}', "
            f"which gets a small probability in {count((found == len(levels)).sum(), 'row')}"
        )
    return found
