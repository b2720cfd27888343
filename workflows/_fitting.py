"""The steps of a fit that are the same for every job."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import xarray as xr

from franchise._jobs import job_package
from franchise._options import Placement, validate
from franchise._placement import open_pool
from franchise._progress import tell, watching
from franchise._provenance import check_replaceable, provenance
from franchise.pipeline.pools import Pool
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.results import check_destination, write_result
from franchise.pipeline.sampling import Outcome, sample

if TYPE_CHECKING:
    from distributed import Client


class Problem(Protocol):
    """A job's input, read and cut into shards."""

    options: dict[str, Any]  # with the job's defaults filled in
    plan: Plan
    parts: list[Part]
    content: Any  # the data and its labels, to be checksummed
    description: str  # of the input, for the user

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> dict[str, xr.Dataset]:
        """The groups of the result, from each part's chains."""


def with_defaults(options: Mapping[str, Any], **defaults: Any) -> dict[str, Any]:
    return {**options} | {name: value for name, value in defaults.items() if options[name] is None}


def make_plan(options: Mapping[str, Any], thin: int, kept: int) -> Plan:
    """`kept` is the most draws to keep for prediction, over all chains."""
    seed, chains, tune, draws = (options[name] for name in ("seed", "chains", "tune", "draws"))
    return Plan(seed, chains, tune, draws, thin, keep=max(kept // chains, 1))


def run_fit(
    job: str,
    prepare: Callable[[Any, dict[str, Any]], Problem],
    data: Any,
    output: str | os.PathLike[str] | None,
    client: "Client | None",
    given: Mapping[str, Any],
) -> xr.DataTree:
    options = validate(job_package(job).Options, given)
    path = None if output is None else Path(output)
    if path:
        check_destination(path)
    problem = prepare(data, options)
    attrs = provenance(job, data, problem.content, problem.options)
    if path and not options["overwrite"]:
        check_replaceable(path, attrs)
    if not options["quiet"]:
        tell(f"Fitting {problem.description}.")
    with (
        open_pool({name: options[name] for name in Placement.__annotations__}, client) as pool,
        watching(problem.plan, len(problem.parts), options["quiet"]) as watch,
    ):
        groups = problem.assemble(sample(problem.parts, problem.plan, pool, watch), pool)
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
    if path:
        write_result(tree, path)
    return tree
