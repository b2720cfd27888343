"""The driver's view of one chain: the tasks that start, advance, save and finish it."""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from franchise.pipeline.chain import Chain, Status
from franchise.pipeline.checkpoints import Snapshot
from franchise.pipeline.groups import RoundInput, ShardGroup, Sweep, check_round
from franchise.pipeline.pools import Handle, Pool
from franchise.pipeline.protocol import Part, Plan, Sampler, Stream
from franchise.pipeline.record import Record
from franchise.pipeline.tuning import Tuning


class Outcome(NamedTuple):
    """One chain of one part."""

    record: Record
    rows: list[Any]  # what `finish` gave for each shard
    tuning: Tuning


class GroupPlacement(NamedTuple):
    """A run of shards on a worker."""

    worker: int
    numbers: range
    data: Handle


class Run:
    """A chain, which lives on the worker of its first group."""

    def __init__(
        self,
        pool: Pool,
        model: Sampler,
        stream: Stream,
        plan: Plan,
        placements: Sequence[GroupPlacement],
        snapshot: Snapshot | None,
        seconds: float,
    ) -> None:
        """`seconds` is how long a block of sweeps should take."""
        self.pool, self.stream, self.rounds = pool, stream, model.rounds
        self.workers, self.cuts = [p.worker for p in placements], [p.numbers for p in placements]
        self.home, self.seconds = self.workers[0], seconds
        self.sweeps = self.saved = self.first = snapshot.sweeps if snapshot else 0
        self.tune, self.draws = (snapshot and snapshot.tune) or plan.tune, plan.draws
        if snapshot:
            [saved] = snapshot.load(pool, self.home, model, None)
            self.chain = pool.submit(
                self.home, Chain.restore, model, stream, plan, self._round, saved
            )
        else:
            self.chain = pool.submit(self.home, Chain.start, model, stream, plan)
        self.groups = []
        for worker, numbers, data in placements:
            states = snapshot.load(pool, worker, model, numbers) if snapshot else []
            self.groups.append(
                pool.submit(worker, _open_group, model, stream, numbers, self._round, data, *states)
            )
        self.callee = pool.connect(self.workers, self.groups) if self.groups[1:] else self.groups[0]

    @property
    def _round(self) -> int:
        return self.sweeps * self.rounds

    @property
    def finished(self) -> bool:
        return self.sweeps >= self.tune + self.draws

    def advance(self) -> Handle:
        """Submit a block of sweeps. The handle gives the status after them."""
        return self._at_home(_advance, self.callee, self.cuts, self._round, self.seconds)

    def states(self) -> dict[range | None, tuple[int, Handle]]:
        """Where each run of shards' states is, and under None the chain's."""
        held: dict[range | None, tuple[int, Handle]] = {
            numbers: (worker, self.pool.submit(worker, ShardGroup.saved, group, self._round))
            for numbers, worker, group in zip(self.cuts, self.workers, self.groups, strict=True)
        }
        return held | {None: (self.home, self._at_home(Chain.saved, self._round))}

    def finish(self, leave: Callable[[Any], Any] | None) -> list[Handle]:
        """The record and the tuning, and then each group's rows, which skip the chain's worker."""
        inputs = (self._at_home(_last_input, numbers, self._round) for numbers in self.cuts)
        calls = zip(self.workers, self.groups, inputs, strict=True)
        rows = [self.pool.submit(w, ShardGroup.finish, *own, leave) for w, *own in calls]
        return [self._at_home(_findings), *rows]

    def _at_home(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self.pool.submit(self.home, function, self.chain, *arguments)


def finish_all(pool: Pool, runs: Sequence[Run], parts: Sequence[Part]) -> list[Outcome]:
    handles = [handle for run in runs for handle in run.finish(parts[run.stream.part].leave)]
    values = iter(pool.gather(handles))
    outcomes = []
    for run in runs:
        (record, tuning), *rows = itertools.islice(values, 1 + len(run.groups))
        outcomes.append(Outcome(record, [shard for group in rows for shard in group], tuning))
    return outcomes


def _open_group(
    model: Sampler, stream: Stream, numbers: range, round_: int, data: Sequence[Any], *saved: dict
) -> ShardGroup:
    states = {number: state for file in saved for number, state in file.items()}
    return ShardGroup(model, stream, numbers, data, list(map(states.get, numbers)), round_)


def _advance(
    chain: Chain, callee: Sweep | ShardGroup, cuts: list[range], first: int, seconds: float
) -> Status:
    """Stop by the clock, so that a fast chain does not wait for a slow one."""
    deadline, rounds = time.monotonic() + seconds, chain.model.rounds
    check_round(chain.round, first)
    while not chain.finished:
        inputs = chain.inputs(cuts)
        chain.update(callee.sweep(*inputs) if isinstance(callee, ShardGroup) else callee(inputs))
        if chain.round % rounds == 0 and time.monotonic() > deadline:
            break
    return chain.status()


def _last_input(chain: Chain, numbers: range, round_: int) -> RoundInput:
    check_round(chain.round, round_)
    return chain.inputs([numbers])[0]


def _findings(chain: Chain) -> tuple[Record, Tuning]:
    return chain.record, chain.tuning
