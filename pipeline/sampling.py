"""Running chains: where they go, when they are saved, and what is redone after a loss.

As many parts run at a time as fill the workers. Their chains advance from one checkpoint to the
next, and are placed anew from the last one if the workers have changed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

from franchise.pipeline import stopping
from franchise.pipeline.chain import Status
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.packing import DamagedError
from franchise.pipeline.pools import Handle, Pool, Threads, retrying
from franchise.pipeline.protocol import Part, Passing, Plan, Stream
from franchise.pipeline.runs import GroupPlacement, Outcome, Run, finish_all
from franchise.pipeline.shards import balance
from franchise.pipeline.staging import open_shards

BLOCK_SECONDS = 1.0  # between looks at the chains; the result does not depend on it
TASKS_PER_THREAD = 4  # in a round, so that a thread that is ahead takes over work
SHORT_ROUND = 0.05  # seconds of work that a cluster would only slow down by spreading
LEAST_WORK = 0.003  # seconds for each worker in a round, to be worth its messages
PARCEL_SECONDS = 0.0005  # that each worker adds to a round in which blocks are passed
SETTLED = 3  # sweeps after which a chain's pace is believed

Watcher = Callable[[Stream, Status], None]


def sample(
    parts: Sequence[Part],
    plan: Plan,
    pool: Pool | None = None,
    watch: Watcher | None = None,
    checkpoint: Checkpoint | None = None,
) -> Iterator[list[Outcome]]:
    """Yield each part's chains in turn. Without a checkpoint, a loss restarts those that run."""
    sampler = _Sampler(parts, plan, pool or Threads(1), watch, checkpoint)
    while sampler.first < len(parts):
        with stopping.deferred() if checkpoint else nullcontext():
            while not (outcomes := retrying(sampler.pool, sampler.to_checkpoint)):
                pass
        yield from (outcomes[i : i + plan.chains] for i in range(0, len(outcomes), plan.chains))


def workers_for(work: float, passing: bool) -> int:
    """The workers on which a round of so many seconds' work ends soonest, on a cluster."""
    most = (work / PARCEL_SECONDS) ** 0.5 if passing else math.inf
    return 1 if work < SHORT_ROUND else int(min(work / LEAST_WORK, most))


class _Sampler:
    def __init__(
        self,
        parts: Sequence[Part],
        plan: Plan,
        pool: Pool,
        watch: Watcher | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.parts, self.plan, self.pool = parts, plan, pool
        self.watch, self.checkpoint = watch, checkpoint
        self.first = 0  # of the parts that are not finished
        self.work: float | None = None  # seconds in a round of one chain
        self.runs: list[Run] = []
        self.placed: object = None  # the layout that those runs have

    def to_checkpoint(self) -> list[Outcome]:
        """Go on to the next checkpoint, and return the current chains if that finished them."""
        try:
            if not self.runs or (self.checkpoint and self.placed != self._layout()):
                self.runs = []  # or workers would hold both
                self.runs, self.placed = self._place(), self._layout()
            self._advance()
            self._save()
            if stopping.asked() or not all(run.finished for run in self.runs):
                return []
            outcomes = finish_all(self.pool, self.runs, self.parts)
        except DamagedError as error:
            if not self.checkpoint:
                raise
            self.runs = []
            self.checkpoint.step_back(error)
            return []
        except BaseException:
            self.runs = []
            raise
        self.first, self.runs = self.first + len(outcomes) // self.plan.chains, []
        return outcomes

    def _current(self) -> list[Stream]:
        chains = self.plan.chains
        parts = range(self.first, len(self.parts))[: -(-self.pool.size // chains)]
        return [Stream(self.plan.seed, part, chain) for part in parts for chain in range(chains)]

    def _layout(self) -> tuple[Sequence[str], int]:
        """The workers, and the number that each chain gets."""
        each = max(self.pool.size // len(self._current()), 1)
        if not self.pool.pinned:
            each *= TASKS_PER_THREAD if each > 1 else 1
        elif self.work is not None:
            passing = isinstance(self.parts[self.first].model, Passing)
            each = min(each, workers_for(self.work, passing))
        return self.pool.addresses, each

    def _place(self) -> list[Run]:
        """Give each chain an equal run of workers, or one worker when chains outnumber them."""
        pool, each = self.pool, self._layout()[1]
        data: dict[tuple[int, int], Handle] = {}  # chains on one worker share its copy
        seconds = BLOCK_SECONDS * (4 if pool.pinned else 1)  # a cluster idles between blocks
        seconds = min(seconds, self.checkpoint.interval) if self.checkpoint else seconds
        runs = []
        for index, stream in enumerate(self._current()):
            model, shards, _ = self.parts[stream.part]
            home, placements = index * each if each > 1 else index % pool.size, []
            for worker, cut in enumerate(balance([1] * len(shards), each), home):
                if (key := (stream.part, worker)) not in data:
                    sent = pool.place(worker, tuple(shards[cut]))
                    data[key] = pool.submit(worker, open_shards, sent)
                placements.append(GroupPlacement(worker, range(cut.start, cut.stop), data[key]))
            snapshot = self.checkpoint.newest(stream) if self.checkpoint else None
            runs.append(Run(pool, model, stream, self.plan, placements, snapshot, seconds))
        return runs

    def _advance(self) -> None:
        while behind := self._behind():
            statuses = self.pool.gather([run.advance() for run in behind])
            for run, status in zip(behind, statuses, strict=True):
                run.sweeps, run.tune = status.sweeps, status.tune
                if run.sweeps >= run.first + SETTLED:
                    self._note_work(status.work)
                if self.watch:
                    self.watch(run.stream, status)
            if self.checkpoint and (
                stopping.asked() or self.checkpoint.due() or self.placed != self._layout()
            ):
                return

    def _behind(self) -> list[Run]:
        """The unfinished chains that have made the fewest sweeps, one for each worker."""
        behind = sorted((r for r in self.runs if not r.finished), key=lambda r: r.sweeps)
        if self.pool.pinned:
            behind = list({run.home: run for run in reversed(behind)}.values())
        return behind[: self.pool.size]

    def _note_work(self, seconds: float) -> None:
        """Follow only a marked fall, so that chains are not moved back and forth."""
        if self.work is None or seconds < self.work / 3:
            self.work = seconds

    def _save(self) -> None:
        if self.checkpoint and (moved := [run for run in self.runs if run.sweeps > run.saved]):
            self.checkpoint.save(
                self.pool, {(r.stream, r.sweeps, r.tune): r.states() for r in moved}
            )
            for run in moved:
                run.saved = run.sweeps
