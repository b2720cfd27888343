"""The table of angles of many files, read in parallel."""

import functools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd
from dask.system import CPU_COUNT

from franchise._folders import files_in
from franchise._options import Placement, validate
from franchise._placement import open_pool
from franchise._structures.options import AnglesOptions
from franchise._structures.selecting import (
    is_structure,
    name_of,
    prepare_filters,
    read_batch,
    report,
)
from franchise._tables import check_table_output, write_table
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.shards import add
from franchise.pipeline.staging import Depot, Stage

if TYPE_CHECKING:
    from distributed import Client

BATCH = 64  # files in a task
PROCESS_FILES = 2_000  # from which processes repay their start; gemmi holds the GIL

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def angles(
    structures: Paths,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[AnglesOptions],
) -> pd.DataFrame:
    """Backbone angles in degrees, a row for each residue of some PDB or mmCIF files or folders.

    A file that cannot be read is skipped with a warning. The table is also written to `output`.
    """
    given = validate(AnglesOptions, options)
    if output is not None:
        check_table_output(Path(output))
    paths, placement = _list(structures), {name: given[name] for name in Placement.__annotations__}
    if len(paths) >= PROCESS_FILES and (given["workers"] or CPU_COUNT) > 1:
        placement["cluster"] = placement["cluster"] or "local"
    filters = prepare_filters(given)
    with open_pool(placement, client) as pool:
        frame = read_structures(paths, filters, pool)
    if output is not None:
        write_table(frame, Path(output))
    return frame


def read_structures(
    paths: Sequence[Path], filters: Mapping[str, Any], pool: Pool | None
) -> pd.DataFrame:
    """`ss` is left out if no file has it."""
    stage = Stage(pool).for_files(paths)
    names, paths = _names(paths), stage.spell(paths)
    calls = [
        (filters, paths[i : i + BATCH], names[i : i + BATCH]) for i in range(0, len(paths), BATCH)
    ]
    frames, accounts = zip(*stage.map(_read, calls), strict=True)
    report(functools.reduce(add, accounts))
    frame = pd.concat([frame for batch in frames for frame in batch], ignore_index=True)
    return frame if frame["ss"].ne("").any() else frame.drop(columns="ss")


def _read(_: Depot, *call: Any) -> Any:
    return read_batch(*call)


def _list(given: Paths) -> list[Path]:
    paths: list[Path] = []
    for source in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a structure is a path, not {type(source).__name__}")
        path = Path(source)
        paths += files_in(path, "structures", is_structure) if path.is_dir() else [path]
    if not paths:
        raise InputError("no structure was given")
    return paths


def _names(paths: Sequence[Path]) -> list[str]:
    """A file's name without its suffixes, or as much more as tells it from the others."""
    stems, names = Counter(map(name_of, paths)), Counter(path.name for path in paths)
    longer = (path.name if names[path.name] == 1 else str(path) for path in paths)
    pairs = zip(map(name_of, paths), longer, strict=True)
    return [stem if stems[stem] == 1 else name for stem, name in pairs]
