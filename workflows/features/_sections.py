"""The pictures of a feature model's report."""

import math

import numpy as np
import xarray as xr

from franchise._core.report.figures import Figure, heat_map, new_figure
from franchise._core.report.sections import Picture, Section
from franchise._formats.measurements import thin
from franchise.features._result import Fit

SHOWN = 48


def sections(fit: Fit) -> list[Section]:
    summary, spread = fit.tree["summary"].to_dataset(), fit._units.spread
    if not summary.sizes["feature"]:
        return []
    summary = summary.isel(feature=slice(SHOWN))
    patterns, weights = summary["pattern"] / spread, thin(summary["row_weight"].to_numpy(), 400)
    rows = xr.DataArray(weights[np.lexsort((weights != 0).T[::-1])], dims=("row", "feature"))
    side = math.isqrt(len(spread))
    square = side > 3 and side**2 == len(spread)
    values, note = patterns.to_numpy(), "Red adds and blue takes away."
    picture = _tiles(values.reshape(-1, side, side)) if square else heat_map(patterns, "spreads")
    order = "Up to 400 rows, sorted by their features."
    found: list[Section] = [
        Picture("Features", picture, note + " The columns are laid out as a square." * square),
        Picture("Who has them", heat_map(rows.T, "weight"), order),
    ]
    if summary.sizes["group"] > 1:
        found.append(Picture("By group", heat_map(summary["proportion"][:60], "share of the rows")))
    return found


def _tiles(patterns: np.ndarray) -> Figure:
    across = min(len(patterns), 12)
    down = -(-len(patterns) // across)
    figure = new_figure(10, min(10 / across, 2) * 1.15 * down)
    for k, pattern in enumerate(patterns):
        axes = figure.add_subplot(down, across, k + 1, xticks=[], yticks=[])
        top = np.abs(pattern).max()
        axes.imshow(pattern, "RdBu_r", vmin=-top, vmax=top)
        axes.set_title(str(k), fontsize=8, pad=2)
    return figure
