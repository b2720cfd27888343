"""A fitted topic model."""

import functools
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core import result
from franchise._core.frames import with_columns
from franchise._core.verdict import Terms
from franchise._formats.corpus.corpus import Corpus, read_new_corpus
from franchise._formats.corpus.divided import divide_corpus
from franchise._formats.corpus.sources import has_column
from franchise._formats.prose import align, count
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, Threads
from franchise.pipeline.staging import Readers
from franchise.topics._chains import CONCENTRATIONS, COUNTED, covering
from franchise.topics._evaluate import TopicSet, completion, open_chains, proportions, rank

SHOWN = 12


class Fit(result.FitInParts):
    """Topics, numbered from 0 by falling weight, in every table, picture and export.

    `predict` gives each document's proportions, `topic_0` and on, after a table's columns or its
    name. `score` is completion perplexity: of a random half of each document, given the other half.
    """

    _terms = Terms("token", "topic", simplest="one topic")
    _needs: ClassVar = {"summary": ("weight", "share", "alpha", "topic_word", "document_topic")}

    def top_words(self, topic: int | None = None, *, count: int = 10) -> pd.DataFrame:
        """The likeliest words of one topic, or of all: `topic`, `word` and `probability`."""
        return self._best(self._summary["topic_word"], "word", "probability", topic, count)

    def top_documents(self, topic: int | None = None, *, count: int = 5) -> pd.DataFrame:
        """The training documents most given to a topic: `topic`, `document` and `proportion`.

        Each topic's best five have an `excerpt`.
        """
        excerpts = self.tree["constant_data"]["excerpt"].to_numpy()
        table = self._summary["document_topic"].T
        return self._best(table, "document", "proportion", topic, count, excerpt=excerpts)

    def _predict(self, data: Any, pool: Pool) -> pd.DataFrame:
        return self._proportions(self._read(data), pool)

    def _predict_part(self, partition: Any) -> tuple[pd.DataFrame, str | None]:
        corpus = self._read(partition)
        numbered = corpus.source.kind != "table" and not corpus.names
        return self._proportions(corpus, Threads(1)), "document" if numbered else None

    def _proportions(self, corpus: Corpus, pool: Pool) -> pd.DataFrame:
        summary = self._summary
        topics = TopicSet(
            np.ascontiguousarray(summary["topic_word"].T),
            (summary["alpha"] * summary["weight"]).to_numpy(),
        )
        shares = proportions(topics, corpus.counts, pool)
        return with_columns(corpus.frame(self.settings), **topic_columns(shares))

    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
        column = self.settings["text_column"]
        return divide_corpus(data, lambda path: has_column(path, column), readers)[1:]

    def _score(self, data: Any, pool: Pool) -> float:
        corpus = self._read(data)
        if not corpus.counts.nnz:
            raise InputError(f"{corpus.source.name}: has no words of the vocabulary")
        chains = open_chains(self.tree["components"].to_dataset(), len(corpus.vocabulary))
        return float(np.exp(-np.log(completion(chains, corpus.counts, pool).mean(0)).mean()))

    @functools.cached_property
    def _summary(self) -> xr.Dataset:
        return self.tree["summary"].to_dataset()

    def _read(self, data: Any) -> Corpus:
        return read_new_corpus(data, self.tree["constant_data"], self.settings)

    def _best(
        self, table: xr.DataArray, dim: str, name: str, topic: int | None, size: int, **more: Any
    ) -> pd.DataFrame:
        values = table.to_numpy()
        if size < 1 or not (topic is None or 0 <= topic < len(values)):
            raise InputError(
                f"ask for a count of 1 or more, and a topic from 0 to {len(values) - 1}"
            )
        topics = range(len(values)) if topic is None else [topic]
        columns = np.concatenate([rank(values[k], size) for k in topics])
        rows = np.repeat(topics, len(columns) // len(topics))
        found = {"topic": rows, dim: table[dim].to_numpy()[columns], name: values[rows, columns]}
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
            f"Of these topics, {half} cover 50% of the tokens, {most} cover 90% and {nearly_all} "
            "cover 99%. The verdict counts those, since the rest come and go. The largest, by "
            "their weight in a new document:",
            align([["topic", "weight", "tokens", "words"], *rows], ">>><"),
        ]
        if len(share) == 1:
            findings[1:2] = [self._why_one()]
        if "group_topic" in summary:
            findings += [
                f"The topic most particular to each {self.settings['group']}:",
                self._by_group(),
            ]
        return findings

    def _why_one(self) -> str:
        if fixed := [f"--{name}" for name in CONCENTRATIONS if self.settings[name] is not None]:
            return f"The fit may have collapsed: try it without {' and '.join(fixed)}."
        return (
            "Nothing that the chains found predicts a document's words better than one topic does. "
            "Too few documents, or too short ones, can also give this."
        )

    def _heading(self, topic: int, words: int) -> str:
        return " ".join(self.top_words(topic, count=words)["word"])

    def _by_group(self) -> str:
        shares = self._summary["group_topic"].to_numpy()
        rows = [["group", "topic", "share", "words"]]
        for group, row in zip(self._summary["group"].to_numpy()[:SHOWN], shares, strict=False):
            k = int((row - shares.mean(0)).argmax())
            rows.append([group, str(k), f"{row[k]:.1%}", self._heading(k, 6)])
        if len(shares) > SHOWN:
            rows.append([f"and {len(shares) - SHOWN:,} more", "", "", ""])
        return align(rows, "<>><")


def topic_columns(shares: np.ndarray) -> dict[str, np.ndarray]:
    return {f"topic_{k}": column for k, column in enumerate(shares.T)}
