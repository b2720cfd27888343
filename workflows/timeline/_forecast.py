"""A new row in each of the epochs that follow a table's last."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from franchise._core.forecasting import SIMULATIONS, Outlook, columns_for, summarize
from franchise._formats.clock import Clock
from franchise._formats.measurements import Units
from franchise._formats.prose import count
from franchise.models.timeline.predictive import TrackForecast
from franchise.pipeline.errors import InputError, warn
from franchise.timeline._kinds import NewRows

FARTHEST = 100_000  # epochs from the first


def forecast(
    rng: Generator,
    draws: Sequence[dict[str, Any]],
    stored: Any,
    clock: Clock,
    rows: NewRows,
    epochs: np.ndarray,
    steps: int,
    level: float,
) -> Outlook:
    """`epochs` are the rows'."""
    each, names = list(map(TrackForecast, draws)), stored["column"].to_numpy().tolist()
    columns, (center, spread) = columns_for(names), Units.stored(stored)
    end, size = _end(rows.times.name, epochs, each[0].last, clock), -(-SIMULATIONS // len(each))
    ahead = range(end + 1, end + steps + 1)
    simulated = (np.vstack([one.simulate(rng, epoch, size) for one in each]) for epoch in ahead)
    found = np.array([summarize(values * spread + center, level) for values in simulated])
    cells = [one.cells(end) for one in each]
    labels, weights = (
        np.concatenate([draw[name][own] for draw, own in zip(draws, cells, strict=True)])
        for name in ("label", "next_weight")
    )
    shares = np.bincount(labels + 1, weights * (labels >= 0)) / len(each)
    leading = {
        "epoch": clock.starts(ahead.stop)[ahead.start :],
        "cluster": np.full(steps, shares.argmax() - 1),
        "certainty": np.full(steps, shares.max()),
    }
    past = pd.DataFrame(rows.values * spread + center, epochs - end, names)
    return Outlook(
        leading, pd.DataFrame(found.reshape(steps, -1), columns=columns), steps, past, "epoch"
    )


def _end(name: str, epochs: np.ndarray, fitted: int, clock: Clock) -> int:
    """The epoch that the forecast follows."""
    last = clock.starts(fitted + 1)[-1]
    if epochs.max() > FARTHEST:
        raise InputError(f"{name}: ends over {FARTHEST:,} epochs after the fit's first")
    if later := np.count_nonzero(epochs > fitted):
        warn(
            f"{name}: has {count(later, 'row')} after the fit's last epoch, {last}. They move no "
            "cluster, so the intervals are wider than they need be; fit again with them"
        )
    elif epochs.max() < fitted:
        warn(f"{name}: ends before the fit's last epoch, {last}, so the forecast follows that one")
    return max(int(epochs.max()), fitted)
