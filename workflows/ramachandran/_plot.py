"""Pictures of Ramachandran densities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

if TYPE_CHECKING:
    from franchise.ramachandran._result import Fit, Triplet

ENCLOSED = 0.98, 0.8, 0.5  # the probability inside each contour


def telling_triplets(fit: "Fit") -> list["Triplet"]:
    has_cis = fit.tree["constant_data"]["count"].sel(residue="CPR").any()
    types = ["ALA", "GLY", "ASN", "CPR" if has_cis else "PRO"]
    effects: list[Triplet] = [(None, "ALA", "PRO"), ("ASN", "GLY", None)]
    effects += [("PRO", "ASN", "GLY"), ("VAL", "VAL", "VAL")]
    return [*((None, residue, None) for residue in types), *effects]


def density_maps(fit: "Fit", triplets: Sequence["Triplet"]) -> Figure:
    figure, panels = panel_grid(len(triplets))
    for axes, triplet in zip(panels, triplets, strict=True):
        image = draw_density(axes, fit.density(*triplet))
        axes.set_title(title(triplet), fontsize=11)
    figure.colorbar(image, ax=panels, label="density per square radian", shrink=0.8, aspect=30)
    return figure


def title(triplet: "Triplet") -> str:
    left, residue, right = triplet
    return f"{(left or 'any').lower()} – {residue.upper()} – {(right or 'any').lower()}"


def panel_grid(count: int, size: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = Figure((size * columns + 1.2, size * rows + 0.5), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    ticks = range(-180, 181, 90)
    for index, axes in enumerate(panels):
        axes.set(xlim=(-180, 180), ylim=(-180, 180), xticks=ticks, yticks=ticks, aspect="equal")
        lowest, leftmost = index + columns >= count, index % columns == 0
        axes.tick_params(labelsize=8, labelbottom=lowest, labelleft=leftmost)
        axes.set(xlabel="φ (degrees)" * lowest, ylabel="ψ (degrees)" * leftmost)
    return figure, panels


def draw_density(axes: Axes, density: xr.DataArray) -> AxesImage:
    image = draw_map(axes, density, cmap="YlGnBu", norm=LogNorm(1e-3, 10))
    values = np.sort(density.to_numpy().ravel())
    below = np.cumsum(values, dtype=float) / values.sum(dtype=float)
    levels = np.unique(values[np.searchsorted(below, 1 - np.array(ENCLOSED))])
    closed = _closed(density)
    axis = np.linspace(-180, 180, len(closed))
    axes.contour(axis, axis, closed, levels, colors="black", linewidths=0.5, alpha=0.7)
    return image


def draw_map(axes: Axes, values: xr.DataArray, **style: object) -> AxesImage:
    edge = 180 + 180 / len(values)
    extent = -edge, edge, -edge, edge
    return axes.imshow(_closed(values), origin="lower", extent=extent, **style)  # type: ignore[arg-type]


def _closed(values: xr.DataArray) -> np.ndarray:
    """(ψ, φ), with the values at -180 repeated at 180."""
    return np.pad(values.to_numpy().T, (0, 1), mode="wrap")
