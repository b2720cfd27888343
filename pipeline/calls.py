"""Calls from a task straight to values that other workers of a cluster hold.

A round is too short to go through the scheduler, which would add two waits to each. So the
scheduler sees one task for a block of rounds, and that task calls the others over the workers' own
connections. The calls have threads of their own: in Dask's, two chains could wait for each other.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from distributed import Worker, get_worker
from distributed.protocol import to_serialize

from franchise.pipeline.pools import Call, LostError

LOOK_SECONDS = 0.5  # between looks at the workers during a wait


class _Reply(NamedTuple):
    value: Any  # Dask would take a bare list or dict apart


def answer_calls() -> None:
    """Make this task's worker answer calls."""
    worker = get_worker()
    threads = ThreadPoolExecutor(worker.state.nthreads)

    async def answer(key: Any, call: Any) -> Any:
        if (value := worker.data.get(key)) is None:
            raise LostError(f"the worker at {worker.address} no longer has its shards")
        return to_serialize(_Reply(await asyncio.wrap_future(threads.submit(call, value))))

    worker.handlers.setdefault("franchise_call", answer)


@dataclass
class RemoteCalls:
    members: list[tuple[str, Any]]  # each value's worker and key

    def __call__(self, calls: Sequence[Call]) -> list[Any]:
        worker: Any = get_worker()
        replies = self._call_all(worker, calls)
        return asyncio.run_coroutine_threadsafe(replies, worker.loop.asyncio_loop).result()

    async def _call_all(self, worker: Worker, calls: Sequence[Call]) -> list[Any]:
        pairs = zip(self.members, calls, strict=True)
        replies = [asyncio.ensure_future(_call(worker, *member, call)) for member, call in pairs]
        try:
            while (await asyncio.wait(replies, timeout=LOOK_SECONDS))[1]:
                if gone := dict(self.members).keys() - await worker.scheduler.ncores():
                    raise LostError(f"the worker at {min(gone)} was lost")
            return await asyncio.gather(*replies)
        finally:
            for reply in replies:
                reply.cancel()


async def _call(worker: Worker, address: str, key: Any, call: Call) -> Any:
    if address == worker.address:
        return (await worker.handlers["franchise_call"](key, call)).data.value
    return (await worker.rpc(address).franchise_call(key=key, call=to_serialize(call))).value
