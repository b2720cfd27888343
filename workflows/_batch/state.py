"""What has become of a job file, kept in the folder JOB.toml.state.

steps/HASH.json   how far a step has got or how it ended, and the files that it saw
steps/HASH.log    the warnings and the traceback of one that failed
driver.json       where the last run was, and whether it came to its end, or why not
lock              held by that run
id, profile.toml, driver.sh, starts, log      of the last submission
"""

import hashlib
import json
import os
import time
from collections import deque
from pathlib import Path
from typing import Any, Literal, NamedTuple

from franchise._batch.jobfile import JobFile, read_job_file
from franchise._batch.queues import QUEUES, Queue
from franchise._batch.steps import Step
from franchise._clusters.profile import Profile, read_profile
from franchise._clusters.schedulers import job_number
from franchise._core.options import RunOptions
from franchise._formats.prose import duration
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.files import replacing, stamp, writing
from franchise.pipeline.locks import locked

LONGEST_PAUSE = 15.0  # seconds between looks at a job that is waited for
LOG_LINES = 5  # that are shown of a job that ended without giving a cause
NO_CAUSE = "it ended without giving a cause, as when it is killed for its time or its memory"

Phase = Literal["pending", "running", "done", "failed"]


class StepStatus(NamedTuple):
    command: str
    output: str
    state: Phase
    score: float | None = None
    error: str | None = None
    doing: str | None = None  # the stage of a fit that is running or was cut short
    progress: float | None = None  # the share of that stage's sweeps that are made
    seconds_left: float | None = None  # in that stage
    log: str | None = None  # of a failure

    def __str__(self) -> str:
        score = "" if self.score is None else f"  score {self.score:.6f}"
        more = [self.error, self.log and f"See {self.log}."]
        if self.progress is not None:
            left = (
                "" if self.seconds_left is None else f", about {duration(self.seconds_left)} left"
            )
            stopped = "" if self.state == "running" else "stopped at "
            more.append(f"{self.doing}: {stopped}{int(100 * self.progress)}%{left}")
        head = f"{self.state:8} {self.command:8} {self.output}{score}"
        return "\n".join([head, *(f"{'':17} {line}" for line in more if line)])


class Status(NamedTuple):
    """How far a job file has got, as `run` and `status` return it.

    Args:
        state: "pending", "running", "done" or "failed". A job that was canceled or killed has
            failed.
        id: The scheduler's id, if the job was submitted.
        log: The path of a submitted job's log.
        steps: For each step, its `command`, `output`, `state`, `score`, `error` and progress.
        error: Why the job was cut short, if it was.

    Example:
        >>> franchise.status("compare.toml").steps[0].command
        'fit'
    """

    state: Phase
    id: str | None  # the scheduler's, if it was submitted
    log: str | None
    steps: list[StepStatus]
    error: str | None = None  # why it was cut short

    def __str__(self) -> str:
        lines = list(map(str, self.steps))
        done = sum(step.state == "done" for step in self.steps)
        lines.append(f"{self.state.capitalize()}: {done:,} of {len(self.steps):,} steps are done.")
        lines += [f"Cause: {self.error}"] if self.error else []
        if self.state == "failed":
            lines.append("Running it again does what is left.")
        return "\n".join(lines + [f"Job {self.id} writes to {self.log}."] * bool(self.id))


class Submission(NamedTuple):
    queue: Queue
    profile: Profile
    id: str


