"""The pictures of a timeline's report."""

from typing import Any

import numpy as np
import xarray as xr

from franchise._core.report.figures import (
    Figure,
    colors,
    label,
    legend,
    literal,
    new_figure,
    shorten,
)
from franchise._core.report.sections import Card, Cards, Picture, Section
from franchise.timeline._result import Fit

STREAMS, TRENDS, MOST_TRACKS, MOST_CARDS = 20, 20, 200, 200


def sections(fit: Fit) -> list[Section]:
    summary = fit.tree["summary"].to_dataset()
    note = f"The {STREAMS} largest clusters have colors, and the others are pale."
    found: list[Section] = [Picture("Sizes", _streams(summary), note)]
    if not fit._of_documents:
        picture = _tracks(summary, fit.tree["constant_data"].to_dataset())
        return [*found, Picture("Tracks", picture, "Means, over up to 2,000 of the rows.")]
    trends = Picture("Trends", _trends(fit, summary), "The largest topics, from early to late.")
    return [*found, trends, Cards("Each topic's words over time", _cards(fit))]


def _sizes(summary: xr.Dataset, most: int) -> np.ndarray:
    """(cluster, epoch), and last all the others together."""
    sizes = np.zeros((min(summary.sizes["cluster"], most) + 1, summary.sizes["epoch"]))
    where = summary["stage_cluster"].to_numpy().clip(0, most), summary["stage_epoch"].to_numpy()
    np.add.at(sizes, where, summary["stage_size"].to_numpy())
    return sizes


def _mark_epochs(axes: Any, summary: xr.Dataset, ticks: int = 8) -> None:
    starts = summary["epoch"].to_numpy()
    axes.locator_params("x", nbins=ticks, integer=True)
    axes.xaxis.set_major_formatter(
        lambda t, _: str(starts[int(t)]) if t in range(len(starts)) else ""
    )
    axes.tick_params(labelsize=8)


def _streams(summary: xr.Dataset) -> Figure:
    sizes, figure = _sizes(summary, STREAMS), new_figure(10, 4)
    axes, paint = figure.add_subplot(), [*colors(range(len(sizes) - 1)), "0.92"]
    epochs = (np.arange(sizes.shape[1])[:, None] + [-0.2, 0.2]).ravel()
    axes.stackplot(epochs, sizes.repeat(2, 1), colors=paint, baseline="sym", linewidth=0)
    axes.set(ylabel="rows, stacked about 0", xlim=(epochs[0], epochs[-1]))
    axes.yaxis.set_major_formatter(lambda y, _: f"{abs(y):g}")
    _mark_epochs(axes, summary)
    legend(figure, len(sizes) - 1, "cluster")
    return figure


def _tracks(summary: xr.Dataset, data: xr.Dataset) -> Figure:
    names, examples = data["column"].to_numpy()[:6], data["example"].to_numpy()
    figure = new_figure(10, max(2 * len(names) + 0.4, 3.2))
    epoch, cluster = (summary[name].to_numpy()[examples] for name in ("row_epoch", "row_cluster"))
    epoch = epoch + np.random.default_rng(0).uniform(-0.3, 0.3, len(epoch))
    stages, mean, owner = (summary[n].to_numpy() for n in ("stage_epoch", "mean", "stage_cluster"))
    for i, axes in enumerate(figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]):
        axes.scatter(epoch, data["value"][:, i], 5, colors(cluster), alpha=0.35, linewidths=0)
        for k in range(min(summary.sizes["cluster"], MOST_TRACKS)):
            axes.plot(stages[owner == k], mean[owner == k, i], ".-", color=colors(k), markersize=3)
        axes.set_ylabel(label(names[i]))
        _mark_epochs(axes, summary)
    legend(figure, summary.sizes["cluster"], "cluster")
    return figure


def _trends(fit: Fit, summary: xr.Dataset) -> Figure:
    sizes, words = _sizes(summary, TRENDS), fit._spell("cluster_word", 3)
    shares, epochs = 100 * sizes[:-1] / sizes.sum(0).clip(1), np.arange(sizes.shape[1])
    rows = -(-len(shares) // 4)
    figure = new_figure(10, 1.35 * rows + 0.4)
    for place, k in enumerate(np.argsort(shares @ epochs / shares.sum(1)), 1):
        axes = figure.add_subplot(rows, 4, place)
        axes.bar(epochs, shares[k], 1, color=colors(k))
        axes.set_title(literal(shorten(f"{k}: {words[k]}", 36)), fontsize=8, loc="left")
        axes.set(ylim=(0, shares.max()), xlim=(-0.5, len(epochs) - 0.5))
        _mark_epochs(axes, summary, 3)
    figure.supylabel("% of the epoch's documents", fontsize=9)
    return figure


def _cards(fit: Fit) -> list[Card]:
    tracks = fit.tracks().query("rows > 0").groupby("cluster")
    return [
        Card(
            f"Topic {life.cluster}",
            f"{life.rows:,} documents, {life.birth} to {life.death}",
            str(life.words),
            [
                (f"{x.epoch}, {x.rows:,}", str(x.words))
                for x in tracks.get_group(life.cluster).itertuples()
            ],
        )
        for life in fit.lives()[:MOST_CARDS].itertuples()
    ]
