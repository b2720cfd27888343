"""Named sequences from a FASTA file."""

from pathlib import Path

from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError


def read_fasta(path: Path) -> dict[str, str]:
    """By the first word of each header. Letters with no header get the file's name."""
    records: dict[str, list[str]] = {}
    name = path.name.partition(".")[0]
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line.startswith(">"):
                name = (line[1:].split() or [str(len(records) + 1)])[0]
                if name in records:
                    raise InputError(f"{path}, line {number}: a second sequence is named {name!r}")
                records[name] = []
            elif line and not line.startswith((";", "#")):
                records.setdefault(name, []).append(line)
    if not records:
        raise InputError(f"{path}: has no sequence")
    return {name: " ".join(lines).removesuffix("*") for name, lines in records.items()}
