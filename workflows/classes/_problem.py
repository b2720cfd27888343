"""Setting up the sampler for labeled rows, and averaging its draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from franchise._core.problem import Contents, Outcome, Part, Pool, Readers, Setup, records_of
from franchise._formats.checksums import checksum
from franchise._formats.prose import count
from franchise.classes import _schema
from franchise.classes._read import known_labels, read_training
from franchise.models.beta import MASS, Presences, masses
from franchise.models.classes import Classes, tilt_of
from franchise.models.consensus import membership
from franchise.models.hierarchy import Concentration
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import default_shards, even_cuts

MOST_CELLS = 2**27  # of classes and features


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["capacity"] is not None:
            warn("--capacity limits nothing here: the components are the input's features")
            options["capacity"] = None
        rows, self.stored = read_training(data, options)
        table, features = rows.labeled(), rows.has.shape[1]
        labels = pd.Series(table.labels(options["label"]), dtype=object)
        kept = known_labels(labels.to_numpy(), table, options["label"])
        self.sizes = (
            labels[kept].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        if (cells := len(self.sizes) * features) > MOST_CELLS:
            raise InputError(
                f"{table.name}: {len(self.sizes):,} classes of {features:,} features are over the "
                f"limit of {MOST_CELLS:,} together"
            )
        numbers = self.sizes.index.get_indexer(labels[kept])
        members = membership(numbers).astype(np.int32)
        self.tilt = tilt_of(lengths := rows.has.sum(1)[kept], numbers)
        on, unknown = ((members @ x[kept]).toarray() for x in (rows.has, rows.unknown))
        self.counts = Presences(on, self.sizes.to_numpy(np.int32)[:, None] - on - unknown)
        self.checksum = checksum((self.counts, lengths, list(self.sizes.items()), self.stored))
        self.description = f"{count(len(kept), 'row')} of {count(features, 'feature')}"
        sweeps, shards = 300 if cells < 1e5 else 100, default_shards(cells, least=5e4)
        self.defaults = {"chains": 2, "tune": 100, "draws": sweeps, "shards": shards}

    def set_up(self, options: dict[str, Any]) -> Setup:
        (on, off), alpha = self.counts, Concentration(fixed=options["alpha"])
        cuts = even_cuts(on.shape[1], options["shards"])
        model = Classes(cuts, on.sum(0), off.sum(0), alpha, MASS._replace(fixed=options["mass"]))
        return Setup([Part(model, [Presences(on[:, cut], off[:, cut]) for cut in cuts])], kept=40)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records, (on, off) = records_of(next(outcomes)), self.counts
        draws = kept_draws(records)
        has, lacks = np.mean([masses(d["log_odds"].astype(float), d["alpha"]) for d in draws], 0)
        log_odds = np.log(has + on) - np.log(lacks + off)
        summary = {
            "class": self.sizes.index.to_numpy(object),
            "feature": self.stored.get("word") or self.stored["column"],
            "size": self.sizes.to_numpy(),
            "tilt": self.tilt,
            "shared": has / (has + lacks),
            "log_odds": log_odds.astype(np.float32),
        }
        return Contents(records, pool_draws(_schema.COMPONENTS, draws), self.stored, summary)
