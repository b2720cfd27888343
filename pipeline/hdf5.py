"""A file that HDF5 can be given on a disk that may be full.

HDF5 cannot close a file after a write has failed, and then crashes the process. So it is never told
of a failure: the file goes on in memory, and the error is raised once HDF5 has let go of it.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


class UnfailingFile(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer)  # type: ignore[attr-defined]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        while rest:
            rest = rest[self._attempt("write", rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return self._attempt("truncate", size)

    def _attempt(self, method: str, argument: Any) -> int:
        try:
            return getattr(self._file, method)(argument)
        except OSError as error:
            place, self.error = self._file.tell(), error
            self._file.seek(0)
            self._file = io.BytesIO(self._file.read())
            self._file.seek(place)
            return getattr(self._file, method)(argument)


@contextmanager
def hdf5_file(path: Path) -> Iterator[UnfailingFile]:
    with path.open("w+b", buffering=0) as disk:
        yield (file := UnfailingFile(disk))
        if file.error:
            raise file.error
