"""A fitted grammar."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import pandas as pd

from franchise._core import result
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._formats.prose import count, tabulate
from franchise._formats.text import write_lines
from franchise.grammar import _schema
from franchise.grammar._export import pcfg
from franchise.grammar._parser import Parser
from franchise.grammar._trees import bracket_f1, read_sentences, read_trees
from franchise.pipeline.files import check_writable
from franchise.pipeline.results import unpool

if TYPE_CHECKING:
    from distributed import Client


class Fit(result.Fit):
    """A treebank's symbols, each split into subsymbols."""

    _item = "tree"
    _formats: ClassVar = {"pcfg": ()}
    _limited: ClassVar = "most_subsymbols"
    _needs: ClassVar = {
        "components": tuple(_schema.COMPONENTS),
        "constant_data": tuple(_schema.DATA),
        "summary": tuple(_schema.SUMMARY),
    }

    def predict(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> list[str]:
        """A bracketed tree for each sentence: a line of a file, a string or a list of tokens."""
        sentences = read_sentences(data)
        with open_pool(placement, client) as pool:
            return list(map(str, self._parser.parse_all(sentences, pool)))

    def score(self, data: Any) -> float:
        """The F1 of labeled brackets, from 0 to 100, when some trees' words are parsed."""
        trees = read_trees(data)
        with open_pool({}) as pool:
            return bracket_f1(trees, self._parser.parse_all([tree.words() for tree in trees], pool))

    @functools.cached_property
    def _parser(self) -> Parser:
        return Parser(self.tree["constant_data"], self.tree["components"])

    def _predict_into(self, inputs: list[Path], output: Path, **options: Any) -> None:
        check_writable(output)
        write_lines((f"{tree}\n" for tree in self.predict(inputs, **options)), output)

    def _symbols(self) -> pd.DataFrame:
        sizes = self.tree["summary"].to_dataset().to_dataframe().groupby("label")["size"]
        found = sizes.agg(nodes="sum", subsymbols="size").rename_axis("symbol")
        return found.sort_values("nodes", ascending=False, kind="stable").reset_index()

    def _findings(self) -> list[str]:
        symbols, words = self._symbols(), self.tree["constant_data"]["tagged_count"].sum().item()
        return [
            f"{count(symbols['subsymbols'].sum(), 'subsymbol')} of "
            f"{count(len(symbols), 'symbol')}, "
            f"from trees of {count(words, 'word')}.",
            "A symbol with @ is the beginning of a longer phrase. The most frequent:",
            tabulate(symbols),
        ]

    def _export(self, format: str, path: Path) -> None:
        seen = unpool(self.tree["components"], ["cell"])[0]["cell"]
        write_lines(pcfg(self._parser.rules, self._parser.grammars[1], seen), path)
