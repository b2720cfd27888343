"""Killing real processes in the middle of a fit. Tests and benchmarks both use this."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import xarray as xr

from franchise._clusters.profile import find_profile, read_profile
from franchise._clusters.starting import start

EXAMPLES = Path(__file__).parents[1] / "examples"
FRANCHISE = [sys.executable, "-m", "franchise"]
FITS = {
    "ramachandran": [
        EXAMPLES / "angles.csv.gz",
        "--chains=1",
        "--shards=4",
        "--tune=40",
        "--draws=60",
    ],
    "topics": [EXAMPLES / "speeches.csv.gz", "--shards=2", "--tune=30", "--draws=30"],
    "haplotypes": [EXAMPLES / "genotypes.vcf.gz", "--chains=2", "--tune=30", "--draws=20"],
}
VICTIMS = "a worker", "all workers", "the driver"
SPREAD = 5  # workers of one chain. With three branches, the fourth passes messages on to the fifth
FIRST, INNER = 0, 3
SPREAD_FLAGS = "--chains=1", "--shards=8"


def spreading(workers):
    """The command line, made to spread even a short round over so many workers."""
    code = (
        "from franchise._cli import main; from franchise.pipeline import sampling\n"
        f"sampling.workers_for = lambda *_: {workers}; main()"
    )
    return [sys.executable, "-c", code]


def start_fit(job, output, *flags, program=FRANCHISE):
    command = [*program, "fit", job, *FITS[job], "-o", output, *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def finish(driver):
    """Its standard error."""
    try:
        log = driver.communicate(timeout=300)[1]
    finally:
        driver.kill()
    assert driver.returncode == 0, log
    return log


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


def snapshots(output):
    return list(Path(f"{output}.checkpoint").glob("[0-9]*/[0-9]*"))


def kill_trial(job, output, victim, moment):
    """Kill once `moment()` holds, see the fit to its end, and say whether the kill was in time."""
    flags = "--cluster=local", "--workers=2", "--checkpoint-seconds=0.1"
    driver = start_fit(job, output, *flags)
    wait_until(lambda: driver.poll() is not None or moment(), 600)
    hit, workers = False, []
    with contextlib.suppress(psutil.NoSuchProcess):
        workers = (process := psutil.Process(driver.pid)).children()
        for target in dict(zip(VICTIMS, (workers[:1], workers, [process]), strict=True))[victim]:
            target.kill()
            hit = not output.exists()
    if victim == "the driver":
        driver.communicate()
        driver = start_fit(job, output, *flags)
    finish(driver)
    for orphan in workers:  # one that had not yet met its scheduler would wait a minute for it
        with contextlib.suppress(psutil.NoSuchProcess):
            orphan.kill()
    return hit


def local_workers(size):
    """A cluster of the `local` profile, which outlasts a fit."""
    return start(read_profile(find_profile("local"), size))


def processes_of(share):
    """Each worker's address and process, in the order of a chain's tree and ring, once all run."""

    def all_there():
        share.replace_lost()
        return len(share.client.nthreads()) >= share.size

    wait_until(all_there, 300)
    return [(a, psutil.Process(pid)) for a, pid in sorted(share.client.run(os.getpid).items())]


def start_spread(job, output, share):
    """One chain on all of a cluster's workers. Return once a snapshot shows that it is so."""
    flags = f"--cluster={share.client.scheduler.address}", "--checkpoint-seconds=0.1"
    driver = start_fit(job, output, *SPREAD_FLAGS, *flags, program=spreading(share.size))
    wait_until(lambda: driver.poll() is not None or snapshots(output), 300)
    assert max(len(list(one.glob("[0-9]*"))) for one in snapshots(output)) == share.size
    return driver


def inner_kill_trial(job, output, share, delay):
    """Kill an inner node of the tree, which is in the ring too. Say whether that undid work."""
    address, process = processes_of(share)[INNER]
    driver = start_spread(job, output, share)
    time.sleep(delay)
    process.kill()
    log = finish(driver)
    wait_until(lambda: address not in share.client.nthreads())
    return "Redoing some work" in log


def identical(one, other):
    with xr.open_datatree(one) as first, xr.open_datatree(other) as second:
        return first.identical(second)
