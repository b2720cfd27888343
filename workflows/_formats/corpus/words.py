"""Splitting text into words, and choosing which words count."""

import functools
import itertools
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.corpus.numbered import Rows
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError, extra


@functools.cache
def tokenizer() -> Callable[[str], list[str]]:
    """scikit-learn's, in lower case, with a pattern that keeps the words of any script whole.

    Its own pattern cuts at combining marks, as in Hindi, and drops words of one ideograph.
    """
    with extra("topics"):
        from sklearn.feature_extraction.text import CountVectorizer

    characters = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    marks = re.escape("".join(c for c in characters if unicodedata.category(c)[0] == "M"))
    return CountVectorizer(
        preprocessor=lambda text: unicodedata.normalize("NFC", text).lower(),
        token_pattern=rf"\w[\w{marks}]+|[\u3400-\u9fff\uac00-\ud7a3]",
    ).build_analyzer()


def count_words(
    documents: Iterable[Iterable[str]], vocabulary: list[str] | None, fold_case: bool
) -> tuple[sparse.csr_array, list[str]]:
    """Without a vocabulary, it is every word that occurs, in sorted order."""
    numbers = {word: number for number, word in enumerate(vocabulary or [])}
    if fold_case:
        numbers = {unicodedata.normalize("NFC", w).lower(): n for w, n in numbers.items()} | numbers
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
    if isinstance(source, Mapping):
        by_number = (
            {v: k for k, v in source.items()} if isinstance(next(iter(source), 0), str) else source
        )
        if set(by_number) != set(range(len(source))):
            raise InputError("the vocabulary: its words should be numbered from 0, with no gaps")
        source = [by_number[number] for number in range(len(source))]
    words = _lines(source) if isinstance(source, Path) else [str(word) for word in source]
    place = f"{source}, line" if isinstance(source, Path) else "the vocabulary, entry"
    seen: dict[str, int] = {}
    for number, word in enumerate(words or [""], 1):
        if not word:
            raise InputError(f"{place} {number}: it is empty, so the words' numbers are in doubt")
        if seen.setdefault(word, number) != number:
            raise InputError(f"{place} {number}: {word!r} is also number {seen[word]}")
    return words


def read_stop_words(source: Any) -> frozenset[str]:
    if source is None or str(source).lower() == "none":
        return frozenset()
    if str(source).lower() == "english":
        with extra("topics"):
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
        return frozenset(ENGLISH_STOP_WORDS)
    words = " ".join(_lines(source)).split() if isinstance(source, Path) else source
    return frozenset(unicodedata.normalize("NFC", word).lower() for word in words)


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
    stop_words = read_stop_words(options["stop_words"])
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
