"""The pictures of a hidden Markov model's report."""

import numpy as np
import xarray as xr

from franchise._core.report.figures import Figure, colors, label, legend, new_figure
from franchise._core.report.sections import Picture, Section
from franchise.hmm._result import Fit

SYMBOLS = 300  # steps of a categorical series that can be told apart


def sections(fit: Fit) -> list[Section]:
    summary, data = (fit.tree[name].to_dataset() for name in ("summary", "constant_data"))
    shown = "The first steps. A line parts sequences."
    series = Picture("The segmented series", _series(summary, data), shown)
    return [series, Picture("Transitions and dwell times", _transitions(summary))]


def _series(summary: xr.Dataset, data: xr.Dataset) -> Figure:
    data = data.isel(example=slice(SYMBOLS if "symbol" in data else None))
    names, path = data["column"].to_numpy()[:6], summary["row_state"].to_numpy()[data["example"]]
    figure = new_figure(10, max(1.4 * len(names) + 0.5, 3.6))
    for i, axes in enumerate(figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]):
        values = data["value"].to_numpy()[:, i]
        if "symbol" in data:
            seen, values = np.unique(values, return_inverse=True)
            shown = range(0, len(seen), len(seen) // 30 + 1)
            axes.set_yticks(shown, [label(data["symbol"].item(seen[j])) for j in shown])
        axes.plot(
            values, "." if "symbol" in data else "-", color="black", linewidth=0.6, markersize=3
        )
        extent = (-0.5, len(path) - 0.5, *axes.get_ylim())
        axes.imshow(
            colors(path)[None], aspect="auto", alpha=0.55, extent=extent, interpolation="nearest"
        )
        axes.vlines(np.flatnonzero(data["begins"])[1:100] - 0.5, *extent[2:], "black")
        axes.set_ylabel(label(names[i]))
        axes.tick_params(labelsize=7)
    axes.set_xlabel("step")
    legend(figure, summary.sizes["state"], "state")
    return figure


def _transitions(summary: xr.Dataset) -> Figure:
    figure = new_figure(10, 4.2)
    matrix, bars = figure.subplots(1, 2)
    image = matrix.imshow(summary["transition"].clip(1e-3), "Blues", "log", vmin=1e-3, vmax=1)
    matrix.set(xlabel="next state", ylabel="state")
    figure.colorbar(image, label="probability")
    bars.bar(summary["state"], summary["size"] / summary["visits"], color=colors(summary["state"]))
    bars.set(xlabel="state", ylabel="mean steps in a visit")
    for axes in (matrix, bars):
        axes.locator_params(integer=True)
    return figure
