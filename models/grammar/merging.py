"""Joining subsymbols that the trees do not tell apart. None of this samples.

A split does work only if its halves differ both in where they occur and in what they become. Gibbs
steps alone would take thousands of sweeps to empty one that does none.
"""

import numpy as np
from scipy.special import gammaln

from franchise.models.grammar.layout import Layout, unravel
from franchise.models.grammar.rules import Counts

CONCENTRATION = 30.0  # of a subsymbol's contexts or expansions around its symbol's
DOUBT = 3.0  # the log Bayes factor by which two subsymbols must differ to count as two


def merge(layout: Layout, heads: np.ndarray, counts: Counts) -> np.ndarray:
    """The cells of all nodes, after joining disjoint pairs of each symbol's free subsymbols."""
    return _renamed(layout, counts, _partners(layout, heads, counts, 0.0))


def variants(layout: Layout, heads: np.ndarray, counts: Counts) -> np.ndarray:
    """(subsymbol,): the first of its symbol's that the trees do not tell it from.

    The posterior keeps such copies, since they cost it nothing. A count should leave them out.
    """
    symbol, first = unravel(layout.subsymbols)
    own = first
    while ((target := _partners(layout, heads, counts, -DOUBT)) != own).any():
        first = target[layout.subsymbols[symbol] + first]
        counts = Counts.of(_renamed(layout, counts, target))
    return first


def _renamed(layout: Layout, counts: Counts, target: np.ndarray) -> np.ndarray:
    rule, parts = layout.parts(counts.cell)
    joined = target[layout.subsymbols[layout.rules[rule]] + parts]
    return np.repeat(layout.cell(rule, joined), counts.times)


def _partners(layout: Layout, heads: np.ndarray, counts: Counts, least: float) -> np.ndarray:
    """(subsymbol,): the one that it joins for a gain above `least`, counted within its symbol."""
    rule, parts = layout.parts(counts.cell)
    symbols, target = layout.rules[rule], unravel(layout.subsymbols)[1]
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
        free = np.bincount(own[0], minlength=size) > 0
        for a, b in zip(*np.unravel_index(np.argsort(-gain, None), gain.shape), strict=True):
            if gain[a, b] > least and a < b and free[a] and free[b]:
                target[layout.subsymbols[symbol] + b], free[[a, b]] = a, False
    return target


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
