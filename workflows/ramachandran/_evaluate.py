"""Evaluating a stored result at rows of angles, one task for each residue type."""

import numpy as np
import xarray as xr

from franchise.models.ramachandran.density import Contexts, Draw, Predictive
from franchise.models.ramachandran.percentiles import percentiles
from franchise.models.ramachandran.tiles import Residues
from franchise.models.ramachandran.torus import Dishes
from franchise.models.ramachandran.weights import Weights
from franchise.pipeline.pools import Pool, Threads, map_tasks
from franchise.ramachandran._names import CIS_PROLINE, EITHER_PROLINE, NEIGHBORS, PROLINE


def open_predictive(components: xr.Dataset, triplets: np.ndarray) -> Predictive:
    names = "mean", "covariance", "log_residue", "log_left", "log_right"
    arrays = [components[name].to_numpy() for name in names]
    pooled = zip(*(array.reshape(-1, *array.shape[2:]) for array in arrays), strict=True)
    return Predictive([Draw.of(Dishes(*d[:2]), Weights(*d[2:])) for d in pooled], triplets)


def contexts_of(
    predictive: Predictive, residue: int, left: np.ndarray, right: np.ndarray
) -> Contexts:
    """A fit that saw no cis-proline has nothing to tell it from proline by."""
    trans, cis = predictive.triplets[[PROLINE, CIS_PROLINE]].sum((1, 2))
    shares = {residue: 1.0}
    if residue in (CIS_PROLINE, EITHER_PROLINE) and not cis:
        shares = {PROLINE: 1.0}
    elif residue == EITHER_PROLINE:
        shares = {PROLINE: trans / (trans + cis), CIS_PROLINE: cis / (trans + cis)}
    return Contexts(shares, left, right)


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
