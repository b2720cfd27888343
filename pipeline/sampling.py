"""Running chains: where they go, and the tasks of each block of sweeps."""

import operator
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from franchise.pipeline.chain import Chain, Crew, Orders, Status, Stream
from franchise.pipeline.pools import Handle, Pool, Threads
from franchise.pipeline.protocol import Model, Part, Plan
from franchise.pipeline.record import Record
from franchise.pipeline.shards import Subtotal, balance

BLOCK_SECONDS = 1.0  # between looks at the chains; the result does not depend on it
TASKS_PER_THREAD = 4  # in a round, so that a thread that is ahead takes over work

Watcher = Callable[[Stream, Status], None]


class Outcome(NamedTuple):
    """One chain of one part."""

    record: Record
    rows: list[Any]  # what `finish` gave for each shard


def sample(
    parts: Sequence[Part], plan: Plan, pool: Pool | None = None, watch: Watcher | None = None
) -> Iterator[list[Outcome]]:
    """Yield each part's chains in turn. Only as many parts run at once as fill the workers."""
    pool = pool or Threads(1)
    at_once = -(-pool.size // plan.chains)
    for first in range(0, len(parts), at_once):
        wave = {number: parts[number] for number in range(first, min(first + at_once, len(parts)))}
        runs = _place(pool, wave, plan)
        _advance(pool, runs, plan.tune + plan.draws, watch)
        outcomes = pool.gather([run.finish() for run in runs])
        yield from (outcomes[i : i + plan.chains] for i in range(0, len(runs), plan.chains))


def _place(pool: Pool, wave: dict[int, Part], plan: Plan) -> list["_Run"]:
    """Give each chain an equal run of workers, or one worker when chains outnumber them."""
    streams = [Stream(plan.seed, part, chain) for part in wave for chain in range(plan.chains)]
    each = max(pool.size // len(streams), 1)
    if each > 1 and not pool.pinned:
        each *= TASKS_PER_THREAD
    placed: dict[tuple[int, int], Handle] = {}  # chains on one worker share its copy of the data
    runs = []
    for index, stream in enumerate(streams):
        model, shards = wave[stream.part]
        home, crews = index * each if each > 1 else index % pool.size, []
        for worker, cut in enumerate(balance([1] * len(shards), each), home):
            if (stream.part, worker) not in placed:
                placed[stream.part, worker] = pool.place(worker, tuple(shards[cut]))
            numbers = range(cut.start, cut.stop)
            crew = pool.submit(worker, _muster, model, stream, numbers, placed[stream.part, worker])
            crews.append(_Posting(worker, numbers, crew))
        chain = pool.submit(home, Chain.start, model, stream, plan)
        runs.append(_Run(pool, stream, model.rounds, chain, crews))
    return runs


def _advance(pool: Pool, runs: list["_Run"], sweeps: int, watch: Watcher | None) -> None:
    while behind := sorted((run for run in runs if run.sweeps < sweeps), key=lambda r: r.sweeps):
        if pool.pinned:
            behind = list({run.home: run for run in reversed(behind)}.values())
        behind = behind[: pool.size]
        began = time.monotonic()
        statuses = pool.gather([run.advance(sweeps) for run in behind])
        for run, status in zip(behind, statuses, strict=True):
            run.note(status.sweeps, time.monotonic() - began)
            if watch:
                watch(run.stream, status)


class _Posting(NamedTuple):
    worker: int
    numbers: range
    crew: Handle


class _Run:
    """The driver's view of one chain, which lives on the worker of its first crew."""

    def __init__(
        self, pool: Pool, stream: Stream, rounds: int, chain: Handle, crews: list[_Posting]
    ) -> None:
        self.pool, self.stream, self.rounds = pool, stream, rounds
        self.chain, self.crews = chain, crews
        self.home, self.cuts = crews[0].worker, [crew.numbers for crew in crews]
        self.sweeps, self.block = 0, 1

    def advance(self, goal: int) -> Handle:
        """Submit a block of sweeps toward the goal. The handle gives the status after them."""
        if len(self.crews) == 1:
            return self._at_home(_advance_alone, self.crews[0].crew, self.sweeps, goal)
        rounds = range(self.sweeps * self.rounds, min(self.sweeps + self.block, goal) * self.rounds)
        orders = self._at_home(Chain.orders, self.cuts)
        for round_ in rounds:
            orders = self._at_home(_update, round_, self.cuts, *self._send(Crew.sweep, orders))
        return self._at_home(_status, orders)

    def note(self, sweeps: int, seconds: float) -> None:
        """Size the next block by the pace of the last."""
        pace = max(seconds, 1e-9) / (sweeps - self.sweeps)
        self.sweeps, self.block = sweeps, max(min(int(BLOCK_SECONDS / pace), 4 * self.block), 1)

    def finish(self) -> Handle:
        orders = self._at_home(Chain.orders, self.cuts)
        return self._at_home(_outcome, *self._send(Crew.finish, orders))

    def _at_home(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self.pool.submit(self.home, function, self.chain, *arguments)

    def _send(self, method: Callable[..., Any], orders: Handle) -> list[Handle]:
        """One task for each crew. Its orders are cut out at home, so that only they travel."""
        submit = self.pool.submit
        return [
            submit(worker, method, crew, submit(self.home, operator.getitem, orders, index))
            for index, (worker, _, crew) in enumerate(self.crews)
        ]


def _muster(model: Model, stream: Stream, numbers: range, data: Sequence[Any]) -> Crew:
    return Crew(model, stream, numbers, data, [None] * len(numbers))


def _advance_alone(chain: Chain, crew: Crew, sweeps: int, goal: int) -> Status:
    """Stop by the clock, so that a fast worker does not wait for a slow one."""
    deadline, rounds = time.monotonic() + BLOCK_SECONDS, chain.model.rounds
    for round_ in range(sweeps * rounds, goal * rounds):
        chain.update(round_, crew.sweep(*chain.orders([crew.numbers])))
        if chain.round % rounds == 0 and time.monotonic() > deadline:
            break
    return chain.status()


def _update(
    chain: Chain, round_: int, cuts: list[range], *subtotals: list[Subtotal]
) -> list[Orders]:
    chain.update(round_, *subtotals)
    return chain.orders(cuts)


def _status(chain: Chain, _after: object) -> Status:
    return chain.status()


def _outcome(chain: Chain, *rows: list[Any]) -> Outcome:
    return Outcome(chain.record, [shard for crew in rows for shard in crew])
