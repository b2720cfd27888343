"""Telling what kind of corpus the input is, and going through its documents one at a time."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus import numbered
from franchise._formats.folders import files_in, mostly, names_a_file
from franchise._formats.tables import read_chunks
from franchise._formats.tables.partitions import is_table
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError, collected_warnings

Kind = Literal["table", "files", "texts", "tokens", "count files", "bags", "matrix"]


class Input(NamedTuple):
    kind: Kind
    items: Any  # paths and DataFrames, documents, or a matrix
    name: str


def is_corpus(data: Any, options: Mapping[str, Any], column: str) -> bool:
    """For a job that takes a table too. One whose column `text` holds sentences is a corpus."""
    if any(options[name] is not None for name in ("text_column", "vocabulary", "metadata")):
        return True
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike):
        path = Path(first)
        if not mostly(path, is_table) if path.is_dir() else numbered.reader_for(path):
            return True
    elif not isinstance(first, pd.DataFrame):
        return False
    with collected_warnings():  # the reading itself gives them
        table = next(read_chunks(first, [column]))
    texts = table.texts("text")[:100] if "text" in table else []
    sentences = sum(" " in text.strip() for text in texts) > len(texts) / 2
    return sentences and not options["columns"]


def identify(data: Any, tabular: Callable[[Path], bool]) -> Input:
    """`tabular` says whether a path whose name does not show it is a table all the same."""
    if isinstance(data, Input):
        return data
    if sparse.issparse(data) or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf"):
        return Input("matrix", data, "the matrix")
    if isinstance(data, str | os.PathLike):
        return _identify_paths([Path(data)], tabular)
    if isinstance(data, pd.DataFrame):
        return Input("table", [data], "the DataFrame")
    if isinstance(data, pd.Series) and not data.map(lambda cell: isinstance(cell, list)).any():
        return Input("texts", data.astype("string").fillna(""), "the Series")
    if not isinstance(data, Iterable):
        raise InputError(f"a corpus cannot be read from {type(data).__name__}")
    head, items = [], iter(data)
    for first in items:
        head.append(first)
        if not hasattr(first, "__len__") or len(first):
            break
    if not head:
        raise InputError("the corpus has no documents")
    return _identify_items(head[-1], itertools.chain(head, items), tabular)


def _identify_items(first: Any, items: Iterator[Any], tabular: Callable[[Path], bool]) -> Input:
    if isinstance(first, pd.DataFrame):
        return Input("table", list(items), "the DataFrames")
    if names_a_file(first):
        return _identify_paths([Path(item) for item in items], tabular)
    if isinstance(first, str):
        return Input("texts", items, "the texts")
    if not isinstance(first, Iterable):
        raise InputError(f"a document should be text, tokens or (word, count) pairs, not {first!r}")
    return Input(
        "tokens" if isinstance(next(iter(first), ""), str) else "bags", items, "the corpus"
    )


def _identify_paths(paths: list[Path], tabular: Callable[[Path], bool]) -> Input:
    kinds = [_kind_of(path, tabular) for path in paths]
    for path, kind in zip(paths, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"{path}: is not of the same kind as {paths[0]}, so they cannot be one corpus"
            )
    name = f"{paths[0]}{' and the other inputs' * (len(paths) > 1)}"
    if kinds[0] == "count files":
        listed = (
            files_in(p, "count files", numbered.is_named) if p.is_dir() else [p] for p in paths
        )
        paths = list(itertools.chain(*listed))
    return Input(kinds[0], paths, name)


def _kind_of(path: Path, tabular: Callable[[Path], bool]) -> Kind:
    if path.is_dir() and mostly(path, numbered.is_named):
        return "count files"
    if path.is_dir():
        return "table" if mostly(path, is_table) or tabular(path) else "files"
    if is_table(path):
        return "table"
    if numbered.reader_for(path):
        return "count files"
    return "table" if tabular(path) else "files"


def has_column(path: Path, column: str | None) -> bool:
    with suppress(InputError), collected_warnings():
        return column is not None and column in next(read_chunks(path, [column]))
    return False


def named_texts(source: Input, options: Mapping[str, Any]) -> Iterator[tuple[str | None, str]]:
    """Each document's name, if it has one, and its text."""
    if source.kind == "table":
        column = options["text_column"] or "text"
        for table in read_chunks(source.items, [column]):
            yield from zip(itertools.repeat(None), table.texts(column))
    elif source.kind == "files":
        for name, path in text_files(source.items):
            with open_text(path) as stream:
                if options["lines"]:
                    yield from ((f"{name}:{n}", line) for n, line in enumerate(stream, 1))
                else:
                    yield name, "".join(stream)
    else:
        for number, text in enumerate(source.items):
            if not isinstance(text, str):
                raise InputError(f"document {number}: expected text, not {text!r:.60}")
            yield None, text


def text_files(paths: Sequence[Path | tuple[str, Path]]) -> Iterator[tuple[str, Path]]:
    """Each with its document's name, unless it has that already."""
    for path in paths:
        if isinstance(path, tuple) or not path.is_dir():
            yield path if isinstance(path, tuple) else (path.name, path)
            continue
        prefix = Path(path.resolve().name if len(paths) > 1 else "")
        for file in files_in(path, "files"):
            yield (prefix / file.relative_to(path)).as_posix(), file
