"""Dask's data frames, arrays and bags as input."""

from typing import Any

import dask
from dask.delayed import Delayed

from franchise.pipeline.pools import Pool, retrying


def is_collection(data: Any) -> bool:
    return dask.is_dask_collection(data) and hasattr(data, "to_delayed")


def partitions_of(data: Any) -> list[Delayed]:
    """Runs of whole rows, in order: each a DataFrame, an array or an iterable."""
    if hasattr(data, "rechunk"):
        return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())
    return list(data.to_delayed())


def computed(data: Any, pool: Pool) -> Any:
    """For what takes its input whole."""
    return retrying(pool, lambda: pool.compute([data]))[0] if is_collection(data) else data
