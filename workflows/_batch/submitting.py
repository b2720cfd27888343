"""Handing a job file to a scheduler, and taking it back."""

import contextlib
import os
import re
import socket
import time
from pathlib import Path
from typing import Any, Unpack

import platformdirs
import psutil

from franchise._batch.jobfile import JobFile
from franchise._batch.queues import QUEUES
from franchise._batch.running import read_checked
from franchise._batch.script import driver_script
from franchise._batch.state import State, read_json, status
from franchise._clusters.profile import Profile, find_profile, read_profile
from franchise._clusters.schedulers import job_number
from franchise._core.options import Placement
from franchise._formats.settings import validate
from franchise.pipeline.errors import ClusterError, InputError, extra
from franchise.pipeline.files import writing
from franchise.pipeline.locks import locked

CANCEL_SECONDS = 120  # for a job to save and end


def submit(
    job_file: str | os.PathLike[str],
    *,
    after: str | int | None = None,
    wait: bool = False,
    overwrite: bool = False,
    **placement: Unpack[Placement],
) -> str:
    """Put a job file in a scheduler's queue.

    Args:
        job_file: The TOML file.
        after: The id of a job that must succeed first.
        wait: Return only when the job has ended.
        overwrite: Replace results that were made from other input or settings.
        **placement: `cluster` is the profile, and `workers` overrides its number of workers.

    Returns:
        The scheduler's id for the job.

    Example:
        >>> job = franchise.submit("compare.toml", cluster="local", workers=1)
        >>> franchise.cancel("compare.toml")
        True
    """
    after = None if after is None else str(after)
    file, profile, script = prepare(job_file, after, overwrite, dict(placement))
    state = State(file.path)
    state.make()
    with locked(state.lock, file.path), writing(state.folder):
        if phase := state.queued():
            raise InputError(f"{job_file}: is {phase} already; wait for it, or cancel it")
        _clear_stuck(state)
        settings = profile.path.read_bytes()
        for stale in (state.id, state.driver, state.folder / "starts"):
            stale.unlink(missing_ok=True)
        state.profile.write_bytes(settings)
        state.script.write_bytes(os.fsencode(script))
        state.id.write_text(job := QUEUES[profile.scheduler].submit(profile, state.script, after))
    if profile.scheduler == "local":
        with writing(note := _local_note(job)):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_bytes(bytes(file.path))
    if wait:
        status(job_file, wait=True)
    return job_number(job)


def prepare(
    job_file: str | os.PathLike[str], after: str | None, overwrite: bool, placement: dict[str, Any]
) -> tuple[JobFile, Profile, str]:
    """The checked file, its profile and its batch script."""
    file = read_checked(job_file)
    where = validate(Placement, file.placement | placement)
    if not (where["cluster"] and (path := find_profile(where["cluster"]))):
        raise InputError("submit needs --cluster with a profile's name or file, such as slurm")
    profile = read_profile(path, where["workers"])
    if profile.scheduler != "local" and profile.workers:
        with extra("cluster"):
            import cryptography  # noqa: F401
    if after is not None and not re.fullmatch(r"\w[\w.;@\[\]-]*", after):
        raise InputError(f"--after is {after!r}: it should be a job's id")
    earlier = None
    if after and profile.scheduler == "local":
        if not _local_note(after).exists():
            raise InputError(f"--after is {after}, but no job with that id was submitted here")
        earlier = Path(os.fsdecode(_local_note(after).read_bytes()))
    flags = ["--overwrite"] * overwrite + [
        f"--{name.replace('_', '-')}={where[name]}" for name in placement if name != "cluster"
    ]
    script = driver_script(file.path, profile, flags, earlier if earlier != file.path else None)
    return file, profile, script


def cancel(job_file: str | os.PathLike[str]) -> bool:
    """Have a job save its fits and end, and wait for that.

    Args:
        job_file: The TOML file.

    Returns:
        Whether the job was queued or running.

    Example:
        >>> franchise.cancel("compare.toml")
        False
    """
    if not (path := Path(job_file)).is_file():
        raise InputError(f"{job_file}: no such file")
    state = State(path.parent.resolve() / path.name)
    if state.queued() and (found := state.submission()):
        found.queue.cancel(found.profile, found.id)
    elif state.held():
        driver = read_json(state.driver)
        if driver.get("host") != socket.gethostname():
            raise InputError(f"{job_file}: is running on {driver.get('host')}; cancel it there")
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(driver["pid"]).terminate()
    else:
        return _clear_stuck(state)
    deadline = time.monotonic() + CANCEL_SECONDS
    while state.queued() or state.held():
        if time.monotonic() > deadline:
            raise ClusterError(f"{job_file}: was told to stop, but had not in {CANCEL_SECONDS} s")
        time.sleep(0.5)
    return True


def _clear_stuck(state: State) -> bool:
    """Take a job that will never start out of its queue. Return whether there was one."""
    if stuck := state.fault() and state.submission():
        stuck.queue.cancel(stuck.profile, stuck.id)
    return bool(stuck)


def _local_note(job: str) -> Path:
    """Says which job file a process was started for."""
    return platformdirs.user_state_path("franchise") / "jobs" / job
