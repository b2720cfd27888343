"""From atoms to residues and their angles. Bonds decide who is a neighbor, never numbers."""

from typing import Any, NamedTuple

import gemmi
import numpy as np

from franchise._formats.structures.atoms import Atoms, Boxes
from franchise._formats.structures.entry import Entry, Stretch
from franchise._formats.structures.residues import (
    C_BEFORE,
    CA,
    CA_BEFORE,
    CAPS,
    KINDS,
    N_AFTER,
    NO_KIND,
    C,
    N,
    parent_of,
)
from franchise.pipeline.errors import InputError

LONGEST_BOND = 2.0  # ångströms, from C to the next N


class Backbone(NamedTuple):
    columns: dict[str, np.ndarray]  # one row for each amino acid
    b_column: np.ndarray  # (row, atom) of N, CA and C, with NaN for an atom that is missing
    occupancy: np.ndarray
    position: np.ndarray  # (row, atom, xyz)


def trace_backbone(entry: Entry, path: object = "a structure") -> Backbone:
    try:
        return _trace(entry)
    except UnicodeDecodeError as error:  # fields are cut by bytes, which can halve a letter
        cause = f"{error.object!r} is cut inside a letter; write it in ASCII"
        raise InputError(f"{path}: the chain, residue name or insertion code {cause}") from error


def _trace(entry: Entry) -> Backbone:
    atoms = _first_conformers(entry.atoms)
    chosen, cap = _residues(atoms)
    own = atoms.take(np.where(cap, chosen.max(1), chosen[:, CA]))
    position, b_column, occupancy = (
        np.where((chosen >= 0).reshape(*chosen.shape, *[1] * (x.ndim - 1)), x[chosen], np.nan)
        for x in (atoms.position, atoms.b_column, atoms.occupancy)
    )
    name, standard = _name_residues(own.residue, entry.parents or {})
    real = standard | cap | (chosen[:, : C + 1] >= 0).all(1)
    gap = _shortest(position[1:, [N]] - position[:-1, [C]], own.model[1:], entry.boxes)[:, 0]
    bonded = (np.linalg.norm(gap, axis=1) < LONGEST_BOND) & real[:-1] & real[1:]
    bonded &= (own.model[:-1] == own.model[1:]) & (own.chain[:-1] == own.chain[1:])
    has_left, has_right = np.append(False, bonded)[: len(cap)], np.append(bonded, False)[: len(cap)]
    omega, phi, psi = _torsions(_bonds(position, has_left, has_right, own.model, entry.boxes)).T

    neighbor = np.where(cap, "", name)
    columns: dict[str, Any] = {
        "model": own.model,
        "chain": _words(own.chain),
        "resnum": own.resnum.astype(np.int32),
        "icode": _words(own.icode),
        "left": np.where(has_left, np.roll(neighbor, 1), ""),
        "residue": name,
        "right": np.where(has_right, np.roll(neighbor, -1), ""),
        "phi": phi,
        "psi": psi,
        "omega": omega,
    }
    columns["ss"] = _classes(columns, entry.stretches)
    kept = ~cap & (has_left | has_right | (standard & ~own.hetero))
    rows = {key: column[kept] for key, column in columns.items()}
    return Backbone(rows, *(values[kept, : C + 1] for values in (b_column, occupancy, position)))


def _places(atoms: Atoms) -> list[np.ndarray]:
    return [atoms.model, atoms.molecule, atoms.chain, atoms.resnum, atoms.icode]


def _first_conformers(atoms: Atoms) -> Atoms:
    """Of several conformers or residue types, the first by letter, so that neighbors match."""
    if not len(lettered := np.flatnonzero(atoms.conformer != b"")):
        return atoms
    some = atoms.take(lettered)
    _, which = np.unique(np.rec.fromarrays([*_places(some), some.name]), return_inverse=True)
    letters, first = some.conformer.view(np.uint8), np.full(len(lettered), 255, np.uint8)
    np.minimum.at(first, which, letters)
    return atoms.take(np.delete(np.arange(len(atoms.name)), lettered[letters > first[which]]))


