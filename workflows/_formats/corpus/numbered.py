"""Corpora whose words are numbers: LDA-C, UCI and Matrix Market files, and arrays in memory."""

import itertools
import re
import warnings
from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError, first_true

MOST_DOCUMENTS = 40_000_000
MOST_WORDS = 10_000_000
MOST_TOKENS = 16_000_000  # of one document: float32 counts exactly up to here
CHUNK = 200_000  # lines

Line = tuple[int, str]
Reader = Callable[[Path, int | None], sparse.csr_array]

_LDAC_START = re.compile(r"\d+(\s+-?\d+:\S+)+|0")
_LDAC_LINE = re.compile(r"\d++(?:\s++-?\d++:-?\d++(?:\.\d*)?+(?:[eE][-+]?\d+)?+)*+", re.ASCII)


def is_named(path: Path) -> bool:
    """Whether a file's name says that it is one of these."""
    return bool({suffix.lower() for suffix in path.suffixes} & {".mtx", ".mm", ".ldac", ".lda-c"})


def reader_for(path: Path) -> Reader | None:
    """The format that a file's first lines show, if it is one of these."""
    with open_text(path) as stream:
        head = [text for _, text in itertools.islice(_filled(stream), 4)]
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if suffixes & {".mtx", ".mm"} or (head and head[0].lower().startswith("%%matrixmarket")):
        return read_matrix_market
    ldac = bool(head) and all(_LDAC_START.fullmatch(text) for text in head[:1] + head[3:])
    if suffixes & {".ldac", ".lda-c"} or ldac:
        return read_ldac
    uci = len(head) >= 3 and all(text.isdecimal() for text in head[:3])
    return read_uci if uci or path.name.lower().startswith("docword") else None


def read_ldac(path: Path, words: int | None) -> sparse.csr_array:
    """A document a line: its number of entries, then word:count for each, with words from 0."""
    rows = Rows(words)
    with open_text(path) as stream:
        for number, text in _filled(stream):
            place = f"{path}, line {number}"
            if not _LDAC_LINE.fullmatch(text):
                _malformed(place, text, "a number of entries, and then word:count for each")
            kind = float if any(mark in text for mark in ".eE") else np.int64  # which is faster
            numbers = np.fromstring(text.replace(":", " "), kind, sep=" ")
            size, pairs = numbers[0], numbers[1:].reshape(-1, 2)
            if size != len(pairs):
                raise InputError(f"{place}: it announces {size:g} entries, but has {len(pairs)}")
            rows.add_checked(pairs, place)
    return rows.matrix()


def read_uci(path: Path, words: int | None) -> sparse.csr_array:
    """Lines for the numbers of documents, words and entries, then `document word count`, from 1."""
    with open_text(path) as stream:
        lines = _filled(stream)
        header = [int(_numbers(path, [line], 1)[0, 0]) for line in itertools.islice(lines, 3)]
        return _read_entries(path, header, lines, words)


def read_matrix_market(path: Path, words: int | None) -> sparse.csr_array:
    """As UCI, with the three numbers on one line. Documents are rows."""
    with open_text(path) as stream:
        lines = _filled(stream)
        number, banner = next(lines, (1, ""))
        form = r"%%matrixmarket\s+matrix\s+coordinate\s+(integer|real|pattern)\s+general"
        if not (kind := re.fullmatch(form, banner.lower())):
            _malformed(
                f"{path}, line {number}", banner, "%%MatrixMarket matrix coordinate integer general"
            )
        lines = (line for line in lines if not line[1].startswith("%"))
        first = itertools.islice(lines, 1)
        header = [int(size) for line in first for size in _numbers(path, [line], 3)[0]]
        if kind[1] == "pattern":
            lines = ((number, f"{text} 1") for number, text in lines)
        return _read_entries(path, header, lines, words)


def from_matrix(matrix: Any, words: int | None) -> sparse.csr_array:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("the matrix should hold counts, with a row for each document")
    entries = sparse.coo_array(matrix)
    if words is not None and entries.shape[1] != words:
        raise InputError(f"the matrix has {entries.shape[1]:,} columns, for {words:,} words")
    _check(entries.col, entries.data, words, 0, lambda i: f"the matrix, row {entries.row[i]}")
    return sparse.csr_array(entries.astype(np.int32))


