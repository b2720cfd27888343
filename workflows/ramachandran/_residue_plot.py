"""A structure's residues over the maps of their classes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from franchise._core.report.figures import literal, shorten
from franchise.models.ramachandran.density import Predictive
from franchise.ramachandran._evaluate import density_map
from franchise.ramachandran._marks import CLASSES, classify
from franchise.ramachandran._plot import draw_density, panel_grid, thin
from franchise.ramachandran._read import Angles

TYPICAL = ("GLY", None), ("CPR", None), ("PRO", None), ("ALA", "PRO"), ("VAL", None), ("GLU", None)
STYLES = {"favored": ("black", 5), "allowed": ("darkorange", 16), "outlier": ("crimson", 28)}
LINE = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0}  # from a name to its residue
MOST_NAMED = 12  # outliers in a panel, the worst first


def residue_maps(
    predictive: Predictive, angles: Angles, judged: Mapping[str, np.ndarray]
) -> Figure:
    figure, panels = panel_grid(len(CLASSES), size=3.6, most=3)
    classes, points, marks = classify(angles.rows), np.degrees(angles.rows.angles), judged["mark"]
    for number, (name, typical) in enumerate(zip(CLASSES, TYPICAL, strict=True)):
        axes, members = panels[-1 - number], angles.usable & (classes == number)
        draw_density(axes, density_map(predictive, (None, *typical))).set_alpha(0.45)
        axes.set_title(f"{name} ({members.sum():,})", fontsize=11)
        for mark, (color, size) in STYLES.items():
            label = f"{(marks == mark).sum():,} {mark}" if number == 0 else None
            phi, psi = thin(points[members & (marks == mark)]).T
            axes.scatter(phi, psi, size, color=color, linewidths=0, label=label, zorder=3)
        outliers = np.flatnonzero(members & (marks == "outlier"))
        worst = outliers[np.argsort(judged["percentile"][outliers])[:MOST_NAMED]]
        _annotate(axes, points[worst], _names(angles, worst))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _names(angles: Angles, rows: np.ndarray) -> list[str]:
    """Such as A SER 52B. A table without numbers gives rows instead."""
    table = angles.table

    def cells(column: str) -> list[str]:
        return list(table.labels(column)[rows]) if column in table else [""] * len(rows)

    several = "structure" in table and len(table.labels("structure").categories) > 1
    numbers = cells("resnum") if "resnum" in table else [f"(row {row + 1})" for row in rows]
    parts = cells("structure"), cells("chain"), cells("residue"), numbers, cells("icode")
    return [
        f"{shorten(structure, 12) * several} {chain} {residue} {number}{icode}".strip()
        for structure, chain, residue, number, icode in zip(*parts, strict=True)
    ]


def _annotate(axes: Axes, points: np.ndarray, names: list[str]) -> None:
    """Each name points toward the middle, and moves down until it clears the others."""
    placed: list[tuple[float, float]] = []
    for (phi, psi), name in sorted(
        zip(points.tolist(), names, strict=True), key=lambda p: -p[0][1]
    ):
        x, y = phi + (8 if phi < 60 else -8), min(psi, 170)
        for other_x, other_y in placed:
            if abs(x - other_x) < 110 and y > other_y - 13:
                y = other_y - 13
        placed.append((x, y))
        axes.annotate(
            literal(shorten(name, 30)),
            (phi, psi),
            (x, y),
            ha="left" if phi < 60 else "right",
            va="center",
            fontsize=7,
            arrowprops=LINE | {"relpos": (phi >= 60, 0.5)},
            path_effects=[withStroke(linewidth=2, foreground="white")],
        )
