"""Maps in the formats of other programs. A cell's probability follows the density at its center."""

import gzip
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import h5netcdf
import numpy as np

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Predictive
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.files import make_folder, replacing
from franchise.ramachandran._evaluate import contexts_of
from franchise.ramachandran._names import (
    ABSENT,
    AMINO_ACIDS,
    CIS_PROLINE,
    EITHER_PROLINE,
    NEIGHBORS,
    PROLINE,
    RESIDUES,
)

HEADER_LINES = 59  # of the published library, which some readers skip without looking
CHUNK_CELLS = 1 << 24  # of a grid, in memory at once

_NDRD_HEADER = """\
Neighbor-dependent Ramachandran distributions, written by franchise, in the layout of Ting et al. \
(2010). {about} Columns: residue, side, neighbor, phi, psi, probability of the 5 degree cell \
centered there, its negative logarithm, and the running sum. CPR is cis-proline, and ALL is the \
average over neighbors."""


def write_ndrd(predictive: Predictive, path: Path, about: str) -> None:
    _warn_without_cis(predictive)
    header = textwrap.wrap(_NDRD_HEADER.format(about=about), 100)
    neighbors, unknown = [ABSENT, *range(ABSENT)], [ABSENT] * len(NEIGHBORS)
    labels = [f"{side:5} {NEIGHBORS[n]}" for side in ("left", "right") for n in neighbors]
    rows = "".join(f"@ {phi:5d} {psi:5d} %13.6e %10.5f %13.6e\n" for phi, psi in _centers(72))
    with replacing(path) as draft, _create(draft) as file:
        file.writelines(f"# {line}".rstrip() + "\n" for line in (header + [""] * 59)[:HEADER_LINES])
        for name in sorted(RESIDUES):
            sides = neighbors + unknown, unknown + neighbors
            maps = _maps(predictive, RESIDUES.index(name), *sides, 72)
            for label, cells in zip(labels, maps, strict=True):
                values = np.column_stack([cells, -np.log(cells), np.cumsum(cells)])
                file.write(rows.replace("@", f"{name} {label}") % tuple(values.ravel().tolist()))


def write_rosetta(predictive: Predictive, folder: Path) -> None:
    make_folder(folder)
    for stem, right in (("all", ABSENT), ("prepro", PROLINE)):
        with replacing(folder / f"{stem}.ramaProb") as draft, _create(draft) as file:
            for c, name in enumerate(AMINO_ACIDS):
                residue = EITHER_PROLINE if c == PROLINE else c
                [cells] = _maps(predictive, residue, [ABSENT], [right], 36)
                for (phi, psi), p in zip(_centers(36), cells, strict=True):
                    file.write(f"{name} {phi:4d} {psi:4d} {p:13.6e} {-np.log(p):10.5f}\n")


def write_grid(predictive: Predictive, path: Path, cells: int) -> None:
    if path.suffix.lower() != ".nc":
        raise InputError(f"{path}: a grid's name must end in .nc")
    _warn_without_cis(predictive)
    axis, size = np.arange(cells) * 360 / cells - 180, len(NEIGHBORS)
    axes: dict[str, Any] = {
        "left": NEIGHBORS,
        "residue": RESIDUES,
        "right": NEIGHBORS,
        "phi": axis,
        "psi": axis,
    }
    with replacing(path) as draft, h5netcdf.File(draft, "w") as file:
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


def _create(path: Path) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "wt", 1, encoding="ascii", newline="\n")
    return path.open("w", encoding="ascii", newline="\n")


def _warn_without_cis(predictive: Predictive) -> None:
    if not predictive.triplets[CIS_PROLINE].any():
        warn("the fit saw no cis-proline, as when omega is not given, so CPR copies PRO")
