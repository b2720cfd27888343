"""The topics of a fit with times: when each lived, and its words in each epoch."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import rel_entr

from franchise._core.report.figures import shorten
from franchise._formats.prose import align, count
from franchise.models.topics.usage import token_weights
from franchise.topics._evaluate import Drift, rank

WORDS, SHOWN = 10, 12


class History:
    def __init__(self, summary: xr.Dataset, drift: Drift, decay: float, separator: str) -> None:
        self.summary, self.drift, self.decay, self.separator = summary, drift, decay, separator
        self.starts, self.birth, self.death, self.share, self.words = (
            summary[name].to_numpy() for name in ("epoch", "birth", "death", "share", "word")
        )
        self.sizes = summary["epoch_tokens"].to_numpy().T.astype(float)
        self.shares = self.sizes / np.maximum(self.sizes.sum(0), 1e-9)  # (topic, epoch)
        epochs = np.arange(len(self.starts))
        self.alive = (self.birth[:, None] <= epochs) & (epochs <= self.death[:, None])
        self.peak = (self.shares * self.alive).argmax(1)
        self.edges = drift.usage.topic.searchsorted(np.arange(len(self.share) + 1))

    def most_dated(self, number: int) -> np.ndarray:
        """Topics that are large and are spread over the epochs least as all tokens are."""
        profiles = self.sizes / np.maximum(self.sizes.sum(1, keepdims=True), 1e-9)
        divergence = rel_entr(profiles, self.sizes.sum(0) / self.sizes.sum()).sum(1)
        chosen = rank(divergence * self.share**0.75, number)
        return chosen[np.argsort(profiles[chosen] @ np.arange(len(self.starts)), kind="stable")]

    def heading(self, topic: int, words: int = WORDS) -> str:
        best = rank(self.summary["topic_word"][topic].to_numpy(), words)
        return self.separator.join(self.words[best])

    def lives(self) -> pd.DataFrame:
        topics = range(len(self.birth))
        epochs = {name: self.starts[getattr(self, name)] for name in ("birth", "peak", "death")}
        words = list(map(self.heading, topics))
        return pd.DataFrame({"topic": topics, **epochs, "share": self.share, "words": words})

    def tracks(self, topics: Iterable[int] | None = None, most: int | None = None) -> pd.DataFrame:
        """With `most`, each topic has no more epochs than that, evenly spaced."""
        chosen = range(len(self.birth)) if topics is None else topics
        rows = [row for topic in chosen for row in self._track(topic, most)]
        return pd.DataFrame(rows, columns=["topic", "epoch", "share", "words"])

    def _track(self, topic: int, most: int | None) -> Iterator[tuple]:
        usage, own = self.drift.usage, slice(topic, topic + 1)
        usage = usage.only(slice(*self.edges[topic : topic + 2]))
        words, row = np.unique(usage.word, return_inverse=True)
        counts = sparse.csr_array(
            (usage.tokens, (row, usage.epoch)), (len(words), len(self.starts))
        )
        life = np.flatnonzero(self.alive[topic])
        if most and len(life) > most:
            life = life[np.linspace(0, len(life) - 1, most).round().astype(int)]
        for epoch in life.tolist():
            [weights] = token_weights(self.sizes[own], self.drift.moving[own], self.decay, epoch)
            best = self.words[words[rank(counts @ weights, WORDS)]]
            yield topic, self.starts[epoch], self.shares[topic, epoch], self.separator.join(best)

    def findings(self) -> list[str]:
        born, dead = self.birth > 0, self.death < len(self.starts) - 1
        rows = [["topic", "birth", "peak", "death", "tokens", "words"]]
        for k in self.most_dated(SHOWN):
            epochs = (str(self.starts[x[k]]) for x in (self.birth, self.peak, self.death))
            rows.append([str(k), *epochs, f"{self.share[k]:.1%}", shorten(self.heading(k, 6), 50)])
        said = (
            f"The fit has {count(len(self.starts), 'epoch')}, from {self.starts[0]} to "
            f"{self.starts[-1]}. Topics that are born after the first hold "
            f"{self.share[born].sum():.0%} of the tokens, and those that die before the last hold "
            f"{self.share[dead].sum():.0%}."
        )
        return [f"{said} Those most tied to their time, from early to late:", align(rows, ">>>>><")]
