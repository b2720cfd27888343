"""The pictures of an images report."""

import numpy as np
import xarray as xr

from franchise._core.report.figures import Figure, colors, label, new_figure
from franchise._core.report.sections import Picture, Section
from franchise.images._labels import Labels
from franchise.images._result import Fit

MOST_IMAGES, MOST_SEGMENTS = 24, 40


def sections(fit: Fit) -> list[Section]:
    first = f"Up to {MOST_IMAGES} images. A tint is a shared segment, and white lines part regions."
    area = "A dot's area is the segment's share of the image."
    return [
        Picture("Regions", _overlays(list(fit._stored().items())[:MOST_IMAGES]), first),
        Picture(
            "Which images share each segment", _sharing(fit.tree["summary"].to_dataset()), area
        ),
    ]


def _overlays(labeled: list[tuple[str, Labels]]) -> Figure:
    columns = min(len(labeled), 4)
    rows = -(-len(labeled) // columns)
    figure = new_figure(10, min(9 / columns, 5) * rows)
    for place, (name, labels) in enumerate(labeled, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(labels.overlay())
        axes.set_title(label(name), fontsize=9)
        axes.set_axis_off()
    return figure


def _sharing(summary: xr.Dataset) -> Figure:
    share = summary["proportion"].to_numpy()[:100]
    shown = np.sort(np.argsort(-share.sum(0))[: min(np.count_nonzero(share.sum(0)), MOST_SEGMENTS)])
    figure = new_figure(10, 0.3 * len(share) + 1.2)
    axes, (image, place) = figure.add_subplot(), np.nonzero(share[:, shown])
    axes.scatter(place, image, 400 * share[image, shown[place]], colors(shown[place]))
    axes.set_xticks(range(len(shown)), list(map(str, shown)), fontsize=8)
    axes.set_yticks(
        range(len(share)), list(map(label, summary["image"].to_numpy()[:100])), fontsize=8
    )
    axes.set(xlabel="segment", ylim=(len(share) - 0.4, -0.6), axisbelow=True)
    axes.grid(color="0.92")
    return figure
