"""The picture of a table of differences."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from franchise._core.report.figures import Figure, colors, label, new_figure
from franchise.models.ramachandran.basins import BASINS, FEWEST_ROWS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLES = {
    "share": "share, in percentage points",
    "phi": "mean φ, degrees",
    "psi": "mean ψ, degrees",
}
MOST_LABELS = 30  # along an axis. With more sites than this, only shares are drawn
MOST_SAMPLES = 6


def difference_plot(table: pd.DataFrame, by: str) -> Figure:
    """A row of panels for each basin. Differences whose intervals hold 0 are pale."""
    sites, seconds = pd.Index(table[by].unique()), table["second"].unique()
    measures = list(TITLES)[: 3 if len(sites) <= MOST_LABELS else 1]
    figure, shown = new_figure(12, 8.5), seconds[:MOST_SAMPLES]
    panels = figure.subplots(len(BASINS), len(measures), sharex=True, squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        own = table[(table["basin"] == BASINS[row]) & (table["measure"] == measures[column])]
        axes.axhline(0, color="black", linewidth=0.6)
        for number, second in enumerate(shown):
            rows, shift = own[own["second"] == second], 0.7 * ((number + 0.5) / len(shown) - 0.5)
            _intervals(axes, sites.get_indexer(pd.Index(rows[by])) + shift, rows, number)
        _fit_limits(axes, own)
        if own["difference"].isna().all():
            axes.text(0.5, 0.6, "too few residues", ha="center", transform=axes.transAxes)
            axes.set_yticks([])
        axes.set_title(TITLES[measures[column]] * (row == 0), fontsize=10)
        axes.set_ylabel(BASINS[row] * (column == 0))
        ticks = range(0, len(sites), -(-len(sites) // (MOST_LABELS * (4 - len(measures)))))
        axes.set_xticks(ticks, [label(sites[i]) for i in ticks], rotation=90)
        axes.tick_params(labelsize=7)
    keys = [panels[0, 0].plot([], "o", color=colors(k))[0] for k in range(len(shown))]
    names = [f"{label(second)} − {label(table['first'].iloc[0])}" for second in shown]
    more = f" (the first {len(shown)} of {len(seconds)})" * (len(seconds) > len(shown))
    title = f"Differences by {by}, with 95% intervals, pale where those hold 0{more}"
    figure.legend(keys, names, loc="outside upper center", ncols=3, title=title, frameon=False)
    return figure


def _intervals(axes: "Axes", places: np.ndarray, rows: pd.DataFrame, number: int) -> None:
    scale = _scale(rows)
    shades = np.tile(colors(number), (len(rows), 1))
    shades[:, 3] = np.where(rows["differs"], 1, 0.3)
    axes.vlines(places, rows["low"] * scale, rows["high"] * scale, color=shades, linewidth=1.2)
    axes.scatter(places, rows["difference"] * scale, 10, shades, linewidths=0)


def _fit_limits(axes: "Axes", rows: pd.DataFrame) -> None:
    """The interval of a site with few rows may run off the panel, so that it dwarfs no others."""
    rows = rows[rows["differs"] | (rows[["first_rows", "second_rows"]].min(axis=1) >= FEWEST_ROWS)]
    ends = np.r_[0, rows["low"] * _scale(rows), rows["high"] * _scale(rows)]
    if margin := 0.08 * np.ptp(ends):
        axes.set_ylim(ends.min() - margin, ends.max() + margin)


def _scale(rows: pd.DataFrame) -> np.ndarray:
    return np.where(rows["measure"] == "share", 100, 1)
