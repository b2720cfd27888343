"""What the figures of every job share."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from franchise._formats.outputs import check_output, open_output
from franchise.pipeline.diagnostics import traces
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:
    Figure = Any  # Matplotlib is slow to import, so that waits for the first picture

COLORS = 20
PICTURE_SUFFIXES = ".png", ".svg", ".pdf"


def new_figure(width: float, height: float) -> Figure:
    from matplotlib import figure

    return figure.Figure((width, height), layout="constrained")


def literal(text: str) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def data_address(figure: Figure) -> str:
    _save(figure, picture := io.BytesIO(), format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
    check_output(path)


def save_figure(figure: Figure, path: Path) -> None:
    check_picture(path)
    with open_output(path) as draft:
        _save(figure, draft, format=path.suffix[1:].lower(), dpi=150)


def _save(figure: Figure, target: Any, **how: Any) -> None:
    with warnings.catch_warnings():  # the page's own text shows the words that the font lacks
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(target, **how)


def trace_plots(tree: xr.DataTree) -> Figure:
    found = traces(tree)
    rows = -(-len(found) // 2)
    figure = new_figure(10, 1.9 * rows + 0.3)
    for index, (name, trace) in enumerate(found.items(), 1):
        axes = figure.add_subplot(rows, 2, index)
        axes.plot(trace["draw"], trace.T, linewidth=0.8)
        axes.set_title(name, fontsize=10, loc="left")
        axes.tick_params(labelsize=8)
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    figure.supxlabel("draw", fontsize=10)
    return figure


def label(text: object) -> str:
    return literal(shorten(str(text), 30))


def colors(numbers: ArrayLike) -> Any:
    """(…, 4): one color for each component's number, in every picture."""
    from matplotlib import colormaps

    return colormaps["tab20"](np.r_[0:COLORS:2, 1:COLORS:2])[np.asarray(numbers) % COLORS]


def legend(figure: Figure, count: int, noun: str) -> None:
    from matplotlib.patches import Patch

    keys = [Patch(color=colors(k), label=str(k)) for k in range(min(count, COLORS))]
    figure.legend(
        handles=keys, title=noun, loc="outside right upper", fontsize=8, ncols=1 + (count > 10)
    )


def stacked_shares(shares: xr.DataArray, noun: str, most: int = 60) -> Figure:
    """A bar for each of the first groups, from (group, component) shares."""
    names, values = shares[shares.dims[0]].to_numpy()[:most], shares.to_numpy()[:most]
    figure = new_figure(10, max(0.2 * len(names) + 0.8, 2.8))
    axes, starts = figure.add_subplot(), values.cumsum(1) - values
    rows, parts = np.nonzero(values > 1e-3)
    axes.barh(rows, values[rows, parts], left=starts[rows, parts], color=colors(parts))
    axes.set_yticks(range(len(names)), list(map(label, names)), fontsize=8)
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="share")
    legend(figure, values.shape[1], noun)
    return figure


def heat_map(table: xr.DataArray, unit: str) -> Figure:
    """With the labels of up to 70 rows and columns, and white at 0."""
    figure = new_figure(10, float(np.clip(0.17 * len(table) + 1.6, 3, 9)))
    axes = figure.add_subplot(ylabel=table.dims[0], xlabel=table.dims[1])
    top = np.abs(table).max().item()
    scale: dict[str, Any] = (
        {"cmap": "RdBu_r", "vmin": -top} if table.min() < 0 else {"cmap": "Reds", "vmin": 0}
    )
    image = axes.imshow(table, aspect="auto", interpolation="nearest", vmax=top, **scale)
    for axis, dim, turn in ((axes.yaxis, table.dims[0], 0), (axes.xaxis, table.dims[1], 90)):
        if table.sizes[dim] <= 70:
            names = list(map(label, table[dim].to_numpy()))
            axis.set_ticks(range(len(names)), names, fontsize=7, rotation=turn)
    figure.colorbar(image, label=unit)
    return figure
