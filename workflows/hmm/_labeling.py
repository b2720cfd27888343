"""The states that all chains' draws give to the training steps, a few sequences to a task."""

import functools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from franchise.hmm._read import STRETCH
from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.pooling import Panel, match_states, overlaps
from franchise.models.hmm.predictive import Machine
from franchise.pipeline.pieces import Piece, Pieces, put_in_runs
from franchise.pipeline.shards import add
from franchise.pipeline.staging import HERE, Readers, Scratch


class Totals(NamedTuple):
    """By state. Those of several stretches add."""

    size: np.ndarray
    visits: np.ndarray
    sums: np.ndarray  # (state, column)
    filled: np.ndarray  # (state, column)


class Consensus(NamedTuple):
    machines: list[Machine]  # all the draws. The best has the summary's states, the largest first
    best: int
    matches: list[np.ndarray]  # as `Panel.of` takes them
    totals: Totals
    labels: Pieces  # each step's state, and its certainty


def agree(
    chains: Sequence[Sequence[Machine]],
    every: int,
    stretches: Sequence[Pieces],
    given: Machine | None,
    readers: Readers = HERE,
) -> Consensus:
    """The states of the draw with the highest evidence, or those `given`, that win any step.

    One draw in `every` of each chain votes, the best among them.
    """
    machines, kept = [machine for chain in chains for machine in chain], len(chains[0])
    best = int(np.argmax([machine.draw["log_evidence"] for machine in machines]))
    others = [
        i for i in range(len(machines)) if (i % kept - best % kept) % every == 0 and i != best
    ]
    machines[best] = given or machines[best]
    matches = [np.full(machine.size, -1) for machine in machines]
    while True:
        task = partial(_overlaps, machines[best], [machines[i] for i in others])
        shared = functools.reduce(add, readers.apply(task, zip(stretches)))
        matches[best] = np.arange(machines[best].size)
        for i, overlap in zip(others, shared, strict=True):
            matches[i] = match_states(overlap)
        vote = partial(_label, Panel.of(machines, matches))
        totals, pieces = functools.reduce(add, readers.map(vote, zip(stretches)))
        rank = np.argsort(-totals.size, kind="stable")[: np.count_nonzero(totals.size)]
        machines[best] = machines[best].only(rank)
        if totals.size.all():
            break
    place = np.argsort(rank)
    for i in others:
        matches[i] = place[matches[i]]
    labels = Pieces.of(pieces).then(partial(_renumber, place.astype(np.int16)))
    return Consensus(machines, best, matches, Totals(*(x[rank] for x in totals)), labels)


def _overlaps(best: Machine, others: list[Machine], stretch: Pieces) -> tuple[np.ndarray, ...]:
    return tuple(overlaps(best, others, Steps(*stretch.get())))


def _label(panel: Panel, scratch: Scratch, stretch: Pieces) -> tuple[Totals, list[Piece]]:
    steps, states = Steps(*stretch.get()), panel.maps[0].shape[1]
    path, certainty = panel.decode(steps)
    by_state = pd.DataFrame(steps.values, dtype=float).groupby(path)
    sums, filled = (
        x.reindex(range(states), fill_value=0) for x in (by_state.sum(), by_state.count())
    )
    visits = np.bincount(path[steps.begins | (path != np.roll(path, 1))], minlength=states)
    totals = Totals(np.bincount(path, minlength=states), visits, sums.to_numpy(), filled.to_numpy())
    return totals, put_in_runs(scratch, (path.astype(np.int16), certainty), STRETCH)


def _renumber(numbers: np.ndarray, labels: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
    return numbers[labels[0]], labels[1]
