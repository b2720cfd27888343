"""A pool on a `distributed` cluster, whose workers may come and go.

Dask cannot make up for a lost worker here: it would replay a chain from its start, or wait forever
for a pinned task. So every wait watches the workers, and a loss is raised for the caller to redo.
"""

import asyncio
import concurrent.futures
import contextlib
import importlib
import itertools
import os
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, utils
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from franchise.pipeline import stopping
from franchise.pipeline.blas import limit_blas
from franchise.pipeline.calls import LOOK_SECONDS, Member, RemoteSweep, answer_calls
from franchise.pipeline.errors import InputError, NoClusterError
from franchise.pipeline.files import stamp
from franchise.pipeline.groups import OutOfStepError
from franchise.pipeline.pools import Handle, LostError, log

ANSWER_SECONDS = 60  # for the scheduler to say who they are

_LOSSES = (
    asyncio.CancelledError,
    concurrent.futures.CancelledError,
    ClosedClientError,
    CommClosedError,
    KilledWorker,
    OutOfStepError,
)


class ClusterShare(NamedTuple):
    """A cluster's workers, or one of several equal shares of them."""

    client: Client
    size: int = 0  # the workers asked for, if known
    which: Callable[[], tuple[int, int]] = lambda: (0, 1)  # which, and of how many
    replace_lost: Callable[[], object] = lambda: None  # asks for workers in place of those lost


