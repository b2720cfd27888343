"""The steps of a fit that are the same for every job."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import xarray as xr

from franchise._core import resuming
from franchise._core.jobs import job_package
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._core.progress import tell, watching
from franchise._core.provenance import check_replaceable, provenance
from franchise._formats.settings import validate
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.pools import Pool
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.results import Contents, label, write_result
from franchise.pipeline.runs import Outcome
from franchise.pipeline.sampling import sample
from franchise.pipeline.staging import Readers, Scratch

if TYPE_CHECKING:
    from distributed import Client


class Problem(Protocol):
    """A job's input, read and cut into shards."""

    options: dict[str, Any]  # with the job's defaults filled in
    plan: Plan
    parts: list[Part]
    content: Any  # the data and its labels, to be checksummed
    description: str  # of the input, for the user

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        """What the result holds, from each part's chains."""


def with_defaults(options: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    return {**options} | {name: value for name, value in defaults.items() if options[name] is None}


def make_plan(options: Mapping[str, Any], thin: int, kept: int) -> Plan:
    """`kept` is the most draws to keep for prediction, over all chains."""
    seed, chains, tune, draws = (options[name] for name in ("seed", "chains", "tune", "draws"))
    return Plan(seed, chains, tune, draws, thin, keep=max(kept // chains, 1))


def prepare(job: str, data: Any, options: dict[str, Any], readers: Readers) -> Problem:
    return job_package(f"{job}._problem").Problem(data, options, readers)


def run_fit(
    job: str,
    data: Any,
    output: str | os.PathLike[str] | None,
    client: "Client | None",
    given: Mapping[str, Any],
) -> xr.DataTree:
    options = validate(job_package(job).Options, given)
    path = None if output is None else Path(output)
    with open_resources(path, options, client) as (pool, checkpoint, scratch):
        problem = prepare(job, data, options, Readers(pool, scratch))
        attrs = provenance(job, data, problem.content, problem.options)
        if path and not options["overwrite"] and (same := check_replaceable(path, attrs)):
            return same
        if checkpoint:
            resuming.claim(checkpoint, attrs, options["overwrite"])
        groups = label(job_package(f"{job}._schema"), _solve(problem, pool, checkpoint))
        tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
        if path and checkpoint:
            write_result(tree, path)
            checkpoint.mark(attrs | {"finished": True})
    return tree


@contextmanager
def open_resources(
    path: Path | None, options: Mapping[str, Any], client: "Client | None"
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


def _solve(problem: Problem, pool: Pool, checkpoint: Checkpoint | None) -> Contents:
    if not (quiet := problem.options["quiet"]):
        saved = checkpoint.furthest() if checkpoint else 0
        resumed = f", from a checkpoint at sweep {saved:,}" if saved else ""
        tell(f"Fitting {problem.description}{resumed}.")
    with watching(problem.plan, len(problem.parts), quiet) as watch:
        return problem.assemble(sample(problem.parts, problem.plan, pool, watch, checkpoint), pool)
