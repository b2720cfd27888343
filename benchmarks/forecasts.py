"""How often forecast intervals hold what follows, and how wide they are."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from tests.planted import count_chain, tracks

WEATHER = ["temp_max", "temp_min", "wind"]
STEPS = 7


def measure(scratch: Path) -> Iterator[Row]:
    warnings.simplefilter("ignore", franchise.InputWarning)
    yield from map(seattle, ("gaussian", "autoregressive"))
    yield counted()
    yield moving()


def seattle(emission: str) -> Row:
    days = pd.read_csv(m.ROOT / "examples" / "seattle_weather.csv", parse_dates=["date"])
    known = int((days["date"].dt.year < 2015).sum())
    return chain_row(f"Seattle's 2015, `hmm`, {emission}", days[WEATHER], known, emission=emission)


def counted() -> Row:
    name = "A planted chain of two counts and a number"
    return chain_row(name, count_chain(3_000)[1], 2_000, counts="calls,faults")


def moving() -> Row:
    splits = ((one[one["time"] < 20], one[one["time"] == 20]) for one in map(tracks, range(3)))
    return timeline_row("Planted tracks, `timeline`, the next epoch", splits, ["x", "y"])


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
