"""Setting up the sampler for labeled rows, and averaging its draws."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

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
from franchise._formats.prose import count
from franchise.classes import _schema
from franchise.classes._holding import Labeled, Trained
from franchise.classes._read import known_labels, read_training
from franchise.models.beta import MASS, Presences, masses
from franchise.models.classes import Classes
from franchise.models.classifier import fit_temperature, tilt_of
from franchise.models.hierarchy import Concentration
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pools import map_tasks
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import default_shards, even_cuts

MOST_CELLS = 2**27  # of classes and features
MOST_COMPARED = 100_000  # likewise, up to which the variants are tried
VARIANTS = [(smoothing, absence) for smoothing in (1.0, 0.1, 0.01) for absence in (1.0, 0.5)]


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
        labeled = Labeled(rows.has[kept], rows.unknown[kept], numbers)
        self.counts, self.folds = labeled.counts(len(self.sizes)), labeled.folds()
        self.tilt = tilt_of(lengths := labeled.has.sum(1), numbers)
        self.checksum = checksum((self.counts, lengths, list(self.sizes.items()), self.stored))
        self.description = f"{count(len(kept), 'row')} of {count(features, 'feature')}"
        self.defaults = {
            "chains": 4 if cells < 1e4 else 2,
            "tune": 100,
            "most_tune": 800 if cells < 1e5 else 200,
            "draws": 1_000 if cells < 1e4 else 300 if cells < 1e5 else 100,
            "shards": default_shards(cells, least=5e4),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        (on, off), alpha = self.counts, Concentration(fixed=options["alpha"])
        cuts = even_cuts(on.shape[1], options["shards"])
        model = Classes(cuts, on.sum(0), off.sum(0), alpha, MASS._replace(fixed=options["mass"]))
        return Setup([Part(model, [Presences(on[:, cut], off[:, cut]) for cut in cuts])], kept=40)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records, sizes = records_of(next(outcomes)), self.sizes.to_numpy()
        by_chain = [_mean_masses(kept_draws([record])) for record in records]
        has, lacks = pooled = np.mean(by_chain, 0)
        plain = Trained(self.counts, sizes, self.tilt)
        trained = self._choose(plain, pooled, pool)
        checks, comparison = self._check(trained, by_chain, pool)
        checks |= {"smoothing": trained.smoothing, "absence": trained.absence}
        if trained.smoothing != 1:
            checks["sharp_log_odds"] = trained.classifier(pooled).log_odds.astype(np.float32)
        summary = {
            "class": self.sizes.index.to_numpy(object),
            "feature": self.stored.get("word") or self.stored["column"],
            "size": sizes,
            "tilt": self.tilt,
            "shared": has / (has + lacks),
            "log_odds": plain.classifier(pooled).log_odds.astype(np.float32),
        }
        components = pool_draws(_schema.COMPONENTS, kept_draws(records))
        return Contents(records, components, self.stored, summary | checks, comparison)

    def _choose(self, plain: Trained, masses: np.ndarray, pool: Pool) -> Trained:
        """The variant with the best Brier score on rows held back, if it is clearly the better."""
        if self.counts.on.size > MOST_COMPARED:
            return plain
        labels = np.concatenate([fold.labels for fold in self.folds])
        lengths = np.concatenate([fold.has.sum(1) for fold in self.folds])
        variants, losses = [plain._replace(smoothing=s, absence=a) for s, a in VARIANTS], []
        for variant in variants:
            calls = [(fold, masses) for fold in self.folds]
            scores = np.concatenate(map_tasks(pool, Trained.scores_without, variant, calls))
            chances = np.exp(fit_temperature(scores, lengths, labels).log_chances(scores, lengths))
            losses.append(np.square(chances).sum(1) - 2 * chances[np.arange(len(labels)), labels])
        gains = losses[0] - np.array(losses)
        best = int(gains.mean(1).argmax())
        return (
            variants[best] if gains[best].mean() > gains[best].std() / len(labels) ** 0.5 else plain
        )

    def _check(
        self, trained: Trained, by_chain: list[np.ndarray], pool: Pool
    ) -> tuple[dict[str, Any], Comparison]:
        """Learn the temperature from rows that are held back, and compare the chains on them."""
        sizes, labels = trained.sizes, np.concatenate([f.labels for f in self.folds])
        lengths = np.concatenate([fold.has.sum(1) for fold in self.folds])
        calls = [(fold, masses) for masses in by_chain for fold in self.folds]
        scores = np.concatenate(map_tasks(pool, Trained.scores_without, trained, calls))
        scores = scores.reshape(len(by_chain), len(labels), -1)
        temperature = fit_temperature(pooled := scores.mean(0), lengths, labels)
        rows = np.arange(len(labels))
        checks = temperature._asdict() | {"accuracy": np.mean(pooled.argmax(1) == labels)}
        return checks, Comparison(
            [temperature.log_chances(one, lengths)[rows, labels] for one in scores],
            np.log(sizes / (sizes.sum() - 1 + len(sizes)))[labels],
        )


def _mean_masses(draws: Sequence[Mapping[str, Any]]) -> np.ndarray:
    return np.mean([masses(draw["log_odds"].astype(float), draw["alpha"]) for draw in draws], 0)
