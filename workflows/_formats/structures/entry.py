"""One file, parsed, and what its header says."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np
import webencodings

from franchise._formats.structures.atoms import Atoms, Boxes, atoms_of, box_of
from franchise._formats.structures.pdb_atoms import ATOM, read_atoms
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError

LARGEST = 10**9  # bytes; the largest entries of the Protein Data Bank have half of it

_PREDICTOR = re.compile(r"ALPHAFOLD|COLABFOLD|ESMFOLD|OPENFOLD|ROSETTAFOLD|PLDDT", re.IGNORECASE)
_NOT_PDB = re.compile(rb"(?:\s|#.*\n)*+(?:data_|\{)", re.IGNORECASE)

Address = tuple[str, int, str]  # chain, author's number, insertion code


class Stretch(NamedTuple):
    ss: str
    first: Address
    last: Address


class Entry(NamedTuple):
    """All but its atoms may be unknown, as for the frames of a trajectory."""

    atoms: Atoms
    boxes: Boxes
    code: str = ""
    resolution: float = 0.0
    parents: dict[str, str] | None = None  # of its modified residues
    predicted: bool | None = None  # None if the file does not say
    stretches: list[Stretch] | None = None  # None if it has no such records

    def models(self) -> np.ndarray:
        """Their numbers, in the file's order."""
        numbers, firsts = np.unique(self.atoms.model, return_index=True)
        return numbers[np.argsort(firsts)]

    def only(self, models: np.ndarray) -> "Entry":
        return self._replace(atoms=self.atoms.take(np.isin(self.atoms.model, models)))


def read_bytes(path: Path) -> bytes:
    """As UTF-8 with plain newlines. A byte of another encoding, as in a remark, becomes ?."""
    with open_text(path) as file:
        text = file.buffer.read(LARGEST)
    if len(text) == LARGEST:
        raise InputError(f"{path}: has over {LARGEST:,} characters")
    if not text.isascii():
        text = webencodings.decode(text, "utf-8")[0].replace("\ufffd", "?").encode()
    if not text or text.isspace():
        raise InputError(f"{path}: is empty")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.replace(b"\0", b" ")


def read_entry(path: Path) -> Entry:
    text = read_bytes(path)
    try:
        structure, block, atoms, boxes = (_parse_cif if _NOT_PDB.match(text) else _parse_pdb)(text)
        return Entry(
            atoms,
            boxes,
            dict(structure.info.items()).get("_entry.id", ""),
            structure.resolution,
            {found.res_id.name: found.parent_comp_id for found in structure.mod_residues},
            _is_predicted(structure, block),
            [*_helices(structure, block), *_strands(structure)] or None,
        )
    except (RuntimeError, ValueError, IndexError) as error:
        cause = " ".join(str(error).removeprefix("string:").split())
        raise InputError(f"{path}: not a PDB or mmCIF file that can be read ({cause})") from error


def _parse_pdb(text: bytes) -> tuple[gemmi.Structure, None, Atoms, Boxes]:
    """The early format has the entry's code and a line number after column 72."""
    header = text[: found.start()] if (found := ATOM.search(text)) else text
    header = header.decode().encode("ascii", "replace")
    numbered = re.match(rb"HEADER.{66}\w{4} *\d+\n", header)
    return gemmi.read_pdb_string(header or b"END", 72 if numbered else 0), None, *read_atoms(text)


def _parse_cif(text: bytes) -> tuple[gemmi.Structure, gemmi.cif.Block | None, Atoms, Boxes]:
    document = gemmi.cif.Document()
    structure = gemmi.read_structure_string(text, False, gemmi.CoorFormat.Detect, document)
    cell = structure.cell.parameters
    box = box_of(cell[:3], cell[3:], structure.spacegroup_hm)
    boxes = {} if box is None else {model.num: box for model in structure}
    return structure, document[0] if len(document) else None, atoms_of(structure), boxes


def _is_predicted(structure: gemmi.Structure, block: gemmi.cif.Block | None) -> bool | None:
    info = dict(structure.info.items())
    method = info.get("_exptl.method", "").upper()
    if structure.resolution or (method and not re.search("THEORETICAL|PREDICT", method)):
        return False
    said = " ".join([info.get("_struct.title", ""), *structure.raw_remarks])
    if _PREDICTOR.search(said) or (block and block.find_values("_ma_qa_metric.id")):
        return True
    return None


def _helices(structure: gemmi.Structure, block: gemmi.cif.Block | None) -> Iterator[Stretch]:
    """gemmi takes polyproline for a helix, and misses the strands that AlphaFold lists here."""
    if not block:
        helices = [helix for helix in structure.helices if int(helix.pdb_helix_class.value) != 10]
        yield from (Stretch("H", _address(helix.start), _address(helix.end)) for helix in helices)
        return
    ends = [
        tag.format(end)
        for end in ("beg", "end")
        for tag in ("{}_auth_asym_id", "{}_auth_seq_id", "?pdbx_{}_PDB_ins_code")
    ]
    for row in block.find("_struct_conf.", ["conf_type_id", *ends]):
        kind, *cells = (row.str(i) if row.has(i) else "" for i in range(7))
        ss = "E" if kind == "STRN" else "H" if kind[:4] == "HELX" and "_PP_" not in kind else "C"
        if cells[1] and cells[4]:
            yield Stretch(ss, *((chain, int(n), code) for chain, n, code in (cells[:3], cells[3:])))


def _strands(structure: gemmi.Structure) -> Iterator[Stretch]:
    for sheet in structure.sheets:
        yield from (Stretch("E", _address(one.start), _address(one.end)) for one in sheet.strands)


def _address(atom: gemmi.AtomAddress) -> Address:
    number = atom.res_id.seqid
    return atom.chain_name, number.num or 0, number.icode.strip()
