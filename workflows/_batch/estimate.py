"""The time and memory that a job file's fits will take, by the cost model of docs/scaling.md."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dask.system import CPU_COUNT

from franchise._batch.jobfile import JobFile
from franchise._batch.running import MOST_AT_ONCE
from franchise._batch.state import State
from franchise._batch.steps import Step
from franchise._clusters.profile import Profile, Resources
from franchise._core.costs import Costs, StageCosts, measure
from franchise._core.jobs import find_job
from franchise._core.options import RunOptions
from franchise._formats.prose import count, duration
from franchise._formats.samples import first_part
from franchise.pipeline.calls import BRANCHES
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.health import LIBRARY_BYTES
from franchise.pipeline.sampling import workers_for

MOST_TRIALS = 4  # fits that are measured; the rest are taken to be like them
MESSAGE_SECONDS = 0.0037  # for a message and its answer, as benchmarks/scaling.py measures it
START_SECONDS = 10  # for workers to load the libraries, once they are out of the queue
SHORT_JOB = 120  # seconds, which no worker is worth queuing for
LEAST_GAIN = 1.4  # in speed, for which twice the workers are worth asking
COPIES = 3  # of a state at the peak: itself, the next, and one that is being sent or saved


class Estimate(NamedTuple):
    fits: list[tuple[Costs, float]]  # and the number of fits that each stands for
    profile: Profile

    def _threads(self, workers: int) -> tuple[int, int]:
        """Those of each fit, and the fits that run at once."""
        if not workers:
            return self.profile.driver.cores, 1
        at_once = min(round(sum(times for _, times in self.fits)), MOST_AT_ONCE, workers)
        return workers // at_once * self.profile.worker.cores, at_once

    def seconds(self, workers: int, longest: bool = False) -> float:
        """With no workers, the driver's threads do the work."""
        (threads, at_once), remote = self._threads(workers), workers > 0
        total = sum(
            times * (fit.reading + sum(_seconds(s, threads, remote, longest) for s in fit.stages))
            for fit, times in self.fits
        )
        return total / at_once + START_SECONDS * remote

    def memory(self, workers: int) -> tuple[float, float]:
        """The peak bytes of the driver, and of the fullest worker."""
        threads, at_once = self._threads(workers)
        stages = [stage for fit, _ in self.fits for stage in fit.stages]
        results = max(map(_result_bytes, stages))
        if not workers:
            held = max(s.parts * s.data + _chain_bytes(s, threads, threads, False) for s in stages)
            return LIBRARY_BYTES + results + held, 0
        read = max(COPIES * s.parts * s.data * (not s.read_by_workers) for s in stages)
        held = max(_chain_bytes(s, threads, self.profile.worker.cores, True) for s in stages)
        return LIBRARY_BYTES + at_once * (results + read), LIBRARY_BYTES + held

    def suggested(self) -> int:
        """Double the workers while that is worth it, or while each would have too much to hold."""
        fits_driver = self.memory(0)[0] <= _room(self.profile.driver)
        if self.seconds(0) < SHORT_JOB and fits_driver:
            return 0
        workers = 1
        while workers < 4096 and (self._gains(workers) or self._relieves(workers)):
            workers *= 2
        gains = self.seconds(0) > LEAST_GAIN * self.seconds(workers)
        return workers if gains or not fits_driver else 0

    def _gains(self, workers: int) -> bool:
        return self.seconds(workers) > LEAST_GAIN * self.seconds(2 * workers)

    def _relieves(self, workers: int) -> bool:
        now, then = self.memory(workers)[1], self.memory(2 * workers)[1]
        return now > _room(self.profile.worker) and then < 0.9 * now


