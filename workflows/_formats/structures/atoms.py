"""The backbone's atoms in the order of their file, whatever its format."""

from typing import Any, NamedTuple

import gemmi
import numpy as np

from franchise._formats.structures.residues import ATOM_NAMES, kind_of

LEAST_EDGE = 8.0  # ångströms; a file without a box states one of 1


class Atoms(NamedTuple):
    """Each array has a row for each atom. Names are bytes."""

    name: np.ndarray
    conformer: np.ndarray  # empty where there is only one
    residue: np.ndarray
    chain: np.ndarray
    resnum: np.ndarray
    icode: np.ndarray
    model: np.ndarray
    molecule: np.ndarray  # tells apart copies that have one chain letter
    hetero: np.ndarray
    position: np.ndarray  # (atom, xyz), in ångströms
    b_column: np.ndarray
    occupancy: np.ndarray

    def take(self, rows: np.ndarray) -> "Atoms":
        return Atoms(*(column[rows] for column in self))

    def kinds(self) -> np.ndarray:
        pairs, which = np.unique(self.name + b"/" + self.residue, return_inverse=True)
        return np.array([kind_of(*pair.decode().split("/", 1)) for pair in pairs], int)[which]


Boxes = dict[int, np.ndarray]  # by model, a periodic box's three edges as rows


def atoms_of(structure: gemmi.Structure) -> Atoms:
    flat: Any = gemmi.FlatStructure(structure)
    names = packed(flat.atom_names)
    rows = np.flatnonzero(np.isin(names, np.array(ATOM_NAMES, "S")))
    if len(np.unique(flat.serials[rows])) == len(rows):  # gemmi joins residues of one number
        rows = rows[np.lexsort((flat.serials[rows], flat.model_num[rows]))]
    return Atoms(
        names[rows],
        packed(flat.altlocs[rows, None]),
        packed(flat.residue_names[rows]),
        packed(flat.chain_ids[rows]),
        flat.resnums[rows],
        packed(flat.icodes[rows, None]),
        flat.model_num[rows],
        np.zeros(len(rows), int),
        flat.het_flags[rows] == ord("H"),
        flat.pos[rows],
        flat.b_iso[rows],
        flat.occ[rows],
    )


def box_of(lengths: Any, angles: Any, group: str = "P 1") -> np.ndarray | None:
    """None unless it may be a simulation's."""
    if group.replace(" ", "") not in ("P1", "") or min(lengths) < LEAST_EDGE or min(angles) <= 0:
        return None
    edges = np.array(gemmi.UnitCell(*lengths, *angles).orth.mat.tolist()).T
    return edges if np.isfinite(edges).all() and edges.diagonal().min() > 1 else None


def packed(codes: np.ndarray) -> np.ndarray:
    """Rows of bytes as strings, without padding."""
    return np.strings.strip(np.ascontiguousarray(codes).view(f"S{codes.shape[1]}")[:, 0])
