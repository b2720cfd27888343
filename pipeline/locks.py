"""Keeping a second run off what one is at work on."""

import errno
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.files import writing

_NO_FLOCK = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP


@contextmanager
def locked(lock: Path, owner: Path, wait: float = 2.0) -> Iterator[None]:
    """The system holds the lock, and lets go of it when its process ends in any way."""
    from filelock import FileLock, SoftFileLock, Timeout

    with writing(lock.parent):
        held: Any = FileLock(lock, timeout=wait)
        if not _has_flock(lock.parent):
            held = SoftFileLock(lock := lock.with_suffix(".soft"), timeout=wait)
            warn(
                f"{owner}: its file system has no flock, so only the file {lock} keeps other runs "
                "off it; if this run is killed, you may have to delete that file"
            )
        try:
            held.acquire()
        except Timeout:
            raise InputError(f"{owner}: another run is at work on it; wait, or stop that") from None
    try:
        yield
    finally:
        held.release()


def _has_flock(folder: Path) -> bool:
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=folder) as probe:
            try:
                fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in _NO_FLOCK
    return True
