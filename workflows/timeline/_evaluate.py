"""Judging rows by all the kept draws, whose cells vote for the summary's clusters."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise.models.consensus import membership
from franchise.models.timeline.predictive import Forecast
from franchise.models.timeline.tracks import Block
from franchise.pipeline.pools import Pool, iterate_tasks
from franchise.pipeline.shards import even_cuts

CHUNK = 16_384  # rows in a task


class Predictions(NamedTuple):
    """By row."""

    cluster: np.ndarray
    certainty: np.ndarray
    log_density: np.ndarray


def by_epoch(epochs: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each epoch that has any."""
    order = np.argsort(epochs, kind="stable")
    found, firsts = np.unique(epochs[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, firsts[1:]), strict=True))


def block_of(values: Any) -> Any:
    return values if sparse.issparse(values) else Block.of(values)


def evaluate(
    forecasts: Sequence[Forecast],
    labels: Sequence[np.ndarray],
    values: Any,
    epochs: Any,
    pool: Pool,
) -> Predictions:
    """`labels` are those of each draw's cells."""
    order = np.argsort(epochs, kind="stable")
    chunks = [order[cut] for cut in even_cuts(len(order), -(-len(order) // CHUNK))]
    calls = ((values[rows], epochs[rows]) for rows in chunks)
    pieces = zip(*iterate_tasks(pool, _evaluate, (forecasts, labels), calls), strict=True)
    return Predictions(*(np.concatenate(piece)[np.argsort(order)] for piece in pieces))


def _evaluate(predictor: Any, values: Any, epochs: np.ndarray) -> Predictions:
    rows, draws = by_epoch(epochs), list(zip(*predictor, strict=True))
    blocks = {t: block_of(values[own]) for t, own in rows.items()}
    names = {t: np.unique(np.concatenate([[-1], *(x[f.cells(t)] for f, x in draws)])) for t in rows}
    votes = {t: np.zeros((len(names[t]), len(own))) for t, own in rows.items()}
    log_density = np.full(len(epochs), -np.inf)
    for shared, labels in draws:
        forecast = copy.copy(shared)  # so that what it works out is let go
        for t, own in rows.items():
            density, shares = forecast.explain(t, blocks[t])
            log_density[own] = np.logaddexp(log_density[own], density)
            np.add.at(votes[t], names[t].searchsorted(labels[forecast.cells(t)]), shares.T)
    cluster, certainty = np.empty(len(epochs), np.int64), np.empty(len(epochs))
    for t, own in rows.items():
        votes[t][0] = 0  # and so -1 wins only where no cluster is alive
        cluster[own], certainty[own] = names[t][votes[t].argmax(0)], votes[t].max(0) / len(draws)
    return Predictions(cluster, certainty, log_density - np.log(len(draws)))


def partition(forecast: Forecast, blocks: dict[int, Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The blocks' log densities end to end, and each block's rows' likeliest clusters."""
    densities, clusters = [], []
    for t, block in blocks.items():
        density, shares = forecast.explain(t, block)
        densities.append(density)
        clusters.append(forecast.draw["cell_cluster"][forecast.cells(t)[shares.argmax(1)]])
    return np.concatenate(densities), clusters


def match(forecast: Forecast, blocks: dict[int, Any], clusters: list[np.ndarray]) -> np.ndarray:
    """Label each cell by the cluster that most of its rows have, or else as it was last labeled."""
    own = forecast.draw["cell_cluster"]
    labels, sure = np.full(len(own), -1), np.append(True, own[1:] != own[:-1])
    for (t, block), theirs in zip(blocks.items(), clusters, strict=True):
        names, theirs = np.unique(theirs, return_inverse=True)
        overlap, cells = membership(theirs) @ forecast.explain(t, block)[1], forecast.cells(t)
        labels[cells] = names[overlap.argmax(0)]
        sure[cells] |= overlap.max(0) > 0.01
    return labels[np.maximum.accumulate(np.arange(len(own)) * sure)]
