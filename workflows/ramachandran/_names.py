"""Residue types, and the names that they go by."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from franchise._formats.prose import suggest
from franchise._formats.structures.residues import parent_of
from franchise.pipeline.errors import InputError

AMINO_ACIDS = (
    *("ALA", "ARG", "ASN", "ASP", "CYS", "GLN", "GLU", "GLY", "HIS", "ILE"),
    *("LEU", "LYS", "MET", "PHE", "PRO", "SER", "THR", "TRP", "TYR", "VAL"),
)
LETTERS = "ARNDCQEGHILKMFPSTWYV"
RESIDUES = (*AMINO_ACIDS, "CPR")  # cis-proline is a type of its own, but not as a neighbor
NEIGHBORS = (*AMINO_ACIDS, "ALL")  # an absent neighbor is averaged over all

PROLINE, CIS_PROLINE, ABSENT = RESIDUES.index("PRO"), RESIDUES.index("CPR"), NEIGHBORS.index("ALL")
GLYCINE = RESIDUES.index("GLY")
EITHER_PROLINE = len(RESIDUES)  # cis or trans, when omega is not given
UNKNOWN = 255

Triplet = tuple[str | None, str, str | None]

_CODES = {name: code for names in (AMINO_ACIDS, LETTERS) for code, name in enumerate(names)}
_NO_NEIGHBOR = ("", "ALL", "ANY", "-", ".", "NA", "N/A", "#N/A", "NAN", "NONE", "NULL")
RESIDUE_CODES = _CODES | {"CPR": CIS_PROLINE}
NEIGHBOR_CODES = _CODES | {"CPR": PROLINE} | dict.fromkeys(_NO_NEIGHBOR, ABSENT)


def code_of(name: str, codes: dict[str, int]) -> int:
    """A name such as HSD or MSE has its parent's, as in a structure."""
    key = name.strip().upper()
    if key not in codes and re.fullmatch("[A-Z0-9]{3,4}", key):
        key = parent_of(key)
    return codes.get(key, UNKNOWN)


def plain_types(residue: np.ndarray) -> np.ndarray:
    """With every proline as `PROLINE`."""
    return np.where(np.isin(residue, [CIS_PROLINE, EITHER_PROLINE]), PROLINE, residue)


def encode_triplet(left: str | None, residue: str, right: str | None) -> tuple[int, int, int]:
    return (
        _encode(left or "", NEIGHBOR_CODES),
        _encode(residue, RESIDUE_CODES),
        _encode(right or "", NEIGHBOR_CODES),
    )


def list_triplets(given: Any) -> list[Triplet]:
    """One triplet stands for a list of it."""
    triplets = [given] if given and all(isinstance(name, str | None) for name in given) else given
    for triplet in triplets or []:
        if isinstance(triplet, str) or len(triplet) != 3:
            raise InputError(f"{triplet!r} is no triplet, such as ('ALA', 'ASN', None)")
    return list(triplets or [])


def encode_sequence(sequence: str | Sequence[str], cis: ArrayLike | None) -> np.ndarray:
    """(place, 3): each residue's type and its left and right neighbors'."""
    names = _split(sequence) if isinstance(sequence, str) else sequence
    if not len(names):
        raise InputError("the sequence is empty")
    residue = np.array([_encode(name, RESIDUE_CODES, at) for at, name in enumerate(names, 1)])
    padded = np.r_[ABSENT, plain_types(residue), ABSENT]
    if cis is None:
        residue[residue == PROLINE] = EITHER_PROLINE
    elif (flags := np.asarray(cis)).shape != residue.shape or not np.isin(flags, [0, 1]).all():
        raise InputError(f"cis should be True or False for each of the {len(residue):,} residues")
    else:
        residue[(residue == PROLINE) & flags.astype(bool)] = CIS_PROLINE
    return np.column_stack([residue, padded[:-2], padded[2:]])


def _split(sequence: str) -> Sequence[str]:
    """Letters, unless it is several three-letter names, as in ALA GLY or Ala-Gly."""
    words = re.findall(r"[^\s,-]+", sequence.upper())
    return words if words[1:] and set(words) <= set(RESIDUES) else "".join(sequence.split())


def _encode(name: str, codes: dict[str, int], position: int = 0) -> int:
    if (code := code_of(name, codes)) == UNKNOWN:
        hint = suggest(name.strip().upper(), RESIDUES) * (len(name) > 1)
        where = f" at position {position}" * (position > 0)
        raise InputError(f"unknown residue '{name}'{where}{hint}")
    return code
