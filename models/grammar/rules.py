"""The hierarchy over a refined grammar's rules (after Liang et al. 2007).

    symbol A's subsymbols    β[A]    ~ Dirichlet(γ / their number)
    its rules                θ[A]    ~ Dirichlet(1)
    subsymbol x's rules      θ[A,x]  ~ Dirichlet(α[A] · θ[A])
    rule A → B C's children  ψ[r]    ~ Dirichlet(looseness · β[B] ⊗ β[C])
    those under x            ψ[r,x]  ~ Dirichlet(closeness · ψ[r])

So each subsymbol is shrunk toward its symbol, by amounts that are learned.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, log_gamma
from franchise.models.grammar.layout import Layout, unravel
from franchise.models.hierarchy import Concentration, exposures, table_counts
from franchise.models.jit import kernel
from franchise.models.tags import stored

VAGUE = Concentration(1.0, 0.01)
RAREST = 1e-12  # of a cell's weight, so that float32 products stay normal


@stored("grammar/counts", 1)
class Counts(NamedTuple):
    cell: np.ndarray  # in order
    times: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> "Counts":
        return cls(*np.unique(cells, return_counts=True))


@stored("grammar/priors", 1)
class Priors(NamedTuple):
    """All that the subsymbols' own rules are drawn around."""

    stick_weights: np.ndarray  # (subsymbol,): β
    rule_weights: np.ndarray  # (rule,): θ
    pair_weights: np.ndarray  # (pair,): ψ
    alpha: np.ndarray  # (symbol,)
    gamma: float
    looseness: float
    closeness: float

    @classmethod
    def even(cls, layout: Layout, gamma: float) -> "Priors":
        parent, widths = layout.rules[:, 0], np.diff(layout.pairs)
        return cls(
            np.repeat(1 / layout.sizes, layout.sizes),
            1 / np.bincount(parent)[parent],
            np.repeat(1 / widths, widths),
            np.full(len(layout.sizes), 10.0),
            gamma,
            10.0,
            10.0,
        )


def update(
    rng: Generator, layout: Layout, priors: Priors, counts: Counts, gamma: Concentration
) -> tuple[Priors, Priors]:
    """Tables from the bottom up, and then weights from the top down: draws, and their means."""
    (row, pair), (row_rule, row_parent) = layout.split(counts.cell), layout.row_parents()
    (pair_rule, left, right), parent = layout.pair_children(), layout.rules[:, 0]
    symbol, varied = unravel(layout.subsymbols)[0], np.diff(layout.pairs) > 1
    rows, sticks = np.bincount(row, counts.times, len(row_rule)), priors.stick_weights

    own = table_counts(rng, counts.times, priors.closeness * priors.pair_weights[pair])
    pairs = np.bincount(pair, own, len(pair_rule)) * varied[pair_rule]
    closeness = VAGUE.draw(rng, priors.closeness, pairs.sum(), rows[varied[row_rule]])
    shared = table_counts(rng, pairs, priors.looseness * sticks[left] * sticks[right])
    looseness = VAGUE.draw(rng, priors.looseness, shared.sum(), np.bincount(pair_rule, pairs))
    votes = np.bincount(left, shared, len(symbol)) + np.bincount(right, shared, len(symbol))
    votes *= layout.sizes[symbol] > 1
    top = table_counts(rng, votes, priors.gamma / layout.sizes[symbol]).sum()
    spread = gamma.draw(rng, priors.gamma, top, np.bincount(symbol, votes))

    chosen = table_counts(rng, rows, (priors.alpha[parent] * priors.rule_weights)[row_rule])
    tables, uses = np.bincount(row_rule, chosen), np.bincount(row_parent, rows, len(symbol))
    exposure = np.bincount(symbol, exposures(rng, priors.alpha[symbol], uses))
    alpha = rng.gamma(VAGUE.shape + np.bincount(parent, tables, len(exposure))) / (
        VAGUE.rate + exposure
    )

    def weights(source: Generator | None) -> Priors:
        beta = _shares(source, spread / layout.sizes[symbol] + votes, symbol)
        psi = _shares(source, looseness * beta[left] * beta[right] + pairs, pair_rule)
        return Priors(
            beta, _shares(source, 1 + tables, parent), psi, alpha, spread, looseness, closeness
        )

    return weights(rng), weights(None)


def weigh(rng: Generator | None, layout: Layout, priors: Priors, counts: Counts) -> np.ndarray:
    """Each cell's probability under its parent: a draw, or without `rng` the mean."""
    row_rule, row_parent = layout.row_parents()
    mass = (priors.alpha[layout.rules[:, 0]] * priors.rule_weights)[row_rule]
    rows = np.bincount(layout.split(counts.cell)[0], counts.times, len(row_rule))
    return _weigh(
        rng or np.random.default_rng(0),
        rng is not None,
        layout,
        _shares(rng, mass + rows, row_parent),
        float(priors.closeness) * priors.pair_weights.astype(float),
        np.append(counts.cell, -1).astype(np.int64),
        counts.times.astype(float),
    )


def _shares(rng: Generator | None, shapes: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """A Dirichlet draw for each owner's entries, or its mean."""
    if rng:
        logs, top = log_gamma(rng, shapes), np.full(owner.max() + 1, -np.inf)
        np.maximum.at(top, owner, logs)
        shapes = np.exp(logs - top[owner])
    return np.maximum(shapes / np.bincount(owner, shapes)[owner], TINY)


@kernel
def _weigh(
    rng: Generator,
    draws: bool,
    layout: Layout,
    row_weights: np.ndarray,
    mass: np.ndarray,
    cells: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    weights, cell, seen = np.empty(layout.cells[-1], np.float32), 0, 0
    work = np.empty(layout.sizes.max() ** 2)
    for rule in range(len(layout.rules)):
        first, width = layout.pairs[rule], layout.pairs[rule + 1] - layout.pairs[rule]
        for row in range(layout.rows[rule], layout.rows[rule + 1]):
            for i in range(width):
                work[i] = mass[first + i]
            while cell <= cells[seen] < cell + width:
                work[cells[seen] - cell] += times[seen]
                seen += 1
            if draws:
                _draw_gammas(rng, work[:width])
            scale = row_weights[row] / work[:width].sum()
            for i in range(width):
                weights[cell + i] = max(work[i] * scale, RAREST)
            cell += width
    return weights


@kernel
def _draw_gammas(rng: Generator, shapes: np.ndarray) -> None:
    """In place, up to a common factor. A tiny shape's is nearly always 0, as one draw shows."""
    falls = rng.standard_exponential(len(shapes)) / shapes
    least = falls.min()
    for i in range(len(shapes)):
        fall = falls[i] - least
        shapes[i] = rng.standard_gamma(shapes[i] + 1) * math.exp(-fall) if fall < 45 else 0.0
