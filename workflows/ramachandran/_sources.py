"""Input that is tables, structures or both."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from franchise._formats.folders import files_in
from franchise._formats.structures.angles import name_structures, read_structures
from franchise._formats.structures.selecting import (
    Account,
    is_structure,
    prepare_filters,
    read_batch,
)
from franchise._formats.tables import TableSource
from franchise._formats.tables.partitions import list_sources
from franchise._formats.tables.table import Part
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool
from franchise.pipeline.shards import add


@dataclass(frozen=True)
class _Structures(Part):
    """A row's place is its file and its residue."""

    files: Mapping[str, Path] = field(default_factory=dict)  # by `structure`

    def place(self, row: int) -> str:
        one = self.frame.iloc[row]
        model = f" of model {one['model']}" if "model" in one else ""
        residue = f"{one['chain']} {one['residue']} {one['resnum']}{one['icode']}".strip()
        return f"{self.files[one['structure']]}, residue {residue}{model}"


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


def as_tables(
    data: Any, pool: Pool | None, options: Mapping[str, Any] | None = None, **more: Any
) -> list[TableSource]:
    """With each run of structures replaced by the table of its angles, under these filters."""
    tables: list[TableSource] = []
    sources, filters = list_input(data), prepare_filters(options or {})
    if (unused := filters.keys() - {"all_models"}) and not any(map(is_structure, sources)):
        raise InputError(f"option '{min(unused)}' is for structures, but the input is a table")
    for structures, run in itertools.groupby(sources, is_structure):
        paths: list = list(run)
        if structures:
            paths = [_named(read_structures(paths, filters | more, pool), paths)]
        tables += paths
    return tables


def open_partition(
    sources: Sequence[TableSource], filters: Mapping[str, Any]
) -> tuple[list[TableSource], Account]:
    """Likewise within a task, where a file that is skipped is only noted."""
    tables, account = list[TableSource](), Account.of(0)
    for structures, run in itertools.groupby(sources, is_structure):
        paths: list = list(run)
        if structures:
            frames, found = read_batch(filters, paths, name_structures(paths))
            paths, account = [_named(frame, paths) for frame in frames], add(account, found)
        tables += paths
    return tables, account


def _named(frame: Any, paths: Sequence[Path]) -> Part:
    name = f"the angles of {paths[0]}" + " and others" * (len(paths) > 1)
    files = dict(zip(name_structures(paths), paths, strict=True))
    return _Structures(name, frame, "row", range(1, len(frame) + 1), files=files)
