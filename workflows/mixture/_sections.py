"""The pictures of a mixture's report."""

import itertools

import numpy as np
import xarray as xr

from franchise._core.report.figures import Figure, colors, label, legend, new_figure, stacked_shares
from franchise._core.report.sections import Picture, Section
from franchise.mixture._result import Fit


def sections(fit: Fit) -> list[Section]:
    summary, data = (fit.tree[name].to_dataset() for name in ("summary", "constant_data"))
    shown = (
        "Up to 2,000 rows, in the columns that part the clusters best. Paler rows are less certain."
    )
    found: list[Section] = [
        Picture("Clusters", _scatter(summary, data), shown),
        Picture("How many clusters", _number(summary), "Among the kept draws."),
    ]
    if fit.settings["group"]:
        found.append(
            Picture("Each group's proportions", stacked_shares(summary["proportion"], "cluster"))
        )
    return found


def _scatter(summary: xr.Dataset, data: xr.Dataset) -> Figure:
    values, names = data["value"].to_numpy(), data["column"].to_numpy()
    cluster, certainty = (
        summary[n].to_numpy()[data["example"]] for n in ("row_cluster", "row_certainty")
    )
    between = (
        summary["cluster_mean"].weighted(summary["size"]).std("cluster") / data["spread"]
    ).to_numpy()
    pairs = list(itertools.combinations(np.sort(np.argsort(-between, kind="stable")[:4]), 2))
    figure = new_figure(10, 6.4 if len(pairs) != 3 else 3.6)
    if not pairs:
        axes, shown = figure.add_subplot(), np.unique(cluster)
        filled = ~np.isnan(values[:, 0])
        pieces = [values[filled & (cluster == k), 0] for k in shown]
        axes.hist(pieces, 50, stacked=True, color=colors(shown))
        axes.set(xlabel=label(names[0]), ylabel="rows")
    paint = colors(cluster)
    paint[:, 3] = certainty.clip(0.2, 1) ** 2
    for place, (x, y) in enumerate(pairs, 1):
        axes = figure.add_subplot(-(-len(pairs) // 3), min(len(pairs), 3), place)
        axes.scatter(
            values[:, x], values[:, y], 12 if len(values) < 600 else 5, paint, linewidths=0
        )
        axes.set(xlabel=label(names[x]), ylabel=label(names[y]))
        axes.tick_params(labelsize=8)
    legend(figure, summary.sizes["cluster"], "cluster")
    return figure


def _number(summary: xr.Dataset) -> Figure:
    figure = new_figure(10, 2.4)
    axes, numbers = figure.add_subplot(), summary["n_clusters"].to_numpy()
    axes.bar(numbers, summary["n_clusters_probability"])
    axes.set(xlabel="clusters", ylabel="probability", xlim=(numbers[0] - 2, numbers[-1] + 2))
    axes.locator_params(axis="x", integer=True)
    return figure
