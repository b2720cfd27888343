"""What differs between a table of numbers and a corpus."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from franchise._formats.checksums import checksum
from franchise._formats.corpus.corpus import read_metadata, read_new_corpus, read_training_corpus
from franchise._formats.measurements import Units, informative, read_measurements, thin
from franchise._formats.prose import count, list_names
from franchise._formats.tables import Table
from franchise.models.consensus import membership
from franchise.models.counts import log_polya
from franchise.models.gaussian.single import log_density_of_one
from franchise.models.timeline import opening
from franchise.models.timeline.predictive import Forecast, ThemeForecast, TrackForecast
from franchise.models.timeline.themes import Themes
from franchise.models.timeline.tracks import Block, Tracks
from franchise.pipeline.errors import InputError

EXAMPLES = 2_000  # rows that pictures show
OPENING_ENTRIES = 3_000_000  # (document, word) pairs from which topics start
MOST_CELLS = 2**29  # of epochs, words and capacity
RANKS = 20  # words that are stored for each topic and epoch


class NewRows(NamedTuple):
    frame: pd.DataFrame
    times: Table
    values: Any  # (row, column or word)
    offset: np.ndarray | float  # turns a log density into the input's units
    items: np.ndarray  # each row's share of the score: 1 if it has a number, or its tokens


class Numbers:
    items_per_row = 1.0

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        found = informative(read_measurements(data, options["columns"], [options["time"]]))
        self.times, self.names, self.units = found.table, found.names, Units.of(found.values)
        self.values = self.units.standardize(found.values)
        self.checksum = checksum((found.values.T, self.names))
        self.description = f"{count(len(self.values), 'row')} of {list_names(self.names)}"
        self.dishes = Tracks(len(self.names), options["drift"])
        self.costs = np.full(len(self.values), (len(self.names) + 3) ** 2)

    def defaults(self, epochs: int) -> dict[str, int]:
        small = self.costs.sum() < 1e7
        sweeps = {"tune": 100, "most_tune": 400 if small else 100, "draws": 100 if small else 40}
        return {"chains": 2, "capacity": 64} | sweeps

    def baseline(self, block: Block) -> np.ndarray:
        """Log densities under one cluster that stands still."""
        return log_density_of_one(thin(self.values, EXAMPLES), block.rows)

    def kept(self, epochs: int) -> int:
        return int(np.clip(min(5e7 / self.costs.sum(), 2e4 / epochs), 8, 80))

    def stored(self) -> dict[str, Any]:
        examples = thin(np.arange(len(self.values)), EXAMPLES)
        values = self.values[examples] * self.units.spread + self.units.center
        return self._labels | self.units._asdict() | {"example": examples, "value": values}

    @property
    def _labels(self) -> dict[str, Any]:
        return {"column": self.names, "other_column": self.names}

    def describe(
        self, forecasts: Sequence[Forecast], stages: Sequence[np.ndarray], best: int, summary: Any
    ) -> dict[str, Any]:
        """`stages` are each draw's cells', or -1. One Gaussian stands for all a stage's cells."""
        size, columns = len(summary["stage_size"]), len(self.names)
        moments = np.zeros((size, columns + 1, columns + 1))
        for draw, stage in zip((one.draw for one in forecasts), stages, strict=True):
            vectors = np.insert(draw["mean"], 0, 1, 1)
            own = vectors[:, :, None] * vectors[:, None]
            own[:, 1:, 1:] += draw["covariance"][draw["cell_cluster"]]
            np.add.at(moments, stage[stage >= 0], (own * draw["weight"][:, None, None])[stage >= 0])
        moments /= moments[:, :1, :1]
        mean, (center, spread) = moments[:, 0, 1:], self.units
        covariance = (moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None]) * spread
        return self._labels | {
            "mean": mean * spread + center,
            "covariance": covariance * spread[:, None],
        }

    @staticmethod
    def forecast(draw: Mapping[str, Any], stored: Any) -> Forecast:
        return TrackForecast(draw)

    @staticmethod
    def read_new(data: Any, metadata: Any, stored: Any, settings: Any) -> NewRows:
        if metadata is not None:
            raise InputError(
                "the fit is of a table, which holds its own times, so give no metadata"
            )
        found = read_measurements(data, stored["column"].to_numpy().tolist(), [settings["time"]])
        units, (table, _, values) = Units.stored(stored), found
        filled = ~np.isnan(values).all(1)
        return NewRows(
            table.frame, table, units.standardize(values), units.log_jacobian(values), filled
        )


