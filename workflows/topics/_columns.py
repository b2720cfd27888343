"""A column of the documents' metadata, as groups or as periods of time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.prose import count, suggest
from franchise._formats.tables import read_table
from franchise._formats.tables.cells import is_missing, key
from franchise._formats.tables.times import Times, read_times
from franchise.pipeline.errors import InputError, warn

FEWEST_PERIODS, MOST_PERIODS, DOCUMENTS_IN_PERIOD = 12, 100, 10
DATE_STEPS = [("D", 1), ("M", 1), *(("Y", years) for years in (1, 2, 5, 10, 100, 1000))]
YEAR = np.timedelta64(31_556_952, "s")


class Column(NamedTuple):
    name: str
    documents: np.ndarray  # those that have a value and some words
    groups: np.ndarray  # the number of each one's group
    labels: list[str]  # of the groups: as they first appear, or in order of time
    times: np.ndarray | None = None  # of the documents, in years if they are dates
    dated: bool = False

    def find(self, label: str | None) -> int:
        if label is not None and label not in self.labels:
            choices = suggest(label, self.labels)[:300]
            raise InputError(f"the column '{self.name}' has no group '{label}'{choices}")
        return 0 if label is None else self.labels.index(label)


def read_column(metadata: pd.DataFrame, name: str, lengths: np.ndarray, result: str) -> Column:
    """`lengths` are the documents' numbers of tokens."""
    names = {key(column): column for column in metadata}
    if key(name) not in names:
        hint = suggest(name, names.values()) if names else "; give the fit --metadata that has it"
        raise InputError(f"{result}: its documents have no column '{name}'{hint}")
    cells = metadata[name := names[key(name)]].str.strip()
    known = ~cells.isin([cell for cell in cells.unique() if is_missing(cell)])
    times = _read_times(cells[known], name)
    known = (cells != "" if times is None else known).to_numpy()
    if not known.all():
        warn(f"{count((~known).sum(), 'document')} with no '{name}' will be left out")
    if (empty := known & (lengths == 0)).any():
        warn(f"{count(empty.sum(), 'document')} with no word of the vocabulary will be left out")
    documents = np.flatnonzero(known & ~empty)
    if times is None or not len(documents):
        groups, labels = pd.factorize(cells.iloc[documents])
        return Column(name, documents, groups, labels.tolist())
    times = Times(times.values[~empty[known]])
    values = 1970 + (times.values - np.datetime64(0, "s")) / YEAR if times.dated else times.values
    return Column(name, documents, *_periods(times, cells.iloc[documents]), values, times.dated)


def _read_times(cells: pd.Series, name: str) -> Times | None:
    if not cells.str.contains(r"\d").sum() > len(cells) / 2:
        return None
    try:
        return read_times(read_table(cells.to_frame(name)), name, packed=True)
    except InputError as error:
        if cells.str.fullmatch(r"[-\d./ :]+").mean() > 0.5:
            warn(
                f"the values are compared as groups, with no trend: {str(error).split(', ', 2)[2]}"
            )
        return None


def _periods(times: Times, cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each distinct time, or if they are too many, the shortest round periods that are not."""
    most = np.clip(len(cells) // DOCUMENTS_IN_PERIOD, FEWEST_PERIODS, MOST_PERIODS)
    distinct, firsts, groups = np.unique(times.values, return_index=True, return_inverse=True)
    if len(distinct) <= most:
        return groups, cells.iloc[firsts].tolist()
    if times.dated:
        ticks = ((distinct.astype(f"datetime64[{unit}]"), step) for unit, step in DATE_STEPS)
        choices = (own - (own.astype(np.int64) + 1970) % step for own, step in ticks)
    else:
        least = 10 ** np.floor(np.log10(np.ptp(distinct) / most))
        choices = (np.floor(distinct / w + 1e-9) * w for w in least * np.array([1, 2, 5, 10, 20]))
    starts = next(starts for starts in choices if len(np.unique(starts)) <= most)
    starts, periods = np.unique(starts, return_inverse=True)
    return periods[groups], [str(start) if times.dated else f"{start:.12g}" for start in starts]
