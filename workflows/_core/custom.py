"""Running a model that is not one of the jobs'."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import xarray as xr

from franchise._core.fitting import open_resources
from franchise._core.options import Placement, Sampling
from franchise._core.progress import watching
from franchise._formats.settings import validate
from franchise.pipeline import sampling
from franchise.pipeline.protocol import Model, Part, Plan
from franchise.pipeline.results import Variable, by_draw, dataset, stack_draws, trace_groups

if TYPE_CHECKING:
    from distributed import Client


class Options(Sampling, Placement, total=False):
    """The keywords of `sample`."""


def sample(
    model: Model,
    shards: Sequence[Any],
    *,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> xr.DataTree:
    """Run your own model's chains, here or on a cluster.

    The manual's page "Adding a model" has a whole example.

    Args:
        model: The sampler.
        shards: The data, in pieces. Each is passed as it is to the model's `sweep`.
        client: A Dask client, whose cluster does the work.
        **options: How much to sample, and where.

    Returns:
        A tree with the traces in `posterior` and `sample_stats`, and thinned draws in `components`.
    """
    given = validate(Options, options)
    plan = Plan(
        **{name: given[name] for name in Sampling.__annotations__ if given[name] is not None}
    )
    with (
        open_resources(None, given, client) as (pool, checkpoint, _),
        watching("Sampling", plan, 1, True) as watch,
    ):
        [outcomes] = sampling.sample([Part(model, shards)], plan, pool, watch, checkpoint)
    records = [outcome.record for outcome in outcomes]
    traces, draws = {name: Variable("", name) for name in records[0].traces}, stack_draws(records)
    kept = {
        name: Variable(" ".join(f"{name}_dim_{i}" for i in range(np.ndim(values) - 2)), name)
        for name, values in draws.items()
        if name not in ("chain", "draw")
    }
    groups = trace_groups(traces, records) | {"components": dataset(by_draw(kept), draws)}
    return xr.DataTree.from_dict(groups)
