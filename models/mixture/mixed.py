"""A kept draw of all kinds of column.

`values` is (row, column) with NaN for an empty cell: the standardized numbers, then the categories,
numbered from 0 in each column, and then the counts.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete.conjugate import NO_COLUMNS, Posterior, Prior, codes_of
from franchise.models.discrete.predictive import Outcomes, count_means, expected_statistics
from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import Gaussians
from franchise.models.gaussian.filling import conditional_means
from franchise.models.gaussian.rows import Rows, completed, log_densities
from franchise.models.mixture.predictive import Draw, match

# Bhattacharyya's distance, from which their categories and counts alone keep two components in
# different clusters. They then tell the two apart about three times in four.
DISTINCT = 0.25


class Observed(NamedTuple):
    """Rows, ready for any draw of one fit."""

    rows: Rows
    codes: np.ndarray
    outcomes: Outcomes | None


class MixedDraw(NamedTuple):
    numbers: Draw
    others: Posterior  # of the categories and counts, for the same components

    @classmethod
    def of(cls, numbers: Draw, prior: Prior, totals: np.ndarray, sizes: np.ndarray) -> "MixedDraw":
        slots = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        return cls(numbers, prior.given(np.pad(totals[slots], [(0, 1), (0, 0)])))

    def stored(self) -> dict[str, Any]:
        own = {"bin_mass": self.others.mass, "dispersion": self.others.dispersion}
        return self.numbers._asdict() | {name: one for name, one in own.items() if one.size}

    @classmethod
    def open(cls, stored: Mapping[str, Any], edges: np.ndarray = NO_COLUMNS.edges) -> "MixedDraw":
        numbers = Draw(*(stored[name] for name in Draw._fields))
        mass = stored.get("bin_mass", np.zeros((len(numbers.mass), 0)))
        return cls(numbers, Posterior(edges, np.array(stored.get("dispersion", []), float), mass))

    @property
    def sizes(self) -> np.ndarray:
        """Of the occupied components."""
        return self.numbers.count[:-1].sum(1)

    def observe(self, values: np.ndarray) -> Observed:
        numbers, others = np.hsplit(values, [self.numbers.mean.shape[1]])
        codes = codes_of(others, self.others.edges, len(self.others.dispersion))
        outcomes = Outcomes.of(codes, self.others) if codes.size else None
        return Observed(Rows.of(numbers), codes, outcomes)

    def explain(self, observed: Observed, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Draw.explain`."""
        found = self.numbers.log_densities(observed.rows)
        if observed.outcomes:
            found += observed.outcomes.log_densities(self.others)
        return self.numbers.weigh(found, groups)

    def clusters(self, blur: np.ndarray) -> np.ndarray:
        """As `Draw.clusters`."""
        logs = self.others.expected_logs()[:-1]
        distances = np.array([self.others.distances(own, logs) for own in logs])
        return self.numbers.clusters(blur, distances > DISTINCT)

    def match(self, consensus: "MixedDraw", clusters: np.ndarray) -> np.ndarray:
        """Each component's cluster: that of the consensus's component most like it."""
        theirs = consensus.others.only(slice(len(clusters)))
        fits = (theirs.expected_logs() * theirs.units) @ expected_statistics(self.others).T
        return match(self.numbers, consensus.numbers, clusters, fits)

    def typical(self) -> np.ndarray:
        """Values for each occupied component: its means, and its likeliest categories."""
        own = self.others.only(slice(-1))
        likeliest = [part.argmax(1) for part in self.chances(own.mass)]
        return np.column_stack([self.numbers.mean[:-1], *likeliest, count_means(own).round()])

    def chances(self, bins: np.ndarray) -> list[np.ndarray]:
        """For each column of categories, its part of (…, bin), scaled to add up to 1.

        The category that stands for all those not seen is left out.
        """
        edges = self.others.edges[: self.others.categories + 1]
        parts = [bins[..., first : end - 1] for first, end in itertools.pairwise(edges)]
        return [part / part.sum(-1, keepdims=True) for part in parts]

    def expected(self, observed: Observed, shares: np.ndarray) -> np.ndarray:
        """For rows with these (row, component) chances: their numbers, and then their bins.

        A number that is not empty is as it was.
        """
        numbers = conditional_means(observed.rows, shares, self.numbers.mean, self.numbers.scale)
        return np.hstack([numbers, shares @ expected_statistics(self.others)])

    def sample(self, rng: Generator, group: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """New rows' values and components."""
        numbers, component = self.numbers.sample(rng, group, size)
        logs = self.others.only(component).draw_logs(rng)
        return np.hstack([numbers, _simulate(rng, self.others, logs)]), component

    def parameters(self, rng: Generator) -> "Parameters":
        weights = np.column_stack([self.numbers.count, self.numbers.count.sum(1)]).T
        weights = dirichlet(rng, weights + self.numbers.mass)
        return Parameters(
            self, self.numbers.posterior().draw(rng), self.others.draw_logs(rng), weights
        )


class Parameters(NamedTuple):
    """All that a draw has integrated out, drawn from its posterior."""

    draw: MixedDraw
    gaussians: Gaussians
    logs: np.ndarray  # (component, bin)
    weights: np.ndarray  # (group, component), and last for rows of no group in particular

    def log_likelihoods(self, observed: Observed) -> np.ndarray:
        """(row, component)"""
        found = log_densities(observed.rows, self.gaussians.mean, self.gaussians.covariance)
        if observed.outcomes:
            dishes = self.draw.others.dishes(self.logs)
            found += dishes.log_likelihoods(observed.codes, len(self.logs))
        return found

    def complete(self, rng: Generator, values: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """The values, with each empty cell drawn under its row's component."""
        rows, gaussians = Rows.of(values[:, : self.gaussians.mean.shape[1]]), self.gaussians
        numbers = completed(rng, rows, seats, gaussians.mean, gaussians.covariance)
        drawn = np.hstack([numbers, _simulate(rng, self.draw.others, self.logs[seats])])
        return np.where(np.isnan(values), drawn, values)


def _simulate(rng: Generator, others: Posterior, logs: np.ndarray) -> np.ndarray:
    """Values under (row, bin) parameters, which are spoiled. A category not seen has no name."""
    logs[:, others.edges[1 : others.categories + 1] - 1] = -np.inf
    values = others.simulate(rng, logs)
    values[:, : others.categories] -= others.edges[: others.categories]
    return values
