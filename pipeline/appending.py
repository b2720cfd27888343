"""Adding variables to a result's draft a chunk at a time, as xarray would have written them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from franchise.pipeline.files import writing
from franchise.pipeline.hdf5 import UnfailingFile
from franchise.pipeline.pieces import Pieces, rows_in_piece
from franchise.pipeline.results import Apart, along
from franchise.pipeline.staging import Readers

TEXT_WIDTH = 32  # numbers that take as much memory as a short text


def add_to_zarr(store: Path, variables: Sequence[Apart], readers: Readers) -> None:
    """Each chunk is a file, which one worker writes."""
    if not variables:
        return
    import zarr

    readers = readers.for_files([store], tell=False)
    for one in variables:
        shape, chunk = _shapes(one)
        zarr.create_array(
            store,
            name=f"{one.group}/{one.name}",
            shape=shape,
            chunks=chunk,
            dtype=str if one.sample.dtype == object else one.sample.dtype,
            dimension_names=list(map(str, one.sample.dims)),
            attributes=one.sample.attrs,
        )
        [array] = readers.spell([store / one.group / one.name])
        list(readers.apply(_write_chunk, ((array, *run) for run in _chunks(one))))


def _write_chunk(array: Path, place: tuple[slice, ...], run: Pieces) -> None:
    import zarr

    with writing(array):
        zarr.open_array(array, mode="r+")[place] = along(run, len(place) - 1)


def add_to_netcdf(file: UnfailingFile, variables: Sequence[Apart]) -> None:
    """HDF5 has one writer, so the chunks pass through this process."""
    if not variables:
        return
    import h5netcdf
    import h5py

    with h5netcdf.File(file, "a") as root:
        for one in variables:
            (shape, chunk), group = _shapes(one), root[one.group]
            for dim, size in zip(one.sample.dims, shape, strict=True):
                if dim not in group.dimensions:
                    group.dimensions[dim] = size
            how: dict[str, Any] = {"dtype": h5py.string_dtype()}
            if one.sample.dtype != object:
                how = {"dtype": one.sample.dtype, "chunks": chunk, "compression": "gzip"}
                how |= {"compression_opts": 1, "shuffle": True, "fletcher32": True}
            variable = group.create_variable(one.name, one.sample.dims, **how)
            variable.attrs.update(one.sample.attrs)
            for place, run in _chunks(one):
                if file.error:  # the rest would pile up in memory
                    return
                variable[place] = np.asarray(along(run, one.axis), one.sample.dtype)


def _chunks(one: Apart) -> Iterator[tuple[tuple[slice, ...], Pieces]]:
    """Where each goes, and its rows."""
    size = _shapes(one)[1][one.axis]
    for i, run in enumerate(one.pieces.in_runs(size)):
        yield (*[slice(None)] * one.axis, slice(i * size, i * size + len(run))), run


def _shapes(one: Apart) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the variable, and of a chunk."""
    width = one.sample.size * (TEXT_WIDTH if one.sample.dtype == object else 1)
    rows, before, after = (
        len(one.pieces),
        one.sample.shape[: one.axis],
        one.sample.shape[one.axis + 1 :],
    )
    return (*before, rows, *after), (*before, min(rows_in_piece(width), rows), *after)
