"""Predicting a chain's sweep on many workers, from what one round costs here."""

import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import measure as m
from benchmarks.ramachandran import split_pdb30
from franchise._core.placement import open_pool
from franchise.pipeline import sampling
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.shards import balance

COLUMNS = "Data", "Workers", "Sweeping", "Updating", "Network", "Messages", "A sweep", "Limit"
BANDWIDTH = 1.25e9  # bytes a second: 10 Gbit/s, assumed
TOKENS, WORDS = 1e9, 50_000


class Costs(NamedTuple):
    """Of one full sweep."""

    rounds: int
    sweeping: float  # seconds on one core
    updating: float
    sent: float  # bytes to and from the worker that holds the shared state


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    latency, rows = crew_seconds(), split_pdb30()[0].drop(columns="omega")
    for workers in (10, 100, 1000):
        part = m.first_part("ramachandran", rows, shards=max(workers, 64))
        yield predict("pdb30", workers, costs(part, workers), latency)

    nips = m.SHARED / "data" / "topics" / "nips"
    part = m.first_part("topics", nips / "train.ldac.gz", vocabulary=nips / "vocab.txt")
    small = costs(part, len(part.shards))
    sweeping = small.sweeping * TOKENS / part.model.tokens
    state = WORDS * part.model.capacity / 4 * 6  # a quarter of the counts filled, in 6 bytes each
    updating = small.updating * state / (small.sent / small.rounds / 2)
    for workers in (10, 100, 1000):  # as many shards, and so as many rounds
        large = Costs(workers, sweeping, updating, workers * 2 * state)
        yield predict("10⁹ tokens", workers, large, latency)


def predict(name: str, workers: int, costs: Costs, latency: float) -> tuple[str, ...]:
    terms = {
        "sweeping": costs.sweeping / workers,
        "updating": costs.updating,
        "network": costs.sent / BANDWIDTH,
        "messages": costs.rounds * workers * latency,
    }
    seconds = [f"{float(f'{term:.2g}'):,g} s" for term in [*terms.values(), sum(terms.values())]]
    return name, f"{workers:,}", *seconds, max(terms, key=terms.get)


def costs(part: Part, workers: int, tune: int = 30, timed: int = 5) -> Costs:
    cuts = [range(cut.start, cut.stop) for cut in balance([1] * len(part.shards), workers)]
    chain, groups = m.start_chain(part, tune, cuts)
    rounds, sweeping, updating, sent = part.model.rounds, 0.0, 0.0, 0
    for round_ in range((tune + timed) * rounds):
        inputs = chain.inputs(cuts)
        outputs = [group.sweep(own) for group, own in zip(groups, inputs, strict=True)]
        update = m.median_seconds(lambda r=outputs: chain.update(chain.round, *r), times=1)
        if round_ >= tune * rounds:
            sweeping, updating = sweeping + chain.work, updating + update
            sent += sum(len(pickle.dumps(message)) for message in inputs + outputs)
    return Costs(rounds, sweeping / timed, updating / timed, sent / timed)


def crew_seconds(rounds: int = 500) -> float:
    """What each worker adds to a round, from a tiny fit that is made to use two."""
    table = m.ROOT / "examples" / "angles.csv.gz"
    part = m.first_part("ramachandran", table, shards=2, capacity=2, neighbors="left")
    with (
        mock.patch.object(sampling, "workers_for", return_value=2),
        open_pool({"cluster": "local", "workers": 2}) as pool,
    ):
        pool.client.wait_for_workers(2, timeout=60)
        for draws in (10, rounds):  # the first loads the kernels
            began = time.perf_counter()
            list(sampling.sample([part], Plan(chains=1, tune=0, draws=draws), pool))
        spread = (time.perf_counter() - began) / rounds
    return (spread - m.sweep_seconds(part, 10)[0] / 2) / 2
