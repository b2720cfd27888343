"""Lists of entries and chains, as PISCES writes them or people type them."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError

Cull = dict[str, set[str]]  # an entry's chains, by its name in upper case; "" is every chain

_ID = re.compile(r"(?:pdb(?:_0000)?)?([0-9][a-z0-9]{3})[_:.-]?([a-z0-9]{0,4})", re.IGNORECASE)


def read_cull(source: Path | Iterable[str]) -> Cull:
    """The first word of each line, or every word of a line that has only ids."""
    if isinstance(source, os.PathLike):
        with open_text(source) as file:
            lines, name = file.readlines(), os.fspath(source)
    else:
        lines, name = list(map(str, source)), "option 'cull'"
    cull: Cull = {}
    for line in lines:
        words = re.findall(r"[^\s,;\"']+", line.partition("#")[0])
        if all(_ID.fullmatch(word) and not word.isdecimal() for word in words[1:]):
            pairs = [(word, "") for word in words]
        else:
            pairs = [(words[0], words[1] if re.fullmatch(r"[A-Za-z]\w?", words[1]) else "")]
        for word, chain in pairs:
            if found := _ID.fullmatch(word):
                word, chain = found[1], found[2] or chain
            cull.setdefault(word.upper(), set()).add(chain)
    if not cull:
        raise InputError(f"{name}: lists no entries")
    return cull


def listed_chains(cull: Cull, name: str) -> set[str] | None:
    """None if the entry is not listed. A name such as pdb1abc or 1ABC_A is the entry 1ABC."""
    found = _ID.fullmatch(name)
    return cull.get(found[1].upper() if found else name.upper())


def is_entry_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))
