"""A table as sequences of steps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.checksums import checksum
from franchise._formats.measurements import (
    Units,
    choose_columns,
    informative,
    numbers_of,
    read_columns,
    read_groups,
)
from franchise._formats.tables import Table
from franchise.models.hmm.emissions import Steps
from franchise.pipeline.errors import InputError, warn

MOST_SYMBOLS = 100_000


class Sequences(NamedTuple):
    table: Table
    steps: Steps
    order: np.ndarray  # (step,): its row
    log_jacobian: float  # of all the steps


def read_training(data: Any, options: dict[str, Any]) -> tuple[Sequences, dict[str, Any], str]:
    """With what is needed to read others alike, and a checksum. The emission goes in `options`."""
    taken = [options["sequence"]]
    table, names = read_columns(data, options["columns"], taken)
    every = names or choose_columns(table, taken, numeric=False)
    if options["emission"] is None:
        options["emission"] = "gaussian" if any(map(table.looks_numeric, every)) else "categorical"
    if options["emission"] != "categorical":
        found = informative(numbers_of(table, names or choose_columns(table, taken)))
        stored = {"column": found.names, **Units.of(found.values)._asdict()}
        read = _arrange(table, stored, options["sequence"], found.values)
        return read, stored, checksum((found.values.T, found.names, read.order, read.steps.begins))
    symbols = [[*table.labels(name).categories.drop("", errors="ignore"), ""] for name in every]
    for name, own in zip(every, symbols, strict=True):
        if not 0 < len(own) - 1 <= MOST_SYMBOLS:
            raise InputError(
                f"{table.name}: the column '{name}' has {len(own) - 1:,} symbols; it should have "
                f"from 1 to {MOST_SYMBOLS:,}"
            )
    stored = {
        "column": every,
        "symbol": np.concatenate(symbols),
        "n_symbols": list(map(len, symbols)),
    }
    read = _arrange(table, stored, options["sequence"])
    return read, stored, checksum((read.steps, read.order, stored))


def read_new(data: Any, stored: Mapping[str, np.ndarray], sequence: str | None) -> Sequences:
    table, names = read_columns(data, stored["column"].tolist())
    values = None if "symbol" in stored else numbers_of(table, names).values
    if sequence and sequence not in table:
        warn(f"{table.name}: has no column '{sequence}', so its rows are one sequence")
        sequence = None
    return _arrange(table, stored, sequence, values)


def symbol_edges(stored: Mapping[str, Any]) -> np.ndarray:
    return np.append(0, np.cumsum(stored.get("n_symbols", []), dtype=np.int64))


def _arrange(
    table: Table, stored: Mapping[str, Any], sequence: Any, values: Any = None
) -> Sequences:
    groups = read_groups(table, sequence)[1]
    order, log_jacobian = np.argsort(groups, kind="stable"), 0.0
    if values is None:
        values = _number_symbols(table, stored["column"], stored["symbol"], symbol_edges(stored))
    else:
        units = Units(stored["center"], stored["spread"])
        values, log_jacobian = units.standardize(values), float(units.log_jacobian(values).sum())
    return Sequences(
        table, Steps(values[order], np.diff(groups[order], prepend=-1) > 0), order, log_jacobian
    )


def _number_symbols(table: Table, names: Sequence[str], symbols: Any, edges: Any) -> np.ndarray:
    columns = []
    for name, first, end in zip(names, edges, edges[1:], strict=False):
        labels = table.labels(name)
        known = pd.Index(symbols[first:end]).get_indexer(labels.categories) % (end - first)
        columns.append(np.where(labels.categories == "", -1, first + known)[labels.codes])
    return np.column_stack(columns)
