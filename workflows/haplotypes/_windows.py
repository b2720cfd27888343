"""Overlapping windows of markers, the blocks in them, and the stretches that they make."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from franchise.pipeline.shards import even_cuts

SHORTEST_BLOCK, LONGEST_BLOCK = 4, 8
LONGEST_STRETCH, STRETCH_MARGIN = 8192, 512  # markers


class Window(NamedTuple):
    """Runs of markers. The cores tile the markers, and each lies in its span."""

    span: slice
    core: slice

    @property
    def inner(self) -> slice:
        """The core, counted from the span's start."""
        return within(self.core, self.span)


def runs(labels: pd.Series | np.ndarray) -> list[slice]:
    """The runs of equal labels, such as the markers of each chromosome."""
    values = np.asarray(labels)
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def cut_windows(chromosome: slice, most: int) -> list[Window]:
    """As few as can be, of one size. Neighbors overlap by a sixth of `most`."""
    first, size, margin = chromosome.start, chromosome.stop - chromosome.start, -(-most // 12)
    count = max(-(-(size - 2 * margin) // (most - 2 * margin)), 1)
    cuts = [first + margin + (size - 2 * margin) * i // count for i in range(1, count)]
    return [
        Window(slice(max(a - margin, first), min(b + margin, chromosome.stop)), slice(a, b))
        for a, b in itertools.pairwise([first, *cuts, chromosome.stop])
    ]


def cut_blocks(centimorgans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of blocks that end at wide gaps, and the distances between their middles."""
    gaps, edges = np.diff(centimorgans, prepend=centimorgans[0]), [0]
    while len(gaps) - edges[-1] > LONGEST_BLOCK:
        options = gaps[edges[-1] + SHORTEST_BLOCK : edges[-1] + LONGEST_BLOCK + 1]
        edges.append(edges[-1] + LONGEST_BLOCK - int(options[::-1].argmax()))
    cuts = np.array([*edges, len(gaps)])
    return cuts, np.diff(centimorgans[cuts[:-1]] + centimorgans[cuts[1:] - 1]) / 2


class Stretch(NamedTuple):
    """A run of windows that is phased as one. Neighbors on a chromosome overlap."""

    window: Window
    numbers: range  # of the windows in its span
    first: bool  # of its chromosome


def cut_stretches(windows: Sequence[Window], chromosomes: Sequence[slice]) -> list[Stretch]:
    starts, stretches = np.array([window.core.start for window in windows]), []
    for markers in chromosomes:
        first, end = np.searchsorted(starts, [markers.start, markers.stop]).tolist()
        size = markers.stop - markers.start
        margin = -(-STRETCH_MARGIN * (end - first) // size)
        for cut in even_cuts(end - first, -(-size // LONGEST_STRETCH)):
            a, b = first + cut.start, first + cut.stop
            numbers = range(max(a - margin, first), min(b + margin, end))
            span = slice(windows[numbers[0]].span.start, windows[numbers[-1]].span.stop)
            core = slice(windows[a].core.start, windows[b - 1].core.stop)
            stretches.append(Stretch(Window(span, core), numbers, a == first))
    return stretches


def within(inner: slice, outer: slice) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)
