"""The driver's view of one chain: the tasks that start, advance, save and finish it."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from franchise.pipeline.chain import Chain, Crew, Orders, Report, Status, Stream, check_round
from franchise.pipeline.checkpoints import Snapshot
from franchise.pipeline.pools import Handle, Pool
from franchise.pipeline.protocol import Model, Plan
from franchise.pipeline.record import Record


class Outcome(NamedTuple):
    """One chain of one part."""

    record: Record
    rows: list[Any]  # what `finish` gave for each shard


class Posting(NamedTuple):
    """A run of shards on a worker."""

    worker: int
    numbers: range
    data: Handle


class Run:
    """A chain, which lives on the worker of its first crew."""

    def __init__(
        self,
        pool: Pool,
        model: Model,
        stream: Stream,
        plan: Plan,
        postings: Sequence[Posting],
        snapshot: Snapshot | None,
        seconds: float,
    ) -> None:
        """`seconds` is how long a block of sweeps should take."""
        self.pool, self.stream, self.rounds = pool, stream, model.rounds
        self.workers, self.cuts = [p.worker for p in postings], [p.numbers for p in postings]
        self.home, self.block, self.seconds = self.workers[0], 1, seconds
        self.sweeps = self.saved = self.first = snapshot.sweeps if snapshot else 0
        if snapshot:
            saved = snapshot.load_chain(pool, self.home)
            self.chain = pool.submit(self.home, Chain.restore, model, stream, plan, saved)
        else:
            self.chain = pool.submit(self.home, Chain.start, model, stream, plan)
        self.crews = []
        for worker, numbers, data in postings:
            states = snapshot.load_shards(pool, worker, numbers) if snapshot else []
            self.crews.append(
                pool.submit(worker, _muster, model, stream, numbers, self._round, data, *states)
            )

    @property
    def _round(self) -> int:
        return self.sweeps * self.rounds

    def advance(self, goal: int) -> Handle:
        """Submit a block of sweeps toward the goal. The handle gives the status after them."""
        if len(self.crews) == 1:
            return self._at_home(_advance_alone, self.crews[0], self.sweeps, goal, self.seconds)
        orders = self._at_home(Chain.orders, self.cuts[1:])
        for round_ in range(self._round, min(self.sweeps + self.block, goal) * self.rounds):
            orders = self._at_home(_update, round_, self.cuts[1:], *self._send(Crew.sweep, orders))
        return self._at_home(_status, orders)

    def note(self, sweeps: int, seconds: float) -> None:
        """Size the next block by the pace of the last."""
        pace = max(seconds, 1e-9) / (sweeps - self.sweeps)
        self.sweeps, self.block = sweeps, max(min(int(self.seconds / pace), 4 * self.block), 1)

    def states(self) -> dict[range | None, tuple[int, Handle]]:
        """Where each run of shards' states is, and under None the chain's."""
        held: dict[range | None, tuple[int, Handle]] = {
            numbers: (worker, self.pool.submit(worker, Crew.saved, crew, self._round))
            for numbers, worker, crew in zip(self.cuts, self.workers, self.crews, strict=True)
        }
        return held | {None: (self.home, self._at_home(Chain.saved, self._round))}

    def finish(self) -> Handle:
        orders = self._at_home(Chain.orders, self.cuts[1:])
        return self._at_home(_outcome, self._round, *self._send(Crew.finish, orders))

    def _at_home(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self.pool.submit(self.home, function, self.chain, *arguments)

    def _send(self, method: Callable[..., Any], orders: Handle) -> list[Handle]:
        """One task for each crew. Those away from home are sent only their own `orders`."""
        submit, away = self.pool.submit, range(len(self.crews) - 1)
        pieces = [submit(self.home, _piece, orders, i) for i in away] if away[1:] else [orders]
        others = zip(self.workers[1:], self.crews[1:], pieces, strict=False)
        sent = [submit(worker, _obey, method, crew, piece) for worker, crew, piece in others]
        return [self._at_home(_obey_at_home, method, self.crews[0], *pieces), *sent]


def _muster(
    model: Model, stream: Stream, numbers: range, round_: int, data: Sequence[Any], *saved: dict
) -> Crew:
    states = {number: state for file in saved for number, state in file.items()}
    return Crew(model, stream, numbers, data, list(map(states.get, numbers)), round_)


def _advance_alone(chain: Chain, crew: Crew, sweeps: int, goal: int, seconds: float) -> Status:
    """Stop by the clock, so that a fast worker does not wait for a slow one."""
    deadline, rounds = time.monotonic() + seconds, chain.model.rounds
    for round_ in range(sweeps * rounds, goal * rounds):
        chain.update(round_, crew.sweep(*chain.orders([crew.numbers])))
        if chain.round % rounds == 0 and time.monotonic() > deadline:
            break
    return chain.status()


def _piece(orders: list[Orders], index: int) -> list[Orders]:
    return [orders[index]]


def _obey(method: Callable[..., Any], crew: Crew, orders: list[Orders]) -> Any:
    return method(crew, *orders)


def _obey_at_home(chain: Chain, method: Callable[..., Any], crew: Crew, *_after: object) -> Any:
    """After the others' orders are cut, or they would wait for this crew's work."""
    return method(crew, *chain.orders([crew.numbers]))


def _update(chain: Chain, round_: int, cuts: list[range], *reports: Report) -> list[Orders]:
    chain.update(round_, *reports)
    return chain.orders(cuts)


def _status(chain: Chain, _after: object) -> Status:
    return chain.status()


def _outcome(chain: Chain, round_: int, *rows: list[Any]) -> Outcome:
    check_round(chain.round, round_)
    return Outcome(chain.record, [shard for crew in rows for shard in crew])
