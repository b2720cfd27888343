"""A corpus that workers read in parts. The driver sees how often each word is used, and no more."""

import functools
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.checksums import checksum
from franchise._formats.collections import is_collection, partitions_of
from franchise._formats.corpus import corpus
from franchise._formats.corpus.metadata import Columns, as_array, choose_columns
from franchise._formats.corpus.phrases import Candidates
from franchise._formats.corpus.sources import Input, identify, named_texts, text_files
from franchise._formats.corpus.tokenizers import tokenizer
from franchise._formats.corpus.words import Usage, read_stop_words, read_vocabulary
from franchise._formats.tables import partitions, read_chunks, read_table
from franchise._formats.tables.cells import key
from franchise.pipeline.errors import InputError, collected_warnings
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
    checksum: str  # of the counts, names and groups
    phrases: list[str]
    metadata: "Metadata | None"

    def __str__(self) -> str:
        return corpus.describe(len(self.counts), len(self.vocabulary), self.frequency.sum())


class Metadata(NamedTuple):
    columns: list[str]
    cells: Pieces  # (document, column)
    checksum: str


class _Counted(NamedTuple):
    """A partition, in its own words."""

    kind: Any
    size: int
    stored: Deferred
    groups: pd.Categorical | None
    columns: Columns  # with no rows
    cells: Deferred  # theirs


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
    """As `read_training_corpus`, with `phrases`, and each document's `group` and metadata."""
    source, readers, parts = divide_corpus(data, lambda _: bool(options["text_column"]), readers)
    given, column = read_vocabulary(options["vocabulary"]), options["group"]
    own_column = column if options["metadata"] is None else None
    options["tokenizer"] = options["tokenizer"] or "unicode"
    how = {name: options[name] for name in ("text_column", "lines", "tokenizer")}
    phrases = [word for word in given or [] if " " in word and options["phrases"]]
    if options["phrases"] and not given:
        parts = list(map(_lasting, parts))
        phrases = _find_phrases(readers, parts, how, options)
    found, usage = list[_Counted](), None
    count = partial(_count, given, phrases, how, own_column)
    for part, own in filter(None, readers.read(count, parts)):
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
        phrases,
        _gather_metadata(readers, found, options),
    )


def _lasting(part: Any) -> Any:
    """So that it can be read twice."""
    once = isinstance(part, Input) and isinstance(part.items, Iterator)
    return part._replace(items=list(part.items)) if once else part


def _find_phrases(
    readers: Readers, parts: list[Any], how: Mapping[str, Any], options: Mapping[str, Any]
) -> list[str]:
    unset = options["stop_words"] is None
    stop_words = read_stop_words({**options, **corpus.TEXT_DEFAULTS} if unset else options)
    each = filter(None, readers.read(partial(_candidates, stop_words, how), parts))
    return functools.reduce(Candidates.plus, each, Candidates.of([], stop_words)).phrases(
        stop_words
    )


def _candidates(
    stop_words: frozenset[str], how: Mapping[str, Any], _: Scratch, part: Any
) -> Candidates:
    part, tokenize = identify(part, lambda _: bool(how["text_column"])), tokenizer(how["tokenizer"])
    if part.kind not in corpus.TEXT:
        raise InputError(f"{part.name}: is split into words already, and --phrases needs raw text")
    with collected_warnings():  # the counting gives them
        return Candidates.of((tokenize(text) for _, text in named_texts(part, how)), stop_words)


def _count(
    given: list[str] | None,
    phrases: list[str],
    how: Mapping[str, Any],
    column: str | None,
    scratch: Scratch,
    part: Any,
) -> tuple[_Counted, Usage]:
    part = identify(part, lambda _: bool(how["text_column"]))
    read = corpus.read_counts(part, given, how, phrases)
    size, groups, text = read.counts.shape[0], None, how["text_column"] or "text"
    if column:
        groups = corpus.read_metadata(part, size, None, column).labels(column)
    columns = Columns.of(read_chunks(part.items, [text]) if part.kind == "table" else [], text)
    stored = scratch.put((read.counts, read.vocabulary, read.names, read.excerpts))
    metadata = columns.only(slice(0)), scratch.put(columns.cells)
    usage = Usage.of(read.counts, read.vocabulary)
    return _Counted(part.kind, size, stored, groups, *metadata), usage


def _gather_metadata(
    readers: Readers, found: list[_Counted], options: Mapping[str, Any]
) -> Metadata | None:
    """The other columns of a table of texts, and those of `--metadata`, which replace namesakes."""
    edges, given = np.cumsum([0, *(part.size for part in found)]), Columns({}, {})
    if options["metadata"] is not None:
        table = read_table(options["metadata"], list(filter(None, [options["group"]])))
        given = Columns.of(
            [corpus.one_row_each(table, edges[-1])], options["text_column"] or "text"
        )
    if not (names := choose_columns([*(part.columns for part in found), given])):
        return None
    runs = map(slice, edges[:-1], edges[1:])
    calls = [(one.size, one.cells, given.only(run)) for one, run in zip(found, runs, strict=True)]
    sums, pieces = functools.reduce(add, readers.map(partial(_settle_metadata, names), calls))
    return Metadata(names, Pieces.of(pieces).then(as_array), checksum([names, sums]))


def _settle_metadata(
    names: list[str], scratch: Scratch, size: int, own: Deferred, given: Columns
) -> tuple[list[str], list[Piece]]:
    cells = own.get() | given.cells
    columns = tuple(cells.get(key(name), [""] * size) for name in names)
    pieces = put_in_runs(scratch, columns, rows_in_piece(TEXT_WIDTH * len(names)))
    return [checksum(json.dumps(columns))], pieces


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
