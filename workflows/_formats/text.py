"""Text files, plain or gzipped, as streams."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import webencodings

from franchise.pipeline.errors import InputError

LONGEST_LINE = 250_000_000
_BLOCK = 1 << 16
_NOT_TEXT = "not UTF-8 text; save the file as UTF-8"


@contextmanager
def open_text(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Stream UTF-8, or UTF-16 with a byte-order mark. Every line break reads as a newline."""
    with open_bytes(path) as file:
        utf8 = io.BufferedReader(_Utf8Stream(_checked(_decode(file), path)), _BLOCK)
        with io.TextIOWrapper(utf8, encoding="utf-8") as stream:
            yield stream


def open_bytes(path: str | os.PathLike[str]) -> io.BufferedReader:
    try:
        return Path(path).open("rb")
    except OSError as error:
        cause = "it is a folder, not a file" if Path(path).is_dir() else error.strerror
        raise InputError(f"{path}: cannot be read: {cause}") from error


def _decode(file: io.BufferedReader) -> Iterator[str]:
    source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    blocks = iter(lambda: source.read(_BLOCK), b"")
    yield from webencodings.iter_decode(blocks, "utf-8", errors="strict")[0]


def _checked(blocks: Iterator[str], path: str | os.PathLike[str]) -> Iterator[str]:
    line, unbroken = 1, 0
    try:
        for block in blocks:
            if "\0" in block:
                raise InputError(f"{path}: holds binary data, {_NOT_TEXT}")
            unbroken = 0 if "\n" in block or "\r" in block else unbroken + len(block)
            if unbroken > LONGEST_LINE:
                raise InputError(f"{path}, line {line}: longer than {LONGEST_LINE:,} characters")
            line += block.count("\n")
            yield block
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: {_NOT_TEXT}") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


class _Utf8Stream(io.RawIOBase):
    """Blocks of text as a file, so that `io` can split the lines."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks
        self._rest = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._rest or next(self._blocks, "").encode()
        size = min(len(data), len(buffer))
        buffer[:size], self._rest = data[:size], data[size:]
        return size
