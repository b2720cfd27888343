"""Counting words, and choosing which of them count."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus.numbered import Rows
from franchise._formats.corpus.options import LANGUAGES
from franchise._formats.corpus.tokenizers import fold
from franchise._formats.prose import suggest
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError, extra

_GENSIM_ENTRY = re.compile(r"(\d+)\t(.*)\t\d+")  # a number, its word, and the word's documents


def count_words(
    documents: Iterable[Iterable[str]], vocabulary: list[str] | None, fold_case: bool
) -> tuple[sparse.csr_array, list[str]]:
    """Without a vocabulary, it is every word that occurs, in sorted order."""
    numbers = {word: number for number, word in enumerate(vocabulary or [])}
    if fold_case:
        numbers = {fold(word): number for word, number in numbers.items()} | numbers
    rows = Rows(len(vocabulary) if vocabulary else None)
    for tokens in documents:
        counts = Counter(filter(numbers.__contains__, tokens) if vocabulary else tokens)
        rows.add([numbers.setdefault(word, len(numbers)) for word in counts], counts.values())
    if vocabulary:
        return rows.matrix(), vocabulary
    if strays := [word for word in numbers if not isinstance(word, str)]:
        raise InputError(f"tokens should be strings, and {strays[0]!r} is not")
    found = sorted(numbers)
    return rows.matrix()[:, [numbers[word] for word in found]], found


def read_vocabulary(source: Any) -> list[str] | None:
    """From a file, a list, gensim's numbers to words, or scikit-learn's words to numbers."""
    if source is None:
        return None
    words = _lines(source) if isinstance(source, Path) else source
    name, unit = (source, "line") if isinstance(source, Path) else ("the vocabulary", "entry")
    if isinstance(source, Mapping):
        by_word = isinstance(next(iter(source), 0), str)
        words = _by_number([pair[:: -1 if by_word else 1] for pair in source.items()], name)
    elif isinstance(source, Path) and (entries := _gensim_entries(words)):
        words, unit = _by_number(entries, name), "entry"
    words, place = [str(word) for word in words], f"{name}, {unit}"
    seen: dict[str, int] = {}
    for number, word in enumerate(words or [""], 1):
        if not word:
            raise InputError(f"{place} {number}: it is empty, so the words' numbers are in doubt")
        if seen.setdefault(word, number) != number:
            raise InputError(f"{place} {number}: {word!r} is also number {seen[word]}")
    return words


def _gensim_entries(lines: list[str]) -> list[tuple[int, str]]:
    """Of a dictionary that gensim saved as text, under its number of documents. Else none."""
    entries = [_GENSIM_ENTRY.fullmatch(line) for line in lines[lines[0].isdigit() :]]
    return [(int(one[1]), one[2]) for one in entries if one] if all(entries) else []


def _by_number(entries: Sequence[Any], name: object) -> list[str]:
    words = dict(entries)
    if set(words) != set(range(len(entries))):
        raise InputError(f"{name}: its words should be numbered from 0, with no gaps")
    return [words[number] for number in range(len(entries))]


def read_stop_words(options: Mapping[str, Any]) -> frozenset[str]:
    """A file comes before a language of its name, other than English."""
    source = options["stop_words"]
    if source is None or (name := str(source).lower()) == "none":
        return frozenset()
    if name == "english":
        with extra("topics"):
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
        # The library's own English list has too many words that a topic could be about.
        others = [] if options["tokenizer"] == "plain" else _stop_list(name)
        return frozenset(ENGLISH_STOP_WORDS).union(word for word in others if "'" in word)
    if isinstance(source, Path) and name.isalpha() and not source.is_file():
        if name not in LANGUAGES:
            raise InputError(f"{source}: no such file or language{suggest(name, LANGUAGES)}")
        source = _stop_list(name)
    words = " ".join(_lines(source)).split() if isinstance(source, Path) else source
    return frozenset(map(fold, words))


def _stop_list(language: str) -> list[str]:
    with extra("topics"):
        from stop_words import get_stop_words
    return get_stop_words(language)


class Usage(NamedTuple):
    """How often some documents use each word."""

    size: int  # of them
    vocabulary: list[str]
    documents: np.ndarray  # (word,)
    tokens: np.ndarray  # (word,)

    @classmethod
    def of(cls, counts: sparse.csr_array, vocabulary: list[str]) -> "Usage":
        documents = np.bincount(counts.indices, minlength=len(vocabulary))
        return cls(counts.shape[0], vocabulary, documents, counts.sum(0, dtype=np.int64))

    def plus(self, other: "Usage") -> "Usage":
        """The other's new words come last."""
        places = pd.Index(self.vocabulary, object).get_indexer(pd.Index(other.vocabulary, object))
        new = list(itertools.compress(other.vocabulary, places < 0))
        places[places < 0] = len(self.vocabulary) + np.arange(len(new))
        counts = np.pad(self[2:], [(0, 0), (0, len(new))])
        counts[:, places] += other[2:]
        return Usage(self.size + other.size, self.vocabulary + new, *counts)

    def take(self, words: Sequence[int] | np.ndarray) -> "Usage":
        vocabulary = [self.vocabulary[word] for word in words]
        return Usage(self.size, vocabulary, self.documents[words], self.tokens[words])


def choose_words(usage: Usage, options: Mapping[str, Any], name: str) -> np.ndarray:
    """Which words pass the options. If none that occurs does, say which option removed the last."""
    stop_words = read_stop_words(options)
    size, vocabulary, documents, tokens = usage
    passing = {
        "stop_words": np.array([word.lower() not in stop_words for word in vocabulary], bool),
        "min_df": documents >= (options["min_df"] or 0),
        "max_df": documents <= (options["max_df"] or 1) * size,
    }
    chosen = np.ones(len(vocabulary), bool)
    for setting, passes in passing.items():
        chosen &= passes
        if not documents[chosen].any():
            flag = f"--{setting.replace('_', '-')} {options[setting]}"
            raise InputError(f"{name}: no words are left after {flag}")
    if options["max_words"]:
        chosen[np.argsort(-tokens * chosen, kind="stable")[options["max_words"] :]] = False
    return chosen


def _lines(path: Path) -> list[str]:
    with open_text(path) as stream:
        return [line.strip() for line in "".join(stream).rstrip().split("\n")]