class Cluster:
    """The threads of a cluster's workers. Tasks are pinned, so that shards stay where they are."""

    pinned = True

    def __init__(self, share: ClusterShare, wait: float) -> None:
        self.share, self.client, self.wait = share, share.client, wait
        self.addresses: list[str] = []  # of each thread's worker
        self._unseen: dict[tuple[Path, ...], str | None] = {}
        self._token, self._numbers = uuid.uuid4().hex, itertools.count()
        self._identify = _identifier()
        self._version = self._identify()

    @property
    def size(self) -> int:
        return len(self.addresses)

    def refresh(self) -> None:
        threads, before = self._wait_for_workers(), self.addresses
        number, shares = self.share.which()
        names = sorted(threads)[number % len(threads) :: shares]
        self.addresses = [name for name in names for _ in range(threads[name])]
        if self.addresses != before:
            self._unseen.clear()
            try:
                self._prepare_workers()
            except BaseException:
                self.addresses = []
                raise

    def _wait_for_workers(self) -> dict[str, int]:
        began, told, waited = time.monotonic(), False, 0.0
        while True:
            self.share.replace_lost()
            if threads := self._threads_by_worker():
                return self._with_stragglers(threads) if waited else threads
            if (waited := time.monotonic() - began) > self.wait:
                raise NoClusterError(f"the cluster has had no workers for {self.wait:g} s")
            if waited > 5 and not told:
                told = True
                log.warning(f"Waiting for workers, for up to {self.wait:g} s.")
            stopping.check()
            time.sleep(LOOK_SECONDS if told else LOOK_SECONDS / 10)

    def _with_stragglers(self, threads: dict[str, int]) -> dict[str, int]:
        """Workers that start together come close together, and load the libraries at once."""
        deadline = time.monotonic() + LOOK_SECONDS
        while len(threads) < self.share.size and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS / 10)
            threads = self._threads_by_worker() or threads
        return threads

    def _threads_by_worker(self) -> dict[str, int]:
        try:
            return self.client.sync(self.client.scheduler.ncores, callback_timeout=ANSWER_SECONDS)
        except (OSError, AttributeError, RuntimeError) as error:  # a closed client has no scheduler
            raise NoClusterError("the Dask scheduler has stopped answering") from error

    def _prepare_workers(self) -> None:
        for address, version in self._on_each(self._identify).items():
            if version != self._version:
                raise InputError(
                    f"the worker at {address} has {version}, but this process has "
                    f"{self._version}; install the same on both"
                )
        self._on_each(_prepare_worker)

    def unseen(self, paths: Sequence[Path]) -> str | None:
        if (key := tuple(path.absolute() for path in paths)) not in self._unseen:
            here = _stamps(key)
            differences = (
                f"The worker at {address} cannot see {path}"
                for address, there in self._on_each(_stamps, key).items()
                for path, ours, theirs in zip(key, here, there, strict=True)
                if ours != theirs
            )
            self._unseen[key] = next(differences, None)
        return self._unseen[key]

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        return self.gather(self.client.compute(list(tasks)))

    def place(self, worker: int, value: Any) -> Handle:
        how: dict[str, Any] = {"workers": [self.addresses[worker]], "hash": False}
        try:
            return self._watch(lambda: self.client.scatter([value], asynchronous=True, **how))[0]
        except (KeyError, OSError) as error:  # the scheduler has lost it, or is about to
            raise LostError(f"the worker at {self.addresses[worker]} cannot be reached") from error

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        key = "franchise", self._token, next(self._numbers)  # a scheduler never forgets a name
        try:
            return self.client.submit(
                function, *arguments, workers=[self.addresses[worker]], key=key
            )
        except _LOSSES as error:
            raise LostError("a worker was lost") from error

    def connect(self, workers: Sequence[int], groups: Sequence[Handle]) -> Handle:
        pairs = list(zip(workers, groups, strict=True))
        sweep = RemoteSweep([Member(self.addresses[worker], group.key) for worker, group in pairs])
        ready = [self.submit(worker, id, group) for worker, group in pairs]
        return self.submit(workers[0], _first, sweep, *ready)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        try:
            return self._watch(lambda: self.client.gather(list(handles), asynchronous=True))
        except BaseException:  # or tasks pinned to a lost worker would wait forever
            with contextlib.suppress(Exception):
                self._start(lambda: self.client.cancel(list(handles), asynchronous=True))
            raise

    def _on_each(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """As tasks: `Client.run` would hold up a worker's heartbeat while it imports."""
        first = {address: worker for worker, address in enumerate(self.addresses)}
        found = self.gather([self.submit(w, function, *arguments) for w in first.values()])
        return dict(zip(first, found, strict=True))

    def _start(self, call: Callable[[], Awaitable[Any]]) -> concurrent.futures.Future:
        async def start() -> Any:
            return await call()

        loop: Any = self.client.loop
        return asyncio.run_coroutine_threadsafe(start(), loop.asyncio_loop)

    def _watch(self, call: Callable[[], Awaitable[Any]]) -> Any:
        pending = self._start(call)
        try:
            while not concurrent.futures.wait([pending], LOOK_SECONDS).done:
                self._check_workers()
            return pending.result()
        except _LOSSES as error:
            self._check_workers()
            raise LostError(f"a worker's state was lost ({type(error).__name__})") from error
        except OSError:  # as when a worker dies while it is sent something
            time.sleep(LOOK_SECONDS)
            self._check_workers()
            raise

    def _check_workers(self) -> None:
        if gone := sorted(set(self.addresses) - self._threads_by_worker().keys()):
            raise LostError(f"the worker at {gone[0]} was lost")


def _identifier() -> Callable[[], str]:
    """A nested function is sent whole, so it runs on a worker with any franchise, or none."""

    def identify() -> str:
        import hashlib
        import importlib
        import pathlib

        try:
            packages = [
                importlib.import_module(f"franchise{n}") for n in ("", ".models", ".pipeline")
            ]
        except ImportError:
            return "no franchise"
        files = [file for p in packages for file in pathlib.Path(p.__path__[0]).rglob("*.py")]
        sources = sorted({file.read_bytes().replace(b"\r", b"") for file in files})
        build = hashlib.sha256(b"".join(sources)).hexdigest()[:8]
        return f"franchise {packages[0].__version__} (build {build})"

    return identify


def _prepare_worker() -> None:
    for library in ("numba", "xarray"):  # or each worker would load them in turn, as work is sent
        importlib.import_module(library)
    importlib.import_module("scipy.linalg")  # which brings a BLAS of its own
    limit_blas("worker")
    answer_calls()


def _first(value: Any, *_after: object) -> Any:
    return value


def _stamps(paths: Sequence[Path]) -> list[object]:
    """A folder must only be there: the paths that are asked about have unique names."""
    return [stamp(path) if path.is_file() else path.is_dir() for path in paths]


def _after_fork() -> None:
    """The one thread on which Dask unpacks large messages is not in a forked child."""
    utils._offload_executor = concurrent.futures.ThreadPoolExecutor(1, "Dask-Offload")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
