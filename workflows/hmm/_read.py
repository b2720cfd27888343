"""A table as sequences of steps."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.divided import DividedTable
from franchise._formats.kinds import read_counts
from franchise._formats.measurements import (
    Units,
    choose_columns,
    numbers_of,
    read_columns,
    read_groups,
)
from franchise._formats.mixed import Frequencies, open_table, read_mixed
from franchise._formats.prose import list_names
from franchise._formats.tables import Table
from franchise.models.hmm.emissions import Steps
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pieces import Piece, Pieces, put, put_in_runs, reorder
from franchise.pipeline.shards import balance
from franchise.pipeline.staging import Readers, Scratch

MOST_SYMBOLS = 100_000
STRETCH = 1 << 17  # steps in a task, unless one sequence has more


class Sequences(NamedTuple):
    table: Table
    steps: Steps
    order: np.ndarray  # (step,): its row
    log_jacobian: float  # of all the steps
    names: list[str]  # of the sequences, if a column names them


class Training(NamedTuple):
    name: str
    readers: Readers
    stored: dict[str, Any]  # what is needed to read other tables alike
    steps: Pieces  # values and beginnings, one sequence after another
    order: Pieces  # each step's row
    place: Pieces  # each row's step
    stretches: list[slice]  # of whole sequences
    sequences: int
    checksum: str
    counts: list[Frequencies]  # of the last columns


def read_training(data: Any, options: dict[str, Any], readers: Readers) -> Training:
    """The emission goes in `options`."""
    taken = [options["sequence"]]
    if options["counts"] and options["emission"] not in (None, "gaussian"):
        raise InputError(
            f"--counts goes with gaussian emissions, and not with {options['emission']}"
        )
    table, counts = open_table(data, options, options["sequence"], readers), list[Frequencies]()
    every = table.named or choose_columns(table.sample, taken, numeric=False)
    if options["emission"] is None:
        numeric = options["counts"] or any(map(table.sample.looks_numeric, every))
        options["emission"] = "gaussian" if numeric else "categorical"
    if options["emission"] == "categorical":
        stored, rows = _read_symbols(table, every)
        digest = table.checksum(rows, partial(_symbol_content, stored), len(every))
    else:
        kinds, _, rows, digest, _, counts = read_mixed(table, options, False, _content)
        stored = {"column": kinds.names, **kinds.all_units._asdict()}
        stored |= {"count_column": kinds.counts} if counts else {}
    readers = table.readers
    order, place, begins, stretches, count = readers.call(_arrange_rows, rows)
    values = reorder(readers, rows.then(itemgetter(0)), order)
    steps = Pieces.of(readers.map(_with_beginnings, zip(values, begins, strict=True)))
    return Training(
        table.name, readers, stored, steps, order, place, stretches, count, digest, counts
    )


def _read_symbols(table: DividedTable, names: list[str]) -> tuple[dict[str, Any], Pieces]:
    parts, _, seen = table.read(partial(_own_symbols, names))
    symbols = [[*sorted(set().union(*own) - {""}), ""] for own in zip(*seen, strict=True)]
    for name, own in zip(names, symbols, strict=True):
        if not 0 < len(own) - 1 <= MOST_SYMBOLS:
            raise InputError(
                f"{table.name}: the column '{name}' has {len(own) - 1:,} symbols; it should have "
                f"from 1 to {MOST_SYMBOLS:,}"
            )
    stored = {
        "column": names,
        "symbol": np.concatenate(symbols),
        "n_symbols": list(map(len, symbols)),
    }
    numbers = (_numbers_of(own, stored["symbol"], symbol_edges(stored)) for own in seen)
    return stored, Pieces.of(
        (part.then(_renumber, own), size)
        for pieces, own in zip(parts, numbers, strict=True)
        for part, size in pieces
    )


def _own_symbols(names: Sequence[str], table: Table) -> tuple[np.ndarray, list[pd.Index]]:
    """(row, column) codes, and what they stand for in each column."""
    empty = pd.Categorical.from_codes(np.zeros(len(table), np.int8), pd.Index([""]))
    labels = [table.labels(name) if name in table else empty for name in names]
    return np.column_stack([one.codes for one in labels]), [one.categories for one in labels]


def _numbers_of(seen: Sequence[pd.Index], symbols: Any, edges: Any) -> list[np.ndarray]:
    """Each column's codes as a fit numbers them. An unknown symbol is its column's last."""
    return [
        np.where(
            own == "", -1, first + pd.Index(symbols[first:end]).get_indexer(own) % (end - first)
        )
        for own, first, end in zip(seen, edges, edges[1:], strict=False)
    ]


def _look_up(numbers: Sequence[np.ndarray], codes: np.ndarray) -> np.ndarray:
    return np.column_stack(list(map(np.take, numbers, codes.T)))


def _renumber(rows: tuple[np.ndarray, ...], numbers: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return _look_up(numbers, rows[0]), rows[1]


def _content(names: list[str], _: list[str], values: np.ndarray, groups: np.ndarray) -> Any:
    return values.T, names, *_in_sequence(groups)


def _symbol_content(stored: dict[str, Any], values: np.ndarray, groups: np.ndarray) -> Any:
    order, begins = _in_sequence(groups)
    return (values[order], begins), order, stored


def _in_sequence(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's row, and whether a sequence begins there."""
    order = np.argsort(groups, kind="stable")
    return order, np.diff(groups[order], prepend=-1) > 0


