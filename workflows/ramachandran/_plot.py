"""Pictures of Ramachandran densities."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from franchise.models.ramachandran.density import Predictive
from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._drawing import ENCLOSED
from franchise.ramachandran._evaluate import density_map
from franchise.ramachandran._names import (
    ABSENT,
    CIS_PROLINE,
    EITHER_PROLINE,
    NEIGHBORS,
    PROLINE,
    RESIDUES,
    Triplet,
    encode_triplet,
)

MOST_POINTS = 2_000  # in a panel


def telling_triplets(predictive: Predictive) -> list[Triplet]:
    has_cis = predictive.triplets[CIS_PROLINE].any()
    types = ["ALA", "GLY", "ASN", "CPR" if has_cis else "PRO"]
    effects: list[Triplet] = [(None, "ALA", "PRO"), ("ASN", "GLY", None)]
    effects += [("PRO", "ASN", "GLY"), ("VAL", "VAL", "VAL")]
    return [*((None, residue, None) for residue in types), *effects]


def commonest_triplets(rows: Residues) -> list[Triplet]:
    found, times = np.unique(np.column_stack(rows[:3]), axis=0, return_counts=True)
    names = *RESIDUES, "PRO"
    chosen = found[np.argsort(-times, kind="stable")[:8]]
    return [(NEIGHBORS[a], names[c], NEIGHBORS[b]) for a, c, b in chosen]


def density_maps(
    predictive: Predictive,
    triplets: Sequence[Triplet],
    rows: Residues | None,
    enclosed: tuple[float, ...] = ENCLOSED,
) -> Figure:
    figure, panels = panel_grid(len(triplets))
    for axes, triplet in zip(panels, triplets, strict=True):
        image = draw_density(axes, density_map(predictive, triplet), enclosed)
        note = ""
        if rows is not None:
            points = np.degrees(_angles_of(rows, triplet))
            phi, psi = thin(points).T
            axes.scatter(
                phi, psi, 4 if len(points) > 100 else 16, color="crimson", linewidths=0, zorder=3
            )
            note = f" ({len(points):,})"
        axes.set_title(title(triplet) + note, fontsize=11)
    figure.colorbar(image, ax=panels, label="density per square radian", shrink=0.8, aspect=30)
    return figure


def difference_maps(predictive: Predictive, triplets: Sequence[Triplet]) -> Figure:
    figure, panels = panel_grid(len(triplets))
    for axes, triplet in zip(panels, triplets, strict=True):
        change = density_map(predictive, triplet) - density_map(
            predictive, (None, triplet[1], None)
        )
        image = draw_map(axes, change, cmap="RdBu_r", norm=SymLogNorm(0.01, vmin=-3, vmax=3))
        axes.set_title(title(triplet), fontsize=11)
    figure.colorbar(image, ax=panels, label="density gained, per square radian", aspect=30)
    return figure


def thin(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // MOST_POINTS + 1]


def _angles_of(rows: Residues, triplet: Triplet) -> np.ndarray:
    left, residue, right = encode_triplet(*triplet)
    chosen = np.where(rows.residue == EITHER_PROLINE, PROLINE, rows.residue) == residue
    chosen &= ((rows.left == left) | (left == ABSENT)) & ((rows.right == right) | (right == ABSENT))
    return rows.angles[chosen]


def title(triplet: Triplet) -> str:
    left, residue, right = encode_triplet(*triplet)
    sides = [*map(str.lower, NEIGHBORS[:ABSENT]), "any"]
    return f"{sides[left]} – {RESIDUES[residue]} – {sides[right]}"


def panel_grid(count: int, size: float = 2.7, most: int = 4) -> tuple[Figure, list[Axes]]:
    columns = min(count, most)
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


def draw_density(
    axes: Axes, density: xr.DataArray, enclosed: tuple[float, ...] = ENCLOSED
) -> AxesImage:
    image = draw_map(axes, density, cmap="YlGnBu", norm=LogNorm(1e-3, 10))
    values = np.sort(density.to_numpy().ravel())
    below = np.cumsum(values, dtype=float) / values.sum(dtype=float)
    levels = np.unique(values[np.searchsorted(below, 1 - np.array(enclosed))])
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
