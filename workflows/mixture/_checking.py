"""The groups that ArviZ needs for cross-validation and predictive checks."""

import numpy as np
import xarray as xr
from numpy.random import Generator
from scipy.special import logsumexp

from franchise._formats.kinds import Kinds
from franchise._formats.measurements import Measurements
from franchise.mixture._evaluate import Predictor
from franchise.models.simulating import choose
from franchise.pipeline.errors import InputError

DRAWS = 1_000  # over all chains
FEWEST_DRAWS = 100
MOST_CELLS = 2**26  # of draws, rows and columns


def checking_groups(
    rng: Generator,
    predictor: Predictor,
    kinds: Kinds,
    found: Measurements,
    groups: np.ndarray,
    chains: int,
) -> dict[str, xr.Dataset]:
    """Each kept draw gives several sets of parameters. A new group has all groups' weights."""
    (rows, columns), units = found.values.shape, kinds.all_units
    if (most := MOST_CELLS // (rows * (columns + 1))) < FEWEST_DRAWS:
        limit = MOST_CELLS // (FEWEST_DRAWS * (columns + 1))
        raise InputError(
            f"{found.table.name}: has {rows:,} rows; ArviZ's groups hold up to {limit:,}"
        )
    each, kept = max(min(DRAWS, most) // chains, 1), len(predictor.draws) // chains
    groups = np.where(groups < predictor.groups, groups, -1)
    blank = np.full((rows, columns), np.nan)
    observed = predictor.draws[0].observe(units.standardize(found.values))
    logs, simulated = np.empty((chains, each, rows)), np.empty((columns, chains, each, rows))
    for chain, i in np.ndindex(chains, each):
        parameters = predictor.draws[chain * kept + i * kept // each].parameters(rng)
        weights = parameters.weights[groups]
        logs[chain, i] = logsumexp(parameters.log_likelihoods(observed) + np.log(weights), 1)
        new = parameters.complete(rng, blank, choose(rng, weights))
        simulated[:, chain, i] = (new * units.spread + units.center).T
    logs += units.log_jacobian(found.values)
    dims, draws = ("chain", "draw", "row"), {"chain": range(chains), "draw": range(each)}
    likelihood = {"long_name": "log density of the row's filled cells", "units": "nats"}
    return {
        "log_likelihood": xr.Dataset({"rows": (dims, logs, likelihood)}, draws),
        "posterior_predictive": _by_column(kinds, dims, simulated).assign_coords(draws),
        "observed_data": _by_column(kinds, dims[2:], found.values.T),
    }


def _by_column(kinds: Kinds, dims: tuple[str, ...], values: np.ndarray) -> xr.Dataset:
    """Categories are numbers, and an attribute lists their names."""
    found = {}
    for name, own in zip(kinds.names, values, strict=True):
        listed = {"categories": kinds.levels[name]} if name in kinds.levels else {}
        free = name.replace("/", "_")  # which parts the groups of a file
        while free in found or free in ("chain", "draw", "row"):
            free = f"input_{free}"
        whole = name not in kinds.numbers and not np.isnan(own).any()
        found[free] = dims, own.astype(np.int64) if whole else own, {"long_name": name} | listed
    return xr.Dataset(found)
