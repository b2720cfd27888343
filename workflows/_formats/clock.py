"""Cutting time into epochs."""

import math
import re
from typing import NamedTuple

import numpy as np

from franchise._formats.prose import suggest
from franchise._formats.tables import Table
from franchise._formats.tables.cells import is_number
from franchise._formats.tables.times import Times, read_times
from franchise.pipeline.errors import InputError

# Each period's unit of datetime64, and its length in those.
PERIODS = {
    "decade": ("Y", 10),
    "year": ("Y", 1),
    "quarter": ("M", 3),
    "month": ("M", 1),
    "week": ("D", 7),
    "day": ("D", 1),
    "hour": ("h", 1),
    "minute": ("m", 1),
    "second": ("s", 1),
}
MONDAY = 4  # days after 1 January 1970
FARTHEST = 1e9  # epochs from the first


class Clock(NamedTuple):
    unit: str  # of datetime64, or "" for numbers
    origin: float  # the start of epoch 0, in that unit
    width: float
    slack: float  # of an epoch: so much before its start is a rounding error
    day_first: bool | None

    @classmethod
    def fitted(cls, table: Table, column: str, epoch: str | None) -> tuple["Clock", np.ndarray]:
        """With each row's epoch."""
        times = read_times(table, column, packed=not (epoch and is_number(epoch)))
        if epoch is None:
            unit, width = _own_step(times)
            origin, slack = _ticks(times, unit).min(), 0.0 if unit else 0.05
        else:
            unit, width = _period(epoch, times, f"{table.name}, column {column!r}")
            offset, slack = MONDAY * (unit == "D" and width % 7 == 0), 1e-9
            origin = (
                math.floor((_ticks(times, unit).min() - offset) / width + slack) * width + offset
            )
        clock = cls(unit, float(origin), float(width), slack, times.day_first)
        if (span := (_ticks(times, unit).max() - origin) / width + slack) >= len(table):
            wider = f"a longer --epoch than {epoch}" if epoch else "--epoch"
            raise InputError(
                f"{table.name}: the column '{column}' would make {span // 1 + 1:,.0f} epochs of "
                f"{len(table):,} rows; group them with {wider}, such as "
                f"{_wider(unit, width * span / math.sqrt(len(table)))}"
            )
        return clock, clock._number(times)

    def epochs(self, table: Table, column: str) -> np.ndarray:
        """Of new rows."""
        times = read_times(table, column, bool(self.unit), self.day_first)
        if times.dated != bool(self.unit):
            had = "dates" if self.unit else "numbers"
            raise InputError(f"{table.place(0)}, column {column!r}: the fit's times were {had}")
        return self._number(times)

    def _number(self, times: Times) -> np.ndarray:
        since = (_ticks(times, self.unit) - self.origin) / self.width + self.slack
        return np.floor(since.clip(-FARTHEST, FARTHEST)).astype(np.int64)

    def starts(self, epochs: int) -> np.ndarray:
        """Numbers, or dates as ISO text."""
        ticks = self.origin + self.width * np.arange(epochs)
        if self.unit:
            return ticks.astype(np.int64).astype(f"datetime64[{self.unit}]").astype(str)
        whole = np.abs(ticks).max() < 2**53 and not (ticks % 1).any()
        return ticks.astype(np.int64) if whole else np.array([float(f"{x:.12g}") for x in ticks])


def _ticks(times: Times, unit: str) -> np.ndarray:
    return times.values.astype(f"datetime64[{unit}]").astype(np.int64) if unit else times.values


def _own_step(times: Times) -> tuple[str, float]:
    """The longest on which all the times lie. Dates count in the longest unit that parts them."""
    distinct = Times(np.unique(times.values))
    if times.dated:
        gaps = {unit: np.diff(_ticks(distinct, unit)) for unit, _ in PERIODS.values()}
        unit = next(unit for unit in gaps if gaps[unit].all())
        return unit, float(np.gcd.reduce(gaps[unit]) or 1)
    since = distinct.values[1:] - distinct.values[0]
    if not len(since):
        return "", 1.0
    for parts in range(1, 101):
        steps = np.cumsum(
            np.round(np.diff(since, prepend=0) / np.diff(distinct.values).min() * parts)
        )
        if np.abs(since / (width := since[-1] / steps[-1]) - steps).max() < 0.04:
            break
    return "", width


def _period(epoch: str, times: Times, place: str) -> tuple[str, float]:
    if (
        is_number(epoch)
        and 0 < (width := float(epoch.replace(",", ".").replace("−", "-"))) < np.inf
    ):
        if times.dated:
            raise InputError(
                f"{place}: holds dates, so --epoch needs a period, as in '{epoch} days'"
            )
        return "", width
    found = re.fullmatch(r"([1-9]\d{0,5})? *([a-z]+?)(s|ly)?", epoch.strip().lower())
    name = found[2].replace("dai", "day") if found else epoch
    if not found or name not in PERIODS:
        raise InputError(f"option 'epoch' is {epoch!r}: no such period{suggest(name, PERIODS)}")
    unit, length = PERIODS[name]
    if not times.dated and (unit != "Y" or np.abs(times.values).max() > 9999):
        raise InputError(f"{place}: holds numbers, so --epoch should be a number too")
    return unit * times.dated, length * int(found[1] or 1)


def _wider(unit: str, width: float) -> str:
    if not unit:
        return f"{10 ** math.ceil(math.log10(width)):g}"

    def seconds(unit: str, length: float) -> float:
        return np.timedelta64(1, unit).astype("timedelta64[s]").astype(float) * length  # type: ignore[call-overload]

    longer = [name for name, period in PERIODS.items() if seconds(*period) >= seconds(unit, width)]
    return longer[-1] if longer else "decade"
