"""A corpus as word counts: read to be fitted, or in the words of an earlier fit."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus import numbered, words
from franchise._formats.corpus.phrases import Joiner
from franchise._formats.corpus.sources import Input, has_column, identify, named_texts
from franchise._formats.corpus.tokenizers import tokenizer
from franchise._formats.prose import count
from franchise._formats.tables import Table, read_chunks, read_table
from franchise.pipeline.errors import InputError, first_true, warn

EXCERPT = 240  # characters
TEXT = "table", "files", "texts"  # the kinds of input that are split into words
TEXT_DEFAULTS = {"stop_words": "english", "max_words": 50_000}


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
        return describe(self.counts.shape[0], len(self.vocabulary), self.counts.sum())


def describe(documents: int, words: int, tokens: int) -> str:
    return f"{count(documents, 'document')}: {count(tokens, 'token')} of {count(words, 'word')}"


def read_training_corpus(data: Any, options: dict[str, Any]) -> Corpus:
    """Choose the words, and fill in `options` with the defaults that chose them."""
    source = identify(data, lambda _: bool(options["text_column"]))
    given = words.read_vocabulary(options["vocabulary"])
    options["tokenizer"] = options["tokenizer"] or "unicode"
    corpus = read_counts(source, given, options)
    usage = words.Usage.of(corpus.counts, corpus.vocabulary)
    usage, counted = choose_vocabulary(source, usage, bool(given), options)
    counts = renumber(corpus.counts, corpus.vocabulary, usage.vocabulary)
    return _keep(corpus._replace(counts=counts, vocabulary=usage.vocabulary), counted)


def choose_vocabulary(
    source: Input, usage: words.Usage, given: bool, options: dict[str, Any]
) -> tuple[words.Usage, np.ndarray]:
    """The words of a fit, and which of them are counted. Numbered words keep their numbers."""
    if not usage.documents.any():
        raise InputError(f"{source.name}: has no words{' of the vocabulary' if given else ''}")
    if source.kind in TEXT and not given:
        defaults = TEXT_DEFAULTS | {"min_df": 1 + (usage.size >= 100)}
        options |= {name: value for name, value in defaults.items() if options[name] is None}
    if source.kind == "files" and usage.size == 1:
        warn(f"{source.name} is one document; use --lines if each of its lines is one")
    if given or source.kind in ("count files", "bags", "matrix"):
        return usage, words.choose_words(usage, options, source.name)
    usage = usage.take(sorted(range(len(usage.vocabulary)), key=usage.vocabulary.__getitem__))
    chosen = np.flatnonzero(words.choose_words(usage, options, source.name))
    return usage.take(chosen), np.ones(len(chosen), bool)


def renumber(counts: sparse.csr_array, own: list[str], vocabulary: list[str]) -> sparse.csr_array:
    """Counts of the `own` words as counts of a vocabulary, which has them in the same order."""
    if own == vocabulary:
        return counts
    places = pd.Index(vocabulary, object).get_indexer(pd.Index(own, object))
    kept = counts[:, places >= 0]
    columns = places[places >= 0].astype(kept.indices.dtype)[kept.indices]
    return sparse.csr_array((kept.data, columns, kept.indptr), (kept.shape[0], len(vocabulary)))


def read_new_corpus(data: Any, stored: Any, options: Mapping[str, Any]) -> Corpus:
    """New data need not be of the fit's kind, so a file is a table only if it has the column."""
    source = identify(data, lambda path: has_column(path, options["text_column"]))
    vocabulary, counted = stored["word"].to_numpy().tolist(), stored["counted"].to_numpy()
    phrases = stored["phrase"].to_numpy().tolist() if "phrase" in stored.variables else []
    return _keep(read_counts(source, vocabulary, options, phrases), counted)


def read_metadata(corpus: Input, documents: int, source: Any, column: str) -> Table:
    """A column with a row for each document, from the metadata or else from the table of texts."""
    if source is None and corpus.kind != "table":
        raise InputError(
            f"the column '{column}' needs --metadata, a table with a row for each document"
        )
    chunks = read_chunks(corpus.items if source is None else source, [column])
    return one_row_each(Table.column_of(chunks, column), documents)


def one_row_each(table: Table, documents: int) -> Table:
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


def read_counts(
    source: Input,
    vocabulary: list[str] | None,
    options: Mapping[str, Any],
    phrases: Iterable[str] = (),
) -> Corpus:
    names: list[str] = []
    excerpts: list[str] = []

    def tokenized() -> Iterator[list[str]]:
        tokenize, join = tokenizer(options["tokenizer"]), Joiner(phrases)
        for name, text in named_texts(source, options):
            names.extend([name] if name else [])
            excerpts.append(_excerpt(text))
            yield join(tokenize(text))

    if source.kind in TEXT:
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
    if len(empty := drop_uncounted(corpus.counts, counted)):
        warn_of_empty(len(empty), corpus.labels()[empty[0]], corpus.source)
    return corpus._replace(counted=counted)


def drop_uncounted(counts: sparse.csr_array, counted: np.ndarray) -> np.ndarray:
    """In place. Return the documents that have nothing left."""
    counts.data *= counted[counts.indices]
    counts.eliminate_zeros()
    return np.flatnonzero(np.diff(counts.indptr) == 0)


def warn_of_empty(documents: int, first: object, source: Input) -> None:
    warn(
        f"{count(documents, 'document')} with no word of the vocabulary will get the prior "
        f"(first: document {first} of {source.name})"
    )


def _excerpt(text: str) -> str:
    start = " ".join(text[: 4 * EXCERPT].replace("\0", " ").split())
    return start if len(start) <= EXCERPT else f"{start[:EXCERPT]}…"