class State:
    def __init__(self, job_file: Path) -> None:
        self.owner, self.folder = job_file, job_file.with_name(f"{job_file.name}.state")
        self.lock, self.script, self.log = (self.folder / n for n in ("lock", "driver.sh", "log"))
        self.id, self.profile = self.folder / "id", self.folder / "profile.toml"
        self.driver = self.folder / "driver.json"

    def make(self) -> None:
        with writing(self.folder):
            (self.folder / "steps").mkdir(parents=True, exist_ok=True)

    def submission(self) -> Submission | None:
        if not self.id.exists():
            return None
        profile = read_profile(self.profile)
        return Submission(QUEUES[profile.scheduler], profile, self.id.read_text().strip())

    def queued(self) -> str | None:
        """The phase of a submission that has not ended."""
        found = self.submission()
        return found.queue.phase(found.profile, self.script, found.id) if found else None

    def fault(self) -> str | None:
        """Why a submission stays in its queue, and will never start."""
        found = self.submission()
        queued = found and found.queue.look(found.profile, self.script, found.id)
        return queued.fault if queued else None

    def held(self) -> bool:
        try:
            if self.lock.parent.exists():
                with collected_warnings(), locked(self.lock, self.owner, wait=0.2):
                    pass
        except InputError:
            return os.access(self.folder, os.W_OK)
        return False

    def record_of(self, file: JobFile, step: Step) -> Path:
        name = hashlib.sha256(os.fsencode(file.name(step.output))).hexdigest()[:16]
        return self.folder / "steps" / f"{name}.json"

    def log_of(self, file: JobFile, step: Step) -> Path:
        return self.record_of(file, step).with_suffix(".log")

    def steps(self, file: JobFile, alive: bool) -> dict[Path, StepStatus]:
        found: dict[Path, StepStatus] = {}
        for output, step in file.steps.items():
            record = read_json(self.record_of(file, step))
            state = record.get("state", "pending")
            if state == "done":
                fed = all(found[path].state == "done" for path in file.producers(step))
                current = fed and record["stamp"] == [*inputs_stamp(file, step), stamp(output)]
            else:
                current = state == "failed" or alive
            told = ["doing", "progress", *(["state", "score", "error"] if current else [])]
            known: dict[str, Any] = {key: record.get(key) for key in told}
            known["state"] = known.get("state") or "pending"
            if current and record.get("ends"):
                known["seconds_left"] = max(record["ends"] - time.time(), 0)
            if state == "failed" and (log := self.log_of(file, step)).exists():
                known["log"] = str(log)
            found[output] = StepStatus(step.command, file.name(output), **known)
        return found

    def status(self, file: JobFile, alive: str | None) -> Status:
        steps = list(self.steps(file, bool(alive)).values())
        states = {step.state for step in steps}
        cut_short = not read_json(self.driver).get("ended", not self.id.exists())
        unfinished = "failed" if cut_short or "failed" in states else "pending"
        ended = "done" if states == {"done"} else unfinished
        job = job_number(self.id.read_text().strip()) if self.id.exists() else None
        cause = self._cause() if cut_short and (alive or ended) == "failed" else None
        return Status(alive or ended, job, job and str(self.log), steps, cause)  # type: ignore[arg-type]

    def _cause(self) -> str:
        """The driver's own, or else the last that it or its scheduler wrote."""
        if fault := self.fault():
            return fault
        if cause := (driver := read_json(self.driver)).get("error"):
            return cause
        cause = NO_CAUSE if driver else "it was canceled or failed before its first step"
        try:
            if driver and self.log.stat().st_mtime < self.driver.stat().st_mtime:
                return cause  # the log is an earlier submission's
            with self.log.open(errors="replace") as log:
                last = deque(filter(str.strip, log), LOG_LINES)
        except OSError:
            return cause
        return "\n    ".join([cause + "; its log ends with" * bool(last), *map(str.rstrip, last)])


def status(job_file: str | os.PathLike[str], *, wait: bool = False) -> Status:
    """Find out how far a job file has got.

    Args:
        job_file: The TOML file.
        wait: Return only once the job is neither queued nor running.

    Returns:
        The state of the job and of each step.

    Example:
        >>> len(franchise.status("compare.toml").steps)
        6
    """
    file = read_job_file(job_file)
    state, pause = State(file.path), 0.5
    while (alive := state.queued() or ("running" if state.held() else None)) and wait:
        time.sleep(pause := min(1.2 * pause, LONGEST_PAUSE))
    return state.status(file, alive)


def inputs_stamp(file: JobFile, step: Step) -> list[Any]:
    """What a step is asked to do, and the size and time of all that it reads."""
    settings = {k: v for k, v in step.options.items() if k not in RunOptions.__annotations__}
    asked = json.dumps(step._replace(options=settings), default=file.name, sort_keys=True)
    return [asked, *map(stamp, step.needs())]


def read_json(path: Path) -> dict[str, Any]:
    """A record that is missing or damaged only means that its step is done again."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def write_json(path: Path, **record: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(record))
