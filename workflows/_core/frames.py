"""The tables that predictions and exports give."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from franchise._formats.outputs import check_outputs
from franchise._formats.tables.writing import write_table
from franchise.pipeline.errors import collected_warnings, warn


def with_columns(frame: pd.DataFrame, **added: Any) -> pd.DataFrame:
    """A table with predictions after its own columns."""
    return pd.concat([_make_room(frame, added), pd.DataFrame(added, frame.index)], axis=1)


def led_by(frame: pd.DataFrame, **leading: Any) -> pd.DataFrame:
    """A table whose columns are the input's, with ours before them."""
    own = pd.DataFrame({name: np.asarray(values) for name, values in leading.items()})
    with collected_warnings():
        return pd.concat([own, _make_room(frame, leading).reset_index(drop=True)], axis=1)


def _make_room(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    renamed = {}
    for name in [name for name in names if name in frame.columns]:
        renamed[name] = f"input_{name}"
        while renamed[name] in frame.columns:
            renamed[name] = f"input_{renamed[name]}"
        warn(f"the input's column '{name}' is kept as '{renamed[name]}'")
    return frame.rename(columns=renamed)


def row_table(summary: Any, *names: str) -> pd.DataFrame:
    """What a summary says of each training row, in its variables `row_NAME`."""
    columns = {name: summary[f"row_{name}"].to_numpy() for name in names}
    return pd.DataFrame(columns).rename_axis("row").reset_index()


def write_tables(frames: dict[str, pd.DataFrame], path: Path) -> None:
    """A path with a suffix gets the first table. Any other is a folder, and gets them all."""
    if path.suffix and not path.is_dir():
        write_table(next(iter(frames.values())), path)
        return
    check_outputs(path, [f"{name}.csv" for name in frames])
    for name, frame in frames.items():
        write_table(frame, path / f"{name}.csv")
