"""Finding the runs of words that are written together far more often than by chance."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from franchise._formats.corpus.tokenizers import BREAK

FEWEST_DOCUMENTS = 5
LEAST_NPMI = 0.5  # 0 for independent words, and 1 for two that are never apart
MOST_BETWEEN = 2  # stop words, as in "state of the union"


class Candidates(NamedTuple):
    """Runs of one to three words, which start and end with a word that is not a stop word."""

    times: Counter[str]
    documents: Counter[str]

    @classmethod
    def of(cls, documents: Iterable[list[str]], stop_words: frozenset[str]) -> "Candidates":
        found = cls(Counter(), Counter())
        for tokens in documents:
            runs = list(_runs(tokens, stop_words))
            found.times.update(runs)
            found.documents.update(set(runs))
        return found

    def plus(self, other: "Candidates") -> "Candidates":
        """In place."""
        self.times.update(other.times)
        self.documents.update(other.documents)
        return self

    def phrases(self, stop_words: frozenset[str]) -> list[str]:
        """Pairs by their normalized pointwise mutual information, and triples of two such pairs."""
        times = self.times
        total = sum(n for run, n in times.items() if " " not in run)

        def belong(words: list[str]) -> bool:
            if len(words) == 3 and words[1] not in stop_words:
                return belong(words[:2]) and belong(words[1:])
            both, apart = times[" ".join(words)], times[words[0]] * times[words[-1]]
            return math.log(both * total / apart) >= LEAST_NPMI * math.log(total / both)

        common = (run for run, n in self.documents.items() if n >= FEWEST_DOCUMENTS and " " in run)
        return sorted(run for run in common if belong(run.split(" ")))


def _runs(tokens: list[str], stop_words: frozenset[str]) -> Iterator[str]:
    places = [i for i, word in enumerate(tokens) if word != BREAK and word not in stop_words]
    yield from (tokens[i] for i in places)
    for i, j in pairwise(places):
        if j - i <= MOST_BETWEEN + 1 and BREAK not in tokens[i:j] and tokens[i] != tokens[j]:
            yield " ".join(tokens[i : j + 1])
    for i, k in zip(places, places[2:], strict=False):
        if k - i == 2 and len(set(tokens[i : k + 1])) == 3:
            yield " ".join(tokens[i : k + 1])


class Joiner:
    """Joins phrases from the left, the longest first, and takes out the breaks."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self.phrases, self.longest = frozenset(phrases), dict[str, int]()  # by the first word
        for first, *rest in (phrase.split(" ") for phrase in self.phrases):
            self.longest[first] = max(self.longest.get(first, 0), len(rest) + 1)

    def __call__(self, tokens: list[str]) -> list[str]:
        return list(filter(None, self._join(tokens) if self.phrases else tokens))

    def _join(self, tokens: list[str]) -> Iterator[str]:
        at = 0
        while at < len(tokens):
            size = min(self.longest.get(tokens[at], 1), len(tokens) - at)
            while size > 1 and " ".join(tokens[at : at + size]) not in self.phrases:
                size -= 1
            yield " ".join(tokens[at : at + size])
            at += size