def from_bags(bags: Iterable[Any], words: int | None) -> sparse.csr_array:
    """gensim's form: a list of (word number, count) for each document."""
    rows = Rows(words)
    for number, bag in enumerate(bags):
        try:
            pairs = np.array(list(bag), float).reshape(len(bag), 2)
        except (TypeError, ValueError):
            _malformed(f"document {number}", str(bag), "a list of (word number, count)")
        rows.add_checked(pairs, f"document {number}")
    return rows.matrix()


class Rows:
    """A (document, word) matrix, built a document at a time."""

    def __init__(self, words: int | None = None) -> None:
        self.words = words
        self.edges, self.columns, self.counts = array("q", [0]), array("i"), array("i")

    def add(self, columns: Iterable[int], counts: Iterable[int]) -> None:
        self.columns.extend(columns)
        self.counts.extend(counts)
        self.edges.append(len(self.counts))

    def add_checked(self, pairs: np.ndarray, place: str) -> None:
        _check(pairs[:, 0], pairs[:, 1], self.words, 0, lambda _: place)
        self.add(*(array("i", column.astype(np.intc).tobytes()) for column in pairs.T))

    def matrix(self) -> sparse.csr_array:
        counts, columns, edges = map(np.asarray, (self.counts, self.columns, self.edges))
        shape = len(edges) - 1, self.words or int(columns.max(initial=-1)) + 1
        return sparse.csr_array(
            (counts, columns, edges.astype("i4") if edges[-1] < 2**31 else edges), shape
        )


def _read_entries(
    path: Path, header: list[int], lines: Iterator[Line], words: int | None
) -> sparse.csr_array:
    if len(header) < 3 or not (0 <= header[0] <= MOST_DOCUMENTS and 0 <= header[1] <= MOST_WORDS):
        raise InputError(
            f"{path}: its header should give the numbers of documents (up to {MOST_DOCUMENTS:,}), "
            f"words (up to {MOST_WORDS:,}) and entries"
        )
    documents, words, parts = header[0], words or header[1], [np.zeros((0, 3), np.int32)]
    while chunk := list(itertools.islice(lines, CHUNK)):
        entries = _numbers(path, chunk, 3)
        if (i := first_true(~_whole(entries[:, 0], 1, documents))) is not None:
            place = f"{path}, line {chunk[i][0]}"
            raise InputError(f"{place}: document {entries[i, 0]:g} is outside 1 to {documents:,}")
        _check(entries[:, 1], entries[:, 2], words, 1, lambda i: f"{path}, line {chunk[i][0]}")
        parts.append(entries.astype(np.int32))
    row, column, count = np.concatenate(parts).T
    if len(count) != header[2]:
        raise InputError(
            f"{path}: its header announces {header[2]:,} entries, but it has {len(count):,}"
        )
    return sparse.csr_array((count, (row - 1, column - 1)), (documents, words))


def _numbers(path: Path, lines: list[Line], width: int) -> np.ndarray:
    """Parse lines at once, and halve them to find the first that does not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.loadtxt([text for _, text in lines], ndmin=2, comments=None)
        if values.shape[1] == width and np.isfinite(values).all():
            return values
    except ValueError:
        pass
    if len(lines) == 1:
        [(number, text)] = lines
        _malformed(f"{path}, line {number}", text, "three numbers" if width == 3 else "a number")
    half = len(lines) // 2
    return np.vstack([_numbers(path, lines[:half], width), _numbers(path, lines[half:], width)])


def _check(
    word: np.ndarray, count: np.ndarray, words: int | None, first: int, place: Callable[[int], str]
) -> None:
    last = (words or MOST_WORDS) - 1 + first
    if (i := first_true(~_whole(word, first, last))) is not None:
        raise InputError(
            f"{place(i)}: word number {word[i]:.10g} is outside the vocabulary, {first} to {last:,}"
        )
    if (i := first_true(~_whole(count, 0, MOST_TOKENS))) is not None:
        raise InputError(
            f"{place(i)}: the count {count[i]:.10g} is not a whole number from 0 to {MOST_TOKENS:,}"
        )


def _whole(values: np.ndarray, least: int, most: int) -> np.ndarray:
    return (values >= least) & (values <= most) & (values == np.floor(values))


def _filled(stream: Iterable[str]) -> Iterator[Line]:
    return ((number, text) for number, line in enumerate(stream, 1) if (text := line.strip()))


def _malformed(place: str, text: str, expected: str) -> NoReturn:
    raise InputError(f"{place}: expected {expected}, not {text[:60]!r}") from None
