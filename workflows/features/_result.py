"""A fitted feature model."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from franchise._core import result
from franchise._core.frames import led_by, with_columns, write_tables
from franchise._core.verdict import Terms
from franchise._formats.measurements import Measurements, Units, number_groups, read_measurements
from franchise._formats.prose import count, tabulate
from franchise._formats.tables.cells import key
from franchise.features import _schema
from franchise.features._evaluate import Draw, evaluate, weights_of
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import unpool


class Fit(result.Fit[pd.DataFrame]):
    """Features, numbered from 0 by how much they explain.

    `predict` gives the table with its empty cells filled, and each row's weights: `feature_0` and
    on. `score` is the mean log density of the rows that have any number, in the input's units.

    Example:
        >>> fit = franchise.features.fit("digits.csv", group="digit")
        >>> weights = fit.predict("digits.csv").filter(like="feature_")
    """

    _terms = Terms("cell", "feature", simplest="noise around the mean", least=0)
    _always_fills = True
    _needs: ClassVar = {
        "constant_data": ("column", "group", "center", "spread"),
        "summary": ("slot", "unit", "pattern", "size", "proportion", "noise_sd", "row_weight"),
    }

    def _predict(self, data: Any, pool: Pool) -> pd.DataFrame:
        (table, names, values), standard, groups = self._read(data)
        summary, (center, spread) = self.tree["summary"], self._units
        frame, empty = table.frame.copy(), np.isnan(values)
        best = self._draws[self.tree["components"]["best"].item()]
        weights = weights_of(best, standard, groups, pool)
        if (rows := empty.any(1)).any():
            filled = evaluate(self._draws, standard[rows], groups[rows], pool).filled
            values[empty] = (filled * spread + center)[empty[rows]]
        places = {key(name): place for place, name in enumerate(frame.columns)}
        for i in np.flatnonzero(empty.any(0)):
            frame.isetitem(places[key(names[i])], values[:, i])
        weights = weights[:, summary["slot"].to_numpy()] / summary["unit"].to_numpy() + 0
        return with_columns(frame, **_feature_columns(weights.astype(np.float32)))

    def _score(self, data: Any, pool: Pool) -> float:
        found, standard, groups = self._read(data)
        rows = found.rows_to_score()
        density = evaluate(self._draws, standard[rows], groups[rows], pool).log_density
        return float(np.mean(density + self._units.log_jacobian(found.values[rows])))

    @functools.cached_property
    def _draws(self) -> list[Draw]:
        return list(unpool(self.tree["components"], [n for n in _schema.COMPONENTS if n != "best"]))

    @property
    def _units(self) -> Units:
        return Units.stored(self.tree["constant_data"])

    def _read(self, data: Any) -> tuple[Measurements, np.ndarray, np.ndarray]:
        stored = self.tree["constant_data"]
        found = read_measurements(data, stored["column"].to_numpy().tolist())
        known = stored["group"].to_index()
        groups = number_groups(found.table, self.settings["group"], known)
        return (
            found,
            self._units.standardize(found.values),
            np.where(groups < 0, len(known), groups.clip(0, len(known))),
        )

    def _findings(self) -> list[str]:
        summary = self.tree["summary"]
        pattern, names = summary["pattern"].to_numpy(), summary["column"].to_numpy()
        order = np.argsort(-np.abs(pattern / self._units.spread), 1, kind="stable")[:, :4]
        largest = [
            ", ".join(f"{names[i]} {own[i]:+.3g}" for i in at)
            for own, at in zip(pattern, order, strict=True)
        ]
        noise = (summary["noise_sd"] / self._units.spread).mean().item()
        rows, sizes = summary.sizes["row"], summary["size"].to_numpy()
        table = pd.DataFrame(
            {"feature": range(len(sizes)), "rows": sizes, "largest entries": largest}
        )
        return [
            f"{count(len(sizes), 'feature')} in {count(rows, 'row')} of "
            f"{count(len(names), 'column')}.",
            f"A row has {sizes.sum() / rows:.3g} of them on average. The noise has "
            f"{noise:.2g} of the columns' spread.",
            *[tabulate(table)] * bool(len(table)),
        ]


def _feature_columns(weights: np.ndarray) -> dict[str, np.ndarray]:
    return {f"feature_{k}": column for k, column in enumerate(weights.T)}


def write_csv(fit: Fit, path: Path) -> None:
    summary = fit.tree["summary"].to_dataset()
    rows = pd.DataFrame(
        _feature_columns(summary["row_weight"].to_numpy()), summary["row"].to_numpy()
    )
    patterns = pd.DataFrame(summary["pattern"].to_pandas())
    tables = {
        "features": led_by(patterns, feature=summary["feature"]),
        "rows": rows.rename_axis("row").reset_index(),
        "groups": summary["proportion"].to_pandas().add_prefix("feature_").reset_index(),
    }
    write_tables(tables, path)
