"""The files that a command reads, noted so that none of its outputs replaces one."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple


class Inputs(NamedTuple):
    files: set[Path]
    identities: set[tuple[int, int]]  # theirs, which links and other spellings share
    of_fit: Callable[[Path], bool]  # whether a file was read by the fit that the command uses


_current: ContextVar[Inputs | None] = ContextVar("inputs", default=None)


@contextmanager
def reading(*sources: Any, of_fit: Callable[[Path], bool] = lambda _: False) -> Iterator[set[Path]]:
    """Around a command, with its data and options. Folders' files join as they are listed."""
    token = _current.set(inputs := Inputs(set(), set(), of_fit))
    try:
        note_inputs([path for source in sources for path in paths_in(source) if path.is_file()])
        yield inputs.files
    finally:
        _current.reset(token)


def paths_in(data: Any) -> list[Path]:
    """The paths that some data begins with. A list of texts is not searched to its end."""
    items = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    paths = itertools.takewhile(lambda item: isinstance(item, str | os.PathLike), items)
    return list(map(Path, itertools.takewhile(os.path.exists, paths)))


def note_inputs(files: Sequence[Path]) -> None:
    if inputs := _current.get():
        inputs.files.update(files)
        inputs.identities.update(map(_identity, files))


def is_input(path: Path) -> bool:
    """Whether an existing file is read by the command that is running, or was by its fit."""
    if not (inputs := _current.get()):
        return False
    return _identity(path) in inputs.identities or inputs.of_fit(path)


def _identity(path: Path) -> tuple[int, int]:
    return (stat := path.stat()).st_dev, stat.st_ino
