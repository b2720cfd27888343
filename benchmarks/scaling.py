"""Predicting a chain's sweep on many workers, and checking that on slow links between a few."""

import gzip
import math
import pickle
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks import measure as m
from benchmarks import namespaces
from benchmarks.ramachandran import split_pdb30
from franchise._core.placement import open_pool
from franchise.pipeline import calls, sampling
from franchise.pipeline.protocol import Part, Passing, Plan
from franchise.topics._problem import usual_shards
from tests.trials import identical

COLUMNS = "Data", "Workers", "Sweeping", "Updating", "Network", "Messages", "A sweep", "Measured"
FAST, SLOW = 10_000, 100  # megabits a second
CORES, SWEEPS = 2, 20  # of this machine, and of a check
TOKENS, ENTRIES = 1e9, 50_000 * 1_000 / 4  # a quarter of the (word, topic) counts are filled
NIPS = m.SHARED / "data" / "topics" / "nips"
WORDS = NIPS / "vocab.txt"


class Costs(NamedTuple):
    """Of one sweep, on average."""

    shards: int
    sweeping: float  # seconds on one core
    updating: float
    tree: float  # bytes to and from the worker that holds the shared state
    ring: float  # bytes that each worker passes on
    entries: float  # of those blocks


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    latency, pdb30, nips = message_seconds(), scratch / "pdb30.parquet", scratch / "nips.ldac"
    split_pdb30()[0].drop(columns="omega").to_parquet(pdb30, row_group_size=500_000)
    nips.write_bytes(gzip.decompress((NIPS / "train.ldac.gz").read_bytes()))
    angles = costs(m.first_part("ramachandran", pdb30))
    topics = costs(m.first_part("topics", nips, vocabulary=WORDS))
    for name, own, *fit in [
        ("pdb30", angles, "ramachandran", pdb30),
        ("NIPS", topics, "topics", nips, f"--vocabulary={WORDS}"),
    ]:
        row = predict(f"{name}, slow links", 8, own, latency, SLOW, CORES)
        yield *row, on_slow_links(8, *fit)
    for name, own in (("pdb30", angles), ("10⁹ tokens", extrapolated(nips))):
        for workers in (10, 100, 1000):
            yield *predict(name, workers, own, latency, FAST, workers), ""


def predict(
    name: str, workers: int, own: Costs, latency: float, megabits: int, cores: int
) -> tuple[str, ...]:
    used = min(workers, own.shards, sampling.workers_for(own.sweeping, own.ring > 0))
    depth = math.ceil(math.log(used * (calls.BRANCHES - 1) + 1, calls.BRANCHES)) - 1
    terms = [
        own.sweeping * max(math.ceil(own.shards / used) / own.shards, 1 / cores),
        own.updating,
        (own.tree * sum(calls.BRANCHES**-d for d in range(depth)) + own.ring) * 8e-6 / megabits,
        latency * (calls.BRANCHES * depth + used * (own.ring > 0)),
    ]
    number = f"{workers:,}" + f" ({used} used)" * (used < workers)
    return name, number, *(f"{term:.2g} s" for term in [*terms, sum(terms)])


def on_slow_links(workers: int, job: str, data: Path, *flags: str) -> str:
    module = sys.executable, "-m", namespaces.__name__
    seconds = float(
        m.run("unshare", "-n", *module, workers, SLOW, SWEEPS, job, data, *flags).output
    )
    flags = *flags, "--chains=1", f"--tune={namespaces.TUNE}", f"--draws={1 + SWEEPS}"
    m.fit(job, data, near := data.with_name("near.nc"), *flags)
    same = identical(near, data.with_name("far.nc"))
    return f"{seconds:.2g} s, {'identical' if same else 'differs'}"


def extrapolated(nips: Path) -> Costs:
    """A sweep costs so much a token, so much for each shard and entry, and so much a visit."""
    parts = [m.first_part("topics", nips, vocabulary=WORDS, shards=n) for n in (2, 16, 64)]
    found, tokens, shards = list(map(costs, parts)), parts[0].model.tokens, usual_shards(TOKENS)
    counts = [[tokens, one.shards * one.entries, one.shards**2] for one in found]
    each = np.linalg.solve(counts, [one.sweeping for one in found])
    last, growth = found[-1], ENTRIES / found[-1].entries
    sizes = last.updating * growth, last.tree * growth, last.ring * growth
    return Costs(shards, each @ [TOKENS, shards * ENTRIES, shards**2], *sizes, ENTRIES)


def costs(part: Part, timed: int = 10) -> Costs:
    chain, [group] = m.start_chain(part, namespaces.TUNE, [range(len(part.shards))])
    found = []
    with m.one_blas_thread():
        for _ in range(namespaces.TUNE + 1 + timed):
            [given] = chain.inputs([group.numbers])
            output, began = group.sweep(given), time.perf_counter()
            chain.update(output)
            seconds, sent = time.perf_counter() - began, len(pickle.dumps((given, output)))
            blocks = [local.block for local in group.states if isinstance(part.model, Passing)]
            ring = sum(array.nbytes for block in blocks for array in block)
            found.append([output.seconds, seconds, sent, ring, sum(len(b.counts) for b in blocks)])
    return Costs(len(part.shards), *np.mean(found[-timed:], 0))


def message_seconds(rounds: int = 500) -> float:
    """A message and its answer, from a tiny fit that is made to use two workers."""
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
    return spread - m.sweep_seconds(part, 10)[0] / 2
