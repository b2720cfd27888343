"""What each batch scheduler calls the same few things, for the jobs of drivers and workers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from dask.system import CPU_COUNT

from franchise._clusters.commands import call
from franchise._clusters.profile import Profile, Resources
from franchise.pipeline.errors import InputError

CORE_VARIABLES = ("NSLOTS", "NCPUS", "SLURM_CPUS_PER_TASK")  # Grid Engine's, PBS's and Slurm's


class Queued(NamedTuple):
    """A job that its scheduler still holds."""

    running: bool
    fault: str | None = None  # why it will not start, however long it waits


class Scheduler(Protocol):
    requeue: str  # shell that queues a running driver again
    driver_directives: Sequence[str] = ()
    prefix: str
    account_flag: str = "-A"
    queue_flag: str = "-q"

    def request(self, profile: Profile, size: Resources, name: str, log: str) -> list[str]:
        """The directives for one job, whose log is a plain name in its script's folder."""

    def submit(self, script: Path, after: str | None = None) -> str:
        """Queue a script, and give its id. `after` is a job that must succeed first."""

    def look(self, jobs: Sequence[str]) -> dict[str, Queued]:
        """Those that have not ended."""

    def cancel(self, jobs: Sequence[str]) -> None:
        """Signal them to end, or take them out of the queue. Some may have ended already."""

    def header(self, profile: Profile, own: Sequence[str]) -> list[str]:
        named = {self.queue_flag: profile.queue, self.account_flag: profile.account}
        flags = [f"{flag} {value}" for flag, value in named.items() if value]
        return [f"{self.prefix} {line}" for line in [*own, *flags, *profile.directives]]


class Slurm(Scheduler):
    """An id is NUMBER, or NUMBER;CLUSTER where there are several clusters."""

    requeue = 'scontrol requeue "$SLURM_JOB_ID"'
    driver_directives = ("--requeue",)
    prefix, queue_flag = "#SBATCH", "-p"
    _ended = (
        "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
    )
    _hopeless = r"PartitionTimeLimit|PartitionConfig|BadConstraints|MaxWallDuration|launch.failed"

    def request(self, profile: Profile, size: Resources, name: str, log: str) -> list[str]:
        own = [f"--job-name={name}", f"--output={log}", "--open-mode=append", "--ntasks=1"]
        own += [f"--cpus-per-task={size.cores}", f"--mem={size.mebibytes}M"]
        return [*own, f"--time={size.clock}"]

    def submit(self, script: Path, after: str | None = None) -> str:
        flags = []
        if after:
            flags += [f"--dependency=afterok:{job_number(after)}", "--kill-on-invalid-dep=yes"]
        if re.search(r"[%\\]", str(script)):  # Slurm would expand these in its log's folder too
            flags.append("--output=/dev/null")
        return _submit("sbatch", "--parsable", *flags, script=script)

    def look(self, jobs: Sequence[str]) -> dict[str, Queued]:
        found = {}
        for where, ids in self._by_cluster(jobs).items():
            asked = ["-h", "-j", ",".join(ids), "-o", "%i %T %r"]
            listing = call("squeue", *where, *asked, harmless="Invalid job id")
            for number, state, reason in re.findall(r"^(\d+) (\w+) (.*)", listing, re.MULTILINE):
                if number in ids and state not in self._ended.split():
                    stuck = state == "PENDING" and re.search(self._hopeless, reason)
                    fault = f"Slurm holds it back for {reason}" if stuck else None
                    found[ids[number]] = Queued(state in ("RUNNING", "COMPLETING"), fault)
        return found

    def cancel(self, jobs: Sequence[str]) -> None:
        for where, ids in self._by_cluster(jobs).items():
            call("scancel", *where, *ids, harmless="Invalid job id|already complet")

    def _by_cluster(self, jobs: Sequence[str]) -> dict[tuple[str, ...], dict[str, str]]:
        """For the flags that name each cluster, its jobs by their numbers."""
        grouped: dict[tuple[str, ...], dict[str, str]] = {}
        for job in jobs:
            number, _, cluster = job.partition(";")
            grouped.setdefault(("-M", cluster) if cluster else (), {})[number] = job
        return grouped


