"""What each scheduler calls the same few things, for the driver's own job."""

import contextlib
import re
import subprocess
from pathlib import Path
from typing import Protocol

import psutil

from franchise._clusters import kubernetes
from franchise._clusters.commands import call
from franchise._clusters.profile import Profile
from franchise.pipeline.errors import InputError


class Queue(Protocol):
    requeue: str | None = (
        None  # shell that queues a running job again; None if there is no time limit
    )

    def header(self, profile: Profile, name: str) -> list[str]:
        """The directives of a script."""
        return []

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        """Queue a script, and give its id. `after` is a job that must succeed first."""

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        """ "pending", "running", or None once it has ended."""

    def cancel(self, profile: Profile, job: str) -> None:
        """Send it SIGTERM, or take it out of the queue."""


class Slurm(Queue):
    requeue = 'scontrol requeue "$SLURM_JOB_ID"'
    _ended = (
        "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
    )

    def header(self, profile: Profile, name: str) -> list[str]:
        size = profile.driver
        own = [f"--job-name={name}", "--output=log", "--open-mode=append", "--requeue"]
        own += ["--ntasks=1", f"--cpus-per-task={size.cores}", f"--mem={size.mebibytes}M"]
        own.append(f"--time={size.walltime}")
        return _directives("#SBATCH", own, profile, queue="-p", account="-A")

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        flags = [f"--dependency=afterok:{after}", "--kill-on-invalid-dep=yes"] if after else []
        if re.search(r"[%\\]", str(script)):  # Slurm would expand these in its log's folder too
            flags.append("--output=/dev/null")
        printed = call("sbatch", "--parsable", *flags, script.name, cwd=script.parent)
        return printed.strip().split(";")[0]

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        state = call("squeue", "-h", "-j", job, "-o", "%T", harmless="Invalid job id").strip()
        if not state or state in self._ended.split():
            return None
        return "running" if state in ("RUNNING", "COMPLETING") else "pending"

    def cancel(self, profile: Profile, job: str) -> None:
        call("scancel", job)


class Pbs(Queue):
    """Only operators may rerun a job, so it submits itself, and notes its new id."""

    requeue = "qsub driver.sh >id.new && mv id.new id"

    def header(self, profile: Profile, name: str) -> list[str]:
        size = profile.driver
        own = [f"-N {name}", "-j oe", "-o scheduler.log", "-r y", f"-l walltime={size.walltime}"]
        own.append(f"-l select=1:ncpus={size.cores}:mem={size.mebibytes}mb")
        return _directives("#PBS", own, profile, queue="-q", account="-A")

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        wait = ["-W", f"depend=afterok:{after}"] if after else []
        return call("qsub", *wait, script.name, cwd=script.parent).strip()

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        found = call("qstat", "-f", job, harmless="Unknown Job Id|Job has finished")
        if not (state := re.search(r"job_state = ([^CFX])", found)):
            return None
        return "running" if state[1] in "RE" else "pending"

    def cancel(self, profile: Profile, job: str) -> None:
        call("qdel", job)


class GridEngine(Queue):
    requeue = "exit 99"

    def header(self, profile: Profile, name: str) -> list[str]:
        own = [f"-N {name}", "-S /bin/bash", "-cwd", "-j y", "-o log", "-r y"]
        own.append(f"-l h_rt={profile.driver.walltime}")
        return _directives("#$", own, profile, queue="-q", account="-P")

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        wait = ["-hold_jid", after] if after else []
        return call("qsub", "-terse", *wait, script.name, cwd=script.parent).strip()

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        rows = map(str.split, call("qstat").splitlines())
        if not (states := [row[4] for row in rows if row[:1] == [job]]) or "E" in states[0]:
            return None
        return "pending" if "q" in states[0] else "running"

    def cancel(self, profile: Profile, job: str) -> None:
        call("qdel", job)


class Local(Queue):
    """A process in a session of its own, which outlives the user's. Its script does any waiting."""

    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        nowhere = subprocess.DEVNULL
        process = subprocess.Popen(
            ["bash", script], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )
        process.returncode = 0  # nobody is to wait for it
        return str(process.pid)

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        with contextlib.suppress(psutil.Error):
            if str(script) in psutil.Process(int(job)).cmdline():  # ids are used again
                return "running"
        return None

    def cancel(self, profile: Profile, job: str) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(int(job)).terminate()


class Kubernetes(Queue):
    def submit(self, profile: Profile, script: Path, after: str | None) -> str:
        if after:
            raise InputError("Kubernetes has no --after; use --wait, or steps in one job file")
        return kubernetes.submit(profile, script)

    def phase(self, profile: Profile, script: Path, job: str) -> str | None:
        return kubernetes.phase(profile, job)

    def cancel(self, profile: Profile, job: str) -> None:
        kubernetes.delete(profile, job)


QUEUES: dict[str, Queue] = {
    "local": Local(),
    "slurm": Slurm(),
    "pbs": Pbs(),
    "sge": GridEngine(),
    "kubernetes": Kubernetes(),
}


def _directives(prefix: str, own: list[str], profile: Profile, **flags: str) -> list[str]:
    named = [f"{flag} {value}" for key, flag in flags.items() if (value := getattr(profile, key))]
    return [f"{prefix} {line}" for line in [*own, *named, *profile.directives]]
