"""Setting up the sampler for rows with times, and finding the consensus of its draws."""

import copy
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from franchise._core.problem import (
    Comparison,
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.checksums import checksum
from franchise._formats.clock import Clock
from franchise._formats.corpus.sources import is_corpus
from franchise._formats.measurements import thin
from franchise._formats.prose import count
from franchise.models.consensus import by_chain, most_typical
from franchise.models.hierarchy import Concentration
from franchise.models.timeline.lives import Lives
from franchise.models.timeline.model import Timeline
from franchise.models.timeline.restaurant import decays
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import balance, default_shards
from franchise.timeline import _schema
from franchise.timeline._evaluate import block_of, by_epoch, evaluate, match, partition
from franchise.timeline._kinds import Documents, Numbers

LONGEST_WINDOW = 400
COMPARED = 1_000  # rows of each epoch on which draws are compared


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        kind = Documents if is_corpus(data, options, options["time"]) else Numbers
        self.kind = found = kind(data, options)
        self.clock, self.epochs = Clock.fitted(found.times, options["time"], options["epoch"])
        self.rows, epochs = by_epoch(self.epochs), int(self.epochs.max()) + 1
        self.starts = self.clock.starts(epochs)
        self._check_window(min(options["window"], epochs), found.times.name)
        self.checksum = checksum((found.checksum, self.epochs, self.starts))
        self.description = f"{found.description}, in {count(epochs, 'epoch')}"
        shards = default_shards(found.costs.sum(), least=2e6)
        self.defaults = found.defaults(epochs) | {"shards": shards}

    def set_up(self, options: dict[str, Any]) -> Setup:
        found, sizes = self.kind, np.bincount(self.epochs)
        cuts = balance(np.bincount(self.epochs, found.costs)[sizes > 0], options["shards"])
        runs = [np.flatnonzero(sizes)[cut].tolist() for cut in cuts]
        spans = [range(run[0], run[-1] + 1) for run in runs]
        gamma = Concentration(rate=1.0, fixed=options["gamma"])
        decay = decays(min(options["window"], len(sizes)), options["decay"])
        model = Timeline(found.dishes, sizes, spans, decay, gamma, options["capacity"])
        blocks = [{t: block_of(found.values[self.rows[t]]) for t in run} for run in runs]
        return Setup([Part(model, blocks)], found.kept(len(sizes)))

    def _check_window(self, window: int, name: str) -> None:
        if window > LONGEST_WINDOW:
            raise InputError(
                f"{name}: a window of {window:,} epochs is over the limit of {LONGEST_WINDOW}; "
                "use a longer --epoch"
            )
        filled = np.array(list(self.rows))
        if window and len(gaps := filled[:-1][np.diff(filled) > window]):
            warn(
                f"{name}: every cluster dies in {count(len(gaps), 'gap')} longer than the window "
                f"(first: after {self.starts[gaps[0]]}); try a longer --epoch or --window"
            )

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records, kind = records_of(next(outcomes)), self.kind
        draws = kept_draws(records)
        stored = kind.stored()
        forecasts = [kind.forecast(draw, stored) for draw in draws]
        blocks = {t: block_of(kind.values[thin(rows, COMPARED)]) for t, rows in self.rows.items()}
        densities, partitions = zip(
            *(partition(copy.copy(f), blocks) for f in forecasts), strict=True
        )
        compared = np.array([thin(np.concatenate(labels), 5 * COMPARED) for labels in partitions])
        best = most_typical(list(compared))
        baseline = np.concatenate(list(map(kind.baseline, blocks.values())))
        labels = [match(copy.copy(one), blocks, partitions[best]) for one in forecasts]
        labels[best] = draws[best]["cell_cluster"]
        cluster, certainty, _ = evaluate(forecasts, labels, kind.values, self.epochs, pool)

        sizes = np.bincount(cluster, minlength=labels[best].max() + 1)
        rank = np.append(np.where(sizes, np.argsort(np.argsort(-sizes, kind="stable")), -1), -1)
        labels, summary = [rank[one] for one in labels], self._summarize(rank[cluster])
        lives = Lives.between(summary["birth"], summary["death"])
        stages = [
            _stages(lives, x, draw["cell_epoch"]) for x, draw in zip(labels, draws, strict=True)
        ]
        summary |= kind.describe(forecasts, stages, best, summary)

        return Contents(
            records,
            pool_draws(_schema.COMPONENTS, draws) | {"label": np.concatenate(labels)},
            stored | {"clock": json.dumps(self.clock)},
            summary | {"row_certainty": certainty.astype("f4")},
            Comparison(densities, baseline, *by_chain(compared, len(records)), kind.items_per_row),
        )

    def _summarize(self, cluster: np.ndarray) -> dict[str, Any]:
        lives = Lives.of(cluster, self.epochs)
        stage_cluster, stage_epoch = lives.cells()
        return {
            "cluster": range(len(lives.first)),
            "epoch": self.starts,
            "size": np.bincount(cluster),
            "birth": lives.first,
            "death": lives.last,
            "stage_cluster": stage_cluster,
            "stage_epoch": stage_epoch,
            "stage_size": np.bincount(lives.cell(cluster, self.epochs)),
            "row_epoch": self.epochs.astype(np.int32),
            "row_cluster": cluster.astype(np.int32),
        }


def _stages(lives: Lives, labels: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    alive = (labels >= 0) & (lives.first[labels] <= epochs) & (epochs <= lives.last[labels])
    return np.where(alive, lives.cell(labels, epochs), -1)
