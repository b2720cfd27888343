"""The coordinate records of a PDB file.

gemmi reads the header. It would take a name's fourth letter for the chain's, stop at the first END,
join residues that repeat a number, and refuse the old format's line numbers.
"""

import re
from contextlib import suppress

import numpy as np

from franchise._formats.structures.atoms import Atoms, Boxes, box_of, packed
from franchise._formats.structures.residues import ATOM_NAMES, STANDARD
from franchise.pipeline.errors import InputError, first_true

WIDTH = 80
ATOM = re.compile(rb"^(?:ATOM|HETATM)", re.MULTILINE)

_NAMES = "|".join(
    sorted({(" " * pad + name).ljust(4) for name in ATOM_NAMES for pad in range(5 - len(name))})
)
_RECORD = re.compile(
    rb"\n((?:(?:ATOM..|HETATM).{6}(?:%b)|TER|END|MODEL|CRYST1).*)" % _NAMES.encode()
)


def read_atoms(text: bytes) -> tuple[Atoms, Boxes]:
    lines = np.array(_RECORD.findall(b"\n" + text), f"S{WIDTH}")
    record = lines.astype("S3")
    is_atom = (record == b"ATO") | (record == b"HET")
    cells = lines[is_atom].view(np.uint8).reshape(-1, WIDTH)
    if (row := first_true((cells[:, :54] > 127).any(1))) is not None:
        line = lines[is_atom][row].decode(errors="replace")
        raise InputError(f"a letter that is not ASCII moves the columns of {line!r}")
    model = _models(lines, is_atom, (record == b"END") | (record == b"MOD"))
    residue, chain = _residues_and_chains(cells)
    segment = np.unique(packed(cells[:, 72:76]), return_inverse=True)
    if len(segment[0]) > 1 and not chain.any():  # CHARMM and NAMD name chains there
        chain = segment[0][segment[1]]
    atoms = Atoms(
        packed(cells[:, 12:16]),
        packed(cells[:, 16:17]),
        residue,
        chain,
        _residue_numbers(packed(cells[:, 22:26])),
        packed(cells[:, 26:27]),
        model,
        np.cumsum(record == b"TER")[is_atom] * len(segment[0]) + segment[1],
        record[is_atom] == b"HET",
        _positions(cells),
        _optional(packed(cells[:, 60:66]), 20),
        _optional(packed(cells[:, 54:60]), 1),
    )
    return atoms, _boxes(lines, np.flatnonzero(record == b"CRY"), np.flatnonzero(is_atom), model)


def places_in_first_model(text: bytes) -> tuple[np.ndarray, int]:
    """Where the atoms that `read_atoms` gives stand among all of that model's, and how many."""
    start = found.start() if (found := ATOM.search(text)) else 0
    first = re.split(rb"\n(?:END|MODEL)", text[start:], maxsplit=1)[0]
    lines = [b"\n" + line for line in first.split(b"\n") if ATOM.match(line)]
    return np.flatnonzero([bool(_RECORD.match(line)) for line in lines]), len(lines)


def _models(lines: np.ndarray, is_atom: np.ndarray, divides: np.ndarray) -> np.ndarray:
    """The file's own numbers if each frame has another, or else 1, 2 and so on."""
    frames, which = np.unique(np.cumsum(divides)[is_atom], return_inverse=True)
    openers = np.r_[[b""], lines[divides]][frames]
    stated = [int(found[1]) for x in openers if (found := re.match(rb"MODEL\s*(\d{1,9})", x))]
    return np.array(stated, int)[which] if len(set(stated)) == len(frames) else which + 1


def _residues_and_chains(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Column 21 ends a force field's name, such as LYSH, or begins a chain's two letters.

    Only a chain's letter comes after amino acids that have no other state.
    """
    plain = STANDARD - {"ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "HIS", "LYS", "TYR"}
    before = set(packed(cells[cells[:, 20] > ord(" "), 17:20]).tolist())
    split = 20 if len(before & {name.encode() for name in plain}) > 1 else 21
    return packed(cells[:, 17:split]), packed(cells[:, split:22])


def _residue_numbers(fields: np.ndarray) -> np.ndarray:
    """Past 9999 they are in hybrid-36, which goes on with A000."""
    with suppress(ValueError):
        return fields.astype(int)
    distinct, which = np.unique(fields, return_inverse=True)
    numbers = []
    for field in distinct.tolist():
        if not re.fullmatch(rb"-?\d+|[A-Za-z0-9]{4}", field):
            raise InputError(f"{field.decode(errors='replace')!r} is not a residue's number")
        decimal = field.lstrip(b"-").isdigit()
        numbers.append(int(field) if decimal else int(field, 36) - int("A000", 36) + 10_000)
    return np.array(numbers)[which]


def _positions(cells: np.ndarray) -> np.ndarray:
    fields = np.ascontiguousarray(cells[:, 30:54]).view("S8")
    with suppress(ValueError):
        if cells[:, 53].all():
            return fields.astype(float)
    broken = np.isnan(_optional(fields.ravel(), np.nan)).reshape(-1, 3).any(1) | (cells[:, 53] == 0)
    line = packed(cells)[broken.argmax()].decode(errors="replace")
    raise InputError(f"columns 31 to 54 are not three coordinates in {line!r}")


def _optional(fields: np.ndarray, default: float) -> np.ndarray:
    with suppress(ValueError):
        return fields.astype(float).astype(np.float32)
    distinct, which = np.unique(fields, return_inverse=True)
    values = np.full(len(distinct), default, np.float32)
    for place, field in enumerate(distinct.tolist()):
        with suppress(ValueError):
            values[place] = float(field)
    return values[which]


def _boxes(lines: np.ndarray, stated: np.ndarray, atoms: np.ndarray, model: np.ndarray) -> Boxes:
    """Each model has the last box that was stated before it."""
    found = [None, *map(_box, lines[stated].tolist())]
    models, firsts = np.unique(model, return_index=True)
    boxes = (found[last] for last in np.searchsorted(stated, atoms[firsts]))
    return {m: box for m, box in zip(models.tolist(), boxes, strict=True) if box is not None}


def _box(line: bytes) -> np.ndarray | None:
    edges = 6, 15, 24, 33, 40, 47, 54
    try:
        cell = [float(line[edges[i] : edges[i + 1]]) for i in range(6)]
    except ValueError:
        return None
    return box_of(cell[:3], cell[3:], line[55:66].decode(errors="replace"))