def _residues(atoms: Atoms) -> tuple[np.ndarray, np.ndarray]:
    """(residue, kind) of each place that has a CA or is a cap, with -1 for an atom that it lacks.

    Also which are caps. A second N, away from the first, starts a residue that repeats a number.
    """
    kind, in_cap = atoms.kinds(), np.isin(atoms.residue, np.array(CAPS, "S"))
    starts = np.ones(len(kind), bool)
    starts[1:] = np.any([key[1:] != key[:-1] for key in [*_places(atoms), in_cap]], 0)
    nitrogens = np.flatnonzero(kind == N)
    apart = np.linalg.norm(np.diff(atoms.position[nitrogens], axis=0), axis=1) > LONGEST_BOND
    starts[nitrogens[1:][apart & (np.diff(np.cumsum(starts)[nitrogens]) == 0)]] = True
    order = np.argsort(atoms.conformer, kind="stable")
    order = order[kind[order] != NO_KIND]
    slots, best = np.unique(((np.cumsum(starts) - 1) * len(KINDS) + kind)[order], return_index=True)
    chosen = np.full((starts.sum(), len(KINDS)), -1)
    chosen.flat[slots] = order[best]
    cap = in_cap[starts] & (chosen.max(1) >= 0)
    return chosen[kept := cap | (chosen[:, CA] >= 0)], cap[kept]


def _name_residues(codes: np.ndarray, stated: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Each residue's parent, and whether that is a known amino acid."""
    names, which = np.unique(codes, return_inverse=True)
    parents = [parent_of(name, stated.get(name)) for name in map(bytes.decode, names.tolist())]
    known = [gemmi.find_tabulated_residue(name).is_amino_acid() for name in parents]
    return np.array(parents, object)[which], np.array(known, bool)[which]


def _bonds(
    position: np.ndarray, left: np.ndarray, right: np.ndarray, model: np.ndarray, boxes: Boxes
) -> np.ndarray:
    """(residue, bond, xyz) from the CA before to the N after: a neighbor's, or its own cap's."""
    earlier, later = np.roll(position[:, [CA, C]], 1, 0), np.roll(position[:, [N]], -1, 0)
    before = np.where(left[:, None, None], earlier, position[:, [CA_BEFORE, C_BEFORE]])
    after = np.where(right[:, None, None], later, position[:, [N_AFTER]])
    points = np.concatenate([before, position[:, [N, CA, C]], after], 1)
    bonds = _shortest(np.diff(points, axis=1), model, boxes)
    peptides = bonds[:, 1::3]
    peptides[np.linalg.norm(peptides, axis=2) >= LONGEST_BOND] = np.nan
    return bonds


def _shortest(bonds: np.ndarray, model: np.ndarray, boxes: Boxes) -> np.ndarray:
    """(row, bond, xyz), with those that cross a face of a periodic box made whole."""
    if boxes:
        long = (np.abs(bonds) > LONGEST_BOND).any((1, 2))
        if len(rows := np.flatnonzero(long & np.isin(model, list(boxes)))):
            edges = np.array([boxes[number] for number in model[rows].tolist()])
            bonds[rows] -= np.rint(bonds[rows] @ np.linalg.inv(edges)) @ edges
    return bonds


def _torsions(bonds: np.ndarray) -> np.ndarray:
    """In degrees, about each inner one of (path, bond, xyz)."""
    normals = np.cross(bonds[:, :-1], bonds[:, 1:])
    sine = (bonds[:, :-2] * normals[:, 1:]).sum(2) * np.linalg.norm(bonds[:, 1:-1], axis=2)
    return np.degrees(np.arctan2(sine, (normals[:, :-1] * normals[:, 1:]).sum(2))).round(2)


def _classes(columns: dict[str, np.ndarray], stretches: list[Stretch] | None) -> np.ndarray:
    """A record covers the rows between its ends, or by number if an end has no atoms."""
    chain, number = columns["chain"], columns["resnum"]
    ss = np.full(len(chain), "C" if stretches else "", object)
    if not stretches:
        return ss
    for rows in np.split(np.arange(len(ss)), np.flatnonzero(np.diff(columns["model"])) + 1):
        addresses = (columns[key][rows].tolist() for key in ("chain", "resnum", "icode"))
        row_of = dict(zip(zip(*addresses, strict=True), rows.tolist(), strict=True))
        for letter, first, last in sorted(stretches):  # so a helix prevails
            if first in row_of and last in row_of:
                ss[row_of[first] : row_of[last] + 1] = letter
            else:
                inside = (first[1] <= number[rows]) & (number[rows] <= last[1])
                ss[rows[inside & (chain[rows] == first[0])]] = letter
    return ss


def _words(codes: np.ndarray) -> np.ndarray:
    names, which = np.unique(codes, return_inverse=True)
    return np.array([name.decode() for name in names], object)[which]
