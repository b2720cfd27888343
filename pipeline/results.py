"""Result files: a DataTree in netCDF or Zarr, which xarray opens without franchise."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from franchise.pipeline.errors import InputError
from franchise.pipeline.files import check_writable, replacing
from franchise.pipeline.record import Record

FORMAT_VERSION = 1
GROUPS = ("posterior", "sample_stats", "components", "summary")


class Variable(NamedTuple):
    """The declaration of a stored variable. `dims` are separated by spaces."""

    dims: str
    long_name: str
    units: str | None = None
    step: float | None = None  # values are multiples of this, and are stored in 16 bits


Schema = Mapping[str, Variable]

_COMMON = {
    "chain": Variable("chain", "chain"),
    "draw": Variable("draw", "full sweeps since tuning ended"),
}
_TRACES = {"n_components": Variable("", "number of occupied components")}


class Contents(NamedTuple):
    """The values of a result. Each mapping is a group, by the names that its schema declares."""

    records: Sequence[Record]  # of the chains, for their traces
    components: Mapping[str, Any]
    data: Mapping[str, Any]
    summary: Mapping[str, Any]
    chain_spread: float | None = None


def by_draw(schema: Schema) -> dict[str, Variable]:
    """The same variables, for each chain's each kept draw."""
    return {name: one._replace(dims=f"chain draw {one.dims}") for name, one in schema.items()}


def label(schemas: Any, contents: Contents) -> dict[str, xr.Dataset]:
    """A result's groups. `schemas` has TRACES, COMPONENTS, DATA and SUMMARY."""
    groups = trace_groups(schemas.TRACES, contents.records)
    if contents.chain_spread is not None:
        groups["sample_stats"].attrs["chain_spread"] = contents.chain_spread
    return groups | {
        "components": dataset(schemas.COMPONENTS, contents.components),
        "constant_data": dataset(schemas.DATA, contents.data),
        "summary": dataset(schemas.SUMMARY, contents.summary),
    }


def dataset(schema: Schema, values: Mapping[str, Any]) -> xr.Dataset:
    """Label values as declared."""
    variables = {}
    for name, value in values.items():
        dims, long_name, units, step = {**_COMMON, **schema}[name]
        array = np.asarray(value)
        variables[name] = xr.Variable(
            dims.split(),
            array.astype(object) if array.dtype.kind == "U" else array,
            {"long_name": long_name} | ({"units": units} if units else {}),
            {"dtype": "int16", "scale_factor": np.float32(step), "_FillValue": -32768}
            if step
            else {},
        )
    return xr.Dataset(variables)


def trace_groups(schema: Schema, records: Sequence[Record]) -> dict[str, xr.Dataset]:
    """The `posterior` and `sample_stats` groups."""
    traces = {name: [record.traces[name] for record in records] for name in records[0].traces}
    index = {"chain": range(len(records)), "draw": range(len(traces["lp"][0]))}
    every = dataset(by_draw({**_TRACES, **schema}), index | traces)
    return {"posterior": every.drop_vars("lp"), "sample_stats": every[["lp"]]}


def kept_draws(records: Sequence[Record]) -> list[Mapping[str, Any]]:
    """Those of each chain in turn."""
    return [draw for record in records for draw in record.draws.values()]


def stack_draws(records: Sequence[Record]) -> dict[str, Any]:
    """The kept draws as (chain, draw, ...) arrays, with those two coordinates."""
    kept = [list(record.draws.values()) for record in records]
    stacked = {name: [[draw[name] for draw in chain] for chain in kept] for name in kept[0][0]}
    return {"chain": range(len(records)), "draw": list(records[0].draws), **stacked}


def pool_draws(schema: Schema, draws: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Draws of any sizes, end to end.

    A variable whose first dimension is `kept` has one entry a draw. Along any other, `n_` and that
    dimension's name says how many entries each draw has.
    """
    pooled: dict[str, Any] = {}
    for name in draws[0]:
        dim, values = schema[name].dims.split()[0], [draw[name] for draw in draws]
        pooled[name] = np.array(values) if dim == "kept" else np.concatenate(values)
        if dim != "kept":
            pooled[f"n_{dim}"] = [len(value) for value in values]
    return pooled


def unpool(group: Any, names: Sequence[str]) -> list[dict[str, Any]]:
    """Those variables of each draw that `pool_draws` joined."""

    def pieces(variable: Any) -> Any:
        if (dim := variable.dims[0]) == "kept":
            return variable.to_numpy()
        return np.split(variable.to_numpy(), np.cumsum(group[f"n_{dim}"].to_numpy())[:-1])

    columns = [pieces(group[name]) for name in names]
    return [dict(zip(names, draw, strict=True)) for draw in zip(*columns, strict=True)]


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in (".nc", ".zarr"):
        raise InputError(f"{path}: a result's name must end in .nc or .zarr")
    if path.exists() and path.is_dir() != _is_zarr(path):
        raise InputError(f"{path}: a {'folder' if path.is_dir() else 'file'} has this name")
    if path.is_dir() and any(path.iterdir()) and not (path / "zarr.json").exists():
        raise InputError(f"{path}: this folder is not a Zarr store, so it will not be replaced")
    check_writable(path)


def write_result(tree: xr.DataTree, path: Path) -> None:
    check_destination(path)
    tree = tree.copy()
    for node in tree.subtree:
        for variable in node.variables.values():
            variable.encoding = _encoding(variable, _is_zarr(path))
    with replacing(path) as draft:
        if _is_zarr(path):
            tree.to_zarr(draft, consolidated=False, zarr_format=3)
        else:
            tree.to_netcdf(draft, engine="h5netcdf")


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
    """Read a whole result into memory, and leave its file closed."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    how: dict[str, Any] = {"engine": "h5netcdf"}
    if path.is_dir():
        how = {"engine": "zarr", "consolidated": False}
    try:
        with xr.open_datatree(path, **how) as tree:
            _check_format(tree, path)
            return tree.load()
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