class Pbs(Scheduler):
    """Only operators may rerun a job, so a driver submits itself, and notes its new id."""

    requeue = "qsub driver.sh >id.new && mv id.new id"
    prefix = "#PBS"
    _most_tries = 20  # after which PBS holds a job that it could not start

    def request(self, profile: Profile, size: Resources, name: str, log: str) -> list[str]:
        # PBS copies its own log over that name at the end, so the script's log needs another.
        own = [f"-N {name}", "-S /bin/bash", "-j oe", f"-o {log}.pbs", "-r y"]
        own.append(f"-l select=1:ncpus={size.cores}:mem={size.mebibytes}mb")
        return [*own, f"-l walltime={size.clock}"]

    def submit(self, script: Path, after: str | None = None) -> str:
        return _submit("qsub", *(["-W", f"depend=afterok:{after}"] if after else []), script=script)

    def look(self, jobs: Sequence[str]) -> dict[str, Queued]:
        listing = call("qstat", "-f", *jobs, harmless="Unknown Job Id|Job has finished")
        ids = {job.partition(".")[0]: job for job in jobs}  # the server's name may be longer here
        found = {}
        for block in listing.split("Job Id: ")[1:]:
            job = ids.get(re.split(r"[.\s]", block)[0])
            keys = dict(re.findall(r"^ +(\w+) = (.*)", block.replace("\n\t", ""), re.MULTILINE))
            if job and (state := keys.get("job_state", "Q")) not in "FXC":
                stuck = state == "H" and int(keys.get("run_count", 0)) > self._most_tries
                fault = f"PBS holds it: {keys.get('comment', 'it failed to start')}"
                found[job] = Queued(state in "RE", fault if stuck else None)
        return found

    def cancel(self, jobs: Sequence[str]) -> None:
        call("qdel", *jobs, harmless="Unknown Job Id|Job has finished")


class GridEngine(Scheduler):
    requeue = "exit 99"
    driver_directives = ("-r y", "-notify")  # or `qdel` would kill it with no time to save
    prefix, account_flag = "#$", "-P"

    def request(self, profile: Profile, size: Resources, name: str, log: str) -> list[str]:
        own = [f"-N {name}", "-S /bin/bash", "-cwd", "-j y", f"-o {log}", f"-l h_rt={size.clock}"]
        if size.cores > 1 and not any("-pe" in line.split() for line in profile.directives):
            own.append(f"-pe {profile.parallel_environment or 'smp'} {size.cores}")
        return own

    def submit(self, script: Path, after: str | None = None) -> str:
        flags = ["-hold_jid", after] if after else []
        if re.search(r"[$:,]", str(script)):  # it would expand these in its log's folder too
            flags += ["-o", "/dev/null"]
        return _submit("qsub", "-terse", *flags, script=script)

    def look(self, jobs: Sequence[str]) -> dict[str, Queued]:
        rows = map(str.split, call("qstat").splitlines())
        states = {row[0]: row[4] for row in rows if row and row[0] in jobs}
        return {
            job: Queued("q" not in state, self._fault(job) if "E" in state else None)
            for job, state in states.items()
        }

    def cancel(self, jobs: Sequence[str]) -> None:
        call("qdel", *jobs, harmless="does not exist|already in deletion")

    def _fault(self, job: str) -> str:
        details = call("qstat", "-j", job, harmless="do not exist")
        reason = re.search(r"^error reason.*?:\s+(?:.*?\]: )?(.*)", details, re.MULTILINE)
        return "Grid Engine holds it in the state Eqw" + (f" ({reason[1]})" if reason else "")


SCHEDULERS: dict[str, Scheduler] = {"slurm": Slurm(), "pbs": Pbs(), "sge": GridEngine()}


def job_number(job: str) -> str:
    """An id as users know it, without the name of a Slurm cluster."""
    return job.partition(";")[0]


def usable_cores() -> int:
    """Not every scheduler confines a job to the cores that it granted."""
    granted = (os.environ.get(name, "") for name in CORE_VARIABLES)
    return min([CPU_COUNT, *(max(int(cores), 1) for cores in granted if cores.isdecimal())])


def _submit(*command: str, script: Path) -> str:
    """Sites' wrappers and filters may print notices before the id."""
    printed = call(*command, script.name, cwd=script.parent)
    if not (ids := re.findall(r"^\s*(\d[\w.;@\[\]-]*)\s*$", printed, re.MULTILINE)):
        raise InputError(f"{command[0]} gave no job's id, but printed {printed.strip()!r}")
    return ids[-1]