class Documents:
    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        if options["columns"]:
            raise InputError("--columns is for a table of numbers, and this is a corpus")
        self.corpus = corpus = read_training_corpus(data, options)
        self.times = read_metadata(
            corpus.source, corpus.counts.shape[0], options["metadata"], options["time"]
        )
        self.values = counts = corpus.counts
        self.checksum, self.description = checksum(corpus.content()), str(corpus)
        self.items_per_row = counts.sum() / counts.shape[0]
        self.costs = 30 * (np.diff(counts.indptr) + 1)
        rows = np.arange(counts.shape[0])
        examples = counts[thin(rows, OPENING_ENTRIES * len(rows) // counts.nnz + 1)]
        shares, fidelity = opening.background(counts)
        self._urn = fidelity * shares
        self.dishes = Themes(shares, counts.sum(1), examples, fidelity, options["drift"])

    def defaults(self, epochs: int) -> dict[str, int]:
        (documents, words), small = self.values.shape, epochs * self.values.shape[1] < 20_000
        capacity = min(int(np.clip(2 * documents**0.5, 16, 128)), MOST_CELLS // (epochs * words))
        if capacity < 8:
            raise InputError(
                f"{self.corpus.source.name}: {count(epochs, 'epoch')} of {count(words, 'word')} "
                "are too many; use a longer --epoch or a smaller --max-words"
            )
        sweeps = 100 if small else 20
        return {"chains": 2, "tune": sweeps, "draws": sweeps, "capacity": capacity}

    def kept(self, epochs: int) -> int:
        return 4

    def baseline(self, block: sparse.csr_array) -> np.ndarray:
        return log_polya(block, self._urn)

    def stored(self) -> dict[str, Any]:
        return self.corpus.stored() | {"background": self.dishes.background}

    def describe(
        self, forecasts: Sequence[Any], stages: Sequence[np.ndarray], best: int, summary: Any
    ) -> dict[str, Any]:
        """The words that add most to the divergence from the background, in the best draw."""
        cells = np.flatnonzero(stages[best] >= 0)
        topics = forecasts[best].topics[cells[np.argsort(stages[best][cells])]]
        by_cluster = membership(summary["stage_cluster"]) * summary["stage_size"]
        whole, background = by_cluster @ topics / summary["size"][:, None], self.dishes.background

        def telling(topic: np.ndarray) -> np.ndarray:
            return np.argsort(-topic * np.log(topic / background), kind="stable")[:RANKS]

        words = np.array(list(map(telling, topics)), np.int32)
        return {
            "top_word": words,
            "top_probability": np.take_along_axis(topics, words, 1),
            "cluster_word": np.array(list(map(telling, whole)), np.int32),
        }

    @staticmethod
    def forecast(draw: Mapping[str, Any], stored: Any) -> Forecast:
        return ThemeForecast(draw, np.asarray(stored["background"]))

    @staticmethod
    def read_new(data: Any, metadata: Any, stored: Any, settings: Any) -> NewRows:
        corpus = read_new_corpus(data, stored, settings)
        times = read_metadata(corpus.source, corpus.counts.shape[0], metadata, settings["time"])
        return NewRows(corpus.frame(settings), times, corpus.counts, 0.0, corpus.counts.sum(1))
