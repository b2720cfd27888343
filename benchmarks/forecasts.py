"""How often forecast intervals hold what follows, and how wide they are."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.planted import count_chain, gaussian_chain, switching_dynamics, tracks

WEATHER = ["temp_max", "temp_min", "wind"]
STEPS = 7


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore", franchise.InputWarning)
    days = pd.read_csv(m.ROOT / "examples" / "seattle_weather.csv", parse_dates=["date"])
    known = int((days["date"].dt.year < 2015).sum())
    for emission in ("gaussian", "autoregressive", "state-space"):
        yield chain_row(
            f"Seattle's 2015, `hmm`, {emission}", days[WEATHER], known, emission=emission
        )
    months = days["date"].dt.to_period("M")
    each = (
        (days[months < month], days[months == month])
        for month in pd.period_range("2015-01", "2015-12", freq="M")
    )
    yield timeline_row(
        "Seattle's 2015, `timeline`, the next month", each, WEATHER, time="date", epoch="month"
    )

    yield chain_row(
        "A planted Gaussian chain", pd.DataFrame(gaussian_chain(6, 5_000)[1]).add_prefix("x"), 2_000
    )
    moving = pd.DataFrame(switching_dynamics(5_000)[1]).add_prefix("x")
    yield chain_row("Planted dynamics under noise", moving, 2_000, emission="state-space")
    yield chain_row(
        "A planted chain of two counts and a number",
        count_chain(5_000)[1],
        2_000,
        counts="calls,faults",
    )
    each = (
        (table[table["time"] < end], table[table["time"] == end])
        for table in map(tracks, range(3))
        for end in (16, 24)
    )
    yield timeline_row("Planted tracks, the next epoch", each, ["x", "y"])


def chain_row(name: str, table: pd.DataFrame, known: int, **options: str) -> Row:
    """One fit to the first steps, and a forecast from every seventh step after them."""
    fit = franchise.hmm.fit(table[:known], quiet=True, **options)
    ends = range(known, len(table) - STEPS + 1, STEPS)
    found = pd.concat(fit.forecast(table[:end], steps=STEPS) for end in ends)
    return row(name, [(table[:known], table[known : known + len(found)], found)], list(table))


def timeline_row(name: str, splits: Iterable[tuple], columns: list[str], **options: str) -> Row:
    def forecast(past: pd.DataFrame) -> pd.DataFrame:
        fit = franchise.timeline.fit(past, columns=columns, quiet=True, **options)
        return fit.forecast(past, steps=1)

    return row(name, [(past, later, forecast(past)) for past, later in splits], columns)


def row(name: str, trials: list[tuple], columns: list[str]) -> Row:
    """The peer is the 5% and 95% quantiles of the past. Widths are in its standard deviations."""
    ours, plain = [], []
    for past, later, found in trials:
        values, spread = later[columns].to_numpy(), past[columns].std().to_numpy()
        ends = [found[[f"{c}_{end}" for c in columns]].to_numpy() for end in ("low", "high")]
        for scores, (low, high) in (
            (ours, ends),
            (plain, past[columns].quantile([0.05, 0.95]).values),
        ):
            inside = (low <= values) & (values <= high)
            scores.append(np.stack(np.broadcast_arrays(inside, (high - low) / spread), -1))
    ours, plain = ("{:.1%}, {:.2f}".format(*np.concatenate(x).mean((0, 1))) for x in (ours, plain))
    return Row(name, ours, f"the past's quantiles {plain}")
