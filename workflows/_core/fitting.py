"""The steps of a fit that are the same for every job."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import xarray as xr

from franchise._core import resuming
from franchise._core.earlier import Earlier, earlier_tokenizer
from franchise._core.job import Job
from franchise._core.options import Placement, with_defaults
from franchise._core.placement import open_pool
from franchise._core.problem import Problem, Staged
from franchise._core.progress import watching
from franchise._core.provenance import describe_fit, describe_input, file_checksums
from franchise._core.result import Fit
from franchise._formats.collections import computed
from franchise._formats.inputs import reading
from franchise._formats.settings import validate
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.pools import Pool
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.results import Apart, label
from franchise.pipeline.runs import Outcome
from franchise.pipeline.sampling import Watcher, sample
from franchise.pipeline.staging import Readers, Scratch
from franchise.pipeline.stderr import tell
from franchise.pipeline.stores import read_result
from franchise.pipeline.tuning import Tuning

if TYPE_CHECKING:
    from distributed import Client

    from franchise.pipeline.cluster import ClusterShare


MOST_HELD = 1 << 17  # cells of a variable in pieces. A larger one is written piece by piece

Result = TypeVar("Result", bound=Fit)


def run_fit(
    job: Job[Result],
    data: Any,
    output: str | os.PathLike[str] | None,
    client: "Client | ClusterShare | None",
    given: Mapping[str, Any],
) -> Result:
    path = None if output is None else Path(output)
    tree, inputs = make_result(job, data, path, client, given)
    fit = job.code().result(read_result(tree) if isinstance(tree, Path) else tree)
    fit._inputs = inputs
    return fit


def make_result(
    job: Job[Any],
    data: Any,
    path: Path | None,
    client: "Client | ClusterShare | None",
    given: Mapping[str, Any],
) -> tuple[xr.DataTree | Path, list[Path]]:
    """The result, or where it is if it was never held whole; and the files that were read."""
    options, code = validate(job.options, given), job.code()
    with (
        reading(data, *(value for value in options.values() if isinstance(value, Path))) as files,
        open_resources(path, options, client) as (pool, checkpoint, scratch),
    ):
        readers, apart = Readers(pool, scratch), list[Apart]()
        data = data if job.reads_in_parts else computed(data, pool)
        if options.get("tokenizer", "") is None:
            options["tokenizer"] = earlier_tokenizer(path, checkpoint, options["overwrite"])
        problem = code.problem(data, options, readers)
        sums = file_checksums(files, readers)
        source = describe_input(data, options, sums, problem.checksum) | {"job": job.name}
        earlier = Earlier(path, checkpoint, data, options, problem, source)
        options = with_defaults(options, earlier.defaults)
        attrs = describe_fit(job.name, options) | source
        if (tree := earlier.same_result(attrs)) is None:
            plan, parts = plan_fit(problem, options)
            earlier.claim(attrs)
            if isinstance(problem, Staged):
                parts = problem.prepare(partial(_run_stage, pool, checkpoint, options["quiet"]))
            tunings: list[list[Tuning]] = []
            doing = f"Fitting {problem.description}"
            with _progress(doing, plan, parts, checkpoint, options["quiet"]) as watch:
                outcomes = _noting(sample(parts, plan, pool, watch, checkpoint), tunings)
                contents = problem.assemble(outcomes, pool)
            groups, apart = label(code.schema, contents, MOST_HELD if path else math.inf)
            groups["sample_stats"].attrs |= _describe_tuning(tunings, problem.defaults)
            tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
            earlier.replace(tree, apart, readers)
    return path if path and apart else tree, earlier.inputs


def _run_stage(
    pool: Pool,
    checkpoint: Checkpoint | None,
    quiet: bool,
    name: str,
    doing: str,
    parts: list[Part],
    plan: Plan,
) -> Iterator[list[Outcome]]:
    inner = checkpoint.stage(name) if checkpoint else None
    with _progress(doing, plan, parts, inner, quiet) as watch:
        yield from sample(parts, plan, pool, watch, inner)


def _noting(outcomes: Iterator[list[Outcome]], tunings: list[Any]) -> Iterator[list[Outcome]]:
    for chains in outcomes:
        tunings.append([chain.tuning for chain in chains])
        yield chains


def _describe_tuning(tunings: list[list[Tuning]], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """From each part's chains. The verdict compares the settings with the job's own."""
    return {
        "longest_tune": max(one.end for part in tunings for one in part),
        "drifting_chains": sum(
            any(one.drifting for one in chain) for chain in zip(*tunings, strict=True)
        ),
        **{f"usual_{name}": defaults.get(name, 0) for name in ("tune", "draws", "capacity")},
    }


def plan_fit(problem: Problem, options: dict[str, Any]) -> tuple[Plan, list[Part]]:
    parts, kept, thin = problem.set_up(options)
    seed, chains, tune, draws = (options[name] for name in ("seed", "chains", "tune", "draws"))
    keep = max(kept // chains, 1)
    return Plan(seed, chains, tune, draws, thin, keep, options["most_tune"]), parts


@contextmanager
def open_resources(
    path: Path | None, options: Mapping[str, Any], client: "Client | ClusterShare | None"
) -> Iterator[tuple[Pool, Checkpoint | None, Scratch]]:
    with ExitStack() as stack:
        enter, seconds = stack.enter_context, options.get("checkpoint_seconds")
        checkpoint = enter(resuming.hold(path, seconds)) if path else None
        pool = enter(open_pool({name: options[name] for name in Placement.__annotations__}, client))
        if pool.pinned:
            checkpoint = checkpoint or enter(resuming.temporary(seconds))
            yield pool, checkpoint, enter(resuming.open_scratch(checkpoint))
        else:
            yield pool, checkpoint, Scratch()


def _progress(
    doing: str, plan: Plan, parts: list[Part], checkpoint: Checkpoint | None, quiet: bool
) -> AbstractContextManager[Watcher]:
    if not quiet:
        saved = checkpoint.furthest() if checkpoint else 0
        resumed = f", from a checkpoint at sweep {saved:,}" if saved else ""
        tell(f"{doing}{resumed}.")
    return watching(doing, plan, len(parts), quiet)
