"""Text files, plain or gzipped, as streams."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import webencodings

from franchise.pipeline.errors import InputError

LONGEST_LINE = 250_000_000
_NOT_TEXT = "not UTF-8 text; save the file as UTF-8"


@contextmanager
def open_text(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Stream UTF-8, or UTF-16 with a byte-order mark. Every line break reads as a newline."""
    with open_bytes(path) as file:
        try:
            source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            with io.TextIOWrapper(source, encoding="franchise") as stream:
                yield stream
        except UnicodeError as error:
            raise InputError(f"{path}, {error}") from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the gzip file is damaged or cut short") from error
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def open_bytes(path: str | os.PathLike[str]) -> io.BufferedReader:
    try:
        return Path(path).open("rb")
    except OSError as error:
        cause = "it is a folder, not a file" if Path(path).is_dir() else error.strerror
        raise InputError(f"{path}: cannot be read: {cause}") from error


class _Decoder(webencodings.IncrementalDecoder, codecs.IncrementalDecoder):
    """Refuses each block as `io` decodes it, so that an endless line never fills the memory."""

    line, unbroken = 1, 0

    def decode(self, data: Any, final: bool = False) -> str:
        try:
            text = super().decode(data, final)
        except UnicodeDecodeError as error:
            self.line += error.object.count(b"\n", 0, error.start)
            raise UnicodeError(f"line {self.line}: {_NOT_TEXT}") from error
        self.line += text.partition("\0")[0].count("\n")
        self.unbroken = 0 if "\n" in text or "\r" in text else self.unbroken + len(text)
        if "\0" in text:
            raise UnicodeError(f"line {self.line}: holds binary data, {_NOT_TEXT}")
        if self.unbroken > LONGEST_LINE:
            raise UnicodeError(f"line {self.line}: longer than {LONGEST_LINE:,} characters")
        return text


# `io` takes a decoder only by a registered name.
_CODEC = codecs.CodecInfo(*codecs.lookup("utf-8"), incrementaldecoder=partial(_Decoder, "utf-8"))
codecs.register({"franchise": _CODEC}.get)
