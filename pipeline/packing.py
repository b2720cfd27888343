"""Samplers' states as bytes, without pickle.

The bytes are Zstandard frames around a NumPy `.npz`, whose checksums show damage. Its array
`layout` is JSON that nests the others, each value as `[kind, ...]` unless JSON has it already.
A named tuple is stored under the tag and version in its `stored_as`. One that has none goes by its
class's name, at version 0, which serves for files that do not outlast a run.
"""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from franchise.pipeline.errors import InputError, located
from franchise.pipeline.files import synced

FRAME = 1 << 22  # bytes, before they are compressed
_SEQUENCES = {"tuple": tuple, "list": list}
_MATRICES = {"csr": sparse.csr_array, "csc": sparse.csc_array}


class DamagedError(ValueError):
    """Stored state cannot be read. The argument says where it was kept."""


class Stored(NamedTuple):
    """A named tuple, as a file has it."""

    tag: str
    version: int
    fields: dict[str, Any]


Migrate = Callable[[Stored], Stored]  # brings one up to date


def store(value: Any, path: Path) -> None:
    with synced(path) as file:
        _write(value, file)


def retrieve(path: Path, *kinds: type) -> Any:
    """Give `kinds_in` the value too: a process that is sent this call will then import them."""
    return unpack(read_packed(path), str(path))


def kinds_in(value: Any) -> set[type]:
    """The classes of its named tuples."""
    if isinstance(value, dict):
        return kinds_in(list(value.items()))
    if not isinstance(value, tuple | list):
        return set()
    own = {type(value)} if hasattr(value, "_fields") else set[type]()
    return own.union(*(kinds_in(item) for item in value if isinstance(item, tuple | list | dict)))


def read_packed(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise DamagedError(str(path)) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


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


def unpack(packed: bytes, place: str, migrate: Migrate | None = None) -> Any:
    """The classes of its named tuples must have been imported."""
    try:
        archive = pa.input_stream(pa.py_buffer(packed), compression="zstd").read()
        with np.load(io.BytesIO(archive), allow_pickle=False) as file:
            layout, arrays = json.loads(file["layout"].tobytes()), dict(file)
        _rebuild(layout, arrays, tuple)  # whole, whatever its named tuples turn out to be
    except MemoryError:
        raise
    except Exception as error:  # zipfile and NumPy report damage with errors of every class
        raise DamagedError(place) from error
    with located(place):
        return _rebuild(layout, arrays, lambda one: _construct(migrate(one) if migrate else one))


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
        fields = dict(zip(value._fields, each(value), strict=True))
        return ["record", *_tag(type(value)), fields]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", each(value)]
    if sparse.issparse(value) and value.format in _MATRICES:
        return [value.format, each([value.data, value.indices, value.indptr, value.shape])]
    raise TypeError(f"a state cannot hold a {type(value).__name__}")


def _rebuild(layout: Any, arrays: Any, construct: Callable[[Stored], Any]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_rebuild(item, arrays, construct) for item in items]

    match layout:
        case ["scalar", dtype, value]:
            return np.dtype(dtype).type(value)
        case ["array", number]:
            return arrays[f"arr_{number}"]
        case ["dict", keys, values]:
            return dict(zip(each(keys), each(values), strict=True))
        case ["record", tag, *version, fields]:  # format 1 has no versions
            values = dict(zip(fields, each(fields.values()), strict=True))
            return construct(Stored(tag, version[0] if version else 0, values))
        case [kind, items] if kind in _SEQUENCES:
            return _SEQUENCES[kind](each(items))
        case [kind, items]:
            *parts, shape = each(items)
            return _MATRICES[kind](tuple(parts), shape)
    return layout


def _tag(kind: type) -> tuple[str, int]:
    return getattr(kind, "stored_as", (f"{kind.__module__}.{kind.__qualname__}", 0))


def _construct(stored: Stored) -> Any:
    """A whole file that this code does not understand is no damage, and stays where it is."""
    kind: Any = {_tag(kind): kind for kind in tuple.__subclasses__()}.get(stored[:2])
    if kind is None or stored.fields.keys() != set(kind._fields):
        raise InputError(
            f"holds a state, {stored.tag} at version {stored.version}, that this franchise does "
            "not know; go on with the franchise that made it, or a newer one"
        )
    return kind(**stored.fields)
