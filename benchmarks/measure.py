"""Timing whole commands, and single sweeps."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from franchise._core.fitting import plan_fit
from franchise._core.jobs import find_job
from franchise._core.options import with_defaults
from franchise._core.problem import usual_defaults
from franchise._formats.settings import validate
from franchise.pipeline.blas import one_blas_thread
from franchise.pipeline.chain import Chain
from franchise.pipeline.diagnostics import diagnose
from franchise.pipeline.groups import ShardGroup
from franchise.pipeline.protocol import Part, Plan, Stream
from franchise.pipeline.staging import Readers, open_shards

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("FRANCHISE_SHARED", ROOT.parent / "shared"))

# A child's peak memory starts from its parent's, so a small process stands between.
_WRAPPER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Row(NamedTuple):
    measure: str
    ours: str
    peer: str = ""
    ratio: str = ""


class Run(NamedTuple):
    output: str
    seconds: float
    gigabytes: float


def run(*command: object) -> Run:
    arguments = [sys.executable, "-c", _WRAPPER, *map(str, command)]
    *lines, last = subprocess.check_output(arguments, text=True).splitlines()
    seconds, kibibytes = map(float, last.split())
    return Run("\n".join(lines), seconds, kibibytes * 1024 / 1e9)


def franchise(*arguments: object) -> Run:
    return run(sys.executable, "-m", "franchise", *arguments)


def fit(job: str, data: Path, result: Path, *flags: object) -> Run:
    return franchise("fit", job, data, "-o", result, "--overwrite", "--quiet", *flags)


def in_turns(*calls: Callable[[], Run], turns: int = 3) -> list[float]:
    """Each call's median seconds. They take turns, so that a slow spell falls on all alike."""
    seconds = [[call().seconds for call in calls] for _ in range(turns)]
    return list(map(statistics.median, zip(*seconds, strict=True)))


def yardstick(name: str, *arguments: object) -> Run:
    return run(sys.executable, SHARED / "yardsticks" / f"{name}.py", *arguments)


def time_row(measure: str, ours: float, peer: float, name: str) -> Row:
    return Row(measure, f"{ours:.3g} s", f"{name} {peer:.3g} s", f"{ours / peer:.3g}")


def speed_row(measure: str, ours: float, peer: float, name: str) -> Row:
    return time_row(measure, ours, peer, name)._replace(
        ratio=f"{float(f'{peer / ours:.3g}'):,g}× faster"
    )


def memory_row(measure: str, ours: float, peer: float, name: str) -> Row:
    return Row(measure, f"{ours:.2f} GB", f"{name} {peer:.2f} GB", f"{ours / peer:.2f}")


def mixing_row(name: str, fits: Iterable[Any]) -> Row:
    rhat, ess = np.array([one[3:] for fit in fits for one in diagnose(fit.tree)]).T
    found = f"{np.nanmax(rhat):.3f}, {np.nanmin(ess):,.0f}"
    return Row(f"{name}, worst R-hat and ESS of any trace in 3 seeds", found)


def counts_row(name: str, fits: Iterable[Iterable[Any]], counted: str) -> Row:
    """`fits` has some that start from one component, and then some from a full capacity."""
    counts = [", ".join(str(fit.tree["summary"].sizes[counted]) for fit in some) for some in fits]
    return Row(f"{name}, by seed: from one; from a full capacity", "; ".join(counts))


def median_seconds(call: Callable[[], object], times: int = 9) -> float:
    spans = []
    with one_blas_thread():
        for _ in range(times):
            began = time.perf_counter()
            call()
            spans.append(time.perf_counter() - began)
    return statistics.median(spans)


def first_part(name: str, data: Any, **given: Any) -> Part:
    options = validate((job := find_job(name)).options, given)
    problem = job.code().problem(data, options, Readers())
    return plan_fit(problem, with_defaults(options, usual_defaults(problem, options)))[1][0]


def start_chain(part: Part, tune: int, cuts: Sequence[range]) -> tuple[Chain, list[ShardGroup]]:
    stream, shards = Stream(0, 0, 0), open_shards(part.shards)
    groups = [
        ShardGroup(part.model, stream, c, shards[c.start : c.stop], [None] * len(c)) for c in cuts
    ]
    return Chain.start(part.model, stream, Plan(tune=tune)), groups


def sweep_seconds(part: Part, tune: int) -> tuple[float, Any]:
    """The time of a full sweep with its updates on one core, after tuning, and the state."""
    chain, [group] = start_chain(part, tune, [range(len(part.shards))])

    def sweep() -> None:
        for _ in range(part.model.rounds):
            chain.update(group.sweep(*chain.inputs([group.numbers])))

    median_seconds(sweep, tune)
    return median_seconds(sweep), chain.shared
