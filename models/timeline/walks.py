"""Forward filtering and backward sampling of a walk in one dimension, seen through unit noise.

    position[birth] ~ Normal(0, 1 / precision)
    steps           ~ a stationary AR(1) series, with some variance and persistence

The filter's state is the position and the step that led to it.
"""

import math

import numpy as np

from franchise.models.draws import TINY
from franchise.models.jit import kernel


@kernel
def draw_walks(
    edges: np.ndarray,
    sizes: np.ndarray,
    sums: np.ndarray,
    variance: np.ndarray,
    persistence: float,
    precision: float,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions by (cell, dimension), and each cluster's log evidence for its cells' means.

    `sums` is (cell, dimension), `variance` is (cluster, dimension), and `noise` is standard normal
    by (cell, dimension). The evidence leaves out the scatter about those means, and powers of 2π.
    """
    position, evidence = np.empty(sums.shape), np.zeros(len(variance))
    filtered = np.empty((len(sums), 5))
    for k in range(len(variance)):
        for i in range(variance.shape[1]):
            fresh = variance[k, i] * (1 - persistence**2)
            x, v, xx, xv, vv = 0.0, 0.0, 1 / precision, 0.0, variance[k, i]
            for cell in range(edges[k], edges[k + 1]):
                if cell > edges[k]:
                    v, xv, vv = persistence * v, persistence * xv, persistence**2 * vv + fresh
                    x, xx, xv = x + v, xx + 2 * xv + vv, xv + vv
                if sizes[cell]:
                    spread, miss = xx + 1 / sizes[cell], sums[cell, i] / sizes[cell] - x
                    evidence[k] -= (math.log(sizes[cell] * spread) + miss**2 / spread) / 2
                    x, v = x + xx / spread * miss, v + xv / spread * miss
                    left = 1 / (sizes[cell] * spread)
                    xx, xv, vv = xx * left, xv * left, vv - xv**2 / spread
                filtered[cell, 0], filtered[cell, 1], filtered[cell, 2] = x, v, xx
                filtered[cell, 3], filtered[cell, 4] = xv, vv

            here, later = x + math.sqrt(xx) * noise[edges[k], i], 0.0
            for cell in range(edges[k + 1] - 1, edges[k], -1):
                position[cell, i], slope = here, filtered[cell, 3] / filtered[cell, 2]
                mean = filtered[cell, 1] + slope * (here - filtered[cell, 0])
                spread = max(filtered[cell, 4] - slope * filtered[cell, 3], 0.0)
                if cell < edges[k + 1] - 1:
                    gain = persistence * spread / (persistence**2 * spread + fresh + TINY)
                    mean += gain * (later - persistence * mean)
                    spread *= 1 - gain * persistence
                later = mean + math.sqrt(max(spread, 0.0)) * noise[cell, i]
                here -= later
            position[edges[k], i] = here
    return position, evidence
