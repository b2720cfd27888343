"""Gaussian dishes whose means drift.

    covariance, and the mean at birth  ~ `gaussian.conjugate`
    a step of the mean   ~ Normal(φ · the step before, (1 − φ²) · Q), and the first ~ Normal(0, Q)
    drift        Q       ~ InverseWishart(d + 2, DRIFT_SCALE · I), shared by all clusters
    persistence  φ       ~ one of PERSISTENCES, evenly

Without persistence this is the plain random walk, under which two tracks that cross might as well
have bounced.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, multigammaln, softmax

from franchise.models.gaussian.conjugate import (
    MEAN_PRECISION,
    Prior,
    inverse_wishart_root,
    log_root,
)
from franchise.models.gaussian.rows import Rows, completed, log_densities, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.tags import stored
from franchise.models.timeline.lives import Lives, Paths, Tables
from franchise.models.timeline.walks import draw_walks

DRIFT_SCALE = 0.003
PERSISTENCES = np.arange(100) / 100
FIRST_ROWS, FIRST_CLUSTERS = 300, 12  # runs of epochs with so many rows are first cut in so many


@stored("timeline/mean-walk", 1)
class Law(NamedTuple):
    prior: Prior
    drift_root: np.ndarray  # R, with Q = RᵀR
    persistence: float


class Block(NamedTuple):
    values: np.ndarray  # (row, column), with NaN
    rows: Rows

    @classmethod
    def of(cls, values: np.ndarray) -> "Block":
        return cls(values, Rows.of(values))


@dataclass(frozen=True)
class Tracks:
    columns: int
    drift: float | None = None  # fixes Q at its square times I, with no persistence

    crosses = True

    def start(self, rng: Generator, capacity: int) -> tuple[Law, int]:
        root = np.eye(self.columns) * (0.1 if self.drift is None else self.drift)
        return Law(Prior.usual(self.columns, 0.1), root, 0.0), min(capacity, FIRST_CLUSTERS)

    def first_tables(
        self, rng: Generator, law: Law, most: int, blocks: dict[int, Block]
    ) -> list[tuple[Block, np.ndarray]]:
        """Too many clusters, by k-means within runs of epochs."""
        epochs, sizes = np.array(list(blocks)), np.array([len(b.values) for b in blocks.values()])
        runs, labels = (np.cumsum(sizes) - sizes) // FIRST_ROWS, []
        for run in np.unique(runs):
            own = epochs[runs == run]
            values = np.nan_to_num(np.concatenate([blocks[t].values for t in own])).astype(float)
            seats = first_seats(rng, values, min(most, 1 + len(values) // (self.columns + 4)))
            labels += np.split(seats + own[0] * most, np.cumsum(sizes[runs == run])[:-1])
        return list(zip(blocks.values(), labels, strict=True))

    def serve(self, rng: Generator, law: Law, block: Block, position: Any, seats: Any) -> Block:
        return block

    def weigh(self, block: Block, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return np.array(log_densities(block.rows, position, shape).T, float, order="C")

    def weigh_new(self, law: Law, block: Block) -> np.ndarray:
        return log_student(block.values, law.prior.scale)

    def invent(self, rng: Generator, law: Law, block: Block, row: int) -> tuple[Any, Any]:
        values, scale = block.values[row].astype(float), _width(law.prior.scale)
        if (empty := np.isnan(values)).any():
            misfit = 1 + (values[~empty] ** 2 / scale[~empty]).sum()
            spread = np.sqrt(scale[empty] * misfit / rng.chisquare(FREEDOM + (~empty).sum()))
            values[empty] = rng.normal(0, spread)
        vector = np.append(1, values)
        dish = law.prior.given(np.outer(vector, vector)[None]).draw(rng)
        return dish.mean, dish.covariance

    def tally(self, rng: Generator, block: Block, seats: np.ndarray, dishes: Any) -> np.ndarray:
        values, tables = block.values, int(seats.max()) + 1
        if block.rows.known[-1] < self.columns:
            values = completed(rng, block.rows, seats, *dishes) if dishes else np.nan_to_num(values)
        return moments_of(values, seats, tables).reshape(tables, -1)

    def log_base(self, law: Law, position: np.ndarray, shape: np.ndarray) -> np.ndarray:
        scaled = np.linalg.solve(shape, position[..., None])[..., 0]
        return -MEAN_PRECISION / 2 * (position * scaled).sum(1)

    def step(self, rng: Generator, law: Law, last: np.ndarray, known: np.ndarray) -> np.ndarray:
        kept = law.persistence * known[:, None]
        return kept * last + np.sqrt(1 - kept**2) * rng.standard_normal(last.shape) @ law.drift_root

    def redraw(self, rng: Generator, law: Law, paths: Paths, totals: np.ndarray) -> Paths:
        lives, moments = paths.lives, self._square(totals)
        position, _ = _walk(rng, law, lives, moments, paths.shape)
        scale, degrees = _scatter(law.prior, lives, moments, position)
        root = inverse_wishart_root(rng, np.linalg.cholesky(scale), degrees)
        return Paths(lives, position, root.mT @ root)

    def learn(self, rng: Generator, law: Law, paths: Paths, tables: Tables, settled: bool) -> Law:
        law = law._replace(prior=law.prior.scaled_to(rng, paths.shape))
        if self.drift is not None:
            return law
        cluster, epoch = paths.lives.cells()
        age, steps = (epoch - paths.lives.first[cluster])[1:], np.diff(paths.position, axis=0)
        firsts, now, before = steps[age == 1], steps[age > 1], steps[np.flatnonzero(age > 1) - 1]
        phi, both = PERSISTENCES[:, None, None], now.T @ before
        fresh = now.T @ now - phi * (both + both.T) + phi**2 * (before.T @ before)
        scale = DRIFT_SCALE * np.eye(self.columns) + firsts.T @ firsts + fresh / (1 - phi**2)
        roots, degrees = np.linalg.cholesky(scale), self.columns + 2.0 + len(firsts) + len(now)
        evidence = -degrees * log_root(roots) - now.size / 2 * np.log(1 - PERSISTENCES**2)
        chosen = rng.choice(len(roots), p=softmax(evidence))
        [root] = inverse_wishart_root(rng, roots[[chosen]], np.array([degrees]))
        return law._replace(drift_root=root, persistence=float(PERSISTENCES[chosen]))

    def estimate(self, rng: Generator, law: Law, lives: Lives, totals: Any) -> tuple[Law, Paths]:
        shape = _likely_shape(rng, law, lives, moments := self._square(totals))[0]
        return law, Paths(lives, _walk(rng, law, lives, moments, shape)[0], shape)

    def log_evidence(self, rng: Generator, law: Law, lives: Lives, totals: Any) -> np.ndarray:
        """The likelihood at a likely covariance, times its prior over its posterior."""
        moments, prior = self._square(totals), law.prior
        shape, scale, degrees = _likely_shape(rng, law, lives, moments)
        inverse, log_size = np.linalg.inv(shape), np.linalg.slogdet(shape)[1]

        def log_density(scale: np.ndarray, degrees: Any) -> np.ndarray:
            size = np.linalg.slogdet(scale / 2)[1] - log_size
            misfit = (scale * inverse).sum((1, 2))
            return (degrees * size - misfit) / 2 - multigammaln(degrees / 2, self.columns)

        misfit = (_within(lives, moments) * inverse).sum((1, 2))
        return (
            _walk(rng, law, lives, moments, shape)[1]
            - (lives.sums(moments[:, 0, 0]) * log_size + misfit) / 2
            + log_density(np.diag(prior.scale), prior.degrees)
            - log_density(scale, degrees)
        )

    def features(self, rng: Generator, tables: Tables) -> np.ndarray:
        return tables.sums[:, 1 : self.columns + 1] / tables.size[:, None]

    def trace(self, law: Law) -> dict[str, float]:
        drift = math.sqrt(np.square(law.drift_root).sum() / self.columns)
        return {"drift": drift, "persistence": law.persistence}

    def keep(self, law: Law, paths: Paths, tables: Tables, lives: Lives) -> dict[str, Any]:
        cluster, epoch = lives.cells()
        at, known = paths.lives.cell(cluster, epoch), epoch > paths.lives.first[cluster]
        return {
            "mean": paths.position[at],
            "step": paths.position[at] - paths.position[at - known],
            "covariance": paths.shape,
            "scale": law.prior.scale,
            "step_covariance": law.drift_root.T @ law.drift_root,
            "persistence": law.persistence,
        }

    def _square(self, totals: np.ndarray) -> np.ndarray:
        return totals.reshape(-1, self.columns + 1, self.columns + 1)


FREEDOM = 3  # of the base's Student-t, since `Prior.usual` has d + 2 degrees


def _width(scale: np.ndarray) -> np.ndarray:
    return scale * (1 + 1 / MEAN_PRECISION)


def log_student(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Each row's log density under the base, with its empty cells integrated out."""
    known, width = ~np.isnan(values), _width(scale)
    half = (FREEDOM + known.sum(1)) / 2
    misfit = np.square(np.where(known, values, 0), dtype=float) @ (1 / width)
    height = gammaln(half) - math.lgamma(FREEDOM / 2) - known @ np.log(np.pi * width) / 2
    return height - half * np.log1p(misfit)


