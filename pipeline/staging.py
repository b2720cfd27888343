"""Input that workers read for themselves, and that never passes through the driver."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dask.delayed import Delayed, delayed

from franchise.pipeline.errors import InputError, collected_warnings, located, warn
from franchise.pipeline.packing import kinds_in, retrieve, store
from franchise.pipeline.pools import Pool, Threads, iterate_tasks, log, retrying


class Deferred:
    """A value that is made where it is needed. A shard may be one."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def get(self) -> Any:
        return self._function(*self._arguments)

    def then(self, function: Callable[..., Any], *arguments: Any) -> "Deferred":
        """`function(the value, *arguments)`. One that is at hand is changed now, to send less."""
        if self._function is _same:
            return Deferred(_same, function(self.get(), *arguments))
        return Deferred(_after, self, function, *arguments)


class Scratch(NamedTuple):
    """Where a task leaves what a later one needs: a folder that all workers see, or memory."""

    folder: Path | None = None

    def put(self, value: Any) -> Deferred:
        if self.folder is None:
            return Deferred(_same, value)
        store(value, path := self.folder / uuid.uuid4().hex)
        return Deferred(retrieve, path, *kinds_in(value))


class Readers(NamedTuple):
    """The workers that may prepare a fit's shards."""

    pool: Pool | None = None
    scratch: Scratch = Scratch()

    @property
    def size(self) -> int:
        return max(self.pool.size, 1) if self.pool else 1

    def for_files(self, paths: Sequence[Path] | None, tell: bool = True) -> "Readers":
        """The driver steps in if the input is not in files, or workers see another file system.

        `paths` is empty for a Dask collection, which the workers compute in any case.
        """
        pool, folders = self.pool, list(filter(None, [self.scratch.folder]))
        if not (pool and pool.pinned):
            return Readers(pool)
        if paths is None:
            return HERE
        if unseen := retrying(pool, lambda: pool.unseen([*paths, *folders])):
            if tell:
                log.warning(f"{unseen}, so the input passes through this process.")
            return HERE if paths else Readers(pool)
        return self

    def spell(self, paths: Sequence[Path]) -> list[Path]:
        """As the workers need them: those of a cluster start in another folder."""
        return [path.absolute() if self.pool and self.pool.pinned else path for path in paths]

    def map(self, function: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
        """Call `function(scratch, *call)` for each call, and repeat its warnings here."""
        return self.apply(partial(function, self.scratch), calls)

    def apply(self, function: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
        """As `map`, for a function that leaves nothing behind."""
        pool = self.pool or Threads(1)
        return _repeating_warnings(iterate_tasks(pool, _call, (function, pool.pinned), calls))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return next(self.map(function, [arguments]))

    def read(
        self, function: Callable[..., Any], partitions: Sequence[Any], *more: Sequence[Any]
    ) -> Iterator[Any]:
        """`function(scratch, partition, *its more)` for each.

        Dask places those that it has to compute. Any of them may have no rows, and gives None.
        """
        calls = zip(partitions, *more, strict=True)
        if not isinstance(partitions[0], Delayed):
            return self.map(function, calls)
        pool = self.pool or Threads(1)
        task = partial(_in_partition, partial(function, self.scratch))
        call = delayed(partial(_call, (task, pool.pinned)))
        tasks = [call(number, *own) for number, own in enumerate(calls)]
        return _repeating_warnings(retrying(pool, lambda: pool.compute(tasks)))


HERE = Readers()  # this process alone


def open_shards(shards: Sequence[Any]) -> list[Any]:
    return [shard.get() if isinstance(shard, Deferred) else shard for shard in shards]


def _same(value: Any) -> Any:
    return value


def _after(first: Deferred, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(first.get(), *arguments)


def _call(common: tuple[Callable[..., Any], bool], *call: Any) -> tuple[Any, list[str]]:
    function, remote = common
    try:
        with collected_warnings() as messages:
            return function(*call), messages
    except InputError as error:
        if not remote:
            raise
        from distributed import get_worker

        raise InputError(f"{error} (on the worker at {get_worker().address})") from error


def _in_partition(function: Callable[..., Any], number: int, rows: Any, *more: Any) -> Any:
    rows = rows if hasattr(rows, "shape") else list(rows)
    with located(f"partition {number}"):
        return function(rows, *more) if getattr(rows, "shape", [rows])[0] else None


def _repeating_warnings(results: Iterable[tuple[Any, list[str]]]) -> Iterator[Any]:
    """Each once: every partition of one table may give the same."""
    given = set()
    for value, messages in results:
        for message in messages:
            if message not in given:
                given.add(message)
                warn(message)
        yield value
