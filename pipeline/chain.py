"""The two halves of a round, as the objects that workers hold.

A `Chain` has the shared state. A `ShardGroup` has a run of shards and their states in that chain.
Both change in place, so each checks that it is asked for the round that it is at.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.pipeline.protocol import Finishing, Model, Plan
from franchise.pipeline.record import Record
from franchise.pipeline.shards import Subtotal, combine, grand_total
from franchise.pipeline.tuning import Tuning


class OutOfStepError(RuntimeError):
    """A task ran twice or not at all, as happens when Dask makes up for a lost worker."""


class Stream(NamedTuple):
    """Names a chain's random numbers, which depend on neither workers nor timing."""

    seed: int
    part: int
    chain: int

    def rng(self, round_: int, shard: int = -1) -> Generator:
        """The start is round -1, and the update is shard -1."""
        key = self.part, self.chain, round_ + 1, shard + 1
        return Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))


class RoundInput(NamedTuple):
    round: int
    views: list[Any]  # one for each shard of a group


class RoundOutput(NamedTuple):
    subtotals: list[Subtotal]
    seconds: float


class Status(NamedTuple):
    sweeps: int
    tune: int  # the sweep at which draws begin, as far as is known
    components: int
    work: float  # seconds that all the shards took in the last round


@dataclass
class ShardGroup:
    model: Model
    stream: Stream
    numbers: range
    data: Sequence[Any]
    states: list[Any]
    round: int = 0

    def sweep(self, given: RoundInput) -> RoundOutput:
        check_round(self.round, given.round)
        began = time.perf_counter()
        subtotals = combine(self._sweep_shard(*pair) for pair in enumerate(given.views))
        self.round += 1
        return RoundOutput(subtotals, time.perf_counter() - began)

    def _sweep_shard(self, index: int, view: Any) -> Subtotal:
        number = self.numbers[index]
        self.states[index], statistics = self.model.sweep(
            self.stream.rng(self.round, number), self.data[index], self.states[index], view
        )
        return Subtotal(number, 1, statistics)

    def saved(self, round_: int) -> dict[int, Any]:
        check_round(self.round, round_)
        return dict(zip(self.numbers, self.states, strict=True))

    def finish(self, given: RoundInput) -> list[Any]:
        check_round(self.round, given.round)
        if not isinstance(self.model, Finishing):
            return []
        return list(map(self.model.finish, self.data, self.states, given.views))


@dataclass
class Chain:
    model: Model
    stream: Stream
    plan: Plan
    shared: Any
    tuning: Tuning
    round: int = 0
    record: Record = field(default_factory=Record)
    work: float = 0.0

    @classmethod
    def start(cls, model: Model, stream: Stream, plan: Plan) -> "Chain":
        return cls(model, stream, plan, model.start(stream.rng(-1)), Tuning(plan.tune))

    @classmethod
    def restore(cls, model: Model, stream: Stream, plan: Plan, saved: dict[str, Any]) -> "Chain":
        tuning, record = Tuning(**saved.get("tuning", {"end": plan.tune})), saved["record"]
        return cls(
            model, stream, plan, saved["shared"], tuning, saved["round"], Record.restore(record)
        )

    def saved(self, round_: int) -> dict[str, Any]:
        check_round(self.round, round_)
        states = {"shared": self.shared, "tuning": vars(self.tuning), "record": self.record.saved()}
        return {"round": self.round, **states}

    def inputs(self, groups: Sequence[range]) -> list[RoundInput]:
        return [
            RoundInput(self.round, [self.model.share(self.shared, shard) for shard in numbers])
            for numbers in groups
        ]

    def update(self, round_: int, *outputs: RoundOutput) -> None:
        check_round(self.round, round_)
        sweep, tune = self.round // self.model.rounds, self.tuning.end
        statistics = grand_total(node for output in outputs for node in output.subtotals)
        self.work = sum(output.seconds for output in outputs)
        tuned = min(sweep / tune, 1.0) if tune else 1.0
        self.shared = self.model.update(self.stream.rng(self.round), self.shared, statistics, tuned)
        self.round += 1
        if self.round % self.model.rounds:
            return
        if sweep < tune:
            self.tuning.observe(self.model, self.shared, sweep, self.plan.most_tune)
        else:
            self.record.observe(self.model, self.shared, sweep - tune, self.plan)

    @property
    def finished(self) -> bool:
        return self.round >= (self.tuning.end + self.plan.draws) * self.model.rounds

    def status(self) -> Status:
        occupied = np.count_nonzero(self.model.sizes(self.shared))
        return Status(self.round // self.model.rounds, self.tuning.end, int(occupied), self.work)


def check_round(at: int, asked: int) -> None:
    if at != asked:
        raise OutOfStepError(f"asked for round {asked} at round {at}")
