"""Drawing one of a few dozen options without a branch.

A row of `sums` holds the options' weights summed down each lane: entry i is weight i plus entry
i - WIDTH. That is what a loop over lanes leaves behind at no cost.
"""

from typing import Any

import numpy as np

from franchise.models.jit import inline, int64
from franchise.models.lanes import (
    WIDTH,
    at_most,
    count_at_most,
    load,
    pick,
    running_sum,
    spread,
    total,
)


@inline
def whole_lanes(size: int) -> Any:
    return (int64(size) + WIDTH - 1) // WIDTH * WIDTH


@inline
def mass(sums: np.ndarray, row: int, size: int) -> float:
    """The total weight of a row's first `size` options."""
    return total(load(sums, (row, size - WIDTH)))


@inline
def find(sums: np.ndarray, row: int, size: int, target: float) -> int:
    """The option at which the weights add up to `target`: first its lane, then its depth."""
    lanes = load(sums, (row, size - WIDTH))
    ends = running_sum(lanes)
    lane = min(count_at_most(ends, target), WIDTH - 1)
    rest, depth = target - (ends - lanes), spread(0.0)
    for first in range(0, size - WIDTH, WIDTH):
        depth = depth + at_most(load(sums, (row, first)), rest)
    return int(pick(depth, lane)) * WIDTH + lane
