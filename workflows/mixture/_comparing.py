"""What each chain says of the example rows, beside the others and beside one Gaussian."""

from typing import NamedTuple

import numpy as np

from franchise._core.problem import Comparison
from franchise.models.consensus import most_typical
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows, completed, moments_of
from franchise.models.mixture.predictive import Draw, match

BASELINE_ROWS, BASELINE_SWEEPS = 50_000, 20


class Probe(NamedTuple):
    """The lists have an entry for each kept draw, chain after chain."""

    values: np.ndarray  # up to BASELINE_ROWS of the table
    rows: Rows  # the examples
    groups: np.ndarray
    draws: list[Draw]
    joined: list[np.ndarray]  # each component's cluster
    densities: list[np.ndarray]
    partitions: list[np.ndarray]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        examples: np.ndarray,
        groups: np.ndarray,
        draws: list[Draw],
        joined: list[np.ndarray],
    ) -> "Probe":
        probe = cls(values, Rows.of(examples), groups, draws, joined, [], [])
        for draw, clusters in zip(draws, joined, strict=True):
            density, shares = draw.explain(probe.rows, probe.groups)
            probe.partitions.append((shares[:, :-1] @ np.eye(len(clusters))[clusters]).argmax(1))
            probe.densities.append(density)
        return probe

    def compare(self, chains: int) -> Comparison:
        own = np.arange(len(self.draws)).reshape(chains, -1)
        labels, counts = zip(*map(self._summarize, own), strict=True)
        baseline = _one_gaussian(self.values).log_densities(self.rows)[:, 0]
        return Comparison(self.densities, baseline, labels, counts)

    def _summarize(self, numbers: np.ndarray) -> tuple[np.ndarray, int]:
        """The labels and the number of clusters that a fit of these draws alone would report."""
        best = numbers[most_typical([self.partitions[i] for i in numbers])]
        found = labels = self._label(numbers, best, self.rows, self.groups)
        if len(labels) < len(self.values):  # a small cluster may have no example, but has a mean
            means = self.draws[best].mean[:-1]
            at_means = self._label(numbers, best, Rows.of(means), np.full(len(means), -1))
            found = np.append(labels, at_means)
        return labels, len(np.unique(found))

    def _label(self, numbers: np.ndarray, best: int, rows: Rows, groups: np.ndarray) -> np.ndarray:
        own = self.joined[best]
        chances = np.zeros((len(groups), len(own)))
        for draw in (self.draws[i] for i in numbers):
            clusters = match(draw, self.draws[best], own)
            chances += draw.explain(rows, groups)[1] @ np.eye(len(own))[clusters]
        return chances.argmax(1)


def _one_gaussian(values: np.ndarray) -> Draw:
    """A draw of the same model with a capacity of one."""
    rng, rows, seats = np.random.default_rng(0), Rows.of(values), np.zeros(len(values), int)
    prior, moments = Prior.usual(values.shape[1]), moments_of(np.nan_to_num(values), seats, 1)
    for _ in range(BASELINE_SWEEPS):
        prior = prior.rescaled(rng, moments)
        dish = prior.given(moments).draw(rng)
        moments = moments_of(completed(rng, rows, seats, dish.mean, dish.covariance), seats, 1)
    return Draw.of(prior, moments, np.array([[len(values)]]), np.ones(1))
