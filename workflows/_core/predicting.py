"""Predictions that each worker writes for its own part of the input, as a Parquet folder."""

import itertools
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed

from franchise._formats.inputs import is_input
from franchise._formats.outputs import open_output
from franchise._formats.tables import read_chunks
from franchise._formats.tables.writing import write_parquet
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.files import writing
from franchise.pipeline.staging import Readers, Scratch

_PART = re.compile(r"part-\d+\.parquet")

# From a partition: its predictions, and the column that numbers its rows from 0, if one does.
Predict = Callable[[Any], tuple[pd.DataFrame, str | None]]


def is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def check_folder(path: Path) -> None:
    """It is replaced whole, so it may hold nothing but earlier predictions."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: a file has this name; a table's name needs a suffix")
    for file in sorted(path.glob("*")):
        if not (_PART.fullmatch(file.name) and file.is_file()) or is_input(file):
            raise InputError(
                f"{path}: holds {file.name}, which is an input or no part of a folder of "
                "predictions, so it will not be replaced; choose another output"
            )


def write_parts(predict: Predict, readers: Readers, partitions: Sequence[Any], path: Path) -> None:
    """The parts' names sort as the input's rows do. No folder appears until all are written."""
    check_folder(path)
    with open_output(path) as draft:
        draft.mkdir()
        readers = readers.for_files([draft])
        names = readers.spell([draft / f"part-{i:06}.parquet" for i in range(len(partitions))])
        written = list(filter(None, readers.read(partial(_write_part, predict), partitions, names)))
        firsts = itertools.accumulate((rows for _, rows, _ in written), initial=0)
        later = zip(written, firsts, strict=False)
        calls = [(file, column, first) for (file, _, column), first in later if column and first]
        list(readers.apply(_count_from, calls))


def _write_part(
    predict: Predict, _: Scratch, part: Any, path: Path
) -> tuple[Path, int, str | None]:
    frame, numbered = predict(part)
    with writing(path):
        write_parquet(frame, path)
    return path, len(frame), numbered


def _count_from(path: Path, column: str, first: int) -> None:
    """A part's own numbers become those of the whole, now that the sizes before it are known."""
    with writing(path):
        frame = pd.read_parquet(path)
        write_parquet(frame.assign(**{column: frame[column] + first}), path)


def keep_together(
    readers: Readers, partitions: Sequence[Any], column: str | None, apart: Sequence[str] = ()
) -> list[Any]:
    """Join the partitions over which a label of the column reaches, but for those `apart`.

    Rows without the column have the label "".
    """
    if len(partitions) == 1:
        return list(partitions)
    found = readers.read(partial(_labels, column), partitions)
    labels = [(own or set()) - set(apart) for own in found]
    last = {label: number for number, own in enumerate(labels) for label in own}
    reach = np.maximum.accumulate(
        [max([i, *(last[x] for x in own)]) for i, own in enumerate(labels)]
    )
    ends = np.flatnonzero(reach == np.arange(len(reach))) + 1
    return [_join(partitions[first:end]) for first, end in itertools.pairwise([0, *ends])]


def _labels(column: str | None, _: Scratch, part: Any) -> set[str]:
    if not column or isinstance(part, np.ndarray):
        return {""}
    with collected_warnings():  # the prediction gives them
        each = [t.labels(column).categories if column in t else [""] for t in read_chunks(part)]
    return set().union(*each)


def _join(partitions: Sequence[Any]) -> Any:
    if isinstance(partitions[0], Delayed):
        return delayed(_stack)(*partitions)
    return list(itertools.chain(*partitions))


def _stack(*parts: Any) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts)
