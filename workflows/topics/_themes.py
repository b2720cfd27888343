"""A result's themes: making some number of them, and what each theme holds."""

import functools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from franchise._formats.prose import count, list_names
from franchise._formats.tables import read_table
from franchise.models.topics import themes
from franchise.models.topics.coherence import coherence
from franchise.models.topics.tree import Tree
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.errors import InputError, first_true, warn
from franchise.pipeline.pieces import rows_in_piece
from franchise.pipeline.results import dataset
from franchise.topics._evaluate import rank
from franchise.topics._pooled import Pooled, proportions
from franchise.topics._sample import Sample
from franchise.topics._schema import SUMMARY

WORDS = 10  # of each kind, in the table of themes
RELEVANCE = 0.4  # in a distinctive word, the weight of log probability against log lift
SAME = 0.9  # the cosine above which a theme of another cut keeps its name


def make_themes(sample: Sample, pooled: Pooled, wanted: int | None) -> dict[str, Any]:
    """The summary's variables of themes, but for the documents'."""
    sizes, runs = pooled.sizes, pooled.runs

    def members_of(own: slice, number: int) -> np.ndarray:
        parts = sample.places[own], sizes[own], sample.tokens[:, own]
        return themes.find_themes(*parts, min(number, len(sizes[own])))

    with one_blas_thread():
        number = _choose_number(sample, pooled, wanted)
        members = members_of(slice(None), number)
        members = members[rank(members @ sizes)]
        words, share = themes.theme_words(members, pooled.counts), members @ sizes
        alone = [
            themes.theme_words(members_of(x, number), pooled.counts[x]) for x in runs if runs[1:]
        ]
        support = themes.support(words, alone)
    likeliest = [rank(row, min(WORDS, int(np.count_nonzero(row)))) for row in words]
    words += np.float32(len(runs) * pooled.eta.mean())  # the counts are those of all chains
    words /= words.sum(1, keepdims=True, dtype=float)
    return {
        "theme": range(number),
        "theme_name": np.full(number, "", object),
        "theme_share": share / share.sum(),
        "theme_support": support,
        "theme_coherence": coherence(sample.present, likeliest),
        "theme_word": words,
        "theme_part": members,
        "topic_theme": members[:, runs[0]].argmax(0),
    }


def mixing_of(summary: Any) -> themes.Mixing:
    return themes.Mixing(np.asarray(summary["theme_part"]), np.asarray(summary["theme_share"]))


def _choose_number(sample: Sample, pooled: Pooled, wanted: int | None) -> int:
    topics = [themes.covering(pooled.sizes[own], themes.COUNTED) for own in pooled.runs]
    if wanted is None:
        return themes.usual_count(sample.places, pooled.sizes, min(topics))
    if wanted > (most := max(topics)):
        warn(
            f"{wanted:,} themes were asked for, but {count(most, 'topic')} can cover nearly "
            f"all tokens, so the result has {count(most, 'theme')}"
        )
    return min(wanted, most)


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
        self.pooled = Pooled.open(self.components, self.summary.sizes["word"])
        self.mixing = mixing_of(self.summary)

    def __len__(self) -> int:
        return len(self.mixing.share)

    def tree(self) -> Tree:
        """How the themes join, by the places of their documents."""
        tokens = self.mixing.members * self.pooled.sizes
        places = tokens @ self.components["topic_place"].to_numpy() / tokens.sum(1, keepdims=True)
        return Tree.grow(places, np.sqrt(tokens.sum(1)))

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
        parts = [
            [self.mixing.proportions(tokens[:, own], own) for own in self.pooled.runs]
            for tokens, _ in self._rows()
        ]
        return np.concatenate(parts, 1)

    def recut(self, number: int | None, names: Any) -> xr.DataTree:
        summary = self.summary if number in (None, len(self)) else self._summary_with(number)
        given = _read_names(names, summary.sizes["theme"])
        named = [given.get(k, old) for k, old in enumerate(summary["theme_name"].to_numpy())]
        result = self.result.copy()
        result["summary"] = summary.assign(
            dataset(SUMMARY, {"theme_name": np.array(named, object)})
        )
        if number:
            settings = json.loads(result.attrs["settings"]) | {"themes": len(named)}
            result.attrs = result.attrs | {"settings": json.dumps(settings)}
        return result

    def _summary_with(self, number: int | None) -> xr.Dataset:
        sample = Sample.open(self.components, self.summary.sizes["word"])
        values, runs = make_themes(sample, self.pooled, number), self.pooled.runs
        topics = (proportions(self.pooled.mass, runs, rows) for rows in self._rows())
        values["document_theme"] = np.vstack(list(map(mixing_of(values).proportions, topics)))
        values["theme_name"] = self._kept_names(values["theme_word"])
        return self.summary.drop_dims("theme").assign(dataset(SUMMARY, values))

    def _kept_names(self, words: np.ndarray) -> np.ndarray:
        """For other (theme, word) themes: the name of the present one that each nearly is."""
        names, kept = self.summary["theme_name"].to_numpy(), np.full(len(words), "", object)
        old, new, cosines = themes.match(self.summary["theme_word"].to_numpy(), words)
        kept[new[cosines > SAME]] = names[old[cosines > SAME]]
        if lost := [repr(name) for name in names if name and name not in kept]:
            warn(f"none of the new themes is close enough to keep the name {list_names(lost)}")
        return kept

    def _rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some documents at a time: their tokens in every chain's topics, and their groups."""
        tokens = self.components["document_tokens"]
        groups = np.asarray(self.data.get("document_group", np.full(len(tokens), -1)))
        for first in range(0, len(tokens), size := rows_in_piece(tokens.shape[1])):
            yield tokens[first : first + size].to_numpy(), groups[first : first + size]


def _read_names(source: Any, number: int) -> dict[int, str]:
    """From a mapping, or a table with the columns `theme` and `name`."""
    if source is None or (isinstance(source, Mapping) and not source):
        return {}
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.items()), columns=["theme", "name"])
    table = read_table(source, ["theme", "name"])
    numbers = table.numbers("theme")
    faults = {
        f"there is no such theme; they are numbered from 0 to {number - 1}": ~np.isin(
            numbers, range(number)
        ),
        "this theme has been named already": pd.Series(numbers).duplicated().to_numpy(),
    }
    for cause, rows in faults.items():
        if (row := first_true(rows)) is not None:
            place = table.place(row) if isinstance(source, Path) else "the names"
            raise InputError(f"{place}, theme {table.texts('theme')[row]}: {cause}")
    return dict(zip(map(int, numbers), table.labels("name"), strict=True))
