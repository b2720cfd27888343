"""A binary table or a corpus, as the features that each row has."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus.corpus import (
    Corpus,
    read_metadata,
    read_new_corpus,
    read_training_corpus,
)
from franchise._formats.corpus.sources import is_corpus
from franchise._formats.measurements import choose_columns, read_columns
from franchise._formats.prose import count
from franchise._formats.tables import Table
from franchise._formats.tables.cells import is_missing
from franchise.pipeline.errors import InputError, first_true, warn

_WORDS = {"false": 0, "f": 0, "no": 0, "n": 0, "true": 1, "t": 1, "yes": 1, "y": 1}
_EMPTY, _OTHER = 2, 3


class Rows(NamedTuple):
    has: sparse.csr_array  # (row, feature)
    unknown: sparse.csr_array  # likewise, of empty cells
    frame: Callable[[], pd.DataFrame]  # what predictions are added to
    labeled: Callable[[], Table]  # what has the labels


def read_training(data: Any, options: dict[str, Any]) -> tuple[Rows, dict[str, Any]]:
    """With what is needed to read others alike."""
    if is_corpus(data, options, options["label"]):
        if options["columns"]:
            raise InputError("--columns is for a binary table, and this is a corpus")
        options["min_df"] = options["min_df"] or 1  # a rare word may be all that a rare class has
        corpus = read_training_corpus(data, options)
        return _of_corpus(corpus, options["metadata"], options), corpus.stored()
    table, names = read_columns(data, options["columns"], [options["label"]])
    names = names or choose_columns(table, [options["label"]], numeric=False)
    return _of_table(table, names), {"column": names}


def read_new(data: Any, metadata: Any, stored: Any, settings: Mapping[str, Any]) -> Rows:
    if "word" in stored.coords:
        return _of_corpus(read_new_corpus(data, stored, settings), metadata, settings)
    if metadata is not None:
        raise InputError("the fit is of a table, which holds its own labels, so give no metadata")
    return _of_table(*read_columns(data, stored["column"].to_numpy().tolist()))


def _of_corpus(corpus: Corpus, metadata: Any, options: Mapping[str, Any]) -> Rows:
    return Rows(
        corpus.counts > 0,
        sparse.csr_array(corpus.counts.shape, dtype=bool),
        lambda: corpus.frame(options),
        lambda: read_metadata(corpus.source, corpus.counts.shape[0], metadata, options["label"]),
    )


def _of_table(table: Table, names: list[str]) -> Rows:
    cells = np.empty((len(names), len(table)), np.int8)
    for name, column in zip(names, cells, strict=True):
        labels = table.labels(name)
        column[:] = np.array(list(map(_meaning, labels.categories)))[labels.codes]
        if (row := first_true(column == _OTHER)) is not None:
            raise InputError(
                f"{table.place(row)}, column {name!r}: {labels[row]!r:.40} is not 0/1, true/false "
                "or yes/no; --columns chooses the columns"
            )
    has, unknown = (sparse.csr_array(np.equal(cells.T, meaning)) for meaning in (1, _EMPTY))
    return Rows(has, unknown, lambda: table.frame, lambda: table)


def _meaning(cell: str) -> int:
    if re.fullmatch(r"[01](\.0*|,0)?([eE][-+]?0+)?", cell):
        return int(cell[0])
    return _EMPTY if is_missing(cell) else _WORDS.get(cell.lower(), _OTHER)


def known_labels(labels: np.ndarray, table: Table, column: str) -> np.ndarray:
    """The rows that have one."""
    if len(blank := np.flatnonzero(labels == "")) == len(labels):
        raise InputError(f"{table.name}: the column '{column}' is empty")
    if len(blank):
        warn(f"left out {count(len(blank), 'row')} with no label (first: {table.place(blank[0])})")
    return np.flatnonzero(labels != "")
