"""Evaluating a stored result at rows of angles, one task for each residue type."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Contexts, Customers, Draw, Predictive
from franchise.models.ramachandran.percentiles import percentiles
from franchise.models.ramachandran.tiles import Residues
from franchise.models.ramachandran.torus import Dishes
from franchise.models.ramachandran.weights import Weights
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, Threads, map_tasks
from franchise.ramachandran._names import (
    CIS_PROLINE,
    EITHER_PROLINE,
    NEIGHBORS,
    PROLINE,
    Triplet,
    encode_triplet,
)


def open_predictive(components: Mapping[Any, Any], triplets: np.ndarray) -> Predictive:
    names = "mean", "covariance", "log_residue", "log_left", "log_right"
    arrays = [np.asarray(components[name]) for name in names]
    pooled = zip(*(array.reshape(-1, *array.shape[2:]) for array in arrays), strict=True)
    draws = [Draw.of(Dishes(*d[:2]), Weights(*d[2:])) for d in pooled]
    if "own_count" in components:
        own = [
            np.asarray(components[f"own_{name}"]) for name in ("triplet", "slot", "count", "alpha")
        ]
        each = zip(*(array.reshape(-1, *array.shape[2:]) for array in own), strict=True)
        draws = [d._replace(customers=Customers(*c)) for d, c in zip(draws, each, strict=True)]
    return Predictive(draws, triplets)


def contexts_of(
    predictive: Predictive, residue: int, left: np.ndarray, right: np.ndarray
) -> Contexts:
    """A fit that saw no cis-proline has nothing to tell it from proline by."""
    shares, cis = {residue: 1.0}, cis_share(predictive)
    if residue in (CIS_PROLINE, EITHER_PROLINE) and not cis:
        shares = {PROLINE: 1.0}
    elif residue == EITHER_PROLINE:
        shares = {PROLINE: 1 - cis, CIS_PROLINE: cis}
    return Contexts(shares, left, right)


def cis_share(predictive: Predictive) -> float:
    """Of the prolines."""
    trans, cis = predictive.triplets[[PROLINE, CIS_PROLINE]].sum((1, 2))
    return float(cis and cis / (trans + cis))


def triplet_contexts(predictive: Predictive, triplet: Triplet) -> Contexts:
    left, residue, right = encode_triplet(*triplet)
    return contexts_of(predictive, residue, np.array([left]), np.array([right]))


def cells_of(step: float) -> int:
    cells = round(360 / step) if 0.1 <= step <= 90 else 0
    if not np.isclose(cells * step, 360):
        raise InputError(f"a step must divide 360 and be from 0.1 to 90 degrees, not {step}")
    return cells


def density_map(predictive: Predictive, triplet: Triplet, step: float = 2.0) -> xr.DataArray:
    cells = cells_of(step)
    values = predictive.on_grid(triplet_contexts(predictive, triplet), torus.grid(cells))
    axis = np.arange(cells) * step - 180
    return xr.DataArray(
        values.reshape(cells, cells),
        {name: (name, axis, {"units": "degree"}) for name in ("phi", "psi")},
        name="density",
        attrs={"long_name": "probability density", "units": "radian^-2"},
    )


def log_density(predictive: Predictive, rows: Residues, pool: Pool | None = None) -> np.ndarray:
    return evaluate(predictive, rows, pool or Threads(1), ranked=False)[0]


def evaluate(predictive: Predictive, rows: Residues, pool: Pool, ranked: bool) -> np.ndarray:
    """(2, row): log densities, and percentiles if `ranked`."""
    order = np.lexsort((rows.right, rows.left, rows.residue))
    groups = np.split(order, np.unique(rows.residue[order], return_index=True)[1])[1:]
    calls = [(rows.take(group), ranked) for group in groups]
    values = np.empty((2, len(order)))
    for group, found in zip(groups, map_tasks(pool, _one_type, predictive, calls), strict=True):
        values[:, group] = found
    return values


def _one_type(predictive: Predictive, rows: Residues, ranked: bool) -> np.ndarray:
    pairs, which = np.unique(
        rows.left.astype(int) * len(NEIGHBORS) + rows.right, return_inverse=True
    )
    contexts = contexts_of(predictive, int(rows.residue[0]), *np.divmod(pairs, len(NEIGHBORS)))
    density = predictive.at_points(contexts, which, rows.angles)
    ranks = percentiles(predictive, contexts, which, density) if ranked else density * np.nan
    return np.stack([np.log(density), ranks])
