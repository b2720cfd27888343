"""The level between the corpus and its documents: each group has weights of its own.

    group g's weights   π[g] ~ Dirichlet(κ · β)
    its document d      θ[d] ~ Dirichlet(α · π[g])
    κ                        ~ Gamma(shape, rate)

The documents' tables are the customers of their group, whose own tables are what β hears of.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.counts import log_rising
from franchise.models.draws import dirichlet
from franchise.models.hierarchy import Concentration, table_counts
from franchise.models.tags import stored

FIRST_KAPPA = 100.0


@stored("topics/groups", 1)
class Groups(NamedTuple):
    weights: np.ndarray  # (group, topic): π
    means: np.ndarray  # of π given the tables, which average with less noise than its draws
    kappa: float

    @classmethod
    def alike(cls, count: int, stick_weights: np.ndarray, kappa: float) -> "Groups":
        weights = np.tile(stick_weights, (count, 1))
        return cls(weights, weights, kappa)

    @classmethod
    def draw(
        cls, rng: Generator, customers: np.ndarray, stick_weights: np.ndarray, kappa: float
    ) -> "Groups":
        shape = kappa * stick_weights + customers
        return cls(dirichlet(rng, shape), shape / shape.sum(1, keepdims=True), kappa)


def draw_tables(
    rng: Generator,
    customers: np.ndarray,
    stick_weights: np.ndarray,
    kappa: float,
    prior: Concentration,
) -> tuple[np.ndarray, float]:
    """Draw κ and then each topic's tables from (group, topic) customers, with π integrated out."""
    group, topic = np.nonzero(customers)
    seated, weights, sizes = customers[group, topic], stick_weights[topic], customers.sum(1)
    kappa = prior.step(
        rng, kappa, lambda x: log_rising(x * weights, seated).sum() - log_rising(x, sizes).sum()
    )
    tables = np.bincount(topic, table_counts(rng, seated, kappa * weights), len(stick_weights))
    return tables.astype(np.int64), kappa


def overall_alpha(alpha: float, kappa: float) -> float:
    """The concentration around β that gives a document of an unknown group its true variance."""
    return alpha * kappa / (alpha + kappa + 1)
