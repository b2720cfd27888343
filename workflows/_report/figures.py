"""What the figures of every job share."""

import base64
import io
import warnings

import xarray as xr
from matplotlib.figure import Figure

from franchise.pipeline.diagnostics import traces


def literal(text: str) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def data_address(figure: Figure) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():  # the page's own text shows the words that the font lacks
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def trace_plots(tree: xr.DataTree) -> Figure:
    found = traces(tree)
    rows = -(-len(found) // 2)
    figure = Figure((10, 1.9 * rows + 0.3), layout="constrained")
    for index, (name, trace) in enumerate(found.items(), 1):
        axes = figure.add_subplot(rows, 2, index)
        axes.plot(trace["draw"], trace.T, linewidth=0.8)
        axes.set_title(name, fontsize=10, loc="left")
        axes.tick_params(labelsize=8)
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    figure.supxlabel("draw", fontsize=10)
    return figure
