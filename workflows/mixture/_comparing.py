"""What each chain says of the example rows, beside the others and beside one component."""

from typing import NamedTuple

import numpy as np

from franchise._core.problem import Comparison
from franchise.models.consensus import most_typical
from franchise.models.discrete import conjugate as discrete
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import completed, moments_of
from franchise.models.mixture.mixed import MixedDraw, Observed
from franchise.models.mixture.predictive import Draw

BASELINE_ROWS, BASELINE_SWEEPS = 50_000, 20


class Probe(NamedTuple):
    """The lists have an entry for each kept draw, chain after chain."""

    values: np.ndarray  # up to BASELINE_ROWS of the table
    rows: Observed  # the examples
    groups: np.ndarray
    draws: list[MixedDraw]
    joined: list[np.ndarray]  # each component's cluster
    densities: list[np.ndarray]
    partitions: list[np.ndarray]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        examples: np.ndarray,
        groups: np.ndarray,
        draws: list[MixedDraw],
        joined: list[np.ndarray],
    ) -> "Probe":
        probe = cls(values, draws[0].observe(examples), groups, draws, joined, [], [])
        for draw, clusters in zip(draws, joined, strict=True):
            density, shares = draw.explain(probe.rows, probe.groups)
            probe.partitions.append((shares[:, :-1] @ np.eye(len(clusters))[clusters]).argmax(1))
            probe.densities.append(density)
        return probe

    def compare(self, chains: int, others: discrete.Prior) -> Comparison:
        own = np.arange(len(self.draws)).reshape(chains, -1)
        labels, counts = zip(*map(self._summarize, own), strict=True)
        single = _one_component(self.draws[0].observe(self.values), others)
        baseline = single.explain(self.rows, np.zeros_like(self.groups))[0]
        return Comparison(self.densities, baseline, labels, counts)

    def _summarize(self, numbers: np.ndarray) -> tuple[np.ndarray, int]:
        """The labels and the number of clusters that a fit of these draws alone would report."""
        best = numbers[most_typical([self.partitions[i] for i in numbers])]
        found = labels = self._label(numbers, best, self.rows, self.groups)
        if len(labels) < len(self.values):  # a small cluster may have no example, but has a mean
            means = self.draws[best].observe(self.draws[best].typical())
            at_means = self._label(numbers, best, means, np.full(len(means.codes), -1))
            found = np.append(labels, at_means)
        return labels, len(np.unique(found))

    def _label(
        self, numbers: np.ndarray, best: int, rows: Observed, groups: np.ndarray
    ) -> np.ndarray:
        own = self.joined[best]
        chances = np.zeros((len(groups), len(own)))
        for draw in (self.draws[i] for i in numbers):
            clusters = draw.match(self.draws[best], own)
            chances += draw.explain(rows, groups)[1] @ np.eye(len(own))[clusters]
        return chances.argmax(1)


def _one_component(observed: Observed, others: discrete.Prior) -> MixedDraw:
    """A draw of the same model with a capacity of one."""
    (rows, codes, _), rng = observed, np.random.default_rng(0)
    seats, sizes = np.zeros(len(codes), int), np.array([len(codes)])
    prior, moments = (
        Prior.usual(rows.values.shape[1]),
        moments_of(np.nan_to_num(rows.values), seats, 1),
    )
    totals = others.totals_of(codes, seats, 1)
    histogram = discrete.Histogram.of_counts(codes[:, others.categories :])
    for _ in range(BASELINE_SWEEPS):
        prior, others = prior.rescaled(rng, moments), others.updated(rng, totals, histogram)
        dish = prior.given(moments).draw(rng)
        moments = moments_of(completed(rng, rows, seats, dish.mean, dish.covariance), seats, 1)
    return MixedDraw.of(Draw.of(prior, moments, sizes[None], np.ones(1)), others, totals, sizes)