def _arrange_rows(
    scratch: Scratch, rows: Pieces
) -> tuple[Pieces, Pieces, Pieces, list[slice], int]:
    order, begins = _in_sequence(np.concatenate([piece.get()[1] for piece in rows]))
    edges = np.append(np.flatnonzero(begins), len(order))
    cuts = balance(np.diff(edges), -(-len(order) // STRETCH))
    steps, places, firsts = (
        Pieces.of(put_in_runs(scratch, array, STRETCH))
        for array in (order, np.argsort(order), begins)
    )
    return (
        steps,
        places,
        firsts,
        [slice(edges[c.start], edges[c.stop]) for c in cuts],
        len(edges) - 1,
    )


def _with_beginnings(scratch: Scratch, values: Pieces, begins: Pieces) -> Piece:
    return put(scratch, (values.get(), begins.get()))


def read_new(data: Any, stored: Mapping[str, np.ndarray], sequence: str | None) -> Sequences:
    table, names = read_columns(data, stored["column"].tolist())
    if "symbol" in stored:
        codes, seen = _own_symbols(names, table)
        values = _look_up(_numbers_of(seen, stored["symbol"], symbol_edges(stored)), codes)
        log_jacobian = 0.0
    else:
        for name in stored.get("count_column", ()):
            read_counts(table, name)
        values, units = numbers_of(table, names).values, Units(stored["center"], stored["spread"])
        values, log_jacobian = units.standardize(values), float(units.log_jacobian(values).sum())
    if sequence and sequence not in table:
        warn(f"{table.name}: has no column '{sequence}', so its rows are one sequence")
        sequence = None
    labels, groups = read_groups(table, sequence)
    order, begins = _in_sequence(groups)
    steps = Steps(values[order], begins)
    return Sequences(table, steps, order, log_jacobian, labels if sequence else [])


def describe_emission(kind: str, stored: Mapping[str, Any]) -> str:
    if not (counts := list(stored.get("count_column", ()))):
        return f"{kind} emissions"
    if len(counts) == len(stored["column"]):
        return "negative binomial emissions"
    return f"{kind} emissions, and negative binomial ones for {list_names(counts)}"


def symbol_edges(stored: Mapping[str, Any]) -> np.ndarray:
    return np.append(0, np.cumsum(stored.get("n_symbols", []), dtype=np.int64))
