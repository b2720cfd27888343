"""One file, parsed, and what its header says."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gemmi

from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError

LARGEST = 10**9  # characters; the largest entries of the Protein Data Bank have half of it

_PREDICTOR = re.compile(r"ALPHAFOLD|COLABFOLD|ESMFOLD|OPENFOLD|ROSETTAFOLD|PLDDT", re.IGNORECASE)

Address = tuple[str, int, str]  # chain, author's number, insertion code


class Stretch(NamedTuple):
    ss: str
    first: Address
    last: Address


class Entry(NamedTuple):
    structure: gemmi.Structure
    predicted: bool | None  # None if the file does not say
    stretches: list[Stretch] | None  # None if it has no such records


def read_entry(path: Path) -> Entry:
    with open_text(path) as file:
        text = file.read(LARGEST)
    if len(text) == LARGEST:
        raise InputError(f"{path}: has over {LARGEST:,} characters")
    if not text or text.isspace():
        raise InputError(f"{path}: is empty")
    document = gemmi.cif.Document()
    try:
        structure = gemmi.read_structure_string(text, False, gemmi.CoorFormat.Detect, document)
        block = document[0] if len(document) else None
        stretches = [*_helices(structure, block), *_strands(structure)]
    except (RuntimeError, ValueError, IndexError) as error:
        cause = " ".join(str(error).removeprefix("string:").split())
        raise InputError(f"{path}: not a PDB or mmCIF file that can be read ({cause})") from error
    return Entry(structure, _is_predicted(structure, block), stretches or None)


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
