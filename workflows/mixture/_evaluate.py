"""Judging standardized rows by all the kept draws."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from franchise.models.mixture.mixed import MixedDraw
from franchise.pipeline.pieces import Pieces, join, put
from franchise.pipeline.pools import Pool, iterate_tasks
from franchise.pipeline.results import unpool
from franchise.pipeline.staging import Readers, Scratch

CHUNK = 16_384  # rows in a task


class Predictor(NamedTuple):
    draws: list[MixedDraw]
    clusters: list[np.ndarray]  # of each draw's components
    consensus: int

    @classmethod
    def open(cls, components: xr.Dataset, edges: np.ndarray) -> "Predictor":
        stored = unpool(components, [str(name) for name in components.data_vars if name != "best"])
        draws = [MixedDraw.open(draw, edges) for draw in stored]
        return cls(draws, [draw["cluster"] for draw in stored], int(components["best"].item()))

    @property
    def size(self) -> int:
        """The number of clusters."""
        return int(self.clusters[self.consensus][:-1].max()) + 1

    @property
    def groups(self) -> int:
        return self.draws[0].numbers.count.shape[1]

    def chances_by_draw(self, values: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
        """(row, cluster)"""
        observed, clusters = self.draws[0].observe(values), np.eye(self.size, dtype=np.float32)
        for draw, own in zip(self.draws, self.clusters, strict=True):
            yield draw.explain(observed, groups)[1] @ clusters[own]


class Predictions(NamedTuple):
    """By row."""

    log_density: np.ndarray
    component: np.ndarray
    cluster: np.ndarray
    certainty: np.ndarray
    chances: np.ndarray  # (row, cluster), or no columns unless asked for


def evaluate(
    predictor: Predictor, values: np.ndarray, groups: np.ndarray, pool: Pool, chances: bool = False
) -> Predictions:
    chunks = list(chunks_of(groups, predictor.groups))
    calls = ((values[rows], groups[rows], chances) for rows in chunks)
    pieces = zip(*iterate_tasks(pool, _evaluate, predictor, calls), strict=True)
    back = np.argsort(np.concatenate(chunks))
    return Predictions(*(np.concatenate(piece)[back] for piece in pieces))


class Labeled(NamedTuple):
    """The training rows."""

    counts: np.ndarray  # (group, cluster)
    cluster: Pieces
    certainty: Pieces

    def renumbered(self, numbers: np.ndarray) -> "Labeled":
        cluster = self.cluster.then(partial(np.take, numbers.astype(np.int16)))
        return Labeled(self.counts[:, np.argsort(numbers)], cluster, self.certainty)


def label_rows(predictor: Predictor, rows: Pieces, readers: Readers) -> Labeled:
    size = max(CHUNK, min(len(rows) // 64, 16 * CHUNK))
    counts, pieces = np.zeros((predictor.groups, predictor.size), np.int64), []
    for piece, seats, times in readers.map(partial(_label, predictor), zip(rows.in_runs(size))):
        counts[tuple(seats)] += times
        pieces.append(piece)
    labels = Pieces.of(pieces)
    return Labeled(counts, labels.then(itemgetter(0)), labels.then(itemgetter(1)))


def _label(predictor: Predictor, scratch: Scratch, run: Pieces) -> tuple[Any, ...]:
    """The rows' labels, and their distinct (group, cluster) pairs with the number of each."""
    values, groups = run.get()
    cuts = (slice(first, first + CHUNK) for first in range(0, len(groups), CHUNK))
    found = (_evaluate(predictor, values[cut], groups[cut], False) for cut in cuts)
    cluster, certainty = join([(p.cluster.astype("i2"), p.certainty.astype("f4")) for p in found])
    seats, times = np.unique(
        groups * (width := int(cluster.max()) + 1) + cluster, return_counts=True
    )
    return put(scratch, (cluster, certainty)), np.divmod(seats, width), times


def chunks_of(groups: np.ndarray, known: int) -> Iterator[np.ndarray]:
    """A new group's rows stay together."""
    order, first = np.argsort(groups, kind="stable"), 0
    ranked = groups[order]
    while first < len(order):
        end = min(first + CHUNK, len(order))
        if ranked[end - 1] >= known:
            end = int(np.searchsorted(ranked, ranked[end - 1], "right"))
        yield order[first:end]
        first = end


def _evaluate(
    predictor: Predictor, values: np.ndarray, groups: np.ndarray, wanted: bool
) -> Predictions:
    rows, own = predictor.draws[0].observe(values), predictor.clusters[predictor.consensus][:-1]
    log_density, chances = np.full(len(values), -np.inf), np.zeros((own.max() + 1, len(values)))
    for number, (draw, clusters) in enumerate(
        zip(predictor.draws, predictor.clusters, strict=True)
    ):
        density, shares = draw.explain(rows, groups)
        log_density = np.logaddexp(log_density, density)
        for cluster, share in zip(clusters, shares.T.copy(), strict=True):
            chances[cluster] += share
        if number == predictor.consensus:
            consensus = shares[:, :-1]
    chances = (chances / chances.sum(0)).T
    cluster = chances.argmax(1)
    component = np.where(own == cluster[:, None], consensus, -1).argmax(1)
    log_density -= np.log(len(predictor.draws))
    return Predictions(
        log_density, component, cluster, chances.max(1), chances[:, : None if wanted else 0].copy()
    )
