"""What clusters and checkpoints cost, and whether kills change a result. All use real processes."""

import itertools
import random
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import psutil

import franchise
from benchmarks import measure as m
from benchmarks.load import driver_peak
from benchmarks.measure import Row
from benchmarks.ramachandran import split_pdb30
from franchise.pipeline.checkpoints import Checkpoint
from tests import trials

KILLS, INNER_KILLS = 18, 12
LOCAL = "--cluster=local", "--workers=2"


def measure(scratch: Path) -> Iterator[Row]:
    table, result = scratch / "train.parquet", scratch / "fit.nc"
    split_pdb30()[0].drop(columns="omega").to_parquet(table, row_group_size=500_000)
    fit = partial(m.fit, "ramachandran", table, result, "--chains=1")

    def on_running_workers() -> m.Run:
        with trials.local_workers(2) as share:
            share.client.wait_for_workers(2, timeout=60)
            return fit(f"--cluster={share.client.scheduler.address}")

    threads, *others = m.in_turns(fit, on_running_workers, partial(fit, *LOCAL))
    for name, seconds in zip(("running workers", "workers that it starts"), others, strict=True):
        yield m.time_row(f"pdb30, one chain on two {name}", seconds, threads, "threads")
    yield from checkpoints(table, scratch)
    yield many_rounds(scratch)
    yield many_workers(table)
    yield much_data(table, scratch)
    yield kills(scratch)


def kills(scratch: Path) -> Row:
    rng = random.Random(0)
    same = [*any_kills(scratch, rng), *inner_kills(scratch, rng)]
    return Row("Results unchanged by a SIGKILL at a random moment", f"{sum(same)} of {len(same)}")


def any_kills(scratch: Path, rng: random.Random) -> Iterator[bool]:
    """Of a worker, all workers or the driver, at any time from a fit's start to its end."""
    lasts = {}
    for job in trials.FITS:
        trials.finish(trials.start_fit(job, scratch / f"{job}.nc"))
        began = time.monotonic()
        trials.finish(trials.start_fit(job, scratch / f"{job}-timed.nc", *LOCAL))
        lasts[job] = time.monotonic() - began
    cases = itertools.cycle(itertools.product(trials.VICTIMS, trials.FITS))
    outputs = (scratch / f"killed-{number}.nc" for number in itertools.count())
    for victim, job in itertools.islice(cases, KILLS):
        for output in outputs:  # until a kill comes in time
            moment = time.monotonic() + rng.random() * lasts[job]
            if trials.kill_trial(job, output, victim, lambda at=moment: time.monotonic() > at):
                break
        yield trials.identical(output, scratch / f"{job}.nc")


def inner_kills(scratch: Path, rng: random.Random) -> Iterator[bool]:
    """Of an inner node of one chain's tree (`ramachandran`) or ring (`topics`), while it runs."""
    outputs = (scratch / f"inner-{number}.nc" for number in itertools.count())
    with trials.local_workers(trials.SPREAD) as share:
        for job in ("ramachandran", "topics"):
            trials.finish(trials.start_fit(job, expected := next(outputs), *trials.SPREAD_FLAGS))
            trials.processes_of(share)
            driver, began = trials.start_spread(job, next(outputs), share), time.monotonic()
            trials.finish(driver)
            lasts = time.monotonic() - began
            for _ in range(INNER_KILLS // 2):
                for output in outputs:  # until a kill comes in time
                    if trials.inner_kill_trial(job, output, share, rng.random() * lasts):
                        break
                yield trials.identical(output, expected)


def checkpoints(pdb30: Path, scratch: Path) -> Iterator[Row]:
    nips, save = m.SHARED / "data" / "topics" / "nips", Checkpoint.save
    fits = {
        "ramachandran": (pdb30, {"chains": 1}),
        "topics": (nips / "train.ldac.gz", {"vocabulary": nips / "vocab.txt"}),
        "haplotypes": (m.SHARED / "data" / "haplotypes" / "slco1b" / "unphased.vcf.gz", {}),
    }
    spans = []

    def timed(*arguments: object) -> None:
        spans.append(m.median_seconds(lambda: save(*arguments), times=1))

    for job, (data, options) in fits.items():
        spans.clear()
        began = time.perf_counter()
        with mock.patch.object(Checkpoint, "save", timed):
            getattr(franchise, job).fit(data, output=scratch / f"{job}.zarr", quiet=True, **options)
        yield m.time_row(
            f"Checkpoints of {job}", sum(spans), time.perf_counter() - began, "the fit"
        )


def many_rounds(scratch: Path) -> Row:
    output, flags = scratch / "long.nc", ("--tune=0", "--draws=10000", "--checkpoint-seconds=1")
    fit = ["fit", "ramachandran", *trials.FITS["ramachandran"], "-o", output, "--quiet"]
    checkpoint, held = Checkpoint(Path(f"{output}.checkpoint")), []
    with psutil.Popen([*trials.spreading(2), *fit, *flags, *LOCAL]) as driver:
        for rounds in (1_000, 9_800):
            trials.wait_until(lambda goal=rounds: checkpoint.furthest() >= goal, 1800)
            held.append(driver.memory_info().rss / 1e9)
    return m.memory_row("Driver and scheduler, at round 9,800", held[1], held[0], "at 1,000")


def many_workers(table: Path) -> Row:
    options = {"chains": 2, "tune": 10, "draws": 10, "quiet": True}
    with trials.local_workers(16) as share:
        share.client.wait_for_workers(16, timeout=300)
        spread = franchise.ramachandran.fit(table, client=share.client, **options)
    same = spread.tree.identical(franchise.ramachandran.fit(table, **options).tree)
    return Row("pdb30 on 16 worker processes, 20 sweeps", "identical" if same else "differs")


def much_data(table: Path, scratch: Path) -> Row:
    (folder := scratch / "fivefold").mkdir()
    for number in range(5):
        shutil.copy(table, folder / f"{number}.parquet")
    flags = "--chains=1", "--tune=2", "--draws=2", "--capacity=256"
    peaks = [
        driver_peak("ramachandran", data, scratch / f"{data.stem}.nc", *flags)
        for data in (folder, table)
    ]
    return m.memory_row("The driver's peak, on five times pdb30", *peaks, "pdb30")
