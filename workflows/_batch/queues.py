"""Where a job file's driver runs: as a scheduler's job, a process here, or a pod."""

import contextlib
import subprocess
from pathlib import Path
from typing import Protocol

import psutil

from franchise._clusters import kubernetes
from franchise._clusters.profile import Profile
from franchise._clusters.schedulers import SCHEDULERS, Queued, Scheduler
from franchise.pipeline.errors import InputError


class Queue(Protocol):
    requeue: str | None = None  # shell that queues a running job again, if it has a time limit

    def header(self, profile: Profile, name: str) -> list[str]:
        """The directives of a script."""
        return []

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        """Queue a script, and give its id. `after` is a job that must succeed first."""

    def look(self, profile: Profile, script: Path, job: str) -> Queued | None:
        """None once it has ended."""

    def cancel(self, profile: Profile, job: str) -> None:
        """Have it save and end, or take it out of the queue."""

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        """Whether it is "pending" or "running". None if it has ended, or will never start."""
        if not (found := self.look(profile, script, job)) or found.fault:
            return None
        return "running" if found.running else "pending"


class Batch(Queue):
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler, self.requeue = scheduler, scheduler.requeue

    def header(self, profile: Profile, name: str) -> list[str]:
        own = self.scheduler.request(profile, profile.driver, name, "log")
        return self.scheduler.header(profile, [*own, *self.scheduler.driver_directives])

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        return self.scheduler.submit(script, after)

    def look(self, profile: Profile, script: Path, job: str) -> Queued | None:
        return self.scheduler.look([job]).get(job)

    def cancel(self, profile: Profile, job: str) -> None:
        self.scheduler.cancel([job])


class Local(Queue):
    """A process in a session of its own, which outlives the user's. Its script does any waiting."""

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        nowhere = subprocess.DEVNULL
        process = subprocess.Popen(
            ["bash", script], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )
        process.returncode = 0  # nobody is to wait for it
        return str(process.pid)

    def look(self, profile: Profile, script: Path, job: str) -> Queued | None:
        with contextlib.suppress(psutil.Error):
            if str(script) in psutil.Process(int(job)).cmdline():  # ids are used again
                return Queued(running=True)
        return None

    def cancel(self, profile: Profile, job: str) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(int(job)).terminate()


class Kubernetes(Queue):
    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        if after:
            raise InputError("Kubernetes has no --after; use --wait, or steps in one job file")
        return kubernetes.submit(profile, script)

    def look(self, profile: Profile, script: Path, job: str) -> Queued | None:
        return kubernetes.look(profile, job)

    def cancel(self, profile: Profile, job: str) -> None:
        kubernetes.cancel(profile, job)


QUEUES: dict[str, Queue] = {"local": Local(), "kubernetes": Kubernetes()}
QUEUES |= {name: Batch(scheduler) for name, scheduler in SCHEDULERS.items()}
