"""Where tasks run: what any pool of workers does, and the one on Dask's threaded scheduler."""

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import dask.threaded
from dask.task_spec import Task, TaskRef

from franchise.pipeline import stopping
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.errors import ClusterError
from franchise.pipeline.groups import GroupRound, RoundInput, RoundOutput, ShardGroup
from franchise.pipeline.protocol import Passing

MOST_LOSSES = 30  # in a row, with nothing gained between them

Handle = Any  # stands for a value that a worker holds, or will
Value = TypeVar("Value")

log = logging.getLogger("franchise")


class LostError(RuntimeError):
    """A worker went away with its values. No handle can be trusted any more."""


class Pool(Protocol):
    pinned: bool  # if not, any worker can take any task, and workers' numbers are ignored

    @property
    def size(self) -> int:
        """The number of tasks that can run at once. Workers are numbered below it."""

    @property
    def addresses(self) -> Sequence[str]:
        """Each worker's. Workers keep their numbers for as long as these stay the same."""

    def refresh(self) -> None:
        """Bring the addresses up to date, and wait if there would be none."""

    def unseen(self, paths: Sequence[Path]) -> str | None:
        """A sentence on the first of these files that is not the same to some worker as here."""

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        """The values of Dask's delayed calls, which it places as it likes."""

    def place(self, worker: int, value: Any) -> Handle:
        """Send a value to a worker."""

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Call a function on a worker. An argument may be a handle, but may not hold one."""

    def connect(self, workers: Sequence[int], groups: Sequence[Handle]) -> Handle:
        """A `Sweep` of groups that stay where they are, for tasks on the first worker.

        The groups' handles must be kept for as long as it is used.
        """

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        """Wait for values, and bring them here."""


class _Pending:
    """A call that the threaded scheduler has yet to make, and afterwards its value."""

    def __init__(self, key: str, function: Callable[..., Any], arguments: tuple) -> None:
        self.key = key
        self.call: tuple[Callable[..., Any], tuple] | None = function, arguments
        self.value: Any = None

    def run(self, *_: None) -> None:
        assert self.call is not None
        (function, arguments), self.call = self.call, None
        self.value = function(*(a.value if isinstance(a, _Pending) else a for a in arguments))


class Threads:
    """Threads of this process. Kernels release the GIL, and nothing is copied."""

    pinned = False
    addresses = ()

    def __init__(self, size: int) -> None:
        self.size = size
        self._graph: dict[str, Any] = {}
        self._numbers = itertools.count()
        self._threads = ThreadPoolExecutor(size)  # Dask's own would be dead in a forked child
        self._helpers = ThreadPoolExecutor(size)  # for `connect`, whose tasks wait meanwhile

    def refresh(self) -> None:
        self._graph = {}  # of an attempt that failed before it gathered

    def unseen(self, paths: Sequence[Path]) -> None:
        return None

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        return list(dask.compute(*tasks, scheduler="threads", pool=self._threads))

    def place(self, worker: int, value: Any) -> Handle:
        return self.submit(worker, lambda: value)

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        pending = _Pending(f"task-{next(self._numbers)}", function, arguments)
        waits = [TaskRef(a.key) for a in arguments if isinstance(a, _Pending) and a.call]
        self._graph[pending.key] = Task(pending.key, _run_once, [pending], *waits)
        return pending

    def connect(self, workers: Sequence[int], groups: Sequence[Handle]) -> Handle:
        return self.submit(0, lambda *held: partial(self._sweep, held), *groups)

    def _sweep(self, groups: Sequence[ShardGroup], inputs: Sequence[RoundInput]) -> RoundOutput:
        """A group's step follows its own last one, and takes the parcel of the next group's."""
        size, graph = len(groups), dict[Any, Task]()
        last = size if isinstance(groups[0].model, Passing) else 0
        for i, work in enumerate(map(GroupRound, groups, inputs)):
            graph["step", i, 0] = Task(("step", i, 0), partial(work.step, None))
            for step in range(1, last + 1):
                before = (TaskRef(("step", j % size, step - 1)) for j in (i + 1, i))
                graph["step", i, step] = Task(("step", i, step), partial(_step, work), *before)
        ends = [("step", i, last) for i in range(size)]
        return RoundOutput.join(dask.threaded.get(graph, ends, pool=self._helpers))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        graph, self._graph = self._graph, {}
        with one_blas_thread():
            dask.threaded.get(graph, list(graph), pool=self._threads)
        return [handle.value for handle in handles]


def _step(work: GroupRound, parcel: Any, _after: object) -> Any:
    return work.step(parcel)


def _run_once(box: list[_Pending], *_: None) -> None:
    """Empty the box, so that the graph does not keep every round's values alive."""
    box.pop().run()


def retrying(pool: Pool, work: Callable[[], Value]) -> Value:
    """Do work on the present workers, and again on those that are left whenever one is lost."""
    last = ""
    for _ in range(MOST_LOSSES):
        stopping.check()
        try:
            pool.refresh()
            return work()
        except LostError as error:
            last = str(error)
            log.warning(f"Redoing some work: {last}.")
            time.sleep(0.5)  # for the scheduler to hear of it too
    raise ClusterError(
        f"workers were lost {MOST_LOSSES} times in a row ({last}); "
        "see whether they have enough memory"
    )


def map_tasks(
    pool: Pool, function: Callable[..., Any], common: Any, calls: Sequence[tuple]
) -> list[Any]:
    """Call `function(common, *call)` for each call. `common` goes to each worker once."""

    def attempt() -> list[Any]:
        copies = [pool.place(worker, common) for worker in range(min(pool.size, len(calls)))]
        handles = [
            pool.submit(worker, _call, function, copies[worker], pool.place(worker, call))
            for worker, call in zip(itertools.cycle(range(pool.size)), calls)
        ]
        return pool.gather(handles)

    return retrying(pool, attempt)


def iterate_tasks(
    pool: Pool, function: Callable[..., Any], common: Any, calls: Iterable[tuple]
) -> Iterator[Any]:
    """As `map_tasks`, but only a few calls and their values are held at a time."""
    calls = iter(calls)
    while batch := list(itertools.islice(calls, 4 * max(pool.size, 1))):
        yield from map_tasks(pool, function, common, batch)


def _call(function: Callable[..., Any], common: Any, call: tuple) -> Any:
    return function(common, *call)
