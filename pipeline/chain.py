"""The shared half of a round, as the object that a chain's first worker holds.

A `Chain` changes in place, so it checks that it is asked for the round that it is at.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from franchise.pipeline.groups import RoundInput, RoundOutput, check_round
from franchise.pipeline.protocol import Plan, Sampler, Stream
from franchise.pipeline.record import Record
from franchise.pipeline.shards import grand_total
from franchise.pipeline.tuning import Tuning


class Status(NamedTuple):
    sweeps: int
    tune: int  # the sweep at which draws begin, as far as is known
    components: int
    work: float  # seconds that all the shards took in the last round


@dataclass
class Chain:
    model: Sampler
    stream: Stream
    plan: Plan
    shared: Any
    tuning: Tuning
    round: int = 0
    record: Record = field(default_factory=Record)
    work: float = 0.0

    @classmethod
    def start(cls, model: Sampler, stream: Stream, plan: Plan) -> "Chain":
        return cls(model, stream, plan, model.start(stream.rng(-1)), Tuning(plan.tune))

    @classmethod
    def restore(
        cls, model: Sampler, stream: Stream, plan: Plan, round_: int, saved: dict[str, Any]
    ) -> "Chain":
        tuning, record = Tuning(**saved.get("tuning", {"end": plan.tune})), saved["record"]
        return cls(model, stream, plan, saved["shared"], tuning, round_, Record.restore(record))

    def saved(self, round_: int) -> dict[str, Any]:
        check_round(self.round, round_)
        return {"shared": self.shared, "tuning": vars(self.tuning), "record": self.record.saved()}

    def inputs(self, groups: Sequence[range]) -> list[RoundInput]:
        draw = self.round // self.model.rounds - self.tuning.end
        described = draw >= 0 and draw % self.plan.thin == 0
        views = ([self.model.share(self.shared, shard) for shard in own] for own in groups)
        return [RoundInput(self.round, own, described) for own in views]

    def update(self, output: RoundOutput) -> None:
        sweep, tune = self.round // self.model.rounds, self.tuning.end
        statistics, self.work = grand_total(output.subtotals), output.seconds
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
