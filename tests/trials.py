"""Killing real processes in the middle of a fit. Tests and benchmarks both use this."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
import xarray as xr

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


def start_fit(job, output, *flags):
    command = [*FRANCHISE, "fit", job, *FITS[job], "-o", output, *flags]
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
    wait_until(lambda: driver.poll() is not None or moment())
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


def identical(one, other):
    with xr.open_datatree(one) as first, xr.open_datatree(other) as second:
        return first.identical(second)
