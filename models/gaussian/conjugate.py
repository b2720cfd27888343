"""A Gaussian dish under its conjugate prior.

    covariance    Σ ~ InverseWishart(degrees, diag(scale))
    coefficients  B ~ MatrixNormal(0, diag(1 / precision), Σ)
    a row         y ~ Normal(Bᵀ · its inputs, Σ)
    each scale      ~ Gamma(1, 1), and at least LEAST_SCALE

With the one input 1, B is the mean and this is the normal-inverse-Wishart. A dish's *moments* are
the sum of v·vᵀ over its rows v = (inputs, y). The first input is always 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from franchise.models.draws import gamma_between
from franchise.models.tags import stored

LEAST_SCALE = 1e-6  # or tied values would draw it, and the variances, down to 0
MEAN_PRECISION = 0.05  # for standardized data


@stored("gaussian/dishes", 1)
class Gaussians(NamedTuple):
    coefficients: np.ndarray  # (dish, input, column)
    covariance: np.ndarray  # (dish, column, column)

    @property
    def mean(self) -> np.ndarray:
        return self.coefficients[:, 0]


class Posterior(NamedTuple):
    """For each dish. The roots are lower Cholesky factors."""

    coefficients: np.ndarray
    precision_root: np.ndarray
    scale_root: np.ndarray
    degrees: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        return self.scale_root @ self.scale_root.mT

    def expected(self) -> Gaussians:
        columns = self.scale_root.shape[-1]
        return Gaussians(
            self.coefficients, self.scale / (self.degrees - columns - 1)[:, None, None]
        )

    def draw(self, rng: Generator) -> Gaussians:
        root = inverse_wishart_root(rng, self.scale_root, self.degrees)
        noise = np.linalg.solve(
            self.precision_root.mT, rng.standard_normal(self.coefficients.shape)
        )
        return Gaussians(self.coefficients + noise @ root, root.mT @ root)


@stored("gaussian/prior", 1)
class Prior(NamedTuple):
    precision: np.ndarray  # (input,)
    scale: np.ndarray  # (column,)
    degrees: float

    @classmethod
    def usual(cls, columns: int, scale: float = 0.3) -> "Prior":
        """For standardized data, with the fewest degrees under which Σ has a mean."""
        return cls(np.array([MEAN_PRECISION]), np.full(columns, scale), columns + 2.0)

    def given(self, moments: np.ndarray) -> Posterior:
        inputs = len(self.precision)
        root = np.linalg.cholesky(moments + np.diag(np.append(self.precision, self.scale)))
        top, side = root[:, :inputs, :inputs], root[:, inputs:, :inputs]
        coefficients = np.linalg.solve(top.mT, side.mT)
        return Posterior(
            coefficients, top, root[:, inputs:, inputs:], self.degrees + moments[:, 0, 0]
        )

    def log_evidence(self, moments: np.ndarray) -> np.ndarray:
        """The log density of each dish's rows, with its parameters integrated out."""
        _, precision_root, scale_root, degrees = self.given(moments)
        columns = len(self.scale)
        return (
            columns * (np.log(self.precision).sum() / 2 - log_root(precision_root))
            + self.degrees * np.log(self.scale).sum() / 2
            - degrees * log_root(scale_root)
            + special.multigammaln(degrees / 2, columns)
            - special.multigammaln(self.degrees / 2, columns)
            - moments[:, 0, 0] * columns * np.log(np.pi) / 2
        )

    def rescaled(self, rng: Generator, moments: np.ndarray) -> "Prior":
        """Draw the scale, by way of the occupied dishes' covariances. Then draw the dishes anew."""
        return self.scaled_to(rng, self.given(moments[moments[:, 0, 0] > 0]).draw(rng).covariance)

    def scaled_to(self, rng: Generator, covariance: np.ndarray) -> "Prior":
        """Draw the scale, given some dishes' covariances."""
        shape = 1 + len(covariance) * self.degrees / 2
        rate = 1 + np.linalg.inv(covariance).diagonal(0, 1, 2).sum(0) / 2
        return self._replace(scale=gamma_between(rng, shape, rate, low=LEAST_SCALE))


def inverse_wishart_root(rng: Generator, scale_root: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Matrices R such that each RᵀR is an inverse-Wishart draw, by Bartlett's decomposition."""
    columns = np.arange(scale_root.shape[-1])
    factor = np.tril(rng.standard_normal(scale_root.shape))
    factor[:, columns, columns] = np.sqrt(rng.chisquare(degrees[:, None] - columns))
    return np.linalg.solve(factor, scale_root.mT)


def log_root(root: np.ndarray) -> np.ndarray:
    """Half the log determinant of the matrices that have these Cholesky factors."""
    return np.log(root.diagonal(0, -2, -1)).sum(-1)
