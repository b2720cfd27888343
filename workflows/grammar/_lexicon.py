"""How likely each word is under each subsymbol, seen or not.

A word that is rarer than LEAST is fitted as its *signature*, and gets a part of that class's
probability by its own tags. Every word also gets a little under any tag that its spelling suggests.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from franchise.models.grammar.charts import Grammar
from franchise.models.grammar.layout import NOTHING, unravel

LEAST = 3
RARE = 10  # words seen at most so often show what unseen ones are like
GUESS = 0.3  # the pseudo-count of a word's spelling
SHRINKAGE = 4.0  # of a longer suffix's tags toward a shorter one's

_SUFFIX = re.compile(r"(?<=..)(ing|ed|ly|ion|er|est|al|ity|y|s)$")


def signature(word: str) -> str:
    """With brackets, which no word has."""
    suffix = _SUFFIX.search(word)
    return f"({shape(word)}{'-' + suffix[1] if suffix else ''})"


def shape(word: str) -> str:
    case = "UPPER" if word.isupper() else "Title" if word[0].isupper() else "lower"
    kind = "sign" if not any(map(str.isalpha, word)) else case
    return kind + "-digit" * any(map(str.isdigit, word)) + "-dash" * ("-" in word)


def _clues(word: str) -> list[str]:
    return [f"{shape(word)} {word.lower()[len(word) - n :]}" for n in range(min(len(word), 5))]


class Lexicon:
    def __init__(
        self, tagged: Iterable[tuple[str, int, int]], symbols: int, texts: Sequence[str]
    ) -> None:
        """From (word, tag, times) counts, and each rule's text."""
        self.symbols, self.seen = symbols, dict[str, dict[int, int]]()
        for word, tag, times in tagged:
            self.seen.setdefault(word, {})[tag] = times
        self.totals, self.clues = np.zeros(symbols), defaultdict[str, np.ndarray](self._none)
        self.classes = defaultdict[str, np.ndarray](self._none)
        for word, tags in self.seen.items():
            own = self._tags(word)
            self.totals += own
            if (size := sum(tags.values())) < LEAST:
                self.classes[signature(word)] += own
            for clue in ["", *_clues(word)] if size <= RARE else []:
                self.clues[clue] += own / size
        self.terminals = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        self.terminal = np.array([self.terminals[text] for text in texts])

    def _none(self) -> np.ndarray:
        return np.zeros(self.symbols)

    def _tags(self, word: str) -> np.ndarray:
        found, tags = self._none(), self.seen.get(word, {})
        found[list(tags)] = list(tags.values())
        return found

    def table(self, grammar: Grammar) -> sparse.csr_array:
        """(terminal, subsymbol) probabilities, with a last row for a terminal never seen."""
        layout, weights = grammar
        rule, parent = layout.row_parents()
        rows = np.flatnonzero(layout.rules[rule, 1] == NOTHING)
        values = weights[layout.cells[rule[rows]] + rows - layout.rows[rule[rows]]]
        size = len(self.terminals) + 1, layout.subsymbols[-1]
        return sparse.csr_array((values, (self.terminal[rule[rows]], parent[rows])), size)

    def fits(
        self, words: Sequence[str], grammars: Sequence[Grammar], tables: Sequence[sparse.csr_array]
    ) -> list[np.ndarray]:
        """(word, subsymbol) likelihoods in each grammar."""
        words = [
            w.lower() if w not in self.seen and w.lower() in self.seen and w.isupper() else w
            for w in words
        ]
        kinds, extra = list(map(signature, words)), np.array(list(map(self._pseudo_counts, words)))
        own, shared = ([self.terminals.get(text, -1) for text in texts] for texts in (words, kinds))
        sizes = np.array([self.classes.get(kind, self._none()) for kind in kinds])
        shares, plain = extra / sizes.clip(1), extra / self.totals.clip(1) * (sizes == 0)
        found = []
        for grammar, table in zip(grammars, tables, strict=True):
            tag = unravel(grammar.layout.subsymbols)[0]
            found.append(
                table[own].toarray() + table[shared].toarray() * shares[:, tag] + plain[:, tag]
            )
        return found

    def _pseudo_counts(self, word: str) -> np.ndarray:
        guess = self.totals / self.totals.sum()
        for clue in filter(self.clues.__contains__, ["", *_clues(word)]):
            guess = (self.clues[clue] + SHRINKAGE * guess) / (self.clues[clue].sum() + SHRINKAGE)
        if word.lower() != word and word.lower() in self.seen:
            guess = (guess + self._tags(word.lower()) / sum(self.seen[word.lower()].values())) / 2
        own = self._tags(word)
        return own * (own.sum() < LEAST) + GUESS * guess

    def likeliest(self, word: str) -> int:
        return int((self._tags(word) + self._pseudo_counts(word)).argmax())
