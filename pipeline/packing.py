"""Samplers' states as bytes, without pickle.

The bytes are Zstandard frames around a NumPy `.npz`, whose checksums show damage. Its array
`layout` is JSON that nests the others, each value as `[kind, ...]` unless JSON has it already.
"""

import importlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from scipy import sparse

from franchise.pipeline.files import synced

FRAME = 1 << 22  # bytes, before they are compressed
_SEQUENCES = {"tuple": tuple, "list": list}
_MATRICES = {"csr": sparse.csr_array, "csc": sparse.csc_array}


class DamagedError(ValueError):
    """Stored state cannot be read. The argument says where it was kept."""


def store(value: Any, path: Path) -> None:
    with synced(path) as file:
        _write(value, file)


def retrieve(path: Path) -> Any:
    return unpack(read_packed(path), str(path))


def read_packed(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise DamagedError(str(path)) from error


def pack(value: Any) -> bytes:
    _write(value, packed := io.BytesIO())
    return packed.getvalue()


def _write(value: Any, file: BinaryIO) -> None:
    """A piece at a time, so that a large state is never held twice."""
    arrays: list[np.ndarray] = []
    layout = np.frombuffer(json.dumps(_flatten(value, arrays)).encode(), np.uint8)
    named = {f"arr_{number}": array for number, array in enumerate(arrays)} | {"layout": layout}
    with zipfile.ZipFile(_Compressor(file), "w") as archive:  # type: ignore[call-overload]
        for name, array in named.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class _Compressor:
    """A file for `zipfile`. Arrow's own stream would close the one beneath it, unsynced."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.waiting = file, bytearray()

    def write(self, data: bytes) -> int:
        self.waiting += data
        if len(self.waiting) > FRAME:
            self.flush()
        return len(data)

    def flush(self) -> None:
        self.file.write(pa.compress(self.waiting, "zstd"))
        self.waiting = bytearray()


def unpack(packed: bytes, place: str) -> Any:
    try:
        archive = pa.input_stream(pa.py_buffer(packed), compression="zstd").read()
        with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
            return _rebuild(json.loads(arrays["layout"].tobytes()), arrays)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy report damage with errors of every class
        raise DamagedError(place) from error


def _flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_flatten(item, arrays) for item in items]

    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.item()]
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, dict):
        return ["dict", each(value), each(value.values())]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["record", _name(type(value)), dict(zip(value._fields, each(value), strict=True))]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", each(value)]
    if sparse.issparse(value) and value.format in _MATRICES:
        return [value.format, each([value.data, value.indices, value.indptr, value.shape])]
    raise TypeError(f"a state cannot hold a {type(value).__name__}")


def _rebuild(layout: Any, arrays: Any) -> Any:
    def each(items: Any) -> list[Any]:
        return [_rebuild(item, arrays) for item in items]

    match layout:
        case ["scalar", dtype, value]:
            return np.dtype(dtype).type(value)
        case ["array", number]:
            return arrays[f"arr_{number}"]
        case ["dict", keys, values]:
            return dict(zip(each(keys), each(values), strict=True))
        case ["record", name, fields]:
            if name.startswith("franchise.models."):  # a new worker has not met it; import no other
                importlib.import_module(name.rpartition(".")[0])
            known = {_name(kind): kind for kind in tuple.__subclasses__()}
            return known[name](**dict(zip(fields, each(fields.values()), strict=True)))
        case [kind, items] if kind in _SEQUENCES:
            return _SEQUENCES[kind](each(items))
        case [kind, items]:
            *parts, shape = each(items)
            return _MATRICES[kind](tuple(parts), shape)
    return layout


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
