"""What the kept draws say of new rows. Given its seats, a draw is a mixture of Student-t's."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from franchise.models.consensus import membership
from franchise.models.gaussian.conjugate import Posterior, Prior
from franchise.models.gaussian.rows import Rows, distances
from franchise.models.mixture.clusters import join

NEW_GROUP_STEPS = 20


class Draw(NamedTuple):
    """Normal-inverse-Wishart posteriors, by component. The last stands for all those not seen."""

    mean: np.ndarray
    scale: np.ndarray
    precision: np.ndarray
    degrees: np.ndarray
    mass: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # (component, group)

    @classmethod
    def of(cls, prior: Prior, moments: np.ndarray, counts: np.ndarray, mass: np.ndarray) -> "Draw":
        """The occupied dishes, largest first, from (group, dish) counts."""
        sizes = counts.sum(0)
        slots = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        found = prior.given(np.pad(moments[slots], [(0, 1), (0, 0), (0, 0)]))
        return cls(
            found.coefficients[:, 0],
            found.scale,
            found.precision_root[:, 0, 0] ** 2,
            found.degrees,
            np.append(mass[slots], mass[sizes == 0].sum()),
            np.pad(counts.T[slots], [(0, 1), (0, 0)]).astype(np.int32),
        )

    @property
    def covariance(self) -> np.ndarray:
        return self.scale / (self.degrees - self.mean.shape[1] - 1)[:, None, None]

    def posterior(self) -> Posterior:
        roots = np.sqrt(self.precision)[:, None, None], np.linalg.cholesky(self.scale)
        return Posterior(self.mean[:, None], *roots, self.degrees)

    def student(self) -> tuple[np.ndarray, np.ndarray]:
        """The degrees of freedom and the shape matrix."""
        freedom = self.degrees - self.mean.shape[1] + 1
        return freedom, self.scale * ((1 + 1 / self.precision) / freedom)[:, None, None]

    def log_densities(self, rows: Rows) -> np.ndarray:
        """(row, component), in the input's order."""
        freedom, shape = self.student()
        squares, found = distances(rows, self.mean, shape)
        half, known = np.arange(self.mean.shape[1] + 1)[:, None] / 2, np.empty(len(found), int)
        known[rows.order] = np.repeat(rows.known, np.diff(rows.edges))
        height = gammaln(freedom / 2 + half) - gammaln(freedom / 2) - half * np.log(freedom / 2)
        squares /= freedom.astype(np.float32)
        found += height.astype(np.float32)[known]
        found -= (freedom / 2 + half).astype(np.float32)[known] * np.log1p(squares, out=squares)
        return found

    def weights(self) -> np.ndarray:
        """(group, component), and last for rows of no group in particular."""
        weights = np.column_stack([self.count, self.count.sum(1)]).T + self.mass
        return weights / weights.sum(1, keepdims=True)

    def explain(self, rows: Rows, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log density, and its components' probabilities.

        The group -1 is none. A group past those of the fit is new, and each of its rows is judged
        under the weights that its other rows suggest.
        """
        return self.weigh(self.log_densities(rows), groups)

    def weigh(self, found: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, from (row, component) log densities, which are spoiled."""
        new = groups >= self.count.shape[1]
        found[:, self.mass == 0] = -np.inf  # no slot was empty
        top = found.max(1)
        fits = np.exp(np.maximum(found - top[:, None], -60, out=found), out=found)
        weights = self.weights().astype(np.float32)[np.where(new, -1, groups)]
        if new.any():
            weights[new] = _infer_weights(fits[new], groups[new], self.mass)
        fits *= weights.clip(1e-10)
        total = fits.sum(1)
        return top + np.log(total, dtype=float), np.divide(fits, total[:, None], out=fits)

    def clusters(self, blur: np.ndarray, apart: np.ndarray | None = None) -> np.ndarray:
        """Of the occupied components, each widened by the variances `blur`."""
        widened = self.covariance[:-1] + np.diag(blur)
        return join(self.count[:-1], self.mean[:-1], widened, apart)

    def sample(self, rng: Generator, group: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        component = rng.choice(len(self.mass), size, p=self.weights()[group])
        (freedom, shape), values = self.student(), rng.standard_normal((size, self.mean.shape[1]))
        values /= np.sqrt(rng.chisquare(freedom[component]) / freedom[component])[:, None]
        for k in np.unique(component):
            values[component == k] = (
                self.mean[k] + values[component == k] @ np.linalg.cholesky(shape[k]).T
            )
        return values, component


def _infer_weights(fits: np.ndarray, groups: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """(row, component), by collapsed variational steps (CVB0), which leave each row itself out."""
    groups = np.unique(groups, return_inverse=True)[1]
    members = membership(groups)
    weights = np.broadcast_to(mass, fits.shape)
    for _ in range(NEW_GROUP_STEPS):
        chances = fits * weights
        chances /= chances.sum(1, keepdims=True)
        weights = ((members @ chances)[groups] - chances).clip(0) + mass
    return weights / weights.sum(1, keepdims=True)


def match(draw: Draw, consensus: Draw, clusters: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each component's cluster: that of the consensus's component most like it.

    `others` is (the consensus's, the draw's): the expected log likelihood of the other columns.
    """
    covariance, sizes = consensus.covariance[: len(clusters)], consensus.count[:-1].sum(1)
    gaps = draw.mean[None] - consensus.mean[: len(clusters), None]
    precision = np.linalg.inv(covariance)
    misfit = (gaps @ precision * gaps).sum(2) + np.einsum("aij,bij->ab", precision, draw.covariance)
    score = (np.log(sizes) - np.linalg.slogdet(covariance)[1] / 2)[:, None] - misfit / 2 + others
    return clusters[np.where(clusters[:, None] >= 0, score, -np.inf).argmax(0)]
