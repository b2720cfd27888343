"""Keeping up the number of workers, as processes here or as a batch scheduler's jobs."""

import contextlib
import itertools
import os
import shlex
import subprocess
import threading
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil
from distributed import Scheduler
from distributed.diagnostics.plugin import SchedulerPlugin

from franchise._clusters.commands import quote_log
from franchise._clusters.profile import ATTEMPTS, Profile
from franchise._clusters.schedulers import SCHEDULERS
from franchise.pipeline import stopping
from franchise.pipeline.errors import InputError, NoClusterError
from franchise.pipeline.files import writing
from franchise.pipeline.pools import log

SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 30.0  # seconds between looks at workers that are missing
ENVIRONMENT = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}


class NoWorkerError(NoClusterError):
    """Every worker ended before it connected."""


class Launcher(Protocol):
    def start(self, name: str, log: Path) -> str:
        """Ask for a worker, and give its id. A refusal is an `InputError`."""

    def ended(self, ids: Sequence[str]) -> dict[str, str | None]:
        """Those that have ended, or that will never start, with the scheduler's reason for that."""

    def end(self, ids: Sequence[str]) -> None: ...

    def frozen(self) -> int:
        """How many are known to be stopped. They may yet wake."""
        return 0


class Processes(Launcher):
    def __init__(self, command: list[str]) -> None:
        self.command, self.living = command, dict[str, subprocess.Popen]()

    def start(self, name: str, log: Path) -> str:
        try:
            with log.open("wb") as output:
                self.living[name] = subprocess.Popen(
                    [*self.command, "--name", name],
                    env=os.environ | ENVIRONMENT,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        return name

    def ended(self, ids: Sequence[str]) -> dict[str, str | None]:
        return {name: None for name in ids if self.living[name].poll() is not None}

    def end(self, ids: Sequence[str]) -> None:
        for name in ids:
            self.living[name].kill()
        for name in ids:
            self.living.pop(name).wait()

    def frozen(self) -> int:
        alive = [process.pid for process in self.living.values() if process.poll() is None]
        return sum(psutil.Process(pid).status() == psutil.STATUS_STOPPED for pid in alive)


class Jobs(Launcher):
    def __init__(self, profile: Profile, command: list[str]) -> None:
        self.profile, self.command = profile, command
        self.scheduler = SCHEDULERS[profile.scheduler]

    def start(self, name: str, log: Path) -> str:
        with writing(script := log.with_suffix(".sh")):
            script.write_bytes(os.fsencode(self._script(name, log)))
        return self.scheduler.submit(script)

    def ended(self, ids: Sequence[str]) -> dict[str, str | None]:
        held = self.scheduler.look(ids)
        faults = {job: found.fault for job, found in held.items() if found.fault}
        return {job: faults.get(job) for job in ids if job in faults or job not in held}

    def end(self, ids: Sequence[str]) -> None:
        self.scheduler.cancel(ids)

    def _script(self, name: str, log: Path) -> str:
        profile, cores = self.profile, self.profile.worker.cores
        own = self.scheduler.request(profile, profile.worker, "franchise-worker", log.name)
        threads = f'"${{NSLOTS:-{cores}}}"' if profile.scheduler == "sge" else cores
        lines = [
            "#!/usr/bin/env bash",
            *self.scheduler.header(profile, own),
            f"exec >>{shlex.quote(str(log))} 2>&1 || exit 1",
            'echo "Started on $HOSTNAME."',
            f"cd {shlex.quote(str(Path.cwd()))}",
            *(f"export {key}={value}" for key, value in ENVIRONMENT.items()),
            *profile.prologue,
            f"{shlex.join(self.command)} --name {name} --nthreads {threads} &",
            "trap 'kill -KILL $!' TERM",  # it has nothing to save, but would wait for its task
            "wait $!",
        ]
        return "\n".join([*lines, ""])


class _Asked(NamedTuple):
    id: str
    attempt: int


class _Arrivals(SchedulerPlugin):
    """The names of the workers that have connected, and of those that have since left."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # by address
        self.came, self.left = set[str](), set[str]()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.names[worker] = str(scheduler.workers[worker].name)
        self.came.add(self.names[worker])

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: object) -> None:
        self.left.add(self.names.pop(worker, ""))


class Workers:
    """A worker that is lost is always replaced, and one that never connects a few times."""

    def __init__(self, launcher: Launcher, scheduler: Scheduler, size: int, folder: Path) -> None:
        self.launcher, self.size, self.folder = launcher, size, folder
        self.asked: dict[str, _Asked] = {}  # by name
        self.retries: list[int] = []  # the number of each attempt that is yet to be made
        self.given_up, self.failure = 0, ""
        self._told, self._lock, self._numbers = set[str](), threading.Lock(), itertools.count(1)
        self._due, self._pause = 0.0, SHORTEST_PAUSE
        scheduler.add_plugin(arrivals := _Arrivals())
        self._arrivals = arrivals

    def begin(self) -> None:
        """If not even one is accepted, the request is at fault."""
        self._ask_for_one()
        self.tend()

    def tend(self) -> None:
        with self._lock:
            if lost := self.asked.keys() & self._arrivals.left:
                self._drop(lost)
                self._due, self._pause = 0.0, SHORTEST_PAUSE
            if time.monotonic() >= self._due:
                self._note_failures()
                self._ask_for_missing()
                missing = len(self._arrivals.names) < self.size
                self._pause = min(1.2 * self._pause, LONGEST_PAUSE) if missing else SHORTEST_PAUSE
                self._due = time.monotonic() + self._pause
            if self.given_up and not self.asked and not self.retries:
                raise NoWorkerError(self.failure)
            if self.given_up and self._arrivals.names:
                self._tell_once("fewer", f"Going on with fewer workers, since {self.failure}")

    def end(self) -> None:
        with self._lock:
            self._drop(list(self.asked))

    def _note_failures(self) -> None:
        awaited = {job.id: n for n, job in self.asked.items() if n not in self._arrivals.came}
        try:
            ended = self.launcher.ended(list(awaited)) if awaited else {}
        except InputError as error:  # a busy scheduler may not answer for a while
            return self._tell_once("look", f"The workers' jobs could not be looked up: {error}")
        for job, fault in ended.items():
            if (name := awaited[job]) in self._arrivals.came:  # while the scheduler was asked
                continue
            if (attempt := self.asked[name].attempt) < ATTEMPTS:
                self.retries.append(attempt + 1)
            else:
                self.given_up += 1
                cause = fault or _quote(self.folder / f"{name}.log")
                self.failure = f"a worker failed to start {ATTEMPTS} times. {cause}"
        self._drop([awaited[job] for job in ended])

    def _ask_for_missing(self) -> None:
        try:
            for _ in range(self.size + self.launcher.frozen() - len(self.asked) - self.given_up):
                stopping.check()
                self._ask_for_one()
        except InputError as error:  # such as a site's limit on a user's jobs
            self._tell_once(
                "refused",
                f"Only {len(self.asked):,} of {self.size:,} workers were accepted, and the rest "
                f"will be asked for again: {error}",
            )

    def _ask_for_one(self) -> None:
        name = f"worker-{next(self._numbers)}"
        job = self.launcher.start(name, self.folder / f"{name}.log")
        self.asked[name] = _Asked(job, self.retries.pop() if self.retries else 1)

    def _drop(self, names: Collection[str]) -> None:
        try:
            if names:
                self.launcher.end([self.asked.pop(name).id for name in names])
        except InputError as error:
            self._tell_once("end", f"Some workers' jobs could not be canceled: {error}")

    def _tell_once(self, kind: str, message: str) -> None:
        if kind not in self._told:
            self._told.add(kind)
            log.warning(message)


def _quote(path: Path) -> str:
    with contextlib.suppress(OSError):
        text = path.read_text(errors="replace")
        return f"Its log, {path}, " + (f"ends:{quote_log(text)}" if text.strip() else "is empty.")
    return f"It wrote no log. Do the nodes see {path.parent}? The profile's shared_folder moves it."
