"""The pictures of a mixture's report."""

import itertools

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core.report.figures import (
    Figure,
    colors,
    heat_map,
    label,
    legend,
    new_figure,
    stacked_shares,
)
from franchise._core.report.sections import Picture, Section
from franchise.mixture._profiles import proportions
from franchise.mixture._result import Fit

MOST_BARS, MOST_GROUPS, MOST_CLUSTERS = 60, 12, 20


def sections(fit: Fit) -> list[Section]:
    summary, data = (fit.tree[name].to_dataset() for name in ("summary", "constant_data"))
    shown = (
        "Up to 2,000 rows, in the columns that part the clusters best. Paler rows are less certain."
    )
    apart = "How far each cluster's mean, or its share of a category, is from that of all rows."
    found: list[Section] = [
        Picture("What sets the clusters apart", _differences(fit.profiles()), apart),
        Picture("How many clusters", _number(summary), "Among the kept draws."),
    ]
    if data.sizes["column"]:
        found.insert(
            0, Picture("Clusters", _scatter(summary.sel(column=data["column"]), data), shown)
        )
    if fit.settings["group"]:
        found.append(
            Picture("Each group's proportions", stacked_shares(summary["proportion"], "cluster"))
        )
        first = list(fit._groups[:MOST_GROUPS])
        sure = f"With 95% intervals, for up to {MOST_GROUPS} groups and {MOST_CLUSTERS} clusters."
        figure = _intervals(proportions(fit._predictor, first, 0.95))
        found.append(Picture("How sure those are", figure, sure))
    return found


def _differences(profiles: pd.DataFrame) -> Figure:
    """One of two categories says it all."""
    first = (profiles["kind"] == "yes or no") & ~profiles.duplicated(["cluster", "column"])
    rows = profiles[~first & (profiles["cluster"] < 2 * MOST_CLUSTERS)]
    values = rows["difference"].to_numpy().reshape(rows["cluster"].max() + 1, -1).T
    names = (
        rows["column"] + (": " + rows["category"]).where(rows["category"] != "", "")
    ).to_numpy()
    shown = np.sort(np.argsort(-np.abs(values).max(1), kind="stable")[:MOST_BARS])
    table = xr.DataArray(values[shown].clip(-3, 3), {"column": names[shown]}, ("column", "cluster"))
    return heat_map(table, "standard deviations")


def _intervals(table: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.6)
    groups = table[table["cluster"] < MOST_CLUSTERS].groupby("group", sort=False)
    axes = figure.add_subplot(xlabel="cluster", ylabel="proportion")
    keys = []
    for i, (_, own) in enumerate(groups):
        place = own["cluster"] + 0.7 * ((i + 0.5) / len(groups) - 0.5)
        axes.vlines(place, own["low"], own["high"], color=colors(i))
        keys += axes.plot(place, own["proportion"], "o", color=colors(i), markersize=3)
    axes.set_xticks(own["cluster"])
    names = [label(name) for name, _ in groups]
    figure.legend(keys, names, title="group", loc="outside right upper", fontsize=8)
    return figure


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
