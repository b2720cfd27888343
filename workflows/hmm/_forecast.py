"""The steps that follow each sequence, by the draws that label the steps."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from franchise._core.forecasting import SIMULATIONS, Outlook, columns_for, summarize
from franchise.hmm._read import Sequences, symbol_edges
from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.forecasting import Futures
from franchise.models.hmm.pooling import Panel
from franchise.pipeline.errors import InputError

BATCH = 32  # sequences that are simulated together
MOST_ROWS = 200_000


def forecast(
    rng: Generator,
    panel: Panel,
    stored: Mapping[str, Any],
    read: Sequences,
    steps: int,
    level: float,
) -> Outlook:
    edges = np.append(np.flatnonzero(read.steps.begins), len(read.order))
    if (rows := (len(edges) - 1) * steps) > MOST_ROWS:
        raise InputError(
            f"{read.table.name}: its sequences would make a forecast of {rows:,} rows; the most is "
            f"{MOST_ROWS:,}"
        )
    names, symbolic = stored["column"].tolist(), "symbol" in stored
    columns = columns_for(names, ["_probability"]) if symbolic else columns_for(names)
    each = [read.steps.part(slice(*ends)) for ends in itertools.pairwise(edges)]
    batches = (
        _batch(rng, panel, each[i : i + BATCH], steps, level) for i in range(0, len(each), BATCH)
    )
    chances, found = (
        np.concatenate(one).reshape(rows, *one[0].shape[2:]) for one in zip(*batches, strict=True)
    )
    first = each[0].values
    if symbolic:
        values = pd.DataFrame(dict(zip(columns, _likeliest(found, stored), strict=True)))
        past = np.where(first >= 0, stored["symbol"][first], None)
    else:
        found = found * stored["spread"][:, None] + stored["center"][:, None]
        values = pd.DataFrame(found.reshape(rows, -1), columns=columns)
        past = first * stored["spread"] + stored["center"]
    leading: dict[str, Any] = {"sequence": np.repeat(read.names, steps)} if read.names else {}
    leading |= {"step": np.arange(rows) % steps + 1, "state": chances.argmax(1)}
    leading["certainty"] = chances.max(1).clip(0, 1)
    return Outlook(
        leading, values, steps, pd.DataFrame(past, range(1 - len(past), 1), names), "step"
    )


def _batch(
    rng: Generator, panel: Panel, sequences: Sequence[Steps], steps: int, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """By (sequence, step): states' chances, and columns' summaries or symbols' chances."""
    size = -(-SIMULATIONS // len(panel.machines))
    futures = [Futures(rng, machine, sequences, size).steps() for machine in panel.machines]
    states, summaries = [], []
    for _ in range(steps):
        chances, values = zip(*map(next, futures), strict=True)
        states.append(np.mean(list(map(np.matmul, chances, panel.maps)), 0))
        pooled = np.concatenate(values, 1)
        summaries.append(pooled.mean(1) if panel.machines[0].symbolic else summarize(pooled, level))
    return np.stack(states, 1), np.stack(summaries, 1)


def _likeliest(chances: np.ndarray, stored: Mapping[str, Any]) -> list[np.ndarray]:
    """Each column's symbol, and then its probability."""
    found = []
    for first, end in itertools.pairwise(symbol_edges(stored)):
        own = chances[:, first : end - 1]
        found += [stored["symbol"][first + own.argmax(1)], own.max(1)]
    return found
