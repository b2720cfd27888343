"""What the forecasts of all jobs share: the method, the table's columns and the picture."""

import abc
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from franchise._core.frames import led_by
from franchise._core.options import ForecastOptions
from franchise._core.report import figures
from franchise._core.result import Fit
from franchise._formats.collections import computed
from franchise._formats.outputs import check_output
from franchise._formats.settings import validate
from franchise._formats.tables import write_table
from franchise._formats.tables.writing import check_table_name
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Threads

SIMULATIONS = 4_000  # of each step
SHOWN_COLUMNS = 6


class Outlook(NamedTuple):
    """A forecast of one series or several. The picture shows the first."""

    leading: dict[str, Any]  # the table's first columns, which end in a label and its certainty
    values: pd.DataFrame  # its others
    steps: int  # of a series
    past: pd.DataFrame  # the first series' columns, indexed by step, with the last at 0
    unit: str  # of time

    @property
    def table(self) -> pd.DataFrame:
        return led_by(self.values, **self.leading)


class Forecasting(Fit[pd.DataFrame]):
    def forecast(
        self,
        data: Any,
        *,
        output: str | os.PathLike[str] | None = None,
        **options: Unpack[ForecastOptions],
    ) -> pd.DataFrame:
        """Forecast the steps that follow some data.

        Args:
            data: The series so far.
            output: Where to write the table, or to draw it if the name ends in .png, .svg or .pdf.
            **options: The flags of `forecast`.

        Returns:
            A row for each step. A column `x` of the fit gives its mean `x`, and an interval from
            `x_low` to `x_high` that holds a new value with the probability `level`.

        Example:
            >>> fit = franchise.hmm.fit("seattle_weather.csv", columns="temp_max,temp_min,wind")
            >>> len(fit.forecast("seattle_weather.csv", steps=14))
            14
        """
        given, path = validate(ForecastOptions, options), None if output is None else Path(output)
        drawn = path is not None and path.suffix.lower() in figures.PICTURE_SUFFIXES
        with self._reading(data):
            if path:
                check_output(path)
            if path and not drawn:
                check_table_name(path)
            rng = np.random.default_rng(given["seed"])
            found = self._forecast(computed(data, Threads(1)), rng, given["steps"], given["level"])
            if path and drawn:
                figures.save_figure(draw(found, given["level"]), path)
            elif path:
                write_table(found.table, path)
        return found.table

    @abc.abstractmethod
    def _forecast(
        self, data: Any, rng: np.random.Generator, steps: int, level: float
    ) -> Outlook: ...


def summarize(values: np.ndarray, level: float) -> np.ndarray:
    """From (…, simulation, column) to (…, column, 3): the mean and the interval.

    The ends are values that were simulated, so those of counts are whole.
    """
    ends = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], -2, method="inverted_cdf")
    return np.stack([values.mean(-2), *ends], -1)


def columns_for(names: Sequence[str], suffixes: Sequence[str] = ("_low", "_high")) -> list[str]:
    found = [f"{name}{suffix}" for name in names for suffix in ("", *suffixes)]
    if (twice := pd.Index(found).duplicated()).any():
        raise InputError(
            f"a forecast would have two columns named '{found[twice.argmax()]}'; rename that one "
            "and fit again"
        )
    return found


def draw(found: Outlook, level: float) -> figures.Figure:
    names, ahead = list(found.past)[:SHOWN_COLUMNS], np.arange(1, found.steps + 1)
    past = found.past[found.past.index > -max(4 * found.steps, 24)]
    future = found.values[: found.steps]
    figure = figures.new_figure(10, 1.5 * len(names) + 1.8)
    heights = [1.5] * len(names) + [1.1]
    *panels, last = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    for name, axes in zip(names, panels, strict=True):
        seen, expected = past[name].dropna(), future[name]
        if f"{name}_low" in future and expected.dtype.kind == "f":
            ends = future[f"{name}_low"], future[f"{name}_high"]
            axes.bar(ahead, ends[1] - ends[0], 1, ends[0], alpha=0.25, linewidth=0)
            axes.use_sticky_edges = False
        else:
            seen, expected = seen.map(figures.label), expected.map(figures.label)
        joined = seen.index.is_unique and expected.dtype.kind == "f"
        style = ".-k" if joined else ".k"
        axes.plot(seen.index, seen.to_numpy(), style, linewidth=0.6, markersize=3)
        axes.plot(ahead, expected.to_numpy(), ".-" if expected.dtype.kind == "f" else ".")
        axes.set_ylabel(figures.label(name))
    (noun, labels), (_, certainty) = list(found.leading.items())[-2:]
    labels = np.asarray(labels)[: found.steps]
    bars = last.bar(ahead, certainty[: found.steps], 1, color=figures.colors(labels))
    changes = np.diff(labels, prepend=-2) != 0
    last.bar_label(bars, np.where(changes, labels.astype(str), ""), fontsize=8)
    last.set(ylabel=f"likeliest {noun}", ylim=(0, 1.2), xlabel=f"{found.unit}s after the last")
    last.locator_params(axis="x", integer=True)
    if any(f"{name}_low" in future for name in names):
        panels[0].set_title(
            f"Means, with {level:.0%} intervals for a new value", loc="left", fontsize=10
        )
    return figure
