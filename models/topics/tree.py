"""Ward's tree over weighted points, which SciPy grows only for points of equal weight."""

from typing import NamedTuple

import numpy as np


class Tree(NamedTuple):
    """Each cluster goes by the number of its first point."""

    pairs: np.ndarray  # (join, 2): the cluster that stays, and the one that joins it
    costs: np.ndarray  # (join,): what it adds to the weighted sum of squares

    @classmethod
    def grow(cls, points: np.ndarray, weights: np.ndarray) -> "Tree":
        points, weights, size = np.array(points, float), np.maximum(weights, 1e-9), len(points)
        gone, squares = np.zeros(size), (points**2).sum(1)

        def costs_of(rows: np.ndarray) -> np.ndarray:
            apart = np.maximum(squares[rows, None] + squares - 2 * points[rows] @ points.T, 0)
            found = apart / (1 / weights[rows, None] + 1 / weights) + gone
            found[np.arange(len(rows)), rows] = np.inf
            return found

        cost = costs_of(np.arange(size))
        nearest, pairs, costs = cost.argmin(1), [], []
        for _ in range(size - 1):
            least = cost[np.arange(size), nearest] + gone
            a, b = sorted((row := least.argmin(), nearest[row]))
            pairs.append((a, b))
            costs.append(least[row])
            points[a] = np.average(points[[a, b]], 0, weights[[a, b]])
            weights[a], squares[a] = weights[a] + weights[b], points[a] @ points[a]
            gone[b] = cost[:, b] = np.inf
            cost[a] = cost[:, a] = costs_of(np.array([a]))[0]
            # A join is never nearer to a third cluster than both of its parts were.
            stale = np.append(np.flatnonzero(((nearest == a) | (nearest == b)) & (gone == 0)), a)
            nearest[stale] = cost[stale].argmin(1)
        return cls(np.array(pairs, int).reshape(-1, 2), np.array(costs))

    def cut(self, count: int) -> np.ndarray:
        """Each point's cluster, numbered from 0, when there are so many."""
        owner = np.arange(len(self.pairs) + 1)
        for kept, gone in self.pairs[: len(owner) - count]:
            owner[owner == gone] = kept
        return np.unique(owner, return_inverse=True)[1]
