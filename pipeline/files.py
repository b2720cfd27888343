"""Writing a file or a folder so that a failure never costs what was there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from franchise.pipeline.errors import InputError


def check_writable(path: Path) -> None:
    """Fail now, before any long work, if `replacing(path)` could not start."""
    with _scratch_beside(path):
        pass


def make_folder(path: Path) -> None:
    """For outputs of several files. Whatever else the folder holds is left alone."""
    with _scratch_beside(path):
        path.mkdir(exist_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, which takes the place of `path` once whole."""
    with _scratch_beside(path) as scratch:
        draft = scratch / path.name
        yield draft
        _sync(draft)
        if draft.is_dir() and path.is_dir():
            _swap_folders(draft, path)
        else:
            draft.replace(path)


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
def _scratch_beside(path: Path) -> Iterator[Path]:
    with writing(path), tempfile.TemporaryDirectory(prefix=".franchise-", dir=path.parent) as name:
        yield Path(name)


@contextmanager
def locked(lock: Path, owner: Path, wait: float = 2.0) -> Iterator[None]:
    """The system holds the lock, and lets go of it when its process ends in any way."""
    from filelock import FileLock, Timeout

    held = FileLock(lock, timeout=wait)
    with writing(lock.parent):
        try:
            held.acquire()
        except Timeout:
            raise InputError(f"{owner}: another run is at work on it; wait, or stop that") from None
    try:
        yield
    finally:
        held.release()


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
