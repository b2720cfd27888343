"""A fitted mixture."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._core import result
from franchise._core.frames import led_by, row_table, with_columns, write_tables
from franchise._core.placement import open_pool
from franchise._core.predicting import keep_together
from franchise._core.verdict import Terms
from franchise._formats.measurements import Measurements, Units, number_groups, read_measurements
from franchise._formats.prose import align, count, list_names
from franchise._formats.tables.partitions import divide
from franchise.mixture._evaluate import Predictions, Predictor, evaluate
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.staging import Readers

SURE = 0.9


class Fit(result.FitInParts):
    """Gaussian components, and the clusters that they make.

    `predict` gives the table, with each row's `component`, `cluster`, `certainty` and
    `log_density`. `score` is the mean log density of the rows that have any number, in the input's
    units.
    """

    _terms = Terms("row", "cluster")

    def _predict(self, data: Any, pool: Pool) -> pd.DataFrame:
        found, predictions = self._evaluate(data, pool)
        added = ("component", "cluster", "certainty", "log_density")
        return with_columns(found.table.frame, **{n: getattr(predictions, n) for n in added})

    def probabilities(self, data: Any) -> pd.DataFrame:
        """Each row's probability of each cluster: `cluster_0` and on."""
        with open_pool({}) as pool:
            found, predictions = self._evaluate(data, pool, chances=True)
        return pd.DataFrame(predictions.chances, found.table.frame.index).add_prefix("cluster_")

    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
        """A new group's rows tell of each other."""
        readers, partitions = divide(data, readers)
        if column := self.settings["group"]:
            partitions = keep_together(readers, partitions, column, ["", *self._groups])
        return readers, partitions

    def _score(self, data: Any, pool: Pool) -> float:
        found, predictions = self._evaluate(data, pool)
        return float(predictions.log_density[found.rows_to_score()].mean())

    def sample(
        self, size: int = 1, *, group: str | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """New rows with their `cluster`, from one group or from all."""
        if group is not None and str(group) not in self._groups:
            raise InputError(f"the fit has no group '{group}'")
        number = -1 if group is None else self._groups.get_loc(str(group))
        rng, predictor = np.random.default_rng(seed), self._predictor
        chosen, cluster = rng.integers(len(predictor.draws), size=size), np.empty(size, int)
        values = np.empty((size, len(self._names)))
        for i in np.unique(chosen):
            values[chosen == i], component = predictor.draws[i].sample(
                rng, number, (chosen == i).sum()
            )
            cluster[chosen == i] = predictor.clusters[i][component]
        frame = pd.DataFrame(values * self._units.spread + self._units.center, columns=self._names)
        return with_columns(frame, cluster=cluster)

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor.open(self.tree["components"].to_dataset())

    @property
    def _names(self) -> list[str]:
        return self.tree["constant_data"]["column"].to_numpy().tolist()

    @property
    def _groups(self) -> pd.Index:
        return self.tree["constant_data"]["group"].to_index()

    @property
    def _units(self) -> Units:
        return Units.stored(self.tree["constant_data"])

    def _evaluate(
        self, data: Any, pool: Pool, chances: bool = False
    ) -> tuple[Measurements, Predictions]:
        found, units = read_measurements(data, self._names), self._units
        standard = units.standardize(found.values)
        groups = number_groups(found.table, self.settings["group"], self._groups)
        predictions = evaluate(self._predictor, standard, groups, pool, chances)
        log_density = predictions.log_density + units.log_jacobian(found.values)
        return found, predictions._replace(log_density=log_density)

    def _findings(self) -> list[str]:
        summary, names = self.tree["summary"], self._names
        sizes, certainty = summary["size"].to_numpy(), summary["row_certainty"].to_numpy()
        chances = summary["n_clusters_probability"].to_series().nlargest(4).sort_index()
        grouped = f", in {count(len(self._groups), 'group')}" if self.settings["group"] else ""
        header = ["cluster", "rows", "share", *names[:5]]
        lines = [
            [str(k), f"{size:,}", f"{size / sizes.sum():.1%}", *(f"{x:.4g}" for x in center[:5])]
            for k, (size, center) in enumerate(
                zip(sizes[:20], summary["cluster_mean"].to_numpy(), strict=False)
            )
        ]
        return [
            f"{count(len(sizes), 'cluster')} among {count(sizes.sum(), 'row')} of "
            f"{list_names(names)}{grouped}.",
            f"They are made of {count(summary.sizes['component'], 'Gaussian component')}, and "
            f"{(certainty >= SURE).mean():.0%} of the rows have a certainty of {SURE} or more. "
            f"Their number's posterior: {', '.join(f'{n} ({p:.0%})' for n, p in chances.items())}. "
            f"The {'largest ones' if len(sizes) > 20 else 'clusters'}, with their means:",
            align([header, *lines], ">" * len(header)),
        ]


def write_csv(fit: Fit, path: Path) -> None:
    summary = fit.tree["summary"].to_dataset()
    centers, means = (pd.DataFrame(summary[n].to_pandas()) for n in ("cluster_mean", "mean"))
    tables = {
        "clusters": led_by(centers, cluster=summary["cluster"], rows=summary["size"]),
        "components": led_by(
            means,
            component=summary["component"],
            cluster=summary["component_cluster"],
            weight=summary["weight"],
        ),
        "rows": row_table(summary, "cluster", "certainty"),
        "groups": summary["proportion"].to_pandas().add_prefix("cluster_").reset_index(),
    }
    write_tables(tables, path)
