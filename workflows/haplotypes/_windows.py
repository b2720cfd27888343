"""Cutting chromosomes into overlapping windows, and windows into blocks."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

SHORTEST_BLOCK, LONGEST_BLOCK = 4, 8


class Window(NamedTuple):
    """Runs of markers. The cores tile the markers, and each lies in its span."""

    span: slice
    core: slice

    @property
    def inner(self) -> slice:
        """The core, counted from the span's start."""
        return slice(self.core.start - self.span.start, self.core.stop - self.span.start)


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
