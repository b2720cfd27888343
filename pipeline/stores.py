"""Result files: a DataTree in netCDF or Zarr, which xarray opens without franchise."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from franchise.pipeline.appending import add_to_netcdf, add_to_zarr
from franchise.pipeline.errors import InputError
from franchise.pipeline.files import check_writable, replacing
from franchise.pipeline.hdf5 import hdf5_file
from franchise.pipeline.results import Apart
from franchise.pipeline.staging import HERE, Readers

FORMAT_VERSION = 2
MOST_LOADED = 1 << 30  # bytes of a variable. A larger one is read as it is used
GROUPS = ("posterior", "sample_stats", "components", "summary")
_IN_ZARR = re.compile(
    rf"zarr\.json|({'|'.join(GROUPS)}|constant_data)/((\w+/)?zarr\.json|\w+/c[/\d]*)"
)


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".nc", ".zarr"):
        raise InputError(f"{path}: a result's name must end in .nc or .zarr")
    if path.exists() and path.is_dir() != _is_zarr(path):
        raise InputError(f"{path}: a {'folder' if path.is_dir() else 'file'} has this name")
    if path.is_dir() and any(path.iterdir()) and not (path / "zarr.json").exists():
        raise InputError(f"{path}: this folder is not a Zarr store, so it will not be replaced")
    check_writable(path)


def check_only_result(path: Path) -> None:
    """A Zarr result is replaced whole, so the user's own files inside it would be lost."""
    files = (file for file in sorted(path.rglob("*")) if file.is_symlink() or not file.is_dir())
    if stray := next((file for file in files if not _in_zarr(file, path)), None):
        raise InputError(f"{path}: holds {stray}, which is no part of a result; move that out")


def is_result(path: Path) -> bool:
    """Whether this is a result, a file of one, or an HDF5 file that cannot be told from one."""
    import h5py

    path = path.resolve()
    for folder in filter(lambda folder: (folder / "zarr.json").is_file(), [path, *path.parents]):
        if folder == path or _in_zarr(path, folder):
            return True
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with suppress(OSError), h5py.File(path, "r") as file:
        return "format_version" in file.attrs
    return True


def write_result(
    tree: xr.DataTree, path: Path, apart: Sequence[Apart] = (), readers: Readers = HERE
) -> None:
    """`readers` write the variables that lie `apart`, if they can."""
    check_destination(path)
    check_only_result(path)
    tree = tree.copy()
    for node in tree.subtree:
        for variable in node.variables.values():
            variable.encoding = _encoding(variable, _is_zarr(path))
    with replacing(path) as draft:
        if _is_zarr(path):
            tree.to_zarr(draft, consolidated=False, zarr_format=3)
            add_to_zarr(draft, apart, readers)
        else:
            with hdf5_file(draft) as file:
                tree.to_netcdf(file, engine="h5netcdf")
                add_to_netcdf(file, apart)


def _encoding(variable: xr.Variable, zarr: bool) -> dict[str, Any]:
    """Keep the packing, and drop what only the file that it came from understands."""
    packed = "scale_factor" in variable.encoding
    kept = {
        key: variable.encoding[key] for key in ("dtype", "scale_factor", "_FillValue") if packed
    }
    if zarr or variable.dtype.kind not in "iufb" or variable.size < 256:
        return kept
    return kept | {"zlib": True, "complevel": 1, "shuffle": True, "fletcher32": True}


def read_result(path: Path) -> xr.DataTree:
    """Read a result into memory, but for any huge variable, and leave its file closed."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    how: dict[str, Any] = {"engine": "h5netcdf"}
    if path.is_dir():
        how = {"engine": "zarr", "consolidated": False}
    try:
        with xr.open_datatree(path, **how) as tree:
            _check_format(tree, path)
            for node in tree.subtree:
                for variable in node.variables.values():
                    if variable.nbytes <= MOST_LOADED:
                        variable.load()
                        if variable.ndim > 1 and variable.dtype.kind == "T":  # Zarr's text
                            variable.values = variable.values.astype(object)
            return tree
    except InputError:
        raise
    except Exception as error:  # HDF5 and Zarr report damage with errors of every class
        raise InputError(f"{path}: damaged, or not a franchise result ({error})") from error


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {version}, from a newer franchise; this one reads up to "
            f"format {FORMAT_VERSION}, so upgrade it"
        )


def _check_format(tree: xr.DataTree, path: Path) -> None:
    if not {"format_version", "job"} <= tree.attrs.keys():
        raise InputError(f"{path}: not a franchise result")
    check_version(int(tree.attrs["format_version"]), path)
    if missing := [group for group in GROUPS if group not in tree.children]:
        raise InputError(f"{path}: damaged: its group '{missing[0]}' is missing")


def _is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def _in_zarr(file: Path, store: Path) -> bool:
    return bool(_IN_ZARR.fullmatch(file.relative_to(store).as_posix()))