def _walk(
    rng: Generator, law: Law, lives: Lives, moments: np.ndarray, shape: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In axes where a cluster's covariance is I and the drift is diagonal, walks are separate."""
    root, cluster = np.linalg.cholesky(shape), lives.cells()[0]
    inverse = np.linalg.inv(root)
    drift = law.drift_root @ inverse.mT
    variance, axes = np.linalg.eigh(drift.mT @ drift)
    sums = np.einsum("cij,cj->ci", (axes.mT @ inverse)[cluster], moments[:, 0, 1:], order="C")
    white, evidence = draw_walks(
        lives.edges,
        moments[:, 0, 0].copy(),
        sums,
        np.ascontiguousarray(variance.clip(0)),
        law.persistence,
        MEAN_PRECISION,
        rng.standard_normal(sums.shape),
    )
    return np.einsum("cij,cj->ci", (root @ axes)[cluster], white), evidence


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None]


def _within(lives: Lives, moments: np.ndarray) -> np.ndarray:
    """Each cluster's scatter about its cells' own means."""
    sums = moments[:, 0, 1:] / np.sqrt(np.maximum(moments[:, 0, :1], 1))
    return lives.sums(moments[:, 1:, 1:] - _outer(sums))


def _scatter(
    prior: Prior, lives: Lives, moments: np.ndarray, position: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scale and degrees of each covariance's posterior, given the path."""
    sizes = moments[:, 0, :1]
    miss = (moments[:, 0, 1:] - sizes * position) / np.sqrt(np.maximum(sizes, 1))
    own = _within(lives, moments) + lives.sums(_outer(miss))
    at_birth = MEAN_PRECISION * _outer(position[lives.edges[:-1]])
    return np.diag(prior.scale) + own + at_birth, prior.degrees + 1 + lives.sums(sizes[:, 0])


def _likely_shape(
    rng: Generator, law: Law, lives: Lives, moments: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With its posterior's scale and degrees, after two steps of stochastic EM."""
    scale = np.diag(law.prior.scale) + _within(lives, moments)
    degrees = law.prior.degrees + lives.sums(np.maximum(moments[:, 0, 0] - 1, 0))
    for _ in range(2):
        position = _walk(rng, law, lives, moments, scale / degrees[:, None, None])[0]
        scale, degrees = _scatter(law.prior, lives, moments, position)
    return scale / degrees[:, None, None], scale, degrees
