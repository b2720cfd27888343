"""A fitted timeline."""

import json
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from franchise._core import result
from franchise._core.forecasting import Forecasting, Outlook
from franchise._core.frames import led_by, row_table, with_columns, write_tables
from franchise._core.verdict import Terms
from franchise._formats.clock import Clock
from franchise._formats.prose import count, tabulate
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import unpool
from franchise.timeline import _schema
from franchise.timeline._evaluate import Predictions, evaluate
from franchise.timeline._forecast import forecast
from franchise.timeline._kinds import Documents, NewRows, Numbers

SHOWN = 15


class Fit(result.FitWithMetadata, Forecasting):
    """Clusters with their lives, numbered from 0 by falling size.

    `predict` gives the rows, with `cluster`, `certainty` and `log_density`. Later epochs are
    forecast. The cluster is -1 in an epoch where none is alive. A corpus's times may be in
    `metadata`. `score` is the mean log density of a row, in the input's units, or of a corpus's
    token.

    Example:
        >>> fit = franchise.timeline.fit("seattle_weather.csv", time="date", epoch="month")
    """

    _needs: ClassVar = {
        "components": (*_schema.CELLS, "label"),
        "constant_data": ("clock",),
        "summary": ("epoch", "size", "birth", "death", "stage_size", "row_cluster"),
    }

    def _predict(self, data: Any, pool: Pool, metadata: Any = None) -> pd.DataFrame:
        rows, predictions = self._evaluate(data, metadata, pool)
        return with_columns(rows.frame, **predictions._asdict())

    def _score(self, data: Any, pool: Pool, metadata: Any = None) -> float:
        rows, predictions = self._evaluate(data, metadata, pool)
        if not rows.items.any():
            raise InputError(f"{rows.times.name}: has nothing to score")
        return float(predictions.log_density[rows.items > 0].sum() / rows.items.sum())

    def lives(self) -> pd.DataFrame:
        """List the clusters.

        Returns:
            Each `cluster`, its `birth` and `death`, its `rows`, and its mean or its `words`.

        Example:
            >>> births = fit.lives()["birth"]
        """
        summary, starts = self.tree["summary"], self.tree["summary"]["epoch"].to_numpy()
        lived = {name: starts[summary[name].to_numpy()] for name in ("birth", "death")}
        if self._of_documents:
            what = pd.DataFrame({"words": self._spell("cluster_word")})
        else:
            sums = pd.DataFrame((summary["mean"] * summary["stage_size"]).to_pandas())
            sums = sums.groupby(summary["stage_cluster"].to_numpy()).sum()
            what = sums.div(summary["size"].to_numpy(), axis=0)
        return led_by(what, cluster=summary["cluster"], **lived, rows=summary["size"])

    def tracks(self) -> pd.DataFrame:
        """Follow the clusters through time.

        Returns:
            Each `cluster` in each `epoch` of its life: its `rows`, and its mean or its `words`.

        Example:
            >>> largest = fit.tracks().query("cluster == 0")
        """
        summary = self.tree["summary"]
        epochs = summary["epoch"].to_numpy()[summary["stage_epoch"].to_numpy()]
        if self._of_documents:
            what = pd.DataFrame({"words": self._spell("top_word")})
        else:
            what = pd.DataFrame(summary["mean"].to_pandas())
        return led_by(
            what, cluster=summary["stage_cluster"], epoch=epochs, rows=summary["stage_size"]
        )

    @property
    def _of_documents(self) -> bool:
        return "background" in self.tree["constant_data"]

    @property
    def _terms(self) -> Terms:  # type: ignore[override]
        return Terms("token" if self._of_documents else "row", "main cluster", "most_at_once")

    def _spell(self, name: str, most: int = 10) -> list[str]:
        words = self.tree["constant_data"]["word"].to_numpy()
        return [" ".join(words[row[:most]]) for row in self.tree["summary"][name].to_numpy()]

    @property
    def _clock(self) -> Clock:
        return Clock(*json.loads(self.tree["constant_data"]["clock"].item()))

    @property
    def _draws(self) -> list[dict[str, Any]]:
        return unpool(self.tree["components"], list(map(str, self.tree["components"].data_vars)))

    def _forecast(self, data: Any, rng: np.random.Generator, steps: int, level: float) -> Outlook:
        if self._of_documents:
            raise InputError(
                "a corpus has no values to forecast: its topics stay as they were in the last "
                "epoch, and `predict` labels later documents by them"
            )
        rows = Numbers.read_new(data, None, stored := self.tree["constant_data"], self.settings)
        epochs = self._clock.epochs(rows.times, self.settings["time"])
        return forecast(rng, self._draws, stored, self._clock, rows, epochs, steps, level)

    def _evaluate(self, data: Any, metadata: Any, pool: Pool) -> tuple[NewRows, Predictions]:
        kind, stored = Documents if self._of_documents else Numbers, self.tree["constant_data"]
        rows = kind.read_new(data, metadata, stored, self.settings)
        epochs, draws = self._clock.epochs(rows.times, self.settings["time"]), self._draws
        forecasts, labels = [kind.forecast(d, stored) for d in draws], [d["label"] for d in draws]
        found = evaluate(forecasts, labels, rows.values, epochs, pool)
        return rows, found._replace(log_density=found.log_density + rows.offset)

    def _findings(self) -> list[str]:
        summary, lives = self.tree["summary"], self.lives()
        starts, noun = summary["epoch"].to_numpy(), "document" if self._of_documents else "row"
        alive = np.bincount(summary["stage_epoch"], minlength=len(starts))
        if self._of_documents:
            lives["words"] = self._spell("cluster_word", 6)
        born, dead = (summary["birth"] > 0).sum(), (summary["death"] < len(starts) - 1).sum()
        return [
            f"{count(len(lives), 'cluster')} among {count(lives['rows'].sum(), noun)}, in "
            f"{count(len(starts), 'epoch')} from {starts[0]} to {starts[-1]}.",
            f"From {alive.min()} to {alive.max()} are alive at a time. {int(born)} are born after "
            f"the first epoch, and {int(dead)} have their last {noun} before the last. The "
            f"{'largest ones' if len(lives) > SHOWN else 'clusters'}:",
            tabulate(lives, SHOWN),
        ]


def write_csv(fit: Fit, path: Path) -> None:
    summary = fit.tree["summary"]
    rows = row_table(summary, "epoch", "cluster", "certainty")
    rows["epoch"] = summary["epoch"].to_numpy()[rows["epoch"]]
    write_tables({"tracks": fit.tracks(), "clusters": fit.lives(), "rows": rows}, path)
