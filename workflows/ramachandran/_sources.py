"""Input that is tables, structures or both."""

import itertools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from franchise._formats.folders import files_in
from franchise._formats.structures.angles import read_structures
from franchise._formats.structures.selecting import Account, is_structure, read_batch
from franchise._formats.tables import TableSource
from franchise._formats.tables.partitions import list_sources
from franchise._formats.tables.table import Part
from franchise.pipeline.pools import Pool
from franchise.pipeline.shards import add


def list_input(data: Any) -> list[TableSource]:
    """A folder stands for its structures, or for its tables if it has none."""
    sources: list = []
    for source in data if isinstance(data, list | tuple) else [data]:
        source = Path(source) if isinstance(source, str | os.PathLike) else source
        if isinstance(source, Path) and any(map(is_structure, source.rglob("*"))):
            sources += files_in(source, "structures", is_structure)
        else:
            sources.append(source)
    return list_sources(sources)


def as_tables(data: Any, pool: Pool | None) -> list[TableSource]:
    """With each run of structures replaced by the table of its angles."""
    tables: list[TableSource] = []
    for structures, run in itertools.groupby(list_input(data), is_structure):
        paths: list = list(run)
        tables += [_named(read_structures(paths, {}, pool), paths)] if structures else paths
    return tables


def open_partition(
    sources: Sequence[TableSource], filters: Mapping[str, Any]
) -> tuple[list[TableSource], Account]:
    """Likewise within a task, where a file that is skipped is only noted."""
    tables, account = list[TableSource](), Account(0, 0, [], Counter(), Counter())
    for structures, run in itertools.groupby(sources, is_structure):
        paths: list = list(run)
        if structures:
            frames, found = read_batch(filters, paths)
            paths, account = [_named(frame, paths) for frame in frames], add(account, found)
        tables += paths
    return tables, account


def _named(frame: Any, paths: Sequence[Path]) -> Part:
    name = f"the angles of {paths[0]}" + " and others" * (len(paths) > 1)
    return Part(name, frame, "row", range(1, len(frame) + 1))
