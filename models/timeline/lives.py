"""Clusters' runs of epochs, laid end to end. A *cell* is one cluster in one epoch."""

from typing import Any, NamedTuple

import numpy as np

from franchise.models.consensus import membership
from franchise.models.tags import stored


@stored("timeline/lives", 1)
class Lives(NamedTuple):
    first: np.ndarray  # (cluster,): the epoch of its first cell
    edges: np.ndarray  # (cluster + 1,): where its cells begin

    @classmethod
    def between(cls, first: np.ndarray, last: np.ndarray) -> "Lives":
        return cls(first, np.append(0, np.cumsum(last - first + 1)))

    @classmethod
    def of(cls, cluster: np.ndarray, epoch: np.ndarray) -> "Lives":
        """From birth to death. The clusters are numbered from 0 with none left out."""
        first, last = np.full(cluster.max() + 1, epoch.max()), np.zeros(cluster.max() + 1, int)
        np.minimum.at(first, cluster, epoch)
        np.maximum.at(last, cluster, epoch)
        return cls.between(first, last)

    @property
    def lengths(self) -> np.ndarray:
        return self.edges[1:] - self.edges[:-1]

    @property
    def last(self) -> np.ndarray:
        return self.first + self.lengths - 1

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's cluster and epoch."""
        cluster = np.repeat(np.arange(len(self.first)), self.lengths)
        return cluster, np.arange(len(cluster)) + (self.first - self.edges[:-1])[cluster]

    def cell(self, cluster: np.ndarray, epoch: np.ndarray) -> np.ndarray:
        return self.edges[cluster] + epoch - self.first[cluster]

    def widened(self, before: int, after: int, epochs: int) -> "Lives":
        return Lives.between(
            np.maximum(self.first - before, 0), np.minimum(self.last + after, epochs - 1)
        )

    def part(self, clusters: slice) -> tuple["Lives", slice]:
        """A run of clusters, and where their cells are."""
        edges = self.edges[clusters.start : clusters.stop + 1]
        return Lives(self.first[clusters], edges - edges[0]), slice(edges[0], edges[-1])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """By cluster, of values by cell."""
        return np.add.reduceat(values, self.edges[:-1])

    def slices(self) -> list[slice]:
        return list(map(slice, self.edges[:-1], self.edges[1:]))


@stored("timeline/tables", 1)
class Tables(NamedTuple):
    """An epoch's rows sit at tables, and each table belongs to a cluster."""

    epoch: np.ndarray
    cluster: np.ndarray
    size: np.ndarray
    sums: Any  # (table, statistic), dense or sparse

    def take(self, chosen: np.ndarray) -> "Tables":
        return Tables(*(field[chosen] for field in self))

    def sizes(self, lives: Lives) -> np.ndarray:
        """(cell,)"""
        return np.bincount(lives.cell(self.cluster, self.epoch), self.size, lives.edges[-1])

    def totals(self, lives: Lives) -> Any:
        """(cell, statistic)"""
        return membership(lives.cell(self.cluster, self.epoch), lives.edges[-1]) @ self.sums

    def cut_at_gaps(self, window: int) -> "Tables":
        """Number the clusters anew. What follows an empty window is another cluster."""
        order = np.lexsort([self.epoch, self.cluster])
        begins = (np.diff(self.cluster[order]) != 0) | (np.diff(self.epoch[order]) > window)
        cluster = np.empty_like(order)
        cluster[order] = np.append(0, np.cumsum(begins))
        return self._replace(cluster=cluster)


@stored("timeline/paths", 1)
class Paths(NamedTuple):
    lives: Lives
    position: np.ndarray  # (cell, dimension): the part of a dish that drifts
    shape: np.ndarray  # (cluster, …): the part that does not

    def within(self, lives: Lives) -> "Paths":
        """The same clusters, in fewer epochs."""
        return Paths(lives, self.position[self.lives.cell(*lives.cells())], self.shape)
