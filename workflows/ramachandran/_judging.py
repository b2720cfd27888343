"""A fit's own marks, which leave out the errors that it learned."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from franchise._core.jobs import ready_models
from franchise._core.result import load
from franchise.models.ramachandran.density import Contexts, Predictive
from franchise.models.ramachandran.percentiles import percentiles, without_errors
from franchise.models.ramachandran.tiles import Residues
from franchise.pipeline.pools import Pool, map_tasks
from franchise.ramachandran._evaluate import contexts_of
from franchise.ramachandran._marks import FAVORED, MARKS, allowed_cuts
from franchise.ramachandran._names import ABSENT, EITHER_PROLINE, NEIGHBORS, PROLINE

# Errors near the basins stay in the density, so its cuts are this many times MolProbity's.
CUT_FACTOR = 4
FEWEST = 1_000  # rows of a residue type, below which a fit cannot place a cut of 0.1%
# In pdb30, a density above this percentile of its residue type is favored in any triplet.
SURELY_FAVORED = 15


@functools.cache
def reference_fit() -> Any:
    return load(ready_models()["pdb30"])


def judge(predictive: Predictive, rows: Residues, rank: np.ndarray, pool: Pool) -> np.ndarray:
    """The marks of rows that have these percentiles in their triplets.

    A residue of a type that the fit saw too seldom gets no better a mark than pdb30 gives it.
    """
    grade = _grade(predictive, rows, rank, pool)
    types = np.where(rows.residue == EITHER_PROLINE, PROLINE, rows.residue)
    if len(scarce := np.flatnonzero(predictive.triplets.sum((1, 2))[types] < FEWEST)):
        rows = rows.take(scarce)
        theirs = _grade(reference_fit()._predictive, rows, rank_in_reference(rows, pool)[1], pool)
        grade[scarce] = np.maximum(grade[scarce], theirs)
    return np.array(MARKS, object)[grade]


def rank_in_reference(rows: Residues, pool: Pool) -> np.ndarray:
    """(2, row): pdb30's densities, and its percentiles where they bear on a mark."""
    return _by_type(
        functools.partial(_rank, SURELY_FAVORED), reference_fit()._predictive, rows, pool
    )


def _grade(predictive: Predictive, rows: Residues, rank: np.ndarray, pool: Pool) -> np.ndarray:
    """Places in `MARKS`. A triplet has too few rows to say what is an outlier, so its type does."""
    grade = (rank < FAVORED).astype(int)
    if len(doubted := np.flatnonzero(grade)):
        rows = rows.take(doubted)
        right = np.where(rows.right == PROLINE, PROLINE, ABSENT)
        pooled = rows._replace(left=np.full_like(right, ABSENT), right=right)
        clean = _by_type(functools.partial(_rank, None), without_errors(predictive), pooled, pool)
        grade[doubted] += clean[1] < CUT_FACTOR * allowed_cuts(rows)
    return grade


def _by_type(task: Callable, predictive: Predictive, rows: Residues, pool: Pool) -> np.ndarray:
    groups = [np.flatnonzero(rows.residue == residue) for residue in np.unique(rows.residue)]
    values, calls = np.empty((2, len(rows.residue))), [(rows.take(group),) for group in groups]
    for group, found in zip(groups, map_tasks(pool, task, predictive, calls), strict=True):
        values[:, group] = found
    return values


def _rank(up_to: float | None, predictive: Predictive, rows: Residues) -> np.ndarray:
    contexts, which = _contexts(predictive, rows)
    density = predictive.at_points(contexts, which, rows.angles)
    return np.stack([density, percentiles(predictive, contexts, which, density, up_to)])


def _contexts(predictive: Predictive, rows: Residues) -> tuple[Contexts, np.ndarray]:
    pairs, which = np.unique(
        rows.left.astype(int) * len(NEIGHBORS) + rows.right, return_inverse=True
    )
    return contexts_of(predictive, int(rows.residue[0]), *np.divmod(pairs, len(NEIGHBORS))), which
