"""A column of times: numbers, or dates in any usual spelling."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.tables import Table
from franchise._formats.tables.cells import is_missing
from franchise.pipeline.errors import InputError, first_true

_YEAR_LAST = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d)(?!\d)(.*)$"
_PACKED = r"((?:18|19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?"
_HAS_YEAR = r".*\d{4}.*|\d{1,2}[ /-][^\W\d]{3,}\.?[ /-]\d\d(?!\d).*"


class Times(NamedTuple):
    values: np.ndarray  # float64, or datetime64[s] in UTC
    day_first: bool | None = None  # if dates such as 31/01/2015 showed it

    @property
    def dated(self) -> bool:
        return self.values.dtype.kind == "M"


def read_times(table: Table, column: str, packed: bool, day_first: bool | None = None) -> Times:
    """`packed` lets 20150131 and 201501 be dates. `day_first` settles what the column does not."""
    labels = table.labels(column)
    cells = pd.Series(labels.categories, dtype=object)

    def refuse(bad: pd.Series | np.ndarray, cause: str) -> None:
        if (row := first_true(np.asarray(bad)[labels.codes])) is not None:
            raise InputError(f"{table.place(row)}, column {column!r}: {labels[row]!r:.40} {cause}")

    refuse(cells.map(is_missing), "is no time, and every row needs one")
    if packed and cells.str.fullmatch(_PACKED).all():
        cells = cells.str.replace(_PACKED, r"\1-\2-\3", regex=True).str.removesuffix("-")
    elif table.looks_numeric(column) and not cells.str.match(_YEAR_LAST).any():
        return Times(table.numbers(column))

    parts = cells.str.extract(_YEAR_LAST)
    if (short := parts[0].notna()).any():
        first, second, year = (parts[i].astype(float) for i in range(3))
        if (first > 12).any():
            refuse(second > 12, "has the month first, but other dates have the day first")
        if (first > 12).any() or (second > 12).any():
            day_first = bool((first > 12).any())
        elif day_first is None:
            refuse(
                short & (first != second),
                "could have the day or the month first; write the dates as 2015-01-31",
            )
        day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
        year = year + 1900 * (year < 100) + 100 * (year < 69)  # as C's strptime reads two digits
        spelled = year.fillna(0).astype(int).astype(str) + "-" + month + "-" + day + parts[3]
        cells = spelled.where(short, cells)
    known = cells.where(cells.str.fullmatch(_HAS_YEAR), None)
    dates = pd.to_datetime(known, format="mixed", utc=True, errors="coerce")
    refuse(dates.isna(), "is neither a number nor a date with its year")
    return Times(dates.dt.tz_localize(None).to_numpy("datetime64[s]")[labels.codes], day_first)
