"""Writing a file or a folder so that a failure never costs what was there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from franchise.pipeline.errors import InputError


def check_writable(path: Path) -> None:
    """Fail now, before any long work, if `replacing(path)` could not start."""
    with _scratch_for(path):
        pass


def make_folder(path: Path) -> None:
    """For outputs of several files. Whatever else the folder holds is left alone."""
    with _scratch_for(path) as (_, target):
        target.mkdir(exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, which takes the place of `path` once whole.

    A link stays, and its target is replaced. What is replaced keeps its mode and group.
    """
    with _scratch_for(path) as (scratch, target):
        draft = scratch / path.name
        yield draft
        _sync(draft)
        if target.exists() and target.is_dir() == draft.is_dir():
            with suppress(OSError, AttributeError):  # not one's own group, or a system with none
                os.chown(draft, -1, target.stat().st_gid)
            with suppress(PermissionError):  # a file system without modes
                shutil.copymode(target, draft)
        if draft.is_dir() and target.is_dir():
            _swap_folders(draft, target)
        else:
            draft.replace(target)


def stamp(path: Path) -> list[int]:
    """The size and time of a file, or of each in a folder: what changes when it is written."""
    stats = (file.stat() for file in [path, *sorted(path.rglob("*"))] if file.is_file())
    return [number for stat in stats for number in (stat.st_size, stat.st_mtime_ns)]


@contextmanager
def synced(path: Path) -> Iterator[BinaryIO]:
    """A new file, which is on the disk when this ends."""
    with writing(path), path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Within, a failure of the file system is reported as one to write this path."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"{path}: cannot be written: {cause}") from error


@contextmanager
def _scratch_for(path: Path) -> Iterator[tuple[Path, Path]]:
    """A folder beside the place that the path leads to, and that place."""
    with writing(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path}: cannot be written: it is a device or a pipe, not a file")
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(prefix=".franchise-", dir=target.parent) as name:
            yield Path(name), target


def _sync(draft: Path) -> None:
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())


def _swap_folders(draft: Path, path: Path) -> None:
    """No rename replaces a folder, so the old one waits beside it until the new one is in."""
    previous = Path(tempfile.mkdtemp(prefix=f"{path.name}.previous-", dir=path.parent))
    path.rename(previous / path.name)
    try:
        draft.rename(path)
    finally:
        if not path.exists():
            (previous / path.name).rename(path)
        shutil.rmtree(previous)
