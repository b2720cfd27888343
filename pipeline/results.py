"""The groups of a result, from its declared variables and its chains' records."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import xarray as xr

from franchise.pipeline.comparison import Comparison
from franchise.pipeline.pieces import Pieces
from franchise.pipeline.record import Record


class Variable(NamedTuple):
    """The declaration of a stored variable. `dims` are separated by spaces."""

    dims: str
    long_name: str
    units: str | None = None
    step: float | None = None  # values are multiples of this, and are stored in 16 bits
    axis: int = 0  # along which its pieces lie, if it comes in pieces. They have that axis first


Schema = Mapping[str, Variable]

_COMMON = {
    "chain": Variable("chain", "chain"),
    "draw": Variable("draw", "full sweeps since tuning ended"),
}
_TRACES = {"n_components": Variable("", "number of occupied components")}


class Contents(NamedTuple):
    """The values of a result. Each mapping is a group, by the names that its schema declares.

    A value with an entry for each row of the input may be in `Pieces`.
    """

    records: Sequence[Record]  # of the chains, for their traces
    components: Mapping[str, Any]
    data: Mapping[str, Any]
    summary: Mapping[str, Any]
    comparison: Comparison = Comparison()


class Schemas(Protocol):
    """A job's module `_schema`."""

    TRACES: dict[str, Variable]
    COMPONENTS: dict[str, Variable]
    DATA: dict[str, Variable]
    SUMMARY: dict[str, Variable]


def by_draw(schema: Schema) -> dict[str, Variable]:
    """The same variables, for each chain's each kept draw."""
    return {name: one._replace(dims=f"chain draw {one.dims}") for name, one in schema.items()}


def by_group(schemas: Schemas) -> dict[str, Schema]:
    return {
        "components": schemas.COMPONENTS,
        "constant_data": schemas.DATA,
        "summary": schemas.SUMMARY,
    }


class Apart(NamedTuple):
    """A variable that is written a piece at a time."""

    group: str
    name: str
    sample: xr.Variable  # of its first row
    pieces: Pieces
    axis: int


def label(
    schemas: Schemas, contents: Contents, most_cells: float = np.inf
) -> tuple[dict[str, xr.Dataset], list[Apart]]:
    """The groups, and apart from them the variables whose pieces have more than so many cells."""
    groups, apart = trace_groups(schemas.TRACES, contents.records), []
    groups["sample_stats"].attrs |= contents.comparison.measures(len(contents.records))
    given = contents.components, contents.data, contents.summary
    for (group, schema), values in zip(by_group(schemas).items(), map(dict, given), strict=True):
        for name, pieces in [(k, v) for k, v in values.items() if isinstance(v, Pieces)]:
            axis = schema[name].axis
            sample = dataset(schema, {name: along(pieces.only(slice(1)), axis)}).variables[name]
            if sample.size * len(pieces) > most_cells:
                apart.append(Apart(group, name, sample, values.pop(name), axis))
            else:
                values[name] = along(pieces, axis)
        groups[group] = dataset(schema, values)
    return groups, apart


def along(pieces: Pieces, axis: int) -> np.ndarray:
    """Their rows, laid along an axis."""
    return _storable(np.moveaxis(np.asarray(pieces.get()), 0, axis))


def _storable(array: np.ndarray) -> np.ndarray:
    """Text goes in C order, since Zarr writes a whole chunk of it in the order of its memory."""
    return array.astype(object, order="C", copy=False) if array.dtype.kind in "UO" else array


def dataset(schema: Schema, values: Mapping[str, Any]) -> xr.Dataset:
    """Label values as declared."""
    variables = {}
    for name, value in values.items():
        dims, long_name, units, step, _ = {**_COMMON, **schema}[name]
        variables[name] = xr.Variable(
            dims.split(),
            _storable(np.asarray(value)),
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
