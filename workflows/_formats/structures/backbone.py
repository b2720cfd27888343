"""From atoms to residues and their angles. Bonds decide who is a neighbor, never numbers."""

import functools
from typing import Any, NamedTuple

import gemmi
import numpy as np

from franchise._formats.structures.entry import Entry, Stretch
from franchise.pipeline.errors import InputError

LONGEST_BOND = 2.0  # ångströms, from C to the next N
ATOMS = N, CA, C = range(3)

_SIMULATED = {
    "ASP": "ASH ASPH ASPP",
    "ARG": "ARN ARGN",
    "CYS": "CYX CYM CYS2 CYSH",
    "GLU": "GLH GLUH GLUP",
    "HIS": "HSD HSE HSP HID HIE HIP HISA HISB HISD HISE HISH",
    "LYS": "LYN LSN LYSH",
}
_PARENTS = {alias: name for name, aliases in _SIMULATED.items() for alias in aliases.split()}
_PARENTS |= {"SEC": "CYS", "PYL": "LYS"}


class Backbone(NamedTuple):
    columns: dict[str, np.ndarray]  # one row for each amino acid
    b_column: np.ndarray  # (row, atom), with NaN for an atom that is missing
    occupancy: np.ndarray


def trace_backbone(entry: Entry, all_models: bool, path: object = "a structure") -> Backbone:
    if not all_models:
        del entry.structure[1:]
    atoms: Any = gemmi.FlatStructure(entry.structure)
    chosen = _residues(atoms)
    alpha = chosen[:, CA]
    position, b_column, occupancy = (
        np.where((chosen >= 0).reshape(*chosen.shape, *[1] * (x.ndim - 1)), x[chosen], np.nan)
        for x in (atoms.pos, atoms.b_iso, atoms.occ)
    )
    try:
        chain, icode = _words(atoms.chain_ids[alpha]), _words(atoms.icodes[alpha, None])
        name, standard = _name_residues(entry.structure, atoms.residue_names[alpha])
    except UnicodeDecodeError as error:  # gemmi cuts fields by bytes, so it can halve a letter
        cause = f"{error.object!r} is cut inside a letter; write it in ASCII"
        raise InputError(f"{path}: the chain, residue name or insertion code {cause}") from error

    model = atoms.model_num[alpha]
    gap = np.linalg.norm(position[:-1, C] - position[1:, N], axis=1)
    bonded = (gap < LONGEST_BOND) & (model[:-1] == model[1:]) & (chain[:-1] == chain[1:])
    bonded &= (real := standard | (chosen >= 0).all(1))[:-1] & real[1:]
    has_left, has_right = np.append(False, bonded), np.append(bonded, False)
    before = np.where(has_left[:, None, None], np.roll(position, 1, 0), np.nan)
    after = np.where(has_right[:, None], np.roll(position[:, N], -1, 0), np.nan)
    omega, phi, psi = _torsions(np.concatenate([before[:, CA:], position, after[:, None]], 1)).T

    columns: dict[str, Any] = {
        "model": model,
        "chain": chain,
        "resnum": atoms.resnums[alpha],
        "icode": icode,
        "left": np.where(has_left, np.roll(name, 1), ""),
        "residue": name,
        "right": np.where(has_right, np.roll(name, -1), ""),
        "phi": phi,
        "psi": psi,
        "omega": omega,
    }
    columns["ss"] = _classes(columns, entry.stretches)
    kept = has_left | has_right | (standard & (atoms.het_flags[alpha] != ord("H")))
    rows = {key: column[kept] for key, column in columns.items()}
    return Backbone(rows, b_column[kept], occupancy[kept])


def _residues(atoms: Any) -> np.ndarray:
    """(residue, atom): the N, CA and C of each place that has a CA, with -1 for one it lacks.

    Of several conformers or residue types it takes the first by letter, so that neighbors match.
    """
    names = _packed(atoms.atom_names)
    kind = np.select([names == b"N", names == b"CA", names == b"C"], ATOMS, -1)
    index = np.flatnonzero(kind >= 0)
    place = atoms.model_num, _packed(atoms.chain_ids), atoms.resnums, atoms.icodes
    starts = np.ones(len(index), bool)
    starts[1:] = np.any([key[index[1:]] != key[index[:-1]] for key in place], 0)
    residue = np.cumsum(starts) - 1
    order = np.argsort(atoms.altlocs[index], kind="stable")
    slots, best = np.unique((residue * len(ATOMS) + kind[index])[order], return_index=True)
    chosen = np.full((starts.sum(), len(ATOMS)), -1)
    chosen.flat[slots] = index[order[best]]
    return chosen[chosen[:, CA] >= 0]


def _name_residues(structure: gemmi.Structure, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each residue's parent, and whether that is a known amino acid."""
    stated = {found.res_id.name: found.parent_comp_id for found in structure.mod_residues}
    names, which = np.unique(_packed(codes), return_inverse=True)
    parents = [_parent(name, stated.get(name)) for name in np.char.decode(names).tolist()]
    known = [gemmi.find_tabulated_residue(name).is_amino_acid() for name in parents]
    return np.array(parents, object)[which], np.array(known, bool)[which]


@functools.cache
def _parent(name: str, stated: str | None) -> str:
    """A D-amino acid keeps its name, since its angles are its parent's in a mirror."""
    if name.upper() in _PARENTS:
        return _PARENTS[name.upper()]
    found = gemmi.find_tabulated_residue(name)
    if found.kind == gemmi.ResidueKind.AAD:
        return name
    if found.is_amino_acid() and (letter := found.one_letter_code.upper()) not in " X":
        return gemmi.expand_one_letter(letter, gemmi.ResidueKind.AA)
    return stated or name


def _torsions(points: np.ndarray) -> np.ndarray:
    """In degrees, about each inner bond of (path, point, xyz)."""
    bonds = np.diff(points, axis=1)
    normals = np.cross(bonds[:, :-1], bonds[:, 1:])
    sine = (bonds[:, :-2] * normals[:, 1:]).sum(2) * np.linalg.norm(bonds[:, 1:-1], axis=2)
    return np.degrees(np.arctan2(sine, (normals[:, :-1] * normals[:, 1:]).sum(2))).round(2)


def _classes(columns: dict[str, np.ndarray], stretches: list[Stretch] | None) -> np.ndarray:
    """A record covers the rows between its ends, or by number if an end has no atoms."""
    chain, number = columns["chain"], columns["resnum"]
    ss = np.full(len(chain), "C" if stretches else "", object)
    for rows in np.split(np.arange(len(ss)), np.flatnonzero(np.diff(columns["model"])) + 1):
        addresses = (columns[key][rows].tolist() for key in ("chain", "resnum", "icode"))
        row_of = dict(zip(zip(*addresses, strict=True), rows.tolist(), strict=True))
        for letter, first, last in sorted(stretches or []):  # so a helix prevails
            if first in row_of and last in row_of:
                ss[row_of[first] : row_of[last] + 1] = letter
            else:
                inside = (first[1] <= number[rows]) & (number[rows] <= last[1])
                ss[rows[inside & (chain[rows] == first[0])]] = letter
    return ss


def _packed(codes: np.ndarray) -> np.ndarray:
    """gemmi gives each name as a row of bytes."""
    return np.ascontiguousarray(codes).view(f"S{codes.shape[1]}")[:, 0]


def _words(codes: np.ndarray) -> np.ndarray:
    names, which = np.unique(_packed(codes), return_inverse=True)
    return np.array([name.decode().strip() for name in names], object)[which]
