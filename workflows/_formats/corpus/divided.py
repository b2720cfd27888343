"""A corpus that workers read in parts. The driver sees how often each word is used, and no more."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.checksums import checksum
from franchise._formats.collections import is_collection, partitions_of
from franchise._formats.corpus import corpus
from franchise._formats.corpus.sources import Input, identify, text_files
from franchise._formats.corpus.words import Usage, read_vocabulary
from franchise._formats.tables import partitions
from franchise.pipeline.errors import InputError
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs, rows_in_piece
from franchise.pipeline.shards import add, balance
from franchise.pipeline.staging import Deferred, Readers, Scratch

TEXT_WIDTH = 64  # numbers that take as much memory as a document's name and excerpt


class DividedCorpus(NamedTuple):
    source: Input
    readers: Readers
    vocabulary: list[str]
    counted: np.ndarray  # (word,), as a `Corpus` has it
    frequency: np.ndarray  # (word,)
    counts: Pieces  # (document, word)
    lengths: Pieces
    labels: Pieces  # the documents' names or numbers
    excerpts: Pieces | None  # if there was text
    groups: pd.Categorical | None
    checksum: str

    def __str__(self) -> str:
        return corpus.describe(len(self.counts), len(self.vocabulary), self.frequency.sum())


class _Counted(NamedTuple):
    """A partition, in its own words."""

    kind: Any
    size: int
    stored: Deferred
    groups: pd.Categorical | None


def divide_corpus(data: Any, tabular: Any, readers: Readers) -> tuple[Input, Readers, list[Any]]:
    """The whole, those who can read it, and its partitions. `tabular` is as `identify` takes it."""
    if is_collection(data):
        return (
            Input("texts", data, "the Dask collection"),
            readers.for_files([]),
            partitions_of(data),
        )
    source = identify(data, tabular)
    if source.kind == "table":
        readers, parts = partitions.divide(source.items, readers)
    elif source.kind in ("files", "count files"):
        names, paths = zip(*text_files(source.items), strict=True)
        readers = readers.for_files(found := partitions.files_of(paths))
        items: Sequence[Any] = readers.spell(paths)
        items = list(zip(names, items, strict=True)) if source.kind == "files" else items
        parts = [items[run] for run in _runs_of(found)] if found else [items]
    else:
        readers, parts = readers.for_files(None), [source.items]
    return source, readers, [source._replace(items=part) for part in parts]


def _runs_of(paths: Sequence[Path]) -> list[slice]:
    sizes = [path.stat().st_size + 1 for path in paths]
    return balance(sizes, max(sum(sizes) // partitions.LEAST_BYTES, 1))


def read_divided_corpus(data: Any, options: dict[str, Any], readers: Readers) -> DividedCorpus:
    """As `read_training_corpus`, with each document's `group`."""
    source, readers, parts = divide_corpus(data, lambda _: bool(options["text_column"]), readers)
    given, column = read_vocabulary(options["vocabulary"]), options["group"]
    own_column = column if options["metadata"] is None else None
    how = {name: options[name] for name in ("text_column", "lines")}
    found, usage = list[_Counted](), None
    for part, own in filter(None, readers.read(partial(_count, given, how, own_column), parts)):
        found.append(part)
        usage = usage.plus(own) if usage else own
    if usage is None:
        raise InputError(f"{source.name}: has no documents")
    source = source._replace(kind=found[0].kind)
    usage, counted = corpus.choose_vocabulary(source, usage, bool(given), options)

    groups = None
    if own_column:
        groups = pd.api.types.union_categoricals([part.groups for part in found])
    elif column:
        groups = corpus.read_metadata(source, usage.size, options["metadata"], column).labels(
            column
        )
    edges = itertools.pairwise(np.cumsum([0, *(part.size for part in found)]))
    calls = (
        (part.stored, first, None if groups is None else groups[first:end])
        for part, (first, end) in zip(found, edges, strict=True)
    )
    settled = readers.map(partial(_settle, usage.vocabulary, counted), calls)
    sums, empty, firsts, counts, notes = functools.reduce(add, settled)
    if empty:
        corpus.warn_of_empty(empty, firsts[0], source)
    lengths, labels, excerpts = (Pieces.of(notes).then(itemgetter(i)) for i in range(3))
    return DividedCorpus(
        source,
        readers,
        usage.vocabulary,
        counted,
        usage.tokens * counted,
        Pieces.of(counts),
        lengths,
        labels.then(partial(np.array, dtype=object)) if source.kind == "files" else labels,
        excerpts if source.kind in corpus.TEXT else None,
        groups,
        checksum(sums) if sums[1:] else sums[0],
    )


def _count(
    given: list[str] | None, how: Mapping[str, Any], column: str | None, scratch: Scratch, part: Any
) -> tuple[_Counted, Usage]:
    part = identify(part, lambda _: bool(how["text_column"]))
    read = corpus.read_counts(part, given, how)
    size, groups = read.counts.shape[0], None
    if column:
        groups = corpus.read_metadata(part, size, None, column).labels(column)
    stored = scratch.put((read.counts, read.vocabulary, read.names, read.excerpts))
    return _Counted(part.kind, size, stored, groups), Usage.of(read.counts, read.vocabulary)


def _settle(
    vocabulary: list[str],
    counted: np.ndarray,
    scratch: Scratch,
    stored: Deferred,
    first: int,
    groups: pd.Categorical | None,
) -> tuple[list[str], int, list[Any], list[Piece], list[Piece]]:
    """A partition in the fit's words: its checksum, its empty documents, and its pieces."""
    counts, own, names, excerpts = stored.get()
    counts, size = corpus.renumber(counts, own, vocabulary), counts.shape[0]
    empty, labels = corpus.drop_uncounted(counts, counted), names or first + np.arange(size)
    content = counts.indptr, counts.indices, counts.data, vocabulary, names
    notes = counts.sum(1), labels, excerpts or np.zeros(size, bool)
    return (
        [checksum((content, None if groups is None else np.array(groups, object)))],
        len(empty),
        [labels[d] for d in empty[:1]],
        put_in_runs(scratch, counts, rows_in_piece(counts.nnz / size)),
        put_in_runs(scratch, notes, rows_in_piece(TEXT_WIDTH)),
    )
