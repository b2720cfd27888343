"""The files of a folder that is given as input."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from franchise._formats.inputs import note_inputs
from franchise.pipeline.errors import InputError, warn


def files_in(folder: Path, kind: str, wanted: Callable[[Path], bool] = bool) -> list[Path]:
    """At any depth, without hidden ones, and with `part.2` before `part.10`."""
    files = sorted(_visible(folder), key=_counting_order)
    if not (found := list(filter(wanted, files))):
        raise InputError(f"{folder}: this folder has no {kind}")
    if others := [file for file in files if not wanted(file) and not _is_note(file)]:
        warn(f"{folder}: left out what are not {kind}: {len(others):,}, such as {others[0].name}")
    note_inputs(found)
    return found


def mostly(folder: Path, wanted: Callable[[Path], bool]) -> bool:
    """Whether that is what a folder holds, apart from a README or the like."""
    files = [file for file in _visible(folder) if not _is_note(file)]
    return 2 * sum(map(wanted, files)) >= len(files) > 0


def names_a_file(item: object) -> bool:
    """A single word with a suffix is taken for a path even if it is missing, to say so."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return os.path.exists(item) or (len(item.split()) == 1 and bool(Path(item).suffix))  # noqa: PTH110


def _visible(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.is_file() and not any(name[0] == "." for name in file.relative_to(folder).parts):
            yield file


def _is_note(file: Path) -> bool:
    """Dask and Spark leave files such as _metadata beside a table's parts."""
    return file.name[0] == "_"


def _counting_order(path: Path) -> list[object]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [(int(piece), piece) if i % 2 else piece for i, piece in enumerate(pieces)]
