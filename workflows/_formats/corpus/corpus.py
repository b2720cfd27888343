"""A corpus as word counts: read to be fitted, or in the words of an earlier fit."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus import numbered, words
from franchise._formats.corpus.sources import Input, has_column, identify, named_texts
from franchise._formats.prose import count
from franchise._formats.tables import Table, read_chunks, read_table
from franchise.pipeline.errors import InputError, first_true, warn

EXCERPT = 240  # characters


class Corpus(NamedTuple):
    source: Input
    counts: sparse.csr_array  # (document, word)
    vocabulary: list[str]
    counted: np.ndarray  # (word,): False for a word of a given vocabulary that options leave out
    names: list[str]  # empty if the documents have only numbers
    excerpts: list[str]  # empty if there was no text

    def labels(self) -> np.ndarray:
        return np.array(self.names, object) if self.names else np.arange(self.counts.shape[0])

    def frame(self, options: Mapping[str, Any]) -> pd.DataFrame:
        """What predictions are added to: the table of texts, or else the documents' names."""
        if self.source.kind == "table":
            return read_table(self.source.items, [options["text_column"] or "text"]).frame
        return pd.DataFrame({"document": self.labels()})

    def content(self) -> tuple[Any, ...]:
        counts = self.counts
        return counts.indptr, counts.indices, counts.data, self.vocabulary, self.names

    def stored(self) -> dict[str, Any]:
        """The variables of `_core.variables.WORDS`."""
        return {"word": self.vocabulary, "counted": self.counted}

    def __str__(self) -> str:
        (documents, words), tokens = self.counts.shape, self.counts.sum()
        return f"{count(documents, 'document')}: {count(tokens, 'token')} of {count(words, 'word')}"


def read_training_corpus(data: Any, options: dict[str, Any]) -> Corpus:
    """Choose the words, and fill in `options` with the defaults that chose them."""
    source = identify(data, lambda _: bool(options["text_column"]))
    given = words.read_vocabulary(options["vocabulary"])
    corpus = _read(source, given, options)
    documents = corpus.counts.shape[0]
    if not corpus.counts.nnz:
        raise InputError(f"{source.name}: has no words{' of the vocabulary' if given else ''}")
    if corpus.excerpts and not given:
        defaults = {"stop_words": "english", "min_df": 1 + (documents >= 100), "max_words": 50_000}
        options |= {name: value for name, value in defaults.items() if options[name] is None}
    if source.kind == "files" and documents == 1:
        warn(f"{source.name} is one document; use --lines if each of its lines is one")
    chosen = words.choose_words(corpus.counts, corpus.vocabulary, options, source.name)
    if given or source.kind in ("count files", "bags", "matrix"):
        return _keep(corpus, chosen)
    vocabulary = [word for word, kept in zip(corpus.vocabulary, chosen, strict=True) if kept]
    return _keep(
        corpus._replace(counts=corpus.counts[:, chosen], vocabulary=vocabulary), chosen[chosen]
    )


def read_new_corpus(data: Any, stored: Any, options: Mapping[str, Any]) -> Corpus:
    """New data need not be of the fit's kind, so a file is a table only if it has the column."""
    source = identify(data, lambda path: has_column(path, options["text_column"]))
    vocabulary, counted = stored["word"].to_numpy().tolist(), stored["counted"].to_numpy()
    return _keep(_read(source, vocabulary, options), counted)


def read_metadata(corpus: Corpus, source: Any, column: str) -> Table:
    """A column with a row for each document, from the metadata or else from the table of texts."""
    if source is None and corpus.source.kind != "table":
        raise InputError(
            f"the column '{column}' needs --metadata, a table with a row for each document"
        )
    chunks = read_chunks(corpus.source.items if source is None else source, [column])
    table, documents = Table.column_of(chunks, column), corpus.counts.shape[0]
    if len(table) > documents:
        raise InputError(
            f"{table.place(documents)}: more rows of metadata than the "
            f"{count(documents, 'document')}"
        )
    if len(table) < documents:
        raise InputError(
            f"{table.place(len(table) - 1)}: the metadata ends after {count(len(table), 'row')}, "
            f"but there are {count(documents, 'document')}"
        )
    return table


def _read(source: Input, vocabulary: list[str] | None, options: Mapping[str, Any]) -> Corpus:
    names: list[str] = []
    excerpts: list[str] = []

    def tokenized() -> Iterator[list[str]]:
        tokenize = words.tokenizer()
        for name, text in named_texts(source, options):
            names.extend([name] if name else [])
            excerpts.append(_excerpt(text))
            yield tokenize(text)

    if source.kind in ("table", "files", "texts"):
        counts, vocabulary = words.count_words(tokenized(), vocabulary, fold_case=True)
    elif source.kind == "tokens":
        counts, vocabulary = words.count_words(source.items, vocabulary, fold_case=False)
    else:
        counts = _read_numbered(source, len(vocabulary) if vocabulary else None)
        vocabulary = vocabulary or [str(number) for number in range(counts.shape[1])]
    if not counts.shape[0]:
        raise InputError(f"{source.name}: has no documents")
    counts.sum_duplicates()
    counts.eliminate_zeros()
    if (d := first_true(counts.sum(1) > numbered.MOST_TOKENS)) is not None:
        raise InputError(
            f"{source.name}: document {d} has over {numbered.MOST_TOKENS:,} tokens; split it"
        )
    return Corpus(source, counts, vocabulary, np.ones(len(vocabulary), bool), names, excerpts)


def _read_numbered(source: Input, size: int | None) -> sparse.csr_array:
    if source.kind != "count files":
        return (numbered.from_matrix if source.kind == "matrix" else numbered.from_bags)(
            source.items, size
        )
    parts = [read(path, size) for path in source.items if (read := numbered.reader_for(path))]
    for part in parts:
        part.resize(part.shape[0], max(other.shape[1] for other in parts))
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, "csr")


def _keep(corpus: Corpus, counted: np.ndarray) -> Corpus:
    corpus.counts.data *= counted[corpus.counts.indices]
    corpus.counts.eliminate_zeros()
    if len(empty := np.flatnonzero(np.diff(corpus.counts.indptr) == 0)):
        warn(
            f"{count(len(empty), 'document')} with no word of the vocabulary will get the prior "
            f"(first: document {corpus.labels()[empty[0]]} of {corpus.source.name})"
        )
    return corpus._replace(counted=counted)


def _excerpt(text: str) -> str:
    start = " ".join(text[: 4 * EXCERPT].replace("\0", " ").split())
    return start if len(start) <= EXCERPT else f"{start[:EXCERPT]}…"
