"""What a fit costs, measured on a few of its sweeps in this thread."""

import pickle
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from numba.core import event

from franchise._core.fitting import plan_fit
from franchise._core.job import Job
from franchise._core.options import with_defaults
from franchise._core.problem import Staged, usual_defaults
from franchise._formats.settings import validate
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.chain import Chain
from franchise.pipeline.groups import ShardGroup
from franchise.pipeline.protocol import Part, Passing, Plan, Stream
from franchise.pipeline.runs import Outcome
from franchise.pipeline.sampling import sample
from franchise.pipeline.shards import MOST_SHARDS
from franchise.pipeline.staging import Deferred, Readers, open_shards

TRIAL_SECONDS = 8  # of the processor, for the sweeps of each stage
FEWEST_SWEEPS, MOST_SWEEPS = 4, 60


class StageCosts(NamedTuple):
    """Seconds are of one sweep of one chain, and bytes of one part or one chain."""

    plan: Plan
    parts: float
    shards: int
    rounds: int
    passing: bool
    read_by_workers: bool
    sweeping: float
    updating: float
    data: float
    local: float  # the shards' states
    shared: float
    record: float  # with all the draws that it will keep

    def scaled(self, factor: float, shards_given: bool) -> "StageCosts":
        """For so many times the data. The shared state is taken to stay as it is."""
        if self.parts > 1:
            return self._replace(parts=self.parts * factor)
        more = 1 if shards_given else factor ** (0.5 if self.passing else 1)
        return self._replace(
            shards=min(int(self.shards * more), MOST_SHARDS),
            **{name: getattr(self, name) * factor for name in ("sweeping", "data", "local")},
        )


class Costs(NamedTuple):
    reading: float  # seconds
    stages: list[StageCosts]

    def scaled(self, factor: float, shards_given: bool) -> "Costs":
        return Costs(self.reading * factor, [s.scaled(factor, shards_given) for s in self.stages])


class _Clock(event.Listener):
    """Processor time, which a busy login node does not stretch, less that of compiling."""

    def __init__(self) -> None:
        self.depth, self.compiling = 0, 0.0

    def __call__(self) -> float:
        return time.process_time() - self.compiling

    def on_start(self, event: object) -> None:
        self.compiling -= 0 if self.depth else time.process_time()
        self.depth += 1

    def on_end(self, event: object) -> None:
        self.depth -= 1
        self.compiling += 0 if self.depth else time.process_time()


def measure(job: Job[Any], data: Any, given: Mapping[str, Any]) -> Costs:
    options, code, clock, stages = validate(job.options, given), job.code(), _Clock(), []

    def stage(_name: str, _doing: str, parts: list[Part], plan: Plan) -> Iterator[list[Outcome]]:
        """The next stage needs outcomes of the right shape, but no good ones."""
        stages.append(_measure_stage(parts, plan, clock))
        return sample(parts, plan._replace(chains=1, tune=1, draws=1))

    with event.install_listener("numba:compiler_lock", clock), one_blas_thread():
        began = clock()
        problem = code.problem(data, options, Readers())
        plan, parts = plan_fit(problem, with_defaults(options, usual_defaults(problem, options)))
        reading = clock() - began
        parts = problem.prepare(stage) if isinstance(problem, Staged) else parts
        return Costs(reading, [*stages, _measure_stage(parts, plan, clock)])


def _measure_stage(parts: list[Part], plan: Plan, clock: _Clock) -> StageCosts:
    """A short chain goes through all of tuning, in which sweeps become cheaper or dearer."""
    model, shards, _ = parts[0]
    data, sweeps = open_shards(shards), plan.tune + plan.draws
    first = sum(_run(model, data, plan._replace(tune=1, draws=0), clock)[0])
    length = min(max(int(TRIAL_SECONDS / max(first, 1e-6)), FEWEST_SWEEPS), MOST_SWEEPS, sweeps)
    tune = min(round(length * plan.tune / sweeps), length - 1)
    short = plan._replace(tune=tune, draws=length - tune, most_tune=0)
    (sweeping, updating), chain, group = _run(model, data, short, clock)
    kept = min(plan.keep, -(-plan.draws // plan.thin))
    return StageCosts(
        plan,
        parts=len(parts),
        shards=len(shards),
        rounds=model.rounds,
        passing=isinstance(model, Passing),
        read_by_workers=isinstance(shards[0], Deferred),
        sweeping=sweeping / length,
        updating=updating / length,
        data=_size(data),
        local=_size(group.states),
        shared=_size(chain.shared),
        record=kept * _size(model.draw(chain.shared)) + _size(chain.record.sums),
    )


def _run(
    model: Any, data: list[Any], plan: Plan, clock: _Clock
) -> tuple[tuple[float, float], Chain, ShardGroup]:
    """The seconds of all sweeps and of all updates, and where they led."""
    chain = Chain.start(model, stream := Stream(plan.seed, 0, 0), plan)
    group = ShardGroup(model, stream, range(len(data)), data, [None] * len(data))
    sweeping, began = 0.0, clock()
    while not chain.finished:
        [given], before = chain.inputs([group.numbers]), clock()
        output = group.sweep(given)
        sweeping += clock() - before
        chain.update(output)
    return (sweeping, clock() - began - sweeping), chain, group


def _size(value: Any) -> int:
    """In bytes, without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)
