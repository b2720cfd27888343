"""A pool on a `distributed` cluster, whose workers may come and go.

Dask cannot make up for a lost worker here: it would replay a chain from its start, or wait forever
for a pinned task. So every wait watches the workers, and a loss is raised for the caller to redo.
A worker that is frozen, short of memory or of another build is left out, and counts as lost.
"""

import asyncio
import concurrent.futures
import contextlib
import importlib
import itertools
import os
import time
import uuid
import weakref
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, utils
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from franchise.pipeline import stopping
from franchise.pipeline.blas import limit_blas
from franchise.pipeline.calls import LOOK_SECONDS, Member, RemoteSweep, answer_calls
from franchise.pipeline.errors import ClusterError, InputError, NoClusterError
from franchise.pipeline.files import stamp
from franchise.pipeline.groups import OutOfStepError
from franchise.pipeline.health import LIBRARY_BYTES, Health, shortage
from franchise.pipeline.pools import Handle, LostError, log

ANSWER_SECONDS = 50  # for the scheduler to say who they are
MOST_KILLS = 2  # of workers whose memory limit is too low for any fit

_LOSSES = (
    asyncio.CancelledError,
    concurrent.futures.CancelledError,
    ClosedClientError,
    CommClosedError,
    KilledWorker,
    OutOfStepError,
)
_HEALTH: weakref.WeakKeyDictionary[Client, Health] = weakref.WeakKeyDictionary()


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
        self._identify = build_identifier()
        self._version = self._identify()
        self._health = _HEALTH.setdefault(self.client, Health())
        self._scheduler = getattr(self.client.scheduler, "address", "its address")
        self._handles: weakref.WeakSet[Handle] = weakref.WeakSet()
        self._prepared: set[str] = set()
        self._foreign: dict[str, str] = {}  # a clause on each worker of another build
        self._short: dict[str, str] = {}  # and on each that lacks memory
        self._limits: dict[str, float] = {}  # of memory, which outlast the workers
        self._told: set[str] = set()
        self._kills, self._begun = 0, False

    @property
    def size(self) -> int:
        return len(self.addresses)

    def refresh(self) -> None:
        while True:
            threads, before = self._wait_for_workers(), self.addresses
            number, shares = self.share.which()
            names = sorted(threads)[number % len(threads) :: shares]
            self.addresses = [name for name in names for _ in range(threads[name])]
            if self.addresses != before:
                self._unseen.clear()
            if self._prepared.issuperset(names) or self._prepare_workers():
                return self._tell_of(self._left_out())

    def _wait_for_workers(self) -> dict[str, int]:
        began, told, waited = time.monotonic(), False, 0.0
        while True:
            self.share.replace_lost()
            if threads := self._usable(listed := self._listed()):
                return self._with_stragglers(threads) if waited else threads
            self._refuse_all(listed)
            self._tell_of(self._left_out())
            if (waited := time.monotonic() - began) > self.wait:
                raise NoClusterError(f"the cluster has had no workers for {self.wait:g} s")
            if waited > 5 and not told:
                told = True
                log.warning(f"Waiting for workers, for up to {self.wait:g} s.")
            stopping.check()
            time.sleep(LOOK_SECONDS if told else LOOK_SECONDS / 10)

    def _refuse_all(self, listed: Mapping[str, int]) -> None:
        """No listed worker is of use. Raise if waiting would not help."""
        if short := sorted(listed.keys() & self._short):
            raise ClusterError(self._short[short[0]])
        if not self._begun and (foreign := sorted(listed.keys() & self._foreign)):
            raise InputError(f"{self._foreign[foreign[0]]}; install the same on both")

    def _left_out(self) -> dict[str, str]:
        return self._foreign | self._short | self._health.frozen()

    def _usable(self, listed: Mapping[str, int]) -> dict[str, int]:
        left_out = self._left_out()
        return {address: size for address, size in listed.items() if address not in left_out}

    def _tell_of(self, left_out: Mapping[str, str]) -> None:
        for address in sorted(left_out.keys() - self._told):
            log.warning(f"Going on without a worker: {left_out[address]}.")
        self._told = set(left_out)

    def _with_stragglers(self, threads: dict[str, int]) -> dict[str, int]:
        """Workers that start together come close together, and load the libraries at once."""
        deadline = time.monotonic() + LOOK_SECONDS
        while len(threads) < self.share.size and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS / 10)
            threads = self._usable(self._listed()) or threads
        return threads

    def _listed(self) -> dict[str, int]:
        """The threads of each worker that the scheduler knows."""
        listed = self._ask("ncores")
        if self._health.due(listed):
            self._health.note(self._ask("identity")["workers"])
        self._foreign = _among(listed, self._foreign)
        self._short = _among(listed, self._health.paused() | self._short)
        self._limits |= self._health.limits()
        return listed

    def _ask(self, question: str) -> Any:
        deadline = time.monotonic() + ANSWER_SECONDS

        def check() -> None:
            if time.monotonic() > deadline:
                raise TimeoutError

        try:
            return self._wait(lambda: getattr(self.client.scheduler, question)(), check)
        except (OSError, AttributeError, RuntimeError, *_LOSSES) as error:  # a closed client's too
            raise NoClusterError(
                f"the Dask scheduler at {self._scheduler} has stopped answering"
            ) from error

    def _prepare_workers(self) -> bool:
        """Whether all are of this build, and now ready."""
        versions = self._on_each(self._identify)
        if foreign := {a: version for a, version in versions.items() if version != self._version}:
            self._foreign |= {
                a: f"the worker at {a} has {version}, but this process has {self._version}"
                for a, version in foreign.items()
            }
            return False
        self._on_each(_prepare_worker)
        self._prepared, self._begun = set(versions), True
        return True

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
        with self._losing():
            handles = self.client.compute(list(tasks), workers=sorted(set(self.addresses)))
        return self.gather(handles)

    def place(self, worker: int, value: Any) -> Handle:
        how: dict[str, Any] = {"workers": [self.addresses[worker]], "hash": False}
        while True:
            try:
                return self._watch(lambda: self.client.scatter([value], asynchronous=True, **how))[
                    0
                ]
            except (KeyError, OSError) as error:
                if "No valid workers" in str(error):  # it is paused, which may pass
                    continue
                raise LostError(f"the worker at {how['workers'][0]} cannot be reached") from error

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        key = "franchise", self._token, next(self._numbers)  # a scheduler never forgets a name
        with self._losing():
            handle = self.client.submit(
                function, *arguments, workers=[self.addresses[worker]], key=key
            )
        self._handles.add(handle)
        return handle

    def connect(self, workers: Sequence[int], groups: Sequence[Handle]) -> Handle:
        pairs = list(zip(workers, groups, strict=True))
        sweep = RemoteSweep([Member(self.addresses[worker], group.key) for worker, group in pairs])
        ready = [self.submit(worker, id, group) for worker, group in pairs]
        return self.submit(workers[0], _first, sweep, *ready)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        try:
            return self._watch(lambda: self.client.gather(list(handles), asynchronous=True))
        except BaseException:
            # Or tasks pinned to a lost worker would wait forever, and so would the rounds of the
            # others. `Client.cancel` breaks the connection if a task depends on another of them.
            for handle in [*handles, *self._handles]:
                with contextlib.suppress(RuntimeError):  # the client's loop has ended
                    handle.release()
            self._prepared.clear()  # a new worker may take a lost one's address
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

    def _wait(self, call: Callable[[], Awaitable[Any]], check: Callable[[], None]) -> Any:
        pending = self._start(call)
        while not concurrent.futures.wait([pending], LOOK_SECONDS).done:
            stopping.check_overdue()
            check()
        return pending.result()

    def _watch(self, call: Callable[[], Awaitable[Any]]) -> Any:
        with self._losing():
            return self._wait(call, self._check_workers)

    @contextlib.contextmanager
    def _losing(self) -> Iterator[None]:
        """Within, whatever Dask raises over a lost worker or scheduler is given its cause."""
        try:
            yield
        except _LOSSES as error:
            self._check_workers()
            if isinstance(error, OutOfStepError):  # as is a state that was spilled while in use
                self._short = self._health.spilling() | self._short
                self._check_workers()
            raise LostError(f"a worker's state was lost ({type(error).__name__})") from error
        except OSError as error:  # as when a worker dies or freezes while it is sent something
            time.sleep(LOOK_SECONDS)
            self._check_workers()
            if late := self._health.late().intersection(self.addresses):
                raise LostError(f"the worker at {min(late)} cannot be reached") from error
            raise
        except Exception as error:
            if self.client.status == "running" or isinstance(error, ClusterError):
                raise
            raise LostError("the connection to the scheduler was lost") from error

    def _check_workers(self) -> None:
        listed, left_out = self._listed(), self._left_out()
        for address in sorted(set(self.addresses)):
            if address in self._short:
                self._refuse_all({} if self._usable(listed) else listed)
            if address in left_out:
                self._told.add(address)
                raise LostError(left_out[address])
            if address not in listed:
                self._check_limit(address)
                raise LostError(f"the worker at {address} was lost")

    def _check_limit(self, lost: str) -> None:
        """A nanny kills a worker that outgrows its limit, and starts the like of it for ever."""
        if (limit := self._limits.get(lost, LIBRARY_BYTES)) < LIBRARY_BYTES:
            self._kills += 1
            if self._kills >= MOST_KILLS:
                raise ClusterError(f"the worker at {lost} was lost, {shortage(limit)}")


def _among(listed: Mapping[str, int], clauses: Mapping[str, str]) -> dict[str, str]:
    return {address: clause for address, clause in clauses.items() if address in listed}


def build_identifier() -> Callable[[], str]:
    """A nested function is sent whole, so it runs on a worker with any franchise, or none."""

    def identify() -> str:
        import hashlib
        import importlib
        import pathlib

        try:
            packages = [
                importlib.import_module(f"franchise{n}") for n in ("", ".models", ".pipeline")
            ]
        except Exception:
            return "no franchise that it can import"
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
