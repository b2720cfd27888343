"""The share of a triplet's probability that lies at lower density than a given point."""

import numpy as np

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Contexts, Predictive
from franchise.models.ramachandran.weights import Weights

CELLS = 90
NODES, STRIDE = 4181, 2584  # consecutive Fibonacci numbers, which make the evenest lattice
WIDEST = np.radians(25)  # the geometric mean of a dish's deviations, above which it holds errors


def percentiles(
    predictive: Predictive,
    contexts: Contexts,
    which: np.ndarray,
    density: np.ndarray,
    up_to: float | None = None,
) -> np.ndarray:
    """From 0 to 100, for points of the given densities in contexts `which`.

    To save time, a density above the percentile `up_to` of the residue type alone just gets 100.
    """
    unknown = np.array([predictive.frequency.shape[1]])
    usual = predictive.on_grid(Contexts(contexts.residue, unknown, unknown), torus.grid(CELLS, 0.5))
    found, points = np.full(len(density), 100.0), np.argsort(which, kind="stable")
    if up_to is not None:
        sums = np.cumsum(heights := np.sort(usual[0]), dtype=float)
        points = points[density[points] < heights[np.searchsorted(sums, sums[-1] * up_to / 100)]]
    if not len(points):
        return found
    needed, firsts = np.unique(which[points], return_index=True)
    nodes, area = _quadrature(usual)
    some = contexts._replace(left=contexts.left[needed], right=contexts.right[needed])
    for rows, levels in zip(
        np.split(points, firsts[1:]), predictive.on_grid(some, nodes), strict=True
    ):
        order = np.argsort(levels)
        mass = levels[order] * area[order]
        below = 100 * (np.cumsum(mass) - mass / 2) / mass.sum()
        found[rows] = np.interp(density[rows], np.r_[0, levels[order]], np.r_[0, below], right=100)
    return found


def without_errors(predictive: Predictive) -> Predictive:
    """Misbuilt residues lie anywhere, so a fit seats them at a few very wide dishes."""
    draws = []
    for draw in predictive.draws:
        wide = np.linalg.det(draw.dishes.covariance) > WIDEST**4
        residue, *factors = draw.log_weights
        draws.append(draw._replace(log_weights=Weights(residue - 30 * wide, *factors)))
    return Predictive(draws, predictive.triplets)


def _quadrature(usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A lattice, bent to crowd where the residue type is common, and the area of each node.

    It depends on the residue type alone, so a row's percentile does not depend on other rows.
    """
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
