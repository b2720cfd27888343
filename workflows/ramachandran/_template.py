"""The structure at which `sample` holds some residues, lined up with the sequence."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from franchise._formats.prose import list_names
from franchise._formats.structures.backbone import trace_backbone
from franchise._formats.structures.entry import read_entry
from franchise.pipeline.errors import InputError, first_true, located, warn
from franchise.ramachandran._names import encode_sequence, plain_types


class Template(NamedTuple):
    """A row for each residue of a sequence, with NaN for what no structure says."""

    name: str
    chain: str
    triplets: np.ndarray
    resnum: np.ndarray
    icode: np.ndarray
    angles: np.ndarray  # (residue, 3): φ, ψ and ω in radians
    atoms: np.ndarray  # (residue, 3, xyz): N, CA and C

    @classmethod
    def blank(cls, name: str, chain: str, triplets: np.ndarray) -> "Template":
        size = len(triplets)
        unknown = np.full((size, 3), np.nan), np.full((size, 3, 3), np.nan)
        return cls(
            name, chain, triplets, np.arange(1, size + 1), np.full(size, "", object), *unknown
        )

    def label(self, row: int) -> str:
        return f"{self.resnum[row]}{self.icode[row]}"

    def select(self, ranges: str, option: str) -> np.ndarray:
        """The rows of residue numbers such as 1-20,35,52A-60."""
        rows = {self.label(row).upper(): row for row in reversed(range(len(self.resnum)))}
        chosen = np.zeros(len(self.resnum), bool)
        for part in re.split(r"\s*[,;]\s*", ranges.strip().upper()):
            if not (found := re.fullmatch(r"(-?\d+[A-Z]?)(?:\s*[-–:]\s*(-?\d+[A-Z]?))?", part)):
                raise InputError(f"option '{option}' is {ranges!r}: it should be like 5-12")
            ends = found[1], found[2] or found[1]
            if missing := [end for end in ends if end not in rows]:
                span = f"{self.label(0)} to {self.label(-1)}"
                raise InputError(f"option '{option}': no residue {missing[0]} among {span}")
            if rows[ends[0]] > rows[ends[1]]:
                raise InputError(f"option '{option}': {part} ends before it starts")
            chosen[rows[ends[0]] : rows[ends[1]] + 1] = True
        return chosen


def read_template(
    path: Path, chain: str | None, name: str, triplets: np.ndarray | None, whole: bool
) -> Template:
    """Of the first model. If `whole`, a gap that no sequence fills is refused."""
    entry = read_entry(path)
    backbone = trace_backbone(entry.only(entry.models()[:1]), path)
    with located(str(path)):
        rows = _chain_rows(backbone.columns["chain"], chain)
        own = {key: column[rows] for key, column in backbone.columns.items()}
        angles = np.radians(np.column_stack([own["phi"], own["psi"], own["omega"]]), dtype=float)
        by_number = triplets is not None and len(triplets) != len(angles)
        if triplets is None:
            triplets = encode_sequence(list(own["residue"]), None)
        found = Template.blank(name, own["chain"][0], triplets)
        if by_number:
            places = _places(own, triplets)
        else:
            places = np.arange(len(angles))
            found = found._replace(resnum=own["resnum"], icode=own["icode"])
            if whole and (gap := first_true(own["right"][:-1] == "")) is not None:
                raise InputError(
                    f"has a gap after residue {found.label(gap)}; give the whole sequence, "
                    "in which the structure's residue numbers count from 1"
                )
    found.angles[places], found.atoms[places] = angles, backbone.position[rows]
    return found


def _chain_rows(chains: np.ndarray, chain: str | None) -> np.ndarray:
    if not (names := list(dict.fromkeys(chains))):
        raise InputError("has no atoms of a protein")
    if (chain is None and len(names) > 1) or (chain is not None and chain not in names):
        raise InputError(f"choose one of its chains with --chain: {list_names(names)}")
    return chains == (names[0] if chain is None else chain)


def _places(own: dict[str, np.ndarray], triplets: np.ndarray) -> np.ndarray:
    """A sequence of another length is matched by the structure's residue numbers."""
    places, size = own["resnum"] - 1, len(triplets)
    theirs = plain_types(encode_sequence(list(own["residue"]), None)[:, 0])
    fits = places[0] >= 0 and places[-1] < size and (np.diff(places) > 0).all()
    if not fits or (differs := theirs != plain_types(triplets[places, 0])).mean() > 0.25:
        raise InputError(
            f"has {len(places):,} residues and the sequence {size:,}, and its residue numbers "
            "are not their places in the sequence"
        )
    if differs.any():
        numbers = list_names(list(map(str, own["resnum"][differs])), 10)
        warn(f"the sequence differs from the structure at {numbers}")
    return places
