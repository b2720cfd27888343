"""The shards' half of a round, as the object that a worker holds.

A `ShardGroup` has a run of shards and their states in one chain. It changes in place, so it checks
that it is asked for the round that it is at.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from franchise.pipeline import ring
from franchise.pipeline.protocol import Finishing, Passing, Sampler, Statistics, Stream
from franchise.pipeline.ring import Parcel
from franchise.pipeline.shards import Subtotal, combine


class OutOfStepError(RuntimeError):
    """A task ran twice or not at all, as happens when Dask makes up for a lost worker."""


class RoundInput(NamedTuple):
    round: int
    views: list[Any]  # one for each shard of a group
    described: bool = False  # the state after this round goes into the running means


class RoundOutput(NamedTuple):
    subtotals: list[Subtotal]
    seconds: float

    @classmethod
    def join(cls, outputs: Sequence["RoundOutput"]) -> "RoundOutput":
        """Of groups that follow each other."""
        subtotals = combine(node for output in outputs for node in output.subtotals)
        return cls(subtotals, sum(output.seconds for output in outputs))


Sweep = Callable[[Sequence[RoundInput]], RoundOutput]  # a round of all of a chain's groups


@dataclass
class ShardGroup:
    model: Sampler
    stream: Stream
    numbers: range
    data: Sequence[Any]
    states: list[Any]
    round: int = 0

    def sweep(self, given: RoundInput) -> RoundOutput:
        """A whole round, if this is the chain's only group."""
        work = GroupRound(self, given)
        done = work.step(None)
        while isinstance(done, Parcel):
            done = work.step(done)
        return done

    def saved(self, round_: int) -> dict[int, Any]:
        check_round(self.round, round_)
        return dict(zip(self.numbers, self.states, strict=True))

    def finish(self, given: RoundInput, leave: Callable[[Any], Any] | None) -> list[Any]:
        check_round(self.round, given.round)
        if not isinstance(self.model, Finishing):
            return []
        outputs = map(self.model.finish, self.data, self.states, given.views)
        return list(map(leave, outputs) if leave else outputs)


class GroupRound:
    """One round of one group, in steps, so that no thread waits for another group."""

    def __init__(self, group: ShardGroup, given: RoundInput) -> None:
        check_round(group.round, given.round)
        self.group, self.given, self.seconds = group, given, 0.0
        self.rngs = [group.stream.rng(group.round, number) for number in group.numbers]

    def step(self, parcel: Parcel | None) -> Parcel | RoundOutput:
        """Take nothing at first, and then each parcel from the next group.

        Return a parcel for the group before, or at last the output.
        """
        began = time.perf_counter()
        done = self._work(parcel)
        self.seconds += time.perf_counter() - began
        if isinstance(done, Parcel):
            return done
        self.group.round += 1
        return RoundOutput(done, self.seconds)

    def _work(self, parcel: Parcel | None) -> Parcel | list[Subtotal]:
        model, first, shards = self.group.model, self.group.numbers.start, range(len(self.rngs))
        if not isinstance(model, Passing):
            return self._add(self._change(model.sweep, shard) for shard in shards)
        visits = [partial(self._call, model.visit, shard) for shard in shards]
        if parcel is None:
            return ring.set_out(
                visits, Parcel(first, [self._change(model.lend, s) for s in shards])
            )
        if parcel.first != first:
            return ring.pass_through(visits, parcel)
        home = enumerate(ring.come_home(visits, parcel).blocks)
        return self._add(self._change(model.close, *pair, self.given.described) for pair in home)

    def _call(self, method: Callable[..., Any], shard: int, *more: Any) -> Any:
        own = self.group.data[shard], self.group.states[shard], self.given.views[shard]
        return method(self.rngs[shard], *own, *more)

    def _change(self, method: Callable[..., Any], shard: int, *more: Any) -> Any:
        self.group.states[shard], value = self._call(method, shard, *more)
        return value

    def _add(self, statistics: Iterable[Statistics]) -> list[Subtotal]:
        return combine(map(Subtotal, self.group.numbers, itertools.repeat(1), statistics))


def check_round(at: int, asked: int) -> None:
    if at != asked:
        raise OutOfStepError(f"asked for round {asked} at round {at}")
