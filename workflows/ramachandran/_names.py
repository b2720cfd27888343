"""Residue types, and the names that they go by."""

from franchise._options import suggest
from franchise.pipeline.errors import InputError

AMINO_ACIDS = (
    *("ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE"),
    *("LEU", "LYS", "MET", "PHE", "PRO", "SER", "THR", "TRP", "TYR", "VAL"),
)
LETTERS = "ARNDCQEGHILKMFPSTWYV"
RESIDUES = (*AMINO_ACIDS, "CPR")  # cis-proline is a type of its own, but not as a neighbor
NEIGHBORS = (*AMINO_ACIDS, "ALL")  # an absent neighbor is averaged over all

PROLINE, CIS_PROLINE, ABSENT = RESIDUES.index("PRO"), RESIDUES.index("CPR"), NEIGHBORS.index("ALL")
EITHER_PROLINE = len(RESIDUES)  # cis or trans, when omega is not given
UNKNOWN = 255

_CODES = {name: code for names in (AMINO_ACIDS, LETTERS) for code, name in enumerate(names)}
_NO_NEIGHBOR = ("", "ALL", "-", ".", "NA", "N/A", "#N/A", "NAN", "NONE", "NULL")
RESIDUE_CODES = _CODES | {"CPR": CIS_PROLINE}
NEIGHBOR_CODES = _CODES | {"CPR": PROLINE} | dict.fromkeys(_NO_NEIGHBOR, ABSENT)


def encode_triplet(left: str | None, residue: str, right: str | None) -> tuple[int, int, int]:
    return (
        _encode(left or "", NEIGHBOR_CODES),
        _encode(residue, RESIDUE_CODES),
        _encode(right or "", NEIGHBOR_CODES),
    )


def _encode(name: str, codes: dict[str, int]) -> int:
    if (key := name.strip().upper()) not in codes:
        raise InputError(f"unknown residue '{name}'{suggest(key, RESIDUES)}")
    return codes[key]
