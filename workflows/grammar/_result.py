"""A fitted grammar."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from franchise._core import result
from franchise._core.verdict import Terms
from franchise._formats.outputs import write_lines
from franchise._formats.prose import count, tabulate
from franchise.grammar._context import RESERVED, Context
from franchise.grammar._export import pcfg
from franchise.grammar._parser import Parser
from franchise.grammar._schema import COMPONENTS
from franchise.grammar._trees import bracket_f1, read_sentences, read_trees
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import unpool


class Fit(result.Fit[list[str]]):
    """A treebank's symbols, each split into subsymbols.

    `predict` gives a bracketed tree for each sentence: a line of a file, a string or a list of
    tokens. `score` is the F1 of labeled brackets, from 0 to 100, when some trees' words are parsed.

    Example:
        >>> fit = franchise.grammar.fit("trees.txt.gz")
        >>> [tree] = fit.predict(["The mice were born without tails ."])
    """

    _terms = Terms("word", "distinct subsymbol", "most_subsymbols", "the plain grammar")
    _needs: ClassVar = {
        "components": tuple(name for name in COMPONENTS if not name.startswith("context_")),
        "summary": ("subsymbol", "label", "size", "head_word", "examples"),
    }

    def _predict(self, data: Any, pool: Pool) -> list[str]:
        return list(map(str, self._parser.parse_all(read_sentences(data), pool)))

    def _score(self, data: Any, pool: Pool) -> float:
        trees = read_trees(data)
        return bracket_f1(trees, self._parser.parse_all([tree.words() for tree in trees], pool))

    @functools.cached_property
    def _parser(self) -> Parser:
        return Parser(self.tree["constant_data"], self.tree["components"])

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        write_lines((f"{tree}\n" for tree in self.predict(inputs, **options)), output)

    def _symbols(self) -> pd.DataFrame:
        table = self.tree["summary"].to_dataset().to_dataframe()
        distinct = {"distinct": ("variant", "nunique")} if "variant" in table else {}
        found = table.groupby("label").agg(
            nodes=("size", "sum"), subsymbols=("size", "size"), **distinct
        )
        found = found.rename_axis("symbol")
        return found.sort_values("nodes", ascending=False, kind="stable").reset_index()

    def _findings(self) -> list[str]:
        symbols, words = self._symbols(), self.tree["constant_data"]["tagged_count"].sum().item()
        return [
            f"{count(symbols['subsymbols'].sum(), 'subsymbol')} of "
            f"{count(len(symbols), 'symbol')}, "
            f"from trees of {count(words, 'word')}.",
            "A symbol with @ is the beginning of a longer phrase. The most frequent:",
            tabulate(symbols),
            self._describe_context(),
        ]

    def _describe_context(self) -> str:
        if not (context := Context.restore(self.tree["components"])):
            return "It parses without word context, by the grammar alone."
        return (
            "It parses with word context: a network, trained apart from the grammar, scores each "
            f"phrase from {count(len(context.numbers) - len(RESERVED), 'feature')} of words and "
            "their spellings."
        )


def write_pcfg(fit: Fit, path: Path) -> None:
    seen = unpool(fit.tree["components"], ["cell"])[0]["cell"]
    write_lines(pcfg(fit._parser.rules, fit._parser.grammars[1], seen), path)
