"""The sequences that a command is given: as letters, or in FASTA files."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from franchise._formats.fasta import read_fasta
from franchise.pipeline.errors import InputError, located
from franchise.ramachandran._names import encode_sequence


def sequence_files(given: Any) -> list[Path]:
    """Text is a file's name if it has a dot or a slash, which no sequence has."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and re.search(r"[./\\]", given)):
        return [Path(given)]
    listed = isinstance(given, list | tuple) and all(isinstance(x, os.PathLike) for x in given)
    return list(map(Path, given)) if listed else []


def read_sequences(given: Any) -> dict[str, np.ndarray]:
    """Each one's (place, 3) triplets, by its name."""
    if not (paths := sequence_files(given)):
        if not isinstance(given, str | list | tuple):
            raise InputError("give a sequence: its letters, or a FASTA file")
        return {"sequence": encode_sequence(given, None)}
    found = {}
    for path in paths:
        for name, letters in read_fasta(path).items():
            with located(f"{path}, sequence {name!r}"):
                if name in found:
                    raise InputError("an earlier file has one of that name")
                found[name] = encode_sequence(letters, None)
    return found
