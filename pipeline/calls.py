"""A round on a cluster, as calls from worker to worker.

A round is too short to go through the scheduler, which would add two waits to each. So the
scheduler sees one task for a block of rounds. That task's worker is the root of a tree of
processes: each gets one message with its branch's inputs, and answers with the branch's sum.
Parcels go straight to the group before. The work has threads of its own, which never wait for a
message: in Dask's, two chains could wait for each other.
"""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed import Worker, get_worker
from distributed.comm import CommClosedError
from distributed.protocol import pickle, to_serialize

from franchise.pipeline.groups import GroupRound, RoundInput, RoundOutput
from franchise.pipeline.pools import LostError
from franchise.pipeline.ring import Parcel
from franchise.pipeline.shards import even_cuts

LOOK_SECONDS = 0.5  # between looks at the workers during a wait
BRANCHES = 3  # of each process in the tree
HANDLER = "franchise_call"


class Member(NamedTuple):
    """Where a group is."""

    address: str
    key: Any


class _Request(NamedTuple):
    """A round of one group."""

    member: Member
    given: RoundInput
    before: Member  # to which its parcels go


@dataclass
class RemoteSweep:
    members: list[Member]  # in the shards' order; the first is on the worker that calls this

    def __call__(self, inputs: Sequence[RoundInput]) -> RoundOutput:
        worker: Any = get_worker()
        requests = list(map(_Request, self.members, inputs, [self.members[-1], *self.members]))
        output = self._watch(worker, worker.extensions[HANDLER].sweep(requests))
        return asyncio.run_coroutine_threadsafe(output, worker.loop.asyncio_loop).result()

    async def _watch(self, worker: Worker, sweep: Awaitable[RoundOutput]) -> RoundOutput:
        async def check_workers() -> None:
            if gone := dict(self.members).keys() - await worker.scheduler.ncores():
                raise LostError(f"the worker at {min(gone)} was lost")

        [output] = await _all_of([sweep], check_workers)
        return output


def answer_calls() -> None:
    """Make this task's worker answer calls."""
    worker = get_worker()
    worker.handlers[HANDLER] = worker.extensions.setdefault(HANDLER, _Node(worker)).answer


class _Node:
    """One process's part in the rounds of any chains. Only its event loop calls it."""

    def __init__(self, worker: Worker) -> None:
        self.worker, self.threads = worker, ThreadPoolExecutor(worker.state.nthreads)
        self.inboxes: defaultdict[Any, asyncio.Queue[Parcel]] = defaultdict(asyncio.Queue)

    async def answer(self, method: str, packed: bytes) -> Any:
        """Dask would log a loss as a fault of this worker's, so it goes back as a value."""
        try:
            return _pack(await getattr(self, method)(*pickle.loads(packed)))
        except LostError as error:
            return _pack(error)

    async def call(self, address: str, method: str, *arguments: Any) -> Any:
        value = pickle.loads(await self._send(address, method, arguments, reply=True))
        if isinstance(value, LostError):
            raise value
        return value

    async def _send(self, address: str, method: str, arguments: tuple, reply: bool) -> Any:
        try:
            send = getattr(self.worker.rpc(address), HANDLER)
            return await send(method=method, packed=_pack(arguments), reply=reply)
        except CommClosedError as error:
            raise LostError(f"the worker at {address} was lost") from error

    async def sweep(self, requests: list[_Request]) -> RoundOutput:
        """The first requests are this process's. The others go on, in a few branches."""
        by_process = itertools.groupby(requests, lambda request: request.member.address)
        own, *others = (list(same) for _, same in by_process)
        branches = [list(itertools.chain(*others[cut])) for cut in even_cuts(len(others), BRANCHES)]
        for key in [key for key in self.inboxes if key not in self.worker.data]:
            del self.inboxes[key]

        async def check_groups() -> None:  # the driver drops them when it gives up a round
            for request in own:
                self._group(request.member.key)

        calls = (self.call(branch[0].member.address, "sweep", branch) for branch in branches)
        return RoundOutput.join(await _all_of([*map(self._work, own), *calls], check_groups))

    async def deliver(self, key: Any, parcel: Parcel) -> None:
        self.inboxes[key].put_nowait(parcel)

    async def _work(self, request: _Request) -> RoundOutput:
        (_, key), given, before = request
        work, parcel = GroupRound(self._group(key), given), None
        while True:
            done = await asyncio.wrap_future(self.threads.submit(work.step, parcel))
            if isinstance(done, RoundOutput):
                return done
            if before.address == self.worker.address:
                await self.deliver(before.key, done)
            else:  # a reply would double the messages, and the root notices any loss
                await self._send(before.address, "deliver", (before.key, done), reply=False)
            parcel = await self.inboxes[key].get()

    def _group(self, key: Any) -> Any:
        if (group := self.worker.data.get(key)) is None:
            raise LostError(f"the worker at {self.worker.address} no longer has its shards")
        return group


async def _all_of(calls: Iterable[Awaitable[Any]], check: Callable[[], Awaitable[None]]) -> list:
    """Their values, with a `check` now and then. The first error cancels the rest."""
    tasks = list(map(asyncio.ensure_future, calls))
    try:
        everything = asyncio.gather(*tasks)
        everything.add_done_callback(lambda done: done.cancelled() or done.exception())
        while (await asyncio.wait([everything], timeout=LOOK_SECONDS))[1]:
            await check()
        return everything.result()
    finally:
        for task in tasks:
            task.cancel()


def _pack(value: Any) -> Any:
    """As one frame: Dask would make one of each array, and a message has hundreds."""
    return to_serialize(pickle.dumps(value))
