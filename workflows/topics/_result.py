"""A fitted topic model."""

import functools
import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core import result
from franchise._core.frames import with_columns
from franchise._core.predicting import is_folder
from franchise._core.report.figures import Figure, shorten
from franchise._core.verdict import Terms
from franchise._formats.clock import Clock
from franchise._formats.corpus.corpus import Corpus, read_metadata, read_new_corpus
from franchise._formats.corpus.divided import divide_corpus
from franchise._formats.corpus.sources import has_column
from franchise._formats.prose import align, count, list_names
from franchise._formats.settings import validate
from franchise._formats.tables import read_chunks
from franchise.models.topics.themes import COUNTED, covering
from franchise.pipeline.errors import InputError, collected_warnings, warn
from franchise.pipeline.pools import Pool, Threads
from franchise.pipeline.staging import Readers
from franchise.topics import _plot
from franchise.topics._chains import CONCENTRATIONS
from franchise.topics._commands import Kind, PlotOptions, ThemesOptions
from franchise.topics._evaluate import Predictor, completion, fold_in, rank
from franchise.topics._history import History
from franchise.topics._pooled import Pooled, open_drift
from franchise.topics._themes import Themes

SHOWN, THEMES_SHOWN = 12, 40


class Fit(result.FitWithMetadata, result.FitInParts):
    """Topics, and the broader themes that they make up. Both are numbered from 0, largest first.

    `predict` gives each document's proportions, `topic_0` and on, after a table's columns or its
    name. If a number of themes was asked for, `theme_0` and on come before those. `score` is the
    perplexity of a random half of each document, given the other half. Both use a document's group
    or time, if the fit has group weights or times and the table or `metadata` has the column.

    Example:
        >>> fit = franchise.topics.fit("speeches.csv.gz", themes=10)
        >>> share = fit.predict(["The price of oil is rising."])["theme_0"]
    """

    _terms = Terms("token", "topic", simplest="one topic")
    _needs: ClassVar = {
        "summary": ("weight", "share", "alpha", "topic_word", "document_topic"),
        "constant_data": ("word", "counted", "document", "length", "excerpt", "stop_word"),
        "components": (
            *("topic_chain", "topic_mass", "topic_eta"),
            *("topic_entries", "entry_word", "entry_count"),
        ),
    }

    def themes(
        self,
        count: int | None = None,
        *,
        names: Mapping[int, str] | pd.DataFrame | str | os.PathLike[str] | None = None,
    ) -> "Fit":
        """Change the number of themes, or name them. Nothing is sampled again.

        Args:
            count: The number of themes. By default it stays as it is.
            names: A mapping from the new themes' numbers to names, or a table with the columns
                `theme` and `name`.

        Returns:
            A new fit. This one is left as it is.

        Example:
            >>> fit.themes(5, names={0: "Defense"}).save("five.nc")
        """
        given = validate(ThemesOptions, {"themes": count, "names": names})
        fit = Fit(self._themes.recut(given["themes"], given["names"]))
        fit._inputs, fit._name = self._inputs, self._name
        return fit

    def theme_table(self) -> pd.DataFrame:
        """List the themes.

        Returns:
            A row for each `theme`, with its `name`, `share` of the tokens, `support` across chains,
            `coherence`, number of `topics`, likeliest `words` and `distinctive` words.

        Example:
            >>> firm = fit.theme_table().query("support > 0.8")
        """
        return self._themes.table.copy()

    def top_words(
        self, topic: int | None = None, *, theme: int | None = None, count: int = 10
    ) -> pd.DataFrame:
        """List the likeliest words of a topic, of a theme, or of every topic.

        Args:
            topic: A topic's number.
            theme: A theme's number, in the place of a topic's.
            count: How many words of each.

        Returns:
            The columns `topic` or `theme`, `word` and `probability`.

        Example:
            >>> len(fit.top_words(theme=0, count=5))
            5
        """
        level, number = self._level(topic, theme)
        return self._best(self._summary[f"{level}_word"], "probability", number, count)

    def top_documents(
        self, topic: int | None = None, *, theme: int | None = None, count: int = 5
    ) -> pd.DataFrame:
        """List the training documents with the most of a topic, of a theme, or of every topic.

        Args:
            topic: A topic's number.
            theme: A theme's number, in the place of a topic's.
            count: How many documents of each.

        Returns:
            The columns `topic` or `theme`, `document`, `proportion` and `excerpt`. The best five
            have an excerpt, though in a large corpus some may lack it once `themes` has made
            others.

        Example:
            >>> excerpts = fit.top_documents(theme=0)["excerpt"]
        """
        level, number = self._level(topic, theme)
        excerpts = self.tree["constant_data"]["excerpt"].to_numpy()
        table = self._summary[f"document_{level}"].T
        return self._best(table, "proportion", number, count, excerpt=excerpts)

    def lives(self) -> pd.DataFrame:
        """List when each topic lived, in a fit with `time`.

        Returns:
            A row for each `topic`: the epochs of its `birth`, `peak` and `death`, its `share` of
            all tokens, and its likeliest `words`. The peak is where it has the largest share of an
            epoch.

        Example:
            >>> dated = franchise.topics.fit("speeches.csv.gz", time="date", epoch="decade")
            >>> newest = dated.lives().sort_values("birth").tail()
        """
        return self._history.lives()

    def tracks(self, topic: int | None = None) -> pd.DataFrame:
        """Follow topics through time, in a fit with `time`.

        Args:
            topic: A topic's number. By default all are followed.

        Returns:
            A row for each `topic` and `epoch` of its life, with its `share` of that epoch's tokens
            and its likeliest `words` then.

        Example:
            >>> dated = franchise.topics.fit("speeches.csv.gz", time="date", epoch="decade")
            >>> words = dated.tracks(0)["words"]
        """
        if not (topic is None or 0 <= topic < (number := self._summary.sizes["topic"])):
            raise InputError(f"ask for a topic from 0 to {number - 1}")
        return self._history.tracks(None if topic is None else [topic])

    def plot(
        self,
        kind: Kind | None = None,
        *,
        by: str | None = None,
        reference: str | None = None,
        theme: int | Sequence[int] | str | None = None,
        size: float | tuple[float, float] | str | None = None,
        title: str | None = None,
    ) -> Figure:
        """Draw the themes.

        Args:
            kind: "tree", "prevalence", "contrasts" or "trends". By default it is the tree, or with
                `by` the trends of dates or numbers and the contrasts of labels.
            by: A column of the metadata.
            reference: The group that the others are contrasted with.
            theme: The numbers of the themes to draw. By default all are drawn.
            size: The width, or the width and height, in inches.
            title: Written above the picture.

        Returns:
            A Matplotlib figure.

        Example:
            >>> fit.plot("contrasts", by="party").savefig("parties.png")
        """
        given = {"kind": kind, "by": by, "reference": reference, "theme": theme}
        options = validate(PlotOptions, given | {"size": size, "title": title})
        if kind in ("contrasts", "trends") or (reference is not None and not kind):
            options |= {"kind": kind or "contrasts", "by": self._column(by)}
        elif not (kind or by):
            options["kind"] = "tree"
        return _plot.draw(self._themes, options)

    def _column(self, by: str | None) -> str:
        if not (column := by or self.settings["group"] or self.settings.get("time")):
            known = list_names(list(self._themes.metadata())) or "none, so fit with --metadata"
            raise InputError(f"--by should name a column of the documents; they have {known}")
        return column

    def _level(self, topic: int | None, theme: int | None) -> tuple[str, int | None]:
        if theme is None:
            return "topic", topic
        if topic is not None or not self._themes:
            raise InputError("ask for a topic or for a theme, not for both")
        return "theme", theme

    def _predict(self, data: Any, pool: Pool, metadata: Any = None) -> pd.DataFrame:
        return self._proportions(self._read(data), pool, metadata)

    def _predict_part(self, partition: Any) -> tuple[pd.DataFrame, str | None]:
        corpus = self._read(partition)
        numbered = corpus.source.kind != "table" and not corpus.names
        return self._proportions(corpus, Threads(1), None), "document" if numbered else None

    def _write_predictions(self, inputs: Any, output: Path, **options: Any) -> None:
        if "metadata" in options and is_folder(output):
            raise InputError(
                f"{output}: with --metadata, predictions go to one table, not a folder"
            )
        super()._write_predictions(inputs, output, **options)

    def _proportions(self, corpus: Corpus, pool: Pool, metadata: Any) -> pd.DataFrame:
        """Topics are the first chain's, and themes need every chain's."""
        themed, groups = self.settings.get("themes"), self._groups(corpus, metadata)
        chains = itertools.islice(self._chains(), None if themed else 1)
        shares = [fold_in(topics, corpus.counts, groups, pool) for topics in chains]
        columns = share_columns("topic", shares[0])
        if themed:
            themes = self._themes.mixing.proportions(np.hstack(shares))
            columns = share_columns("theme", themes) | columns
        return with_columns(corpus.frame(self.settings), **columns)

    def _groups(self, corpus: Corpus, metadata: Any) -> np.ndarray:
        """Each document's number among the groups that have weights, or its epoch, or else -1."""
        time, source, size = self.settings.get("time"), corpus.source, corpus.counts.shape[0]
        column = time or self.settings["group"]
        weighted = "topic_group_mass" in self.tree["components"]
        if metadata is not None and not weighted:
            raise InputError("a topics result without groups or times has no use for metadata")
        with collected_warnings():  # the reading of the texts gave them
            own = weighted and source.kind == "table" and column in next(read_chunks(source.items))
        if metadata is None and not own:
            if time:
                warn(f"{source.name}: has no '{time}', so the topics of all epochs are used")
            return np.full(size, -1)
        table = read_metadata(source, size, metadata, column)
        if time:
            clock = Clock(*json.loads(self.tree["constant_data"]["clock"].item()))
            return np.maximum(clock.epochs(table, time), 0)
        labels = np.array(table.labels(column), object)
        groups = pd.Index(self._summary["group"].to_numpy(), object).get_indexer(labels)
        if len(new := labels[groups < 0]):
            warn(
                f"{count(len(new), 'document')} of a {column} that the fit has not seen will get "
                f"the shared weights (first: {new[0]!r})"
            )
        return groups

    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
        column = self.settings["text_column"]
        return divide_corpus(data, lambda path: has_column(path, column), readers)[1:]

    def _score(self, data: Any, pool: Pool, metadata: Any = None) -> float:
        corpus = self._read(data)
        if not corpus.counts.nnz:
            raise InputError(f"{corpus.source.name}: has no words of the vocabulary")
        chains, groups = list(self._chains()), self._groups(corpus, metadata)
        return float(
            np.exp(-np.log(completion(chains, corpus.counts, groups, pool).mean(0)).mean())
        )

    def _pooled(self) -> Pooled:
        return Pooled.open(self.tree["components"], self._summary.sizes["word"])

    def _chains(self) -> Iterator[Predictor]:
        if self.settings.get("time"):
            return self._pooled().dated_chains(self.tree["components"], self.settings["decay"])
        return self._pooled().chains()

    @functools.cached_property
    def _history(self) -> History:
        if not self.settings.get("time"):
            raise InputError(f"{self._name or 'the fit'}: has no epochs; fit it with --time")
        drift = open_drift(self.tree["components"], 0)
        return History(self._summary, drift, self.settings["decay"], self._separator)

    @functools.cached_property
    def _themes(self) -> Themes:
        return Themes(self.tree, self._name or "the fit")

    @functools.cached_property
    def _summary(self) -> xr.Dataset:
        return self.tree["summary"].to_dataset()

    def _read(self, data: Any) -> Corpus:
        return read_new_corpus(data, self.tree["constant_data"], self.settings)

    def _best(
        self, table: xr.DataArray, name: str, number: int | None, size: int, **more: Any
    ) -> pd.DataFrame:
        """The largest entries in one row of a table, or in each."""
        values, (level, dim) = table.to_numpy(), table.dims
        if size < 1 or not (number is None or 0 <= number < len(values)):
            raise InputError(
                f"ask for a count of 1 or more, and a {level} from 0 to {len(values) - 1}"
            )
        numbers = range(len(values)) if number is None else [number]
        columns = np.concatenate([rank(values[k], size) for k in numbers])
        rows = np.repeat(numbers, len(columns) // len(numbers))
        found = {level: rows, dim: table[dim].to_numpy()[columns], name: values[rows, columns]}
        return pd.DataFrame(found | {key: labels[columns] for key, labels in more.items()})

    def _findings(self) -> list[str]:
        summary, tokens = self._summary, int(self.tree["constant_data"]["length"].sum())
        share, weight = summary["share"].to_numpy(), summary["weight"].to_numpy()
        half, most, nearly_all = (covering(share, part) for part in (0.5, 0.9, COUNTED))
        rows = [
            [str(k), f"{weight[k]:.1%}", f"{share[k]:.1%}", self._heading(k, 7)]
            for k in range(min(len(share), SHOWN))
        ]
        findings = [
            f"{count(len(share), 'topic')} in {count(summary.sizes['document'], 'document')}, "
            f"which have {count(tokens, 'token')} of {count(summary.sizes['word'], 'word')}.",
            f"It takes {count(half, 'topic')} to cover 50% of the tokens, {most} for 90% and "
            f"{nearly_all} for 99%. The verdict counts those, since the rest come and go. The "
            "largest, by their weight in a new document:",
            align([["topic", "weight", "tokens", "words"], *rows], ">>><"),
        ]
        if len(share) == 1:
            findings[1:2] = [self._why_one()]
        elif "theme" in summary.dims:
            findings[1:1] = [
                f"They make up {count(len(self._themes), 'theme')}. Support is how well the "
                "chains agree on a theme, from 0 to 1. `franchise themes` gives any other number.",
                self._list_themes(THEMES_SHOWN),
            ]
        if "group_topic" in summary:
            findings += [
                f"The topic most particular to each {self.settings['group']}:",
                self._by_group(),
            ]
        return findings + (self._history.findings() if "epoch" in summary.dims else [])

    def _list_themes(self, most: int | None = None) -> str:
        names, table = self._summary["theme_name"].to_numpy(), self._themes.table
        rows = [["theme", "tokens", "support", "coherence", "words"]]
        for row in table[:most].itertuples():
            words = f"{row.name}: {row.words}" if names[row.theme] else row.words
            support = "-" if np.isnan(row.support) else f"{row.support:.2f}"
            numbers = str(row.theme), f"{row.share:.1%}", support, f"{row.coherence:.2f}"
            rows.append([*numbers, shorten(words, 62)])
        if rest := len(table) - len(rows) + 1:
            rows.append(["", "", "", "", f"and {rest:,} more"])
        return align(rows, ">>>><")

    def _why_one(self) -> str:
        if fixed := [f"--{name}" for name in CONCENTRATIONS if self.settings[name] is not None]:
            return f"The fit may have collapsed: try it without {' and '.join(fixed)}."
        return (
            "Nothing that the chains found predicts a document's words better than one topic does. "
            "Too few documents, or too short ones, can also give this."
        )

    def _heading(self, topic: int, words: int) -> str:
        return self._separator.join(self.top_words(topic, count=words)["word"])

    @functools.cached_property
    def _separator(self) -> str:
        return ", " if self.settings.get("phrases") else " "

    def _by_group(self) -> str:
        shares = self._summary["group_topic"].to_numpy()
        rows = [["group", "topic", "share", "words"]]
        for group, row in zip(self._summary["group"].to_numpy()[:SHOWN], shares, strict=False):
            k = int((row - shares.mean(0)).argmax())
            rows.append([group, str(k), f"{row[k]:.1%}", self._heading(k, 6)])
        if len(shares) > SHOWN:
            rows.append([f"and {len(shares) - SHOWN:,} more", "", "", ""])
        return align(rows, "<>><")


def share_columns(level: str, shares: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{level}_{k}": column for k, column in enumerate(shares.T)}
