"""Where tasks run: Dask's threaded scheduler, or the workers of a `distributed` cluster."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import dask.threaded
from dask.task_spec import Task, TaskRef
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from distributed import Client

Handle = Any  # stands for a value that a worker holds, or will


class Pool(Protocol):
    pinned: bool  # if not, any worker can take any task, and workers' numbers are ignored

    @property
    def size(self) -> int:
        """The number of tasks that can run at once. Workers are numbered below it."""

    def place(self, worker: int, value: Any) -> Handle:
        """Send a value to a worker."""

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Call a function on a worker. An argument may be a handle, but may not hold one."""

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

    def __init__(self, size: int) -> None:
        self.size = size
        self._graph: dict[str, Any] = {}
        self._numbers = itertools.count()

    def place(self, worker: int, value: Any) -> Handle:
        return self.submit(worker, lambda: value)

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        pending = _Pending(f"task-{next(self._numbers)}", function, arguments)
        waits = [TaskRef(a.key) for a in arguments if isinstance(a, _Pending) and a.call]
        self._graph[pending.key] = Task(pending.key, _run_once, [pending], *waits)
        return pending

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        graph, self._graph = self._graph, {}
        with one_blas_thread():
            dask.threaded.get(graph, list(graph), num_workers=self.size)
        return [handle.value for handle in handles]


def _run_once(box: list[_Pending], *_: None) -> None:
    """Empty the box, so that the graph does not keep every round's values alive."""
    box.pop().run()


class Cluster:
    """The threads of a cluster's workers. Tasks are pinned, so that shards stay where they are."""

    pinned = True

    def __init__(self, client: "Client") -> None:
        self.client = client
        threads = sorted(client.nthreads().items())
        self.addresses = [address for address, count in threads for _ in range(count)]
        self.size = len(self.addresses)
        client.run(_keep_one_blas_thread, workers=[address for address, _ in threads])

    def place(self, worker: int, value: Any) -> Handle:
        return self.client.scatter([value], workers=[self.addresses[worker]], hash=False)[0]

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        workers = [self.addresses[worker]]
        return self.client.submit(function, *arguments, workers=workers, pure=False)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return self.client.gather(list(handles))


def one_blas_thread() -> Any:
    """BLAS's own threads would fight the workers for cores, and can change a sum's order."""
    return ThreadpoolController().limit(limits=1)


def _keep_one_blas_thread() -> None:
    one_blas_thread()


def map_tasks(
    pool: Pool, function: Callable[..., Any], common: Any, calls: Sequence[tuple]
) -> list[Any]:
    """Call `function(common, *call)` for each call. `common` goes to each worker once."""
    copies = [pool.place(worker, common) for worker in range(min(pool.size, len(calls)))]
    handles = []
    for worker, call in zip(itertools.cycle(range(pool.size)), calls):
        handles.append(
            pool.submit(worker, _call, function, copies[worker], pool.place(worker, call))
        )
    return pool.gather(handles)


def iterate_tasks(
    pool: Pool, function: Callable[..., Any], common: Any, calls: Iterable[tuple]
) -> Iterator[Any]:
    """As `map_tasks`, but only a few calls and their values are held at a time."""
    calls = iter(calls)
    while wave := list(itertools.islice(calls, 4 * pool.size)):
        yield from map_tasks(pool, function, common, wave)


def _call(function: Callable[..., Any], common: Any, call: tuple) -> Any:
    return function(common, *call)
