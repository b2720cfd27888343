"""The merges and splits of tuning, which are not exact, and when they are made.

A split is made on trust. The sweeps that follow pull its halves apart if the data has two bumps
there, and otherwise the next merge undoes it.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.merging import Margins, choose_merges, merge
from franchise.models.ramachandran.torus import Dishes
from franchise.models.ramachandran.weights import Counts

# Tuning has this many stages at any length, so that a longer one does not merge more by chance.
# Merges wait until the residue types have had time to choose among the dishes.
# Few fall in the second half, where the pipeline looks for drift.
STAGES, SPLITS, MERGES = 24, range(1, 9), (7, 8, 9, 10, 11, 12, 14, 17)
FEWEST_SWEEPS = 72  # a shorter tuning has no such moves: merges would come too soon
FEWEST_TO_SPLIT = 10  # customers
SPLIT_STEP = 0.6  # standard deviations from a dish's mean to those of its halves


class Regrouping(NamedTuple):
    dishes: Dishes
    shares: np.ndarray  # (slot before, slot after): where each slot's weight goes


def stage_begun(before: float, tuned: float) -> int | None:
    """The stage with merges or splits that this step in the progress of tuning begins, if any."""
    stage = int(tuned * STAGES)
    begun = stage > int(before * STAGES) and tuned - before < 1 / (FEWEST_SWEEPS - 1)
    return stage if begun and (stage in SPLITS or stage in MERGES) else None


def regroup(rng: Generator, dishes: Dishes, counts: Counts, stage: int, ample: int) -> Regrouping:
    """Merge what the data does not tell apart. Early on, then split toward `ample` dishes."""
    sizes = counts.left.sum((0, 1))
    merged = Regrouping(dishes, np.eye(len(sizes)))
    if stage in MERGES:
        merged = _merge(rng, dishes, counts, sizes)
    if stage not in SPLITS:
        return merged
    split = _split(rng, merged.dishes, sizes @ merged.shares, ample)
    return Regrouping(split.dishes, merged.shares @ split.shares)


def _merge(rng: Generator, dishes: Dishes, counts: Counts, sizes: np.ndarray) -> Regrouping:
    used, shares = np.flatnonzero(sizes), np.eye(len(sizes))
    margins = Margins.of(counts.left[..., used], counts.right[..., used])
    if counts.regions is not None:
        margins = margins.with_regions(counts.regions[:, used])
    mean, covariance = map(np.copy, dishes)
    for branch in choose_merges(rng, dishes.take(used), margins):
        slots = used[branch]
        [mean[slots[0]]], [covariance[slots[0]]] = merge(dishes.take(slots), sizes[slots])
        shares[slots] = shares[slots[0]]
    return Regrouping(Dishes(mean, covariance), shares)


def _split(rng: Generator, dishes: Dishes, sizes: np.ndarray, ample: int) -> Regrouping:
    """Halve large and wide dishes, mostly along their length. A pair keeps its dish's moments."""
    free, large = np.flatnonzero(sizes == 0), np.flatnonzero(sizes >= FEWEST_TO_SPLIT)
    used = len(sizes) - len(free)
    count = min(max(ample - used, 0), len(free), len(large))
    bulk = sizes[large] * np.linalg.det(dishes.covariance[large]) ** 0.25
    old, new = large[np.argsort(rng.exponential(1 / bulk))[:count]], free[:count]

    mean, covariance = map(np.copy, dishes)
    normal = rng.standard_normal((count, 2))
    along = np.einsum("kij,kj->ki", covariance[old], normal)
    step = SPLIT_STEP * along / np.sqrt((along * normal).sum(1, keepdims=True))
    mean[old], mean[new] = torus.wrap(mean[old] - step), torus.wrap(mean[old] + step)
    covariance[old] = covariance[new] = covariance[old] - step[:, :, None] * step[:, None]
    shares = np.eye(len(sizes))
    shares[old, old] = shares[old, new] = 0.5
    shares[new, new] = 0
    return Regrouping(Dishes(mean, covariance), shares)
