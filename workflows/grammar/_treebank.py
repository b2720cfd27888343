"""Trees as binary rules over numbered symbols, and back.

A node with many children becomes a run of nodes labeled @ and its label. A chain of single children
becomes one rule, from its top to its bottom, which remembers the labels most often between.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from franchise.grammar._lexicon import LEAST, signature
from franchise.grammar._trees import Tree
from franchise.models.grammar.charts import SAME, WORD
from franchise.models.grammar.layout import NOTHING, ROOT, edges_of
from franchise.models.grammar.model import FREE, Forest

LEAST_HEADED = 50  # nodes that a head word needs for a subsymbol of its own

# For a label, the beginnings of the labels that may be its head, and whether the last such is.
HEADS = {
    "NP": (("N", "PRP", "CD", "POS", "QP"), True),
    "NML": (("N",), True),
    "VP": (("TO", "V", "MD"), False),
    "PP": (("IN", "TO", "V", "PP"), False),
    "SBAR": (("IN", "WH", "S"), False),
    "ADJP": (("J", "V", "ADJP"), False),
    "ADVP": (("R", "ADVP"), True),
    **dict.fromkeys(["S", "SINV", "SQ"], (("V", "MD", "S"), False)),
}


class Rules(NamedTuple):
    symbol: list[str]  # the first stands for no child, and the second is the root
    rules: np.ndarray  # (rule, 3)
    text: list[str]  # (rule,): its word or class of words, or the labels that it skips
    rule_count: np.ndarray

    def tree(self, numbers: np.ndarray, words: Sequence[str]) -> Tree:
        """From what `charts.parse` gave."""
        done, remaining = list[Tree](), list(words)
        for number in numbers[numbers != SAME][::-1].tolist():
            if number <= WORD:
                done.append(Tree(self.symbol[WORD - number], [], remaining.pop()))
                continue
            parent, _, right = self.rules[number]
            parts = [done.pop() for _ in range(1 + (right != NOTHING))]
            parts = [
                x for p in parts for x in (p.children if p.label[:1] == "@" and not p.word else [p])
            ]
            for label in reversed(self.text[number].split()):
                parts = [Tree(label, parts)]
            done.append(Tree(self.symbol[parent], parts))
        return done[0]

    def spans(self, forest: Forest) -> list[np.ndarray]:
        """Each tree's rows of (first word, end, lower symbol, upper symbol), without its root.

        The upper symbol is that of the span's unary rule, or NOTHING.
        """
        nodes = np.column_stack([self.rules[forest.rule, 0], forest.left, forest.right])
        return [_spans(tree[:-1].tolist()) for tree in np.split(nodes, forest.edges[1:-1])]


def _spans(nodes: list[list[int]]) -> np.ndarray:
    rows, of_node, words = list[list[int]](), list[list[int]]([[]]), 0
    for symbol, left, right in nodes:
        if right:
            rows.append(row := [of_node[left][0], of_node[right][1], symbol, NOTHING])
        elif left:
            row = of_node[left]
            row[3] = symbol
        else:
            rows.append(row := [words, words + 1, symbol, NOTHING])
            words += 1
        of_node.append(row)
    return np.array(rows)


class Treebank:
    def __init__(self, trees: Sequence[Tree]) -> None:
        self.tagged = Counter((tag.word, tag.label) for tree in trees for tag in tree.tags())
        self._words = Counter[str]()
        for (word, _), times in self.tagged.items():
            self._words[word] += times
        self._symbols: dict[str, int] = {"(": NOTHING, ")": ROOT}  # as no label is spelled
        self._rules: dict[tuple[int, int, int, str], int] = {}
        self._skipped: dict[int, Counter[str]] = defaultdict(Counter)
        self._nodes: list[tuple[int, int, int]] = []
        self._heads: list[str] = []
        lengths = []
        for tree in trees:
            self._first = len(self._nodes)
            top = tree.children[0] if len(tree.children) == 1 else tree._replace(label="@")
            self._add(")", self._walk(top))
            lengths.append(len(self._nodes) - self._first)
        rule, left, right = np.array(self._nodes).T.copy()
        self._forest = Forest(edges_of(np.array(lengths)), rule, left, right, rule)
        root = Counter(tree.label for tree in trees).most_common(1)[0][0]
        text = [key[3] for key in self._rules]
        for number, chains in self._skipped.items():
            text[number] = chains.most_common(1)[0][0]
        parts = np.array([key[:3] for key in self._rules])
        self.rules = Rules(["", root, *list(self._symbols)[2:]], parts, text, np.bincount(rule))

    def forest(self, most: int) -> tuple[Forest, list[list[str]]]:
        """With each symbol's head words, up to `most` of them."""
        symbols = self.rules.rules[self._forest.rule, 0].tolist()
        heads = [list[str]() for _ in self._symbols]
        pairs, owners = list(zip(symbols, self._heads, strict=True)), {}
        for (symbol, word), times in Counter(pairs).most_common() if most else []:
            if times >= LEAST_HEADED and symbol != ROOT and len(heads[symbol]) < most:
                owners[symbol, word] = len(heads[symbol])
                heads[symbol].append(word)
        return self._forest._replace(owned=np.array([owners.get(p, FREE) for p in pairs])), heads

    def _walk(self, tree: Tree) -> tuple[str, int, str]:
        """Add a tree's nodes. Return the label, the number and the head word of its top."""
        if tree.word:
            own = tree.word if self._words[tree.word] >= LEAST else signature(tree.word)
            return self._add(tree.label, text=own, head=tree.word.lower())
        if len(tree.children) == 1:
            chain = [tree.children[0]]
            while len(chain[-1].children) == 1:
                chain.append(chain[-1].children[0])
            node = self._add(tree.label, self._walk(chain.pop()))
            self._skipped[self._nodes[-1][0]][" ".join(link.label for link in chain)] += 1
            return node
        children = list(map(self._walk, tree.children))
        kinds, last = HEADS.get(tree.label, ((), False))
        heads = [i for i, child in enumerate(children) if child[0].startswith(kinds)] or [0]
        head, node = heads[-last], children[0]
        for i, child in enumerate(children[1:], 1):
            label = tree.label if i == len(children) - 1 else f"@{tree.label}"
            node = self._add(label, node, child, head=children[min(head, i)][2])
        return node

    def _add(
        self, label: str, *children: tuple[str, int, str], text: str = "", head: str = ""
    ) -> tuple[str, int, str]:
        left, right = [*children, ("(", 0, ""), ("(", 0, "")][:2]
        a, b, c = (
            self._symbols.setdefault(x, len(self._symbols)) for x in (label, left[0], right[0])
        )
        self._nodes.append(
            (self._rules.setdefault((a, b, c, text), len(self._rules)), left[1], right[1])
        )
        self._heads.append(head or left[2])
        return label, len(self._nodes) - self._first, self._heads[-1]
