"""Themes' prevalence by a column: in each group, against a reference, and over time."""

import numpy as np
import pandas as pd

from franchise._formats.prose import align, count, list_names
from franchise.models.topics.prevalence import Estimate, group_means, line
from franchise.pipeline.errors import InputError, warn
from franchise.topics._columns import Column, read_column
from franchise.topics._themes import Themes

SHOWN = 8


class Prevalence:
    """Without a column, all documents are one group."""

    def __init__(self, themes: Themes, by: str | None, reference: str | None = None) -> None:
        lengths = themes.data["length"].to_numpy()
        if by is None:
            documents = np.flatnonzero(lengths)
            column = Column("corpus", documents, np.zeros_like(documents), ["all"])
        else:
            column = read_column(themes.metadata(), by, lengths, themes.name)
            _check_groups(column, themes.name)
        if len(column.documents) < 2:
            raise InputError(f"{themes.name}: an interval needs two documents that have words")
        self.column, self.reference = column, column.find(reference)
        self.names, self.sizes = themes.table["name"].to_numpy(), np.bincount(column.groups)
        self.shares = themes.token_shares()[:, column.documents]
        self.means = group_means(self.shares, column.groups)
        self.differences = self.means.less(self.reference)
        self.slopes = None if column.times is None else line(self.shares, column.times)

    def table(self) -> pd.DataFrame:
        """A row for each theme and group."""
        theme, group = np.divmod(np.arange(len(self.names) * len(self.sizes)), len(self.sizes))
        other = np.where(group == self.reference, np.nan, 1)
        value, low, high = (x[group, theme] for x in _with_interval(self.means))
        change, least, most = (x[group, theme] * other for x in _with_interval(self.differences))
        columns = {
            "theme": theme,
            "name": self.names[theme],
            "group": np.array(self.column.labels, object)[group],
            "documents": self.sizes[group],
            "prevalence": value,
            "prevalence_low": low.clip(0, 1),
            "prevalence_high": high.clip(0, 1),
            "reference": self.column.labels[self.reference],
            "difference": change,
            "low": least,
            "high": most,
            "differs": (least > 0) | (most < 0),
        }
        if self.slopes:
            slopes = (x[0, theme] for x in _with_interval(self.slopes))
            columns |= zip(("slope", "slope_low", "slope_high"), slopes, strict=True)
        return pd.DataFrame(columns)

    def describe(self) -> str:
        """The clearest trends, or else the clearest differences."""
        table, name = self.table(), self.column.name
        if self.slopes:
            table, columns = table.drop_duplicates("theme"), ["slope", "slope_low", "slope_high"]
            unit = "a year" if self.column.dated else f"for each unit of {name}"
            what, heading = f"trends over {name}", f"points {unit}"
        else:
            table, columns = table.dropna(subset="difference"), ["difference", "low", "high"]
            what, heading = f"differences from {table['reference'].iloc[0]}", "points"
        value, low, high = (100 * table[column].to_numpy() for column in columns)
        clear = np.flatnonzero((low > 0) | (high < 0))
        said = f"Of {len(table):,} {what}, {len(clear):,} have a 95% interval that excludes 0."
        rows = [["theme", "name", "" if self.slopes else name, heading, "interval"]]
        for i in sorted(clear, key=lambda i: (high[i] - low[i]) / abs(value[i]))[:SHOWN]:
            row, interval = table.iloc[i], f"{low[i]:+.2g} to {high[i]:+.2g}"
            group = "" if self.slopes else row["group"]
            rows.append([str(row["theme"]), row["name"], group, f"{value[i]:+.2g}", interval])
        return f"{said} The clearest:\n\n{align(rows, '><<>>')}" if rows[1:] else said


def _with_interval(estimate: Estimate) -> tuple[np.ndarray, ...]:
    return estimate.value, *estimate.interval()


def _check_groups(column: Column, result: str) -> None:
    sizes, place = np.bincount(column.groups), f"{result}: the column '{column.name}'"
    if len(sizes) < 2:
        raise InputError(
            f"{place} has {count(len(sizes), 'value')}, so there is nothing to compare"
        )
    if sizes.max() < 2:
        raise InputError(f"{place} puts each document in a group of its own; choose another")
    if lone := [repr(column.labels[group]) for group in np.flatnonzero(sizes == 1)]:
        warn(
            f"a group of one document takes its interval from the spread within the others: "
            f"{list_names(lone, 5)}"
        )
