"""A result's themes: cutting its tree, and what each theme holds."""

import functools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from franchise._formats.prose import count
from franchise._formats.tables import read_table
from franchise.models.topics.themes import Tree
from franchise.pipeline.errors import InputError, first_true, warn
from franchise.pipeline.pieces import rows_in_piece
from franchise.pipeline.results import dataset
from franchise.topics._evaluate import rank
from franchise.topics._pooled import Pooled, in_themes, proportions
from franchise.topics._schema import SUMMARY

WORDS = 10  # of each kind, in the table of themes
RELEVANCE = (
    0.4  # the weight of a word's log probability against its log lift, when it is distinctive
)


def open_tree(components: Any) -> Tree:
    return Tree(*(np.asarray(components[x]) for x in ("topic_leaf", "node_parent", "node_height")))


def cut(components: Any, pooled: Pooled, themes: int) -> tuple[dict[str, Any], sparse.csr_array]:
    """The summary's variables of themes, but for the documents'; and the (theme, topic) members."""
    tree, chains = open_tree(components), len(pooled.runs)
    if themes > tree.leaves:
        warn(
            f"{themes:,} themes were asked for, but {count(tree.leaves, 'topic')} can cover nearly "
            f"all tokens, so the result has {count(tree.leaves, 'theme')}"
        )
    nodes, members = tree.cut(min(themes, tree.leaves)), tree.members()
    sizes = members @ pooled.sizes
    nodes = nodes[rank(sizes[nodes])]
    members = members[nodes]
    words = (members @ pooled.counts).toarray() / chains + np.float32(pooled.eta.mean())
    return {
        "theme": range(len(nodes)),
        "theme_node": nodes,
        "theme_name": np.full(len(nodes), "", object),
        "theme_share": sizes[nodes] / sizes[nodes].sum(),
        "theme_support": np.asarray(components["node_support"])[nodes],
        "theme_coherence": np.asarray(components["node_coherence"])[nodes],
        "theme_word": words / words.sum(1, keepdims=True, dtype=float).astype(np.float32),
        "topic_theme": members[:, pooled.runs[0]].toarray().argmax(0),
    }, members


class Themes:
    """Those of a stored result."""

    def __init__(self, result: xr.DataTree, name: str) -> None:
        if "theme" not in result["summary"].dims:
            raise InputError(
                f"{name}: was made before results had themes; fit it again, or with more --draws"
            )
        self.result, self.name = result, name
        self.summary, self.components, self.data = (
            result[group].to_dataset() for group in ("summary", "components", "constant_data")
        )
        self.tree, self.nodes = open_tree(self.components), self.summary["theme_node"].to_numpy()
        self.pooled = Pooled.open(self.components, self.summary.sizes["word"])
        self.members = self.tree.members()[self.nodes]

    def __len__(self) -> int:
        return len(self.nodes)

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A theme that has no name goes by its three likeliest words."""
        summary, words = self.summary, self.summary["word"].to_numpy()
        chances, share = summary["theme_word"].to_numpy(), summary["theme_share"].to_numpy()
        relevance = np.log(chances) - (1 - RELEVANCE) * np.log(share @ chances)
        counted = self.data["counted"].to_numpy() & (self.pooled.counts.sum(0) > 0)
        likeliest, distinctive = (
            [words[counted][rank(row[counted], WORDS)] for row in scores]
            for scores in (chances, relevance)
        )
        names = zip(summary["theme_name"].to_numpy(), likeliest, strict=True)
        return pd.DataFrame(
            {
                "theme": range(len(self)),
                "name": [name or ", ".join(own[:3]) for name, own in names],
                **{x: summary[f"theme_{x}"].to_numpy() for x in ("share", "support", "coherence")},
                "topics": np.bincount(summary["topic_theme"], minlength=len(self)),
                "words": list(map(", ".join, likeliest)),
                "distinctive": list(map(", ".join, distinctive)),
            }
        )

    def metadata(self) -> pd.DataFrame:
        if "metadata" not in self.data:
            return pd.DataFrame(index=range(self.summary.sizes["document"]))
        return pd.DataFrame(self.data["metadata"].to_numpy(), columns=self.data["column"].values)

    def token_shares(self) -> np.ndarray:
        """(chain, document, theme): the share of a document's tokens, which no prior shrinks."""
        parts = []
        for tokens, _ in self._rows():
            chains = [
                in_themes(self.members[:, own], 1, tokens[:, own]) for own in self.pooled.runs
            ]
            parts.append(np.array([x / np.maximum(x.sum(1, keepdims=True), 1e-9) for x in chains]))
        return np.concatenate(parts, 1)

    def recut(self, themes: int, names: Any) -> xr.DataTree:
        """A theme that the two cuts have in common keeps its name."""
        values, members = cut(self.components, self.pooled, themes)
        mass, runs = self.pooled.mass, self.pooled.runs
        shares = [in_themes(members, len(runs), proportions(mass, runs, r)) for r in self._rows()]
        kept = dict(zip(self.nodes, self.summary["theme_name"].to_numpy(), strict=True))
        given = _read_names(names, len(values["theme"]))
        named = [given.get(k, kept.get(node, "")) for k, node in enumerate(values["theme_node"])]
        values |= {"document_theme": np.vstack(shares), "theme_name": np.array(named, object)}
        result = self.result.copy()
        result["summary"] = self.summary.drop_dims("theme").assign(dataset(SUMMARY, values))
        settings = json.loads(result.attrs["settings"]) | {"themes": len(named)}
        result.attrs = result.attrs | {"settings": json.dumps(settings)}
        return result

    def _rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some documents at a time: their tokens in every chain's topics, and their groups."""
        tokens = self.components["document_tokens"]
        groups = np.asarray(self.data.get("document_group", np.full(len(tokens), -1)))
        for first in range(0, len(tokens), size := rows_in_piece(tokens.shape[1])):
            yield tokens[first : first + size].to_numpy(), groups[first : first + size]


def _read_names(source: Any, themes: int) -> dict[int, str]:
    """From a mapping, or a table with the columns `theme` and `name`."""
    if source is None or (isinstance(source, Mapping) and not source):
        return {}
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.items()), columns=["theme", "name"])
    table = read_table(source, ["theme", "name"])
    numbers = table.numbers("theme")
    faults = {
        f"there is no such theme; they are numbered from 0 to {themes - 1}": ~np.isin(
            numbers, range(themes)
        ),
        "this theme has been named already": pd.Series(numbers).duplicated().to_numpy(),
    }
    for cause, rows in faults.items():
        if (row := first_true(rows)) is not None:
            place = table.place(row) if isinstance(source, Path) else "the names"
            raise InputError(f"{place}, theme {table.texts('theme')[row]}: {cause}")
    return dict(zip(map(int, numbers), table.labels("name"), strict=True))
