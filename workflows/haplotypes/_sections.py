"""What haplotypes add to a report."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core.placement import open_pool
from franchise._core.report.figures import (
    PICTURE_SUFFIXES,
    Figure,
    colors,
    literal,
    new_figure,
    save_figure,
    shorten,
)
from franchise._core.report.sections import Picture, Section
from franchise._formats.tables import write_table
from franchise._formats.tables.writing import check_table_name
from franchise.haplotypes._ancestry import ancestry, source_names
from franchise.haplotypes._result import Fit
from franchise.haplotypes._windows import runs

POPULATIONS, WINDOWS, SAMPLES, FOUNDERS = 10, 8, 64, 24  # the most that are drawn


def sections(fit: Fit) -> list[Section]:
    summary, data = fit.tree["summary"].to_dataset(), fit.tree["constant_data"].to_dataset()
    summary = summary.isel(population=slice(POPULATIONS))
    first = summary.isel(window=0).dropna("founder", subset=["mutation"])
    caption = "The commonest founders of window 0, with 95% credible intervals."
    found: list[Section] = [Picture("Founders", _frequencies(first), caption)]
    if summary.sizes["population"] > 1:
        caption = "The frequency that two populations have in common, averaged over windows."
        found.append(Picture("Sharing", _sharing(summary), caption))
    caption = (
        "Two rows for each sample, colored by the founder copied. Lines part the windows, each of "
        "which has its own founders; those past the twentieth are white."
    )
    found.append(Picture("Mosaics", _mosaics(summary, data), caption))
    if len(source_names(fit.tree, None)) > 1:
        caption = (
            "Two rows for each sample. A color is the likeliest source, and pale where unsure."
        )
        found.append(Picture("Local ancestry", _ancestry(fit, None), caption))
    if "imputed_quality" in summary:
        found.append(Picture("Imputation", _quality(summary), "Each imputed marker's DR2."))
    return found


def write_ancestry(fit: Fit, path: Path, sources: str | None = None) -> None:
    """A table, or a picture if the name is one's."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return save_figure(_ancestry(fit, sources), path)
    check_table_name(path)
    write_table(fit.ancestry(sources), path)


def _ancestry(fit: Fit, sources: str | None) -> Figure:
    """Of the first chromosome: the samples that are no source if there are any, or some of each."""
    names, data = source_names(fit.tree, sources), fit.tree["constant_data"]
    population = pd.Series(data["sample_population"].to_numpy())
    shown = population[~population.isin(names)] if (~population.isin(names)).any() else population
    shown = (
        shown.groupby(shown)
        .head(max(SAMPLES // 2 // shown.nunique(), 1))
        .sort_values(kind="stable")
    )
    with open_pool({}) as pool:
        table = ancestry(fit.tree, sources, pool, shown.index.to_numpy()[: SAMPLES // 2])
    table = table[table["chrom"] == table["chrom"].iloc[0]]
    rows = table[["sample", "haplotype"]].drop_duplicates().reset_index(drop=True)
    chance = table.iloc[:, 5:].to_numpy().reshape(len(rows), -1, len(names))
    paint = colors(chance.argmax(2))
    paint[..., 3] = chance.max(2)
    figure = new_figure(10, 1.6 + 0.09 * len(rows))
    axes, first = figure.subplots(), rows.drop_duplicates("sample")
    edges = np.r_[table["start"].iloc[: chance.shape[1]], table["end"].max() + 1] / 1e6
    axes.pcolormesh(edges, np.arange(len(rows) + 1), paint, rasterized=True)
    axes.hlines(first.index, edges[0], edges[-1], color="white", linewidth=1.5)
    own = dict(zip(data["sample"].to_numpy(), population, strict=True))
    axes.set_yticks(first.index + 1, _names([f"{s} {own[s]}" for s in first["sample"]]), size=7)
    axes.set(xlabel=f"{literal(str(table['chrom'].iloc[0]))}, megabases", ylim=(len(rows), 0))
    keys = [axes.fill([], [], color=colors(k))[0] for k in range(len(names))]
    figure.legend(keys, _names(names), loc="outside upper center", ncols=9, frameon=False)
    return figure


def _quality(summary: xr.Dataset) -> Figure:
    figure = new_figure(10, 3)
    axes = figure.add_subplot(xlabel="DR2", ylabel="markers")
    axes.hist(summary["imputed_quality"], 20, range=(0, 1))
    return figure


def _names(labels: Iterable[str]) -> list[str]:
    return [literal(shorten(label, 20)) for label in labels]


def _frequencies(window: xr.Dataset) -> Figure:
    window, names = window.isel(founder=slice(FOUNDERS)), _names(window["population"].to_numpy())
    figure = new_figure(10, 3.6)
    axes, width, bars = figure.subplots(), 0.8 / len(names), []
    for p in range(len(names)):
        mean, low, high = (
            100 * window[f"frequency{end}"].to_numpy()[:, p] for end in ("", "_low", "_high")
        )
        places = np.arange(len(mean)) - 0.4 + (p + 0.5) * width
        bars.append(axes.bar(places, mean, width))
        axes.vlines(places, low, high, color="0.2", linewidth=0.7)
    axes.set(xlabel="founder", ylabel="frequency, %", xticks=window["founder"])
    axes.legend(bars, names, ncols=min(len(names), 5), frameon=False)
    return figure


def _sharing(summary: xr.Dataset) -> Figure:
    frequency = np.nan_to_num(summary["frequency"].to_numpy())
    common = 100 * np.minimum(frequency[..., None], frequency[..., None, :]).sum(1).mean(0)
    figure, names = new_figure(5.5, 4.4), _names(summary["population"].values)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(common, cmap="YlGnBu", vmin=0, vmax=100), label="% in common")
    for (row, column), value in np.ndenumerate(common):
        color = "white" if value > 55 else "black"
        if row != column:
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=color)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    return figure


def _mosaics(summary: xr.Dataset, data: xr.Dataset) -> Figure:
    population, names = data["sample_population"].to_numpy(), summary["population"].to_numpy()
    chosen = np.concatenate(
        [np.flatnonzero(population == p)[: SAMPLES // len(names)] for p in names]
    )
    cores = runs(data["marker_window"].to_numpy())[:WINDOWS]
    shown = np.s_[chosen, : cores[-1].stop]
    mosaic = np.where(summary["haplotype"][shown] < 0, 20, summary["mosaic"][shown])
    figure = new_figure(10, 1.5 + 0.08 * len(chosen))
    axes = figure.subplots()
    rows = mosaic.transpose(0, 2, 1).reshape(2 * len(chosen), -1)
    axes.imshow(
        np.ma.masked_greater(rows, 19),
        "tab20",
        vmin=-0.5,
        vmax=19.5,
        aspect="auto",
        interpolation="nearest",
    )
    groups = runs(population[chosen])
    for core in cores[1:]:
        axes.axvline(core.start - 0.5, color="black", linewidth=1)
    for group in groups[1:]:
        axes.axhline(2 * group.start - 0.5, color="black", linewidth=2)
    labels = _names(population[chosen][[group.start for group in groups]])
    axes.set_yticks([group.start + group.stop - 0.5 for group in groups], labels)
    axes.set_xlabel("marker")
    return figure
