"""The steps that every hierarchical beta process shares (Thibaux and Jordan 2007).

    a feature's probability  b    ~ Beta(concentration · mass / K, concentration)
    and in group j           p[j] ~ Beta(α · b, α · (1 − b))

As K grows, the b's become a beta process. They are held as log odds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, expit, gammaln

from franchise.models.counts import log_rising
from franchise.models.draws import TINY, log_gamma
from franchise.models.hierarchy import Concentration
from franchise.models.tags import stored

MASS, CONCENTRATION = Concentration(1.0, 0.01), Concentration(1.0, 0.1)


@stored("beta-process", 1)
class Process(NamedTuple):
    mass: float  # about the features that a row has, while that is far under K
    concentration: float

    def shapes(self, size: int) -> tuple[float, float]:
        return self.concentration * self.mass / size, self.concentration

    def given_counts(
        self, rng: Generator, on: np.ndarray, off: np.ndarray, mass: Concentration
    ) -> "Process":
        """Without groups, and with the b's integrated out."""

        def log_likelihood(process: Process) -> float:
            a, b = process.shapes(len(on))
            return float(np.sum(betaln(a + on, b + off) - betaln(a, b)))

        return self._step(rng, log_likelihood, mass)

    def given_odds(self, rng: Generator, log_odds: np.ndarray, mass: Concentration) -> "Process":
        logs = -np.logaddexp(0, -log_odds).sum(), -np.logaddexp(0, log_odds).sum()

        def log_likelihood(process: Process) -> float:
            shapes = process.shapes(len(log_odds))
            return float(np.dot(shapes, logs) - len(log_odds) * betaln(*shapes))

        return self._step(rng, log_likelihood, mass)

    def _step(
        self, rng: Generator, log_likelihood: Callable[["Process"], float], prior: Concentration
    ) -> "Process":
        mass = prior.step(rng, self.mass, lambda x: log_likelihood(Process(x, self.concentration)))
        other = CONCENTRATION.step(
            rng, self.concentration, lambda x: log_likelihood(Process(mass, x))
        )
        return Process(mass, other)


def draw_log_odds(rng: Generator, on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Of Beta(on, off) draws."""
    return log_gamma(rng, on) - log_gamma(rng, off)


def masses(log_odds: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """A group's pseudo-counts for having each feature, and for lacking it."""
    return np.maximum(alpha * expit(log_odds), TINY), np.maximum(alpha * expit(-log_odds), TINY)


class Presences(NamedTuple):
    """Each group's rows that have each feature, and that lack it: (group, feature)."""

    on: np.ndarray
    off: np.ndarray

    def log_likelihood(self, log_odds: np.ndarray, alpha: float) -> np.ndarray:
        """By feature, with the groups' own probabilities integrated out."""
        (has, lacks), (group, feature) = masses(log_odds, alpha), self.on.nonzero()
        own = gammaln(has[feature] + self.on[group, feature]) - gammaln(has)[feature]
        sizes = self.on + self.off
        rest = log_rising(lacks, self.off) - log_rising(alpha, np.arange(sizes.max() + 1))[sizes]
        return np.bincount(feature, own, len(has)) + rest.sum(0)

    def step(
        self, rng: Generator, log_odds: np.ndarray, alpha: float, shapes: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move each b by random-walk Metropolis. Return them with their log likelihoods."""
        counts = [
            shape + np.minimum(x, 1 + alpha * x / np.maximum(self.on + self.off, 1)).sum(0)
            for shape, x in zip(shapes, self, strict=True)
        ]
        width = 2 * np.sqrt(sum(1 / count + 0.5 / count**2 for count in counts))
        both = np.array([log_odds, log_odds + width * rng.standard_normal(len(width))])
        fits = np.array([self.log_likelihood(one, alpha) for one in both])
        height = fits - shapes[0] * np.logaddexp(0, -both) - shapes[1] * np.logaddexp(0, both)
        moved = height[1] - height[0] > -rng.standard_exponential(len(width))
        return np.where(moved, both[1], both[0]), np.where(moved, fits[1], fits[0])
