"""Residues of one type, cut into tiles of nearby angles.

Few dishes reach any one tile, so the sweep lists those once and seats the tile's points among
them. Weights stay factored by side, so it does not matter how small the triplets are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

NO_REGIONS = np.zeros(0, np.uint16)


class Residues(NamedTuple):
    """One row per residue. Types are small integers, and angles are radians in [-π, π]."""

    left: np.ndarray  # uint8
    residue: np.ndarray  # uint8
    right: np.ndarray  # uint8
    angles: np.ndarray  # (row, 2), float32

    def take(self, rows: np.ndarray | slice) -> "Residues":
        return Residues(*(np.ascontiguousarray(column[rows]) for column in self))


class Tiles(NamedTuple):
    rows: Residues  # ordered by tile
    edges: np.ndarray  # (tile + 1,): each tile's first row, then the end
    low: np.ndarray  # (tile, 2): the corners of its box
    high: np.ndarray
    region: np.ndarray  # (row,) uint16 if the rows are linked, or else empty

    def take(self, tiles: slice) -> "Tiles":
        edges = self.edges[tiles.start : tiles.stop + 1]
        rows, boxes = slice(edges[0], edges[-1]), (self.low[tiles], self.high[tiles])
        return Tiles(self.rows.take(rows), edges - edges[0], *boxes, self.region[rows])


def cut_tiles(rows: Residues, size: int, region: np.ndarray = NO_REGIONS) -> Tiles:
    """Cut one residue type's rows into tiles of at most `size`."""
    leaves = list(_halve(rows.angles, np.arange(len(rows.angles)), size))
    rows = rows.take(order := np.concatenate(leaves))
    edges = np.cumsum([0, *map(len, leaves)])
    low, high = (extreme.reduceat(rows.angles, edges[:-1]) for extreme in (np.minimum, np.maximum))
    return Tiles(rows, edges, low, high, region[order] if len(region) else region)


def tile_sizes(rows: int, size: int) -> list[int]:
    """What `cut_tiles` will give, which the angles do not change."""
    if rows <= size:
        return [rows]
    return tile_sizes(rows // 2, size) + tile_sizes(rows - rows // 2, size)


def _halve(angles: np.ndarray, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The leaves of a k-d tree, split at the median of the wider angle."""
    if len(rows) <= size:
        yield rows
        return
    wider = max(angles[rows, 0], angles[rows, 1], key=np.ptp)
    order = np.argpartition(wider, len(rows) // 2)
    for half in np.split(rows[order], [len(rows) // 2]):
        yield from _halve(angles, np.sort(half), size)
