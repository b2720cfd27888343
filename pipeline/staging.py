"""Input that workers read for themselves, and that never passes through the driver."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from franchise.pipeline.errors import collected_warnings, warn
from franchise.pipeline.packing import retrieve, store
from franchise.pipeline.pools import Pool, Threads, iterate_tasks, retrying


class Deferred:
    """A value that is made where it is needed. A shard may be one."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def get(self) -> Any:
        return self._function(*self._arguments)


class Scratch(NamedTuple):
    """Where a task leaves what a later one needs: a folder that all workers see, or memory."""

    folder: Path | None = None

    def put(self, value: Any) -> Deferred:
        if self.folder is None:
            return Deferred(_same, value)
        store(value, path := self.folder / uuid.uuid4().hex)
        return Deferred(retrieve, path)


class Readers(NamedTuple):
    """The workers that may prepare a fit's shards."""

    pool: Pool | None = None
    scratch: Scratch = Scratch()

    def for_files(self, paths: Sequence[Path] | None) -> "Readers":
        """The driver steps in if the input is not in files, or workers see another file system."""
        pool, folders = self.pool, list(filter(None, [self.scratch.folder]))
        if not (pool and pool.pinned):
            return Readers(pool)
        if paths and retrying(pool, lambda: pool.sees([*paths, *folders])):
            return self
        return Readers()

    def spell(self, paths: Sequence[Path]) -> list[Path]:
        """As the workers need them: those of a cluster start in another folder."""
        return [path.absolute() if self.pool and self.pool.pinned else path for path in paths]

    def map(self, function: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
        """Call `function(scratch, *call)` for each call, and repeat its warnings here."""
        common = function, self.scratch
        for value, messages in iterate_tasks(self.pool or Threads(1), _call, common, calls):
            for message in messages:
                warn(message)
            yield value


def open_shards(shards: Sequence[Any]) -> list[Any]:
    return [shard.get() if isinstance(shard, Deferred) else shard for shard in shards]


def _same(value: Any) -> Any:
    return value


def _call(common: tuple[Callable[..., Any], Scratch], *call: Any) -> tuple[Any, list[str]]:
    function, scratch = common
    with collected_warnings() as messages:
        return function(scratch, *call), messages
