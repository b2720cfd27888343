"""The share of a triplet's probability that lies at lower density than a given point."""

import numpy as np

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Contexts, Predictive

CELLS = 90
NODES, STRIDE = 4181, 2584  # consecutive Fibonacci numbers, which make the evenest lattice


def percentiles(
    predictive: Predictive, contexts: Contexts, which: np.ndarray, density: np.ndarray
) -> np.ndarray:
    """From 0 to 100, for points of the given densities in contexts `which`, which is sorted."""
    nodes, area = _quadrature(predictive, contexts)
    edges = np.searchsorted(which, np.arange(len(contexts.left) + 1))
    found = np.empty(len(density))
    for context, levels in enumerate(predictive.on_grid(contexts, nodes)):
        order = np.argsort(levels)
        mass = levels[order] * area[order]
        below = 100 * (np.cumsum(mass) - mass / 2) / mass.sum()
        rows = slice(edges[context], edges[context + 1])
        found[rows] = np.interp(density[rows], np.r_[0, levels[order]], np.r_[0, below], right=100)
    return found


def _quadrature(predictive: Predictive, contexts: Contexts) -> tuple[np.ndarray, np.ndarray]:
    """A lattice, bent to crowd where the residue type is common, and the area of each node.

    It depends on the residue type alone, so a row's percentile does not depend on other rows.
    """
    unknown = np.array([predictive.frequency.shape[1]])
    usual = predictive.on_grid(Contexts(contexts.residue, unknown, unknown), torus.grid(CELLS, 0.5))
    crowding = np.sqrt(usual.reshape(CELLS, CELLS), dtype=float)
    steps = np.arange(NODES)
    phi = _invert(crowding.sum(1), (steps + 0.5) / NODES)
    psi = np.empty(NODES)
    for column, heights in enumerate(crowding):
        inside = phi.astype(int) == column
        psi[inside] = _invert(heights, (steps[inside] * STRIDE % NODES + 0.5) / NODES)
    area = 1 / crowding[phi.astype(int), psi.astype(int)]
    return np.column_stack([phi, psi]) * torus.TURN / CELLS - np.pi, area


def _invert(heights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Quantiles of a histogram, in cells."""
    return np.interp(shares, np.r_[0, np.cumsum(heights)] / heights.sum(), np.arange(CELLS + 1))
