"""For the tests that run beside a real scheduler, which a script tests/with-NAME starts."""

import os
import subprocess
import time

import pytest

SCHEDULER = os.environ.get("TEST_SCHEDULER")
LONG = "draws = 4", "draws = 600\nchains = 1\ncheckpoint_seconds = 0.3"
ENDLESS = "draws = 4", "draws = 1000000\nchains = 1\ncheckpoint_seconds = 3600"


def needs(*names):
    return pytest.mark.skipif(SCHEDULER not in names, reason=f"run `make test-{names[0]}`")


def output(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


def queue(running=False):
    """The ids of the jobs, oldest first."""
    time.sleep(0.2)
    if SCHEDULER == "slurm":
        return output("squeue", "-h", "-S", "i", "-o", "%i", *["-t", "R"] * running).split()
    rows = output("qstat", *["-s", "r"] * running).splitlines()[2:]
    return sorted((row.split()[0] for row in rows), key=int)


def log_of(job_file):
    log = job_file.with_name(f"{job_file.name}.state") / "log"
    return log.read_text() if log.exists() else ""
