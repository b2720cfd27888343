"""What haplotypes add to a report."""

import numpy as np
import xarray as xr

from franchise._core.report.figures import Figure, literal, new_figure, shorten
from franchise._core.report.sections import Picture, Section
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
    return [*found, Picture("Mosaics", _mosaics(summary, data), caption)]


def _names(labels: np.ndarray) -> list[str]:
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
    mosaic = np.where(summary["haplotype"].values[shown] < 0, 20, summary["mosaic"].values[shown])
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