def _spread(stage: StageCosts, threads: int, remote: bool) -> int:
    """The threads of each chain, as `sampling` lays them out."""
    each = min(max(int(threads // (stage.parts * stage.plan.chains)), 1), stage.shards)
    return min(each, workers_for(stage.sweeping / stage.rounds, stage.passing)) if remote else each


def _seconds(stage: StageCosts, threads: int, remote: bool, longest: bool) -> float:
    plan, each = stage.plan, _spread(stage, threads, remote)
    sweep = stage.sweeping * math.ceil(stage.shards / each) / stage.shards + stage.updating
    if remote and each > 1:
        depth = math.ceil(math.log(each * (BRANCHES - 1) + 1, BRANCHES)) - 1
        sweep += stage.rounds * MESSAGE_SECONDS * (BRANCHES * depth + each * stage.passing)
    tune = plan.tune
    while longest and 0 < 2 * tune <= plan.most_tune:
        tune *= 2
    return math.ceil(stage.parts * plan.chains / threads) * (tune + plan.draws) * sweep


def _chain_bytes(stage: StageCosts, threads: int, own: int, remote: bool) -> float:
    """What the chains take in a process that has `own` of a fit's threads."""
    chains, each = stage.plan.chains, _spread(stage, threads, remote)
    running = min(stage.parts, math.ceil(threads / chains)) * chains
    here = min(max(math.ceil(running * own / threads), own // each, 1), running)
    share = min(own / each, 1)
    shards = share * (stage.data * math.ceil(here / chains) + here * stage.local)
    return COPIES * (shards + here * (stage.shared + stage.record))


def _result_bytes(stage: StageCosts) -> float:
    return COPIES * stage.parts * stage.plan.chains * stage.record


def _room(resources: Resources) -> float:
    return resources.mebibytes * 2**20


def describe(file: JobFile, profile: Profile) -> Iterator[str]:
    """Lines for the user, as they become known. What cannot be measured is named with its cause."""
    steps = State(file.path).steps(file, False)
    left = [file.steps[o] for o, s in steps.items() if s.command == "fit" and s.state != "done"]
    if waiting := [step for step in left if not all(path.exists() for path in step.needs())]:
        yield f"No estimate for {count(len(waiting), 'fit')} whose input is yet to be made."
    fits = []
    for step, times in _samples([step for step in left if all(map(Path.exists, step.needs()))]):
        yield f"Timing a few sweeps of {file.name(step.output)}."
        try:
            fits.append((_measure(step), times))
        except InputError as error:
            yield f"No estimate for {file.name(step.output)}: {error}"
    if fits:
        yield from _lines(Estimate(fits, profile))


def _samples(steps: list[Step]) -> Iterator[tuple[Step, float]]:
    """Some fits of each job, from its first to its last, and the number that each stands for."""
    by_job: dict[object, dict[str, list[Step]]] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        by_job[step.job][repr((step.input, step.options | {"seed": 0}))].append(step)
    for kinds in (list(by_settings.values()) for by_settings in by_job.values()):
        size = min(len(kinds), MOST_TRIALS)
        chosen = [kinds[i * (len(kinds) - 1) // max(size - 1, 1)] for i in range(size)]
        factor = sum(map(len, kinds)) / sum(map(len, chosen))
        yield from ((same[0], len(same) * factor) for same in chosen)


def _measure(step: Step) -> Costs:
    options = {k: v for k, v in step.options.items() if k not in RunOptions.__annotations__}
    with tempfile.TemporaryDirectory(prefix="franchise-") as scratch, collected_warnings():
        inputs, share = first_part(step.input, Path(scratch))
        costs = measure(find_job(step.job or ""), inputs, options)
    return costs.scaled(1 / share, "shards" in options)


def _lines(estimate: Estimate) -> Iterator[str]:
    profile, best = estimate.profile, estimate.suggested()
    asked = (
        max(CPU_COUNT // profile.worker.cores, 1) if profile.workers is None else profile.workers
    )
    fits = count(sum(times for _, times in estimate.fits), "fit")
    yield f"A rough estimate for {fits}, at this machine's speed and without time in the queue:"
    for workers in dict.fromkeys([asked, best]):
        notes = ["as asked"] * (workers == asked) + ["suggested"] * (workers == best)
        yield f"  --workers {workers} ({', '.join(notes)}): {_needs(estimate, workers)}"
    if profile.scheduler != "local":
        rooms = {"The driver": profile.driver, "A worker": profile.worker}
        for (who, resources), need in zip(rooms.items(), estimate.memory(asked), strict=True):
            if need > _room(resources):
                yield f"{who} may need more memory than the profile's {resources.memory}."


def _needs(estimate: Estimate, workers: int) -> str:
    least, most = (duration(estimate.seconds(workers, longest)) for longest in (False, True))
    driver, worker = (f"{need / 1e9:,.1f} GB" for need in estimate.memory(workers))
    time = least + f", or {most} if tuning is lengthened" * (most != least)
    return f"{time}; {driver} for the driver" + f" and {worker} for each worker" * (workers > 0)
