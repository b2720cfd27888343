"""Maps in the formats of other programs. A cell's probability follows the density at its center."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from franchise._formats.outputs import check_outputs, open_output, write_lines
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Predictive
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.hdf5 import hdf5_file
from franchise.ramachandran._evaluate import cells_of, contexts_of
from franchise.ramachandran._names import (
    ABSENT,
    AMINO_ACIDS,
    CIS_PROLINE,
    EITHER_PROLINE,
    NEIGHBORS,
    PROLINE,
    RESIDUES,
)
from franchise.ramachandran._result import Fit

HEADER_LINES = 59  # of the published library, which some readers skip without looking
CHUNK_CELLS = 1 << 24  # of a grid, in memory at once

_NDRD_HEADER = """\
Neighbor-dependent Ramachandran distributions, written by franchise, in the layout of Ting et al. \
(2010). {about} Columns: residue, side, neighbor, phi, psi, probability of the 5 degree cell \
centered there, its negative logarithm, and the running sum. CPR is cis-proline, and ALL is the \
average over neighbors."""


def write_ndrd(fit: Fit, path: Path) -> None:
    _warn_without_cis(fit._predictive)
    write_lines(_ndrd(fit._predictive, fit._findings()[0]), path)


def _ndrd(predictive: Predictive, about: str) -> Iterator[str]:
    header = textwrap.wrap(_NDRD_HEADER.format(about=about), 100)
    yield from (f"# {line}".rstrip() + "\n" for line in (header + [""] * 59)[:HEADER_LINES])
    neighbors, unknown = [ABSENT, *range(ABSENT)], [ABSENT] * len(NEIGHBORS)
    labels = [f"{side:5} {NEIGHBORS[n]}" for side in ("left", "right") for n in neighbors]
    rows = "".join(f"@ {phi:5d} {psi:5d} %13.6e %10.5f %13.6e\n" for phi, psi in _centers(72))
    for name in sorted(RESIDUES):
        maps = _maps(predictive, RESIDUES.index(name), neighbors + unknown, unknown + neighbors, 72)
        for label, cells in zip(labels, maps, strict=True):
            values = np.column_stack([cells, -np.log(cells), np.cumsum(cells)])
            yield rows.replace("@", f"{name} {label}") % tuple(values.ravel().tolist())


def write_rosetta(fit: Fit, folder: Path) -> None:
    rights = {"all.ramaProb": ABSENT, "prepro.ramaProb": PROLINE}
    check_outputs(folder, rights)
    for file, right in rights.items():
        write_lines(_rosetta(fit._predictive, right), folder / file)


def _rosetta(predictive: Predictive, right: int) -> Iterator[str]:
    for c, name in enumerate(AMINO_ACIDS):
        [cells] = _maps(predictive, EITHER_PROLINE if c == PROLINE else c, [ABSENT], [right], 36)
        for (phi, psi), p in zip(_centers(36), cells, strict=True):
            yield f"{name} {phi:4d} {psi:4d} {p:13.6e} {-np.log(p):10.5f}\n"


def write_grid(fit: Fit, path: Path, step: float = 10.0) -> None:
    predictive, cells = fit._predictive, cells_of(step)
    if path.suffix.lower() != ".nc":
        raise InputError(f"{path}: a grid's name must end in .nc")
    _warn_without_cis(predictive)
    axis, size = np.arange(cells) * 360 / cells - 180, len(NEIGHBORS)
    axes: dict[str, Any] = {"left": NEIGHBORS, "residue": RESIDUES, "right": NEIGHBORS}
    axes |= {"phi": axis, "psi": axis}
    with open_output(path) as draft, hdf5_file(draft) as raw, h5netcdf.File(raw, "w") as file:
        file.dimensions = {name: len(labels) for name, labels in axes.items()}
        for name, labels in axes.items():
            kind = float if labels is axis else np.dtype(object, metadata={"vlen": str})
            variable = file.create_variable(name, [name], data=np.array(labels, kind))
            variable.attrs.update(
                {"long_name": name} | ({"units": "degree"} if kind is float else {})
            )
        chunks = 1, 1, 1, cells, cells
        grid = file.create_variable("probability", list(axes), np.float32, chunks=chunks)
        grid.attrs["long_name"] = "probability of the cell centered here"
        for c, lefts in _blocks(max(CHUNK_CELLS // (size * cells**2), 1)):
            if raw.error:
                break
            left, right = np.divmod(np.arange(lefts.start * size, lefts.stop * size), size)
            grid[lefts, c] = _maps(predictive, c, left, right, cells).reshape(
                -1, size, cells, cells
            )


def _blocks(lefts: int) -> Iterator[tuple[int, slice]]:
    for c in range(len(RESIDUES)):
        for first in range(0, len(NEIGHBORS), lefts):
            yield c, slice(first, min(first + lefts, len(NEIGHBORS)))


def _maps(
    predictive: Predictive,
    residue: int,
    left: Sequence[int] | np.ndarray,
    right: Sequence[int] | np.ndarray,
    cells: int,
) -> np.ndarray:
    contexts = contexts_of(predictive, residue, np.array(left), np.array(right))
    density = predictive.on_grid(contexts, torus.grid(cells)).astype(float)
    return density / density.sum(1, keepdims=True)


def _centers(cells: int) -> list[list[int]]:
    return np.degrees(torus.grid(cells)).round().astype(int).tolist()


def _warn_without_cis(predictive: Predictive) -> None:
    if not predictive.triplets[CIS_PROLINE].any():
        warn("the fit saw no cis-proline, as when omega is not given, so CPR copies PRO")
