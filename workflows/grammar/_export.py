"""One draw's grammar, as text that `nltk.PCFG.fromstring` reads."""

import re
from collections.abc import Iterator

import numpy as np

from franchise.grammar._treebank import Rules
from franchise.models.grammar.charts import Grammar
from franchise.models.grammar.layout import NOTHING, ROOT, unravel

LEAST = 1e-4  # the probability of a rule that no node has


def pcfg(rules: Rules, grammar: Grammar, seen: np.ndarray) -> Iterator[str]:
    """Lines. `seen` are the cells that some node has."""
    layout, weights = grammar
    cells = np.union1d(seen, np.flatnonzero(weights > LEAST))
    rule, parts = layout.parts(cells)
    parts += layout.subsymbols[layout.rules[rule]]
    names = [
        f"{_name(rules.symbol[s])}^{x}" for s, x in zip(*unravel(layout.subsymbols), strict=True)
    ]
    names[NOTHING], names[ROOT] = "", "ROOT"
    chances = weights[cells] / np.bincount(parts[:, 0], weights[cells])[parts[:, 0]]
    for i in np.lexsort([-chances, parts[:, 0]]):
        parent, left, right = (names[part] for part in parts[i])
        children = f"{left} {right}".strip() or _quote(rules.text[rule[i]])
        yield f"{parent} -> {children} [{chances[i]:.12f}]\n"


def _name(label: str) -> str:
    """NLTK's names are word characters, so any other becomes its code between slashes."""
    return re.sub(r"\W", lambda found: f"/{ord(found[0]):x}/", label)


def _quote(word: str) -> str:
    """NLTK has no escapes, so in a word with both kinds of quote, a double one becomes two."""
    return '"{}"'.format(word.replace('"', "''")) if "'" in word else f"'{word}'"
