"""The busiest process of a real cluster, and the driver's memory as the data grows."""

import gzip
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks import measure as m
from benchmarks.cohorts import write_calls
from benchmarks.measure import Row
from benchmarks.ramachandran import split_pdb30
from tests import trials
from tests.planted import gaussian_chain, gaussian_clusters

NIPS = m.SHARED / "data" / "topics" / "nips"
SHORT = "--chains=1", "--tune=2", "--draws=2"
WORDS = f"--vocabulary={NIPS / 'vocab.txt'}"


def measure(scratch: Path) -> Iterator[Row]:
    pdb30, tenfold = scratch / "pdb30.parquet", scratch / "tenfold.ldac"
    split_pdb30()[0].drop(columns="omega").to_parquet(pdb30, row_group_size=500_000)
    tenfold.write_bytes(10 * (nips := gzip.decompress((NIPS / "train.ldac.gz").read_bytes())))
    yield from speed_up("pdb30", *(load(n, 60, "ramachandran", pdb30) for n in (1, 16)))
    one, eight, sixteen, many = (load(n, 10, "topics", tenfold, WORDS) for n in (1, 8, 16, 32))
    yield from speed_up("NIPS ten times over", one, sixteen)
    most, fewer = many["most_megabytes"], eight["most_megabytes"]
    measured = "Its most bytes through one process, on 32 workers"
    yield Row(measured, f"{most:.1f} MB", f"on 8 {fewer:.1f} MB", f"{most / fewer:.2f}")

    (scratch / "part.ldac").write_bytes(nips)
    tokens = sum(int(pair.split(b":")[1]) for pair in nips.split() if b":" in pair)
    copies = -(-20_000_000 // tokens)
    yield growth(
        f"{10 * copies * tokens / 1e6:.0f} million tokens",
        "topics",
        scratch / "part.ldac",
        copies,
        WORDS,
    )
    rows = pd.DataFrame(gaussian_clusters(8, 500_000, 4)[1]).add_prefix("x")
    rows.to_parquet(scratch / "rows.parquet")
    yield growth("10 million rows", "mixture", scratch / "rows.parquet", 2)
    steps = pd.DataFrame(gaussian_chain(5, 500_000)[1]).add_prefix("x")
    steps.to_parquet(scratch / "steps.parquet")
    yield growth("5 million steps", "hmm", scratch / "steps.parquet", 1, "--capacity=16")
    yield more_samples(scratch)


def more_samples(scratch: Path) -> Row:
    founders, peaks = np.random.default_rng(0).integers(0, 2, (50, 1_000), np.int8), []
    for size in (20_000, 2_000):
        calls = founders[np.random.default_rng(1).integers(50, size=(size, 2))].transpose(0, 2, 1)
        source = write_calls(scratch / f"{size}.vcf", 1000 * np.arange(1, 1_001), calls)
        peaks.append(driver_peak("haplotypes", source, source.with_suffix(".zarr"), *SHORT))
    return m.memory_row("The driver's peak, `haplotypes` on 20,000 samples", *peaks, "a tenth")


def load(workers: int, sweeps: int, *fit: object) -> dict[str, float]:
    return json.loads(m.yardstick("cluster_load", workers, sweeps, *fit).output)


def speed_up(name: str, one: dict[str, float], many: dict[str, float]) -> Iterator[Row]:
    busiest, total = ((many[key], one[key], "on one") for key in ("busiest", "all_seconds"))
    yield m.speed_row(f"{name}, the busiest process of 16 workers", *busiest)
    yield m.time_row("All processes together", *total)


def growth(name: str, job: str, part: Path, copies: int, *flags: str) -> Row:
    peaks = []
    for count in (10 * copies, copies):
        (folder := part.with_name(f"{job}-{count}")).mkdir()
        for number in range(count):
            (folder / f"{number}{part.suffix}").hardlink_to(part)
        peaks.append(driver_peak(job, folder, folder.with_suffix(".zarr"), *SHORT, *flags))
    return m.memory_row(f"The driver's peak, `{job}` on {name}", *peaks, "a tenth")


def driver_peak(job: str, data: Path, result: Path, *flags: str) -> float:
    """Gigabytes, with the scheduler of two local workers in the same process."""
    fit = ["fit", job, data, "-o", result, "--quiet", *flags, "--cluster=local", "--workers=2"]
    driver, peak = psutil.Popen([*trials.FRANCHISE, *fit]), 0
    while driver.poll() is None:
        peak = max(peak, driver.memory_info().rss)
        time.sleep(0.02)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, fit)
    return peak / 1e9
