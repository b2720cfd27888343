"""A table that workers read in parts. The driver sees a sample, and what adds up over the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats import measurements
from franchise._formats.checksums import checksum
from franchise._formats.measurements import Units, read_columns, read_groups
from franchise._formats.tables import Table
from franchise._formats.tables.partitions import divide
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.pieces import Piece, Pieces, put, put_in_runs, rows_in_piece
from franchise.pipeline.staging import Readers, Scratch

SAMPLE_CELLS, FEWEST_CELLS = 500_000, 5_000  # of the whole table, and of a partition


class DividedTable:
    def __init__(self, data: Any, columns: Any, group: str | None, readers: Readers) -> None:
        """`group` is the column that puts the rows in groups, if one does."""
        self.readers, self.partitions = divide(data, readers)
        self.group, self._open = group, partial(read_columns, columns=columns, others=[group])
        cells = max(SAMPLE_CELLS // len(self.partitions), FEWEST_CELLS)
        found = self.readers.read(partial(_sample, self._open, cells), self.partitions)
        if not (samples := list(filter(None, found))):
            raise InputError("the Dask collection has no rows")
        self.sample, self.named = Table.joined(table for table, _ in samples), samples[0][1]
        self.name = self.sample.name
        self._in_memory = self.partitions[0] is data

    def read(self, convert: Callable[[Table], tuple[np.ndarray, Any]]) -> "Converted":
        """`convert` gives a partition's (row, column) values, and anything to say of them."""
        task = partial(_convert, self._open, convert, self.group)
        found = list(filter(None, self.readers.read(task, self.partitions)))
        labels = pd.Index(dict.fromkeys(label for _, own, _ in found for label in own))
        parts = [
            [(part.then(_renumber, labels.get_indexer(own)), size) for part, size in pieces]
            for pieces, own, _ in found
        ]
        return Converted(parts, list(labels), [note for _, _, note in found])

    def scale(
        self, raw: Pieces, width: int, numbers: int, content: Callable[..., Any]
    ) -> tuple[Units, Pieces, str]:
        """Standardize the first so many columns. How the rows lie in files changes nothing.

        Give their units, the rows, and the checksum of `content(values, groups)` as they were.
        """
        runs = raw.in_runs(rows_in_piece(width))
        units = Units.pooled(list(self.readers.apply(partial(_moments, numbers), zip(runs))))
        standard = Pieces.of(
            self.readers.map(partial(_standardize, units.padded(width)), zip(runs))
        )
        return units, standard, self.checksum(raw, content, width)

    def checksum(self, rows: Pieces, content: Callable[..., Any], width: int) -> str:
        """Of `content(values, groups)` for what was in memory or is small, or else run by run."""
        runs = [rows] if self._in_memory else rows.in_runs(rows_in_piece(width))
        calls = ((run, content, len(runs) > 1) for run in runs)
        sums = list(self.readers.apply(_checksum, calls))
        return checksum(sums) if sums[1:] else sums[0]


class Converted(NamedTuple):
    parts: list[list[Piece]]  # of each partition: values, and each row's group
    labels: list[str]
    notes: list[Any]


Opener = Callable[[Any], tuple[Table, list[str]]]


def _sample(open_: Opener, cells: int, _: Scratch, partition: Any) -> tuple[Table, list[str]]:
    with collected_warnings():  # the second reading gives them
        table, named = open_(partition)
    return table.thinned(cells), named


def _convert(
    open_: Opener, convert: Callable[..., Any], group: str | None, scratch: Scratch, partition: Any
) -> tuple[list[Piece], list[str], Any]:
    table = open_(partition)[0]
    (values, note), (labels, groups) = convert(table), read_groups(table, group)
    return put_in_runs(scratch, (values, groups), rows_in_piece(values.shape[1])), labels, note


def _renumber(rows: tuple[np.ndarray, np.ndarray], numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    return rows[0], numbers[rows[1]]


def _moments(numbers: int, run: Pieces) -> np.ndarray:
    return measurements.moments_of(run.get()[0][:, :numbers])


def _standardize(units: Units, scratch: Scratch, run: Pieces) -> Piece:
    values, groups = run.get()
    return put(scratch, (units.standardize(values), groups))


def _checksum(run: Pieces, content: Callable[..., Any], with_groups: bool) -> str:
    rows = run.get()
    return checksum((content(*rows), rows[1]) if with_groups else content(*rows))
