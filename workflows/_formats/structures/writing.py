"""Ensembles as the models of a PDB or mmCIF file.

Each model fills in one template, since a library's objects for millions of atoms take minutes.
"""

import itertools
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np

from franchise._formats.outputs import write_lines
from franchise._formats.structures.selecting import SUFFIX
from franchise.pipeline.errors import InputError

CHAIN_LETTERS = string.ascii_uppercase + string.ascii_lowercase + string.digits
_CIF_COLUMNS = (
    "group_PDB id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id "
    "label_entity_id label_seq_id pdbx_PDB_ins_code Cartn_x Cartn_y Cartn_z occupancy "
    "B_iso_or_equiv auth_seq_id auth_asym_id pdbx_PDB_model_num"
)


class Atom(NamedTuple):
    name: str  # which starts with its element
    residue: str
    chain: str
    resnum: int
    icode: str


def chain_name(number: int) -> str:
    rest, last = divmod(number, len(CHAIN_LETTERS))
    return (chain_name(rest - 1) if rest else "") + CHAIN_LETTERS[last]


def ensemble_format(path: Path) -> str | None:
    suffix = found.group(1).lower() if (found := SUFFIX.search(path.name)) else ""
    return "cif" if "cif" in suffix else "pdb" if suffix.startswith(("pdb", "ent")) else None


def write_ensemble(
    atoms: Sequence[Atom], positions: np.ndarray, titles: dict[str, str], path: Path
) -> None:
    """`positions` is (model, atom, xyz), and `titles` names each chain."""
    if ensemble_format(path) == "cif":
        write_lines(_cif(atoms, positions, titles), path)
        return
    limits = {
        "over 99,999 atoms in a model": len(atoms) > 99_999,
        "a chain name of several letters": max(map(len, titles)) > 1,
        "a residue number outside -999 to 9,999": any(not -999 <= a[3] <= 9999 for a in atoms),
        "a coordinate outside -999 to 9,999": positions.min() < -999 or positions.max() > 9999,
    }
    if causes := [cause for cause, passed in limits.items() if passed]:
        raise InputError(f"{path}: a PDB file cannot hold {causes[0]}; write a .cif")
    write_lines(_pdb(atoms, positions, titles), path)


def _pdb(atoms: Sequence[Atom], positions: np.ndarray, titles: dict[str, str]) -> Iterator[str]:
    for chain, title in titles.items():
        yield f"REMARK 999 CHAIN {chain:1} IS {ascii(title)[1:-1]}"[:80] + "\n"
    lines = []
    for serial, (name, residue, chain, resnum, icode) in enumerate(atoms, 1):
        start = f"ATOM  {serial:5}  {name:3} {residue:>3} {chain:1}{resnum:4}{icode:1}   "
        lines.append(f"{_escape(start)}%8.3f%8.3f%8.3f  1.00  0.00{name[0]:>12}  \n")
        if serial == len(atoms) or atoms[serial].chain != chain:
            lines.append("TER\n")
    template = "".join(lines)
    for number, model in enumerate(positions, 1):
        yield f"MODEL {number:8}\n{template % tuple(model.ravel().tolist())}ENDMDL\n"
    yield "END\n"


def _cif(atoms: Sequence[Atom], positions: np.ndarray, titles: dict[str, str]) -> Iterator[str]:
    quote, lines = gemmi.cif.quote, []
    yield "data_backbones\nloop_\n_entity.id\n_entity.type\n_entity.pdbx_description\n"
    for entity, title in enumerate(titles.values(), 1):
        yield f"{entity} polymer\n{quote(ascii(title)[1:-1])}\n"
    yield "loop_\n" + "".join(f"_atom_site.{column}\n" for column in _CIF_COLUMNS.split())
    for entity, (chain, own) in enumerate(itertools.groupby(atoms, lambda atom: atom.chain), 1):
        place, label = 0, _escape(quote(chain or "A"))
        for name, residue, _, resnum, icode in own:
            place += name == atoms[0].name
            code = _escape(quote(icode)) if icode else "?"
            start = f"ATOM %d {name[0]} {name} . {residue} {label} {entity} {place} {code}"
            lines.append(f"{start} %.3f %.3f %.3f 1 0 {resnum} {label} %d\n")
    template, serials = "".join(lines), np.arange(1, len(atoms) + 1)
    for number, model in enumerate(positions):
        columns = serials + number * len(atoms), model, np.full(len(atoms), number + 1)
        yield template % tuple(np.column_stack(columns).ravel().tolist())


def _escape(text: str) -> str:
    return text.replace("%", "%%")
