"""Sentences in, trees out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from franchise._formats.prose import count
from franchise.grammar._context import Context
from franchise.grammar._lexicon import Lexicon
from franchise.grammar._treebank import Rules
from franchise.grammar._trees import Tree
from franchise.models.grammar import rules
from franchise.models.grammar.charts import Grammar, Plain, parse
from franchise.models.grammar.layout import ROOT, Layout
from franchise.models.grammar.predictive import plain_weights, restored
from franchise.models.grammar.rules import Counts, Priors
from franchise.pipeline.errors import warn
from franchise.pipeline.pools import Pool, map_tasks
from franchise.pipeline.results import unpool

LONGEST = 150  # tokens
CHUNK = 32  # sentences in a task


class Parser:
    def __init__(self, data: Any, components: Any) -> None:
        """From those groups of a result."""
        symbol, parts, text, times = (data[name].to_numpy() for name in Rules._fields)
        self.rules = Rules(symbol.tolist(), parts, text.tolist(), times)
        tagged = zip(
            *(data[f"tagged_{n}"].to_numpy().tolist() for n in ("word", "tag", "count")),
            strict=True,
        )
        self.lexicon = Lexicon(tagged, len(symbol), self.rules.text)
        plain = plain_weights(parts, times)
        self.grammars = [Grammar(Layout.of(parts, np.ones(len(symbol))), plain)]
        for draw in unpool(components, ["sizes", *Counts._fields, *Priors._fields]):
            layout, priors, counts = restored(parts, draw)
            self.grammars.append(Grammar(layout, rules.weigh(None, layout, priors, counts)))
        self.plain = Plain.of(self.grammars[0])
        self.tables = list(map(self.lexicon.table, self.grammars))
        self.context = Context.restore(components)

    def parse_all(self, sentences: Sequence[list[str]], pool: Pool) -> list[Tree]:
        calls = [(sentences[first : first + CHUNK],) for first in range(0, len(sentences), CHUNK)]
        found = [
            pair for chunk in map_tasks(pool, Parser._parse_chunk, self, calls) for pair in chunk
        ]
        for cause in sorted({cause for _, cause in found} - {""}):
            numbers = [number for number, (_, own) in enumerate(found, 1) if own == cause]
            warn(
                f"{count(len(numbers), 'sentence')} got a flat tree for {cause} (first: number "
                f"{numbers[0]})"
            )
        return [tree for tree, _ in found]

    def _parse_chunk(self, sentences: Sequence[list[str]]) -> list[tuple[Tree, str]]:
        return list(map(self._parse, sentences))

    def _parse(self, words: list[str]) -> tuple[Tree, str]:
        """With the reason, if the tree is flat."""
        if 0 < len(words) <= LONGEST:
            fits = self.lexicon.fits(words, self.grammars, self.tables)
            context = partial(self.context.scores, words) if self.context else None
            if (numbers := parse(self.plain, self.grammars[1:], fits, context)) is not None:
                return self.rules.tree(numbers, words), ""
        tags = [Tree(self.rules.symbol[self.lexicon.likeliest(word)], [], word) for word in words]
        cause = "no parse" if len(words) <= LONGEST else f"over {LONGEST} tokens"
        return Tree(
            self.rules.symbol[ROOT] or "ROOT", tags
        ), f"having {cause if words else 'no tokens'}"
