"""MolProbity's marks, from its Top8000 grids."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from franchise.models.ramachandran.tiles import Residues
from franchise.ramachandran._marks import classify, mark

# In the order of the classes. Each has cells of 2°, with their middles at odd degrees.
GRIDS = "gly-sym", "cispro", "transpro", "prepro-noGP", "ileval-nopreP", "general-noGPIVpreP"
CELLS = 180


def top8000_marks(rows: Residues) -> np.ndarray:
    """The grids are read bilinearly. A proline without omega counts as trans."""
    place = (np.degrees(rows.angles, dtype=float) + 179) / 2
    below, share = np.floor(place).astype(int), place % 1
    classes, percentile = classify(rows), np.zeros(len(place))
    for corner in np.ndindex(2, 2):
        weight = np.where(corner, share, 1 - share).prod(1)
        percentile += weight * _grids()[classes, *((below + corner) % CELLS).T]
    return mark(rows, percentile)


@functools.cache
def _grids() -> np.ndarray:
    """(class, φ, ψ), in percent. A file leaves out its zeros."""
    grids = np.zeros((len(GRIDS), CELLS, CELLS))
    for grid, name in zip(grids, GRIDS, strict=True):
        path = Path(__file__).with_name("ready") / f"rama8000-{name}.data.gz"
        cells = pd.read_csv(path, sep=" ", comment="#", header=None).to_numpy()
        grid[*((cells[:, :2].astype(int) + 179) // 2).T] = 100 * cells[:, 2]
    return grids
