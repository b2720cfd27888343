"""What `submit --dry-run` estimates, beside what the same fits take on one core."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import measure as m
from benchmarks.ramachandran import split_pdb30
from franchise._batch.estimate import Estimate
from franchise._clusters.profile import find_profile, read_profile
from franchise._core import costs
from franchise._core.jobs import find_job
from tests.trials import EXAMPLES, FRANCHISE

COLUMNS = "Fit", "Seconds: estimated", "Measured", "Driver's GB: estimated", "Measured"
COLUMNS += "Worker's GB: estimated", "Measured"


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    split_pdb30()[0].drop(columns="omega").to_parquet(pdb30 := scratch / "pdb30.parquet")
    nips = m.SHARED / "data" / "topics" / "nips"
    words = {"chains": 1, "vocabulary": nips / "vocab.txt"}
    for name, job, data, options in [
        ("`ramachandran`, the example", "ramachandran", EXAMPLES / "angles.csv.gz", {}),
        ("`haplotypes`, the example", "haplotypes", EXAMPLES / "genotypes.vcf.gz", {}),
        ("pdb30, one chain", "ramachandran", pdb30, {"chains": 1}),
        ("NIPS, one chain", "topics", nips / "train.ldac.gz", words),
    ]:
        found = costs.measure(find_job(job), [data], options)
        estimate = Estimate([(found, 1)], read_profile(find_profile("local")))
        flags = [f"--{key}={value}" for key, value in options.items()]
        seconds, *peaks = on_one_worker(job, data, scratch / f"{data.stem}.nc", *flags)
        span = dict.fromkeys(f"{estimate.seconds(1, longest):.0f}" for longest in (False, True))
        sizes = (size for pair in zip(estimate.memory(1), peaks, strict=True) for size in pair)
        yield name, " to ".join(span), f"{seconds:.0f}", *(f"{size / 1e9:.2f}" for size in sizes)


def on_one_worker(job: str, data: Path, result: Path, *flags: str) -> tuple[float, ...]:
    """The processor seconds of the driver and its worker together, and the peak bytes of each."""
    fit = ["fit", job, data, "-o", result, "--quiet", *flags, "--cluster=local", "--workers=1"]
    driver, seconds, peaks = psutil.Popen([*FRANCHISE, *fit]), [0.0, 0.0], [0, 0]
    while driver.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for i, process in enumerate([driver, *driver.children()[:1]]):
                seconds[i] = max(seconds[i], sum(process.cpu_times()[:2]))
                peaks[i] = max(peaks[i], process.memory_info().rss)
        time.sleep(0.1)
    assert driver.returncode == 0
    return sum(seconds), *peaks
