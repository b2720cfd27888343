"""SHA-256 of values and of files."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from franchise._formats.text import open_bytes


def checksum(content: Any) -> str:
    """Of arrays, text and numbers in any nest of sequences and mappings."""
    digest = hashlib.sha256()
    for piece in _pieces(content):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(content: Any) -> Iterator[Any]:
    if isinstance(content, np.ndarray) and content.dtype.kind in "biuf":
        yield f"{content.dtype}{content.shape}".encode()
        yield np.ascontiguousarray(content).ravel().data
    elif isinstance(content, Mapping):
        yield from _pieces(list(content.items()))
    elif isinstance(content, list | tuple | np.ndarray):
        yield f"[{len(content)}".encode()
        for item in content:
            yield from _pieces(item)
    else:
        yield json.dumps(content, default=str).encode()


def file_checksum(path: Path) -> str:
    with open_bytes(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
