"""A structure's residues over the maps of their classes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from franchise._core.report.figures import literal, shorten
from franchise.models.ramachandran.density import Predictive
from franchise.ramachandran._chains import name_residues
from franchise.ramachandran._drawing import ENCLOSED
from franchise.ramachandran._evaluate import density_map
from franchise.ramachandran._marks import CLASSES, classify
from franchise.ramachandran._plot import draw_density, panel_grid, thin
from franchise.ramachandran._read import Angles

TYPICAL = ("GLY", None), ("CPR", None), ("PRO", None), ("ALA", "PRO"), ("VAL", None), ("GLU", None)
STYLES = {"favored": ("black", 5), "allowed": ("darkorange", 16), "outlier": ("crimson", 28)}
LINE = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0}  # from a name to its residue
MOST_NAMED = 12  # outliers in a panel, the worst first
CAPTION = "The map is of a typical residue of each class, so a mark need not follow its contours."


def residue_maps(
    predictive: Predictive,
    angles: Angles,
    marks: np.ndarray,
    log_density: np.ndarray,
    enclosed: tuple[float, ...] = ENCLOSED,
) -> Figure:
    figure, panels = panel_grid(len(CLASSES), size=3.6, most=3)
    classes, points = classify(angles.rows), np.degrees(angles.rows.angles)
    for number, (name, typical) in enumerate(zip(CLASSES, TYPICAL, strict=True)):
        axes, members = panels[-1 - number], angles.usable & (classes == number)
        draw_density(axes, density_map(predictive, (None, *typical)), enclosed).set_alpha(0.45)
        axes.set_title(f"{name} ({members.sum():,})", fontsize=11)
        for mark, (color, size) in STYLES.items():
            label = f"{(marks == mark).sum():,} {mark}" if number == 0 else None
            phi, psi = thin(points[members & (marks == mark)]).T
            axes.scatter(phi, psi, size, color=color, linewidths=0, label=label, zorder=3)
        outliers = np.flatnonzero(members & (marks == "outlier"))
        worst = outliers[np.argsort(log_density[outliers])[:MOST_NAMED]]
        _annotate(axes, points[worst], name_residues(angles.table, worst, 12))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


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
