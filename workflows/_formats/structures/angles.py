"""The table of angles of many files, read in parallel."""

import functools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from franchise._formats.folders import files_in
from franchise._formats.structures.selecting import (
    is_structure,
    name_of,
    read_batch,
    report,
)
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.shards import add
from franchise.pipeline.staging import Readers, Scratch

BATCH = 64  # files in a task


def read_structures(
    paths: Sequence[Path], filters: Mapping[str, Any], pool: Pool | None
) -> pd.DataFrame:
    """`ss` is left out if no file has it."""
    readers = Readers(pool).for_files(paths)
    names, paths = name_structures(paths), readers.spell(paths)
    size = 1 if "topology" in filters else BATCH
    calls = [
        (filters, paths[i : i + size], names[i : i + size]) for i in range(0, len(paths), size)
    ]
    frames, accounts = zip(*readers.map(_read, calls), strict=True)
    report(functools.reduce(add, accounts))
    frame = pd.concat([frame for batch in frames for frame in batch], ignore_index=True)
    return frame if frame["ss"].ne("").any() else frame.drop(columns="ss")


def _read(_: Scratch, *call: Any) -> Any:
    return read_batch(*call)


def list_structures(given: Any) -> list[Path]:
    paths: list[Path] = []
    for source in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a structure is a path, not {type(source).__name__}")
        path = Path(source)
        paths += files_in(path, "structures", is_structure) if path.is_dir() else [path]
    if not paths:
        raise InputError("no structure was given")
    return paths


def name_structures(paths: Sequence[Path]) -> list[str]:
    """A file's name without its suffixes, or as much more as tells it from the others."""
    stems, names = Counter(map(name_of, paths)), Counter(path.name for path in paths)
    longer = (path.name if names[path.name] == 1 else str(path) for path in paths)
    pairs = zip(map(name_of, paths), longer, strict=True)
    return [stem if stems[stem] == 1 else name for stem, name in pairs]
