"""Joining subsymbols that the trees do not tell apart. None of this samples.

A split does work only if its halves differ both in where they occur and in what they become. Gibbs
steps alone would take thousands of sweeps to empty one that does none.
"""

import numpy as np
from scipy.special import gammaln

from franchise.models.grammar.layout import Layout
from franchise.models.grammar.rules import Counts

CONCENTRATION = 30.0  # of a subsymbol's contexts or expansions around its symbol's


def merge(layout: Layout, heads: np.ndarray, counts: Counts) -> np.ndarray:
    """The cells of all nodes, after joining disjoint pairs of each symbol's free subsymbols."""
    rule, parts = layout.parts(counts.cell)
    symbols, joined = layout.rules[rule], parts.copy()
    others = np.column_stack(
        [3 * layout.cell(rule, parts * (np.arange(3) != i)) + i for i in range(3)]
    )
    for symbol in np.flatnonzero(layout.sizes - heads > 1):
        entry, side = np.nonzero((symbols == symbol) & (parts >= heads[symbol]))
        own = (parts[entry, side], others[entry, side], counts.times[entry])
        size = layout.sizes[symbol]
        gain = np.maximum(
            *(_alike(size, *(x[role] for x in own)) for role in (side == 0, side > 0))
        )
        target, free = np.arange(size), np.bincount(own[0], minlength=size) > 0
        for a, b in zip(*np.unravel_index(np.argsort(-gain, None), gain.shape), strict=True):
            if gain[a, b] > 0 and a < b and free[a] and free[b]:
                target[b], free[[a, b]] = a, False
        joined[entry, side] = target[own[0]]
    return np.repeat(layout.cell(rule, joined), counts.times)


def _alike(size: int, owner: np.ndarray, outcome: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each pair, the log Bayes factor that their outcomes have one distribution."""
    kinds, outcome = np.unique(outcome, return_inverse=True)
    table = np.zeros((size, len(kinds)))
    np.add.at(table, (owner, outcome), times)
    mass, sizes = CONCENTRATION * table.sum(0) / table.sum().clip(1), table.sum(1)

    def overlap(mass: np.ndarray | float, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return gammaln(mass + a + b) - gammaln(mass + a) - gammaln(mass + b) + gammaln(mass)

    shared = [overlap(mass[row > 0], row[row > 0], table[:, row > 0]).sum(1) for row in table]
    return shared - overlap(CONCENTRATION, sizes[:, None], sizes)
