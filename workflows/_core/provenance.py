"""What a result was made from, and whether a new fit may take its place."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from franchise._core.options import RunOptions
from franchise._core.version import __version__
from franchise.pipeline.errors import InputError
from franchise.pipeline.results import FORMAT_VERSION, read_result


def provenance(job: str, data: Any, content: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A result's root attributes. `content` is the data as the sampler sees it, with its labels."""
    settings = {
        name: value for name, value in options.items() if name not in RunOptions.__annotations__
    }
    files = [
        *_files(data),
        *_files([v for v in settings.values() if isinstance(v, Path) and v.exists()]),
    ]
    return {
        "format_version": FORMAT_VERSION,
        "job": job,
        "franchise_version": __version__,
        "seed": options["seed"],
        "settings": json.dumps(settings, default=_plain),
        "input_checksums": json.dumps({name: _file_checksum(path) for name, path in files}),
        "data_checksum": checksum(content),
    }


def check_replaceable(path: Path, attrs: Mapping[str, Any]) -> xr.DataTree | None:
    """Only the same fit, with more draws, may replace a result unasked. Return one that will do."""
    if not path.exists():
        return None
    try:
        change = difference((tree := read_result(path)).attrs, attrs)
    except InputError:
        change = "is not a result that can be read"
    if change:
        raise InputError(f"{path}: exists, and {change}; use --overwrite to replace it")
    return None if difference(attrs, tree.attrs) else tree


def difference(old: Mapping[Any, Any], new: Mapping[Any, Any], but: str = "") -> str | None:
    """Why the new fit is not the old one or an extension of it, if it is not."""
    if old["job"] != new["job"]:
        return f"was made by the {old['job']} job"
    before, after = json.loads(old["settings"]), json.loads(new["settings"])
    for name in sorted(before.keys() & after.keys() - {but}):
        if before[name] > after[name] if name == "draws" else before[name] != after[name]:
            setting = f"was made with {name} = {before[name]}, not {after[name]}"
            break
    else:
        setting = None
    return "was made from other input" if old["data_checksum"] != new["data_checksum"] else setting


def checksum(content: Any) -> str:
    """SHA-256 of arrays, text and numbers in any nest of sequences and mappings."""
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


def _files(data: Any) -> Iterator[tuple[str, Path]]:
    """The paths among the inputs, by name. A result does not tell where they were kept."""
    items = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    paths = itertools.takewhile(lambda item: isinstance(item, str | os.PathLike), items)
    names: set[str] = set()
    for number, path in enumerate(map(Path, itertools.takewhile(os.path.exists, paths)), 1):
        name = f"{path.name} ({number})" if path.name in names else path.name
        names.add(name)
        yield name, path


def _file_checksum(path: Path) -> str:
    if path.is_dir():
        return checksum(
            [_file_checksum(file) for file in sorted(path.rglob("*")) if file.is_file()]
        )
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> str:
    return value.name if isinstance(value, Path) else f"<{type(value).__name__}>"
