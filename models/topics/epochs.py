"""Topics over time: each epoch's weights are drawn around those of the epoch before.

    the first epoch's weights   π[0] ~ Dirichlet(ν · β)
    epoch t's                   π[t] ~ Dirichlet(κ · π[t − 1] + ν · β)
    its document d              θ[d] ~ Dirichlet(α · π[t])
    κ, ν                             ~ Gamma(shape, rate)

So κ keeps a topic's weight where it was, and ν lets a topic that has none be born. Each epoch is a
restaurant, whose customers are its documents' tables and the tables that the next epoch passes
back. Those are drawn from the last epoch to the first, and then the weights from first to last.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import dirichlet
from franchise.models.hierarchy import table_counts
from franchise.models.tags import stored


@stored("topics/epochs", 1)
class Epochs(NamedTuple):
    weights: np.ndarray  # (epoch, topic): π
    means: np.ndarray  # of π given the tables, which average with less noise than its draws
    kappa: float
    nu: float

    @classmethod
    def draw(
        cls, rng: Generator, customers: np.ndarray, sticks: np.ndarray, kappa: float, nu: float
    ) -> "Epochs":
        """`customers` include those passed back."""
        weights, means = np.zeros((2, len(customers) + 1, len(sticks)))
        for t, shape in enumerate(nu * sticks + customers):
            weights[t + 1] = dirichlet(rng, kappa * weights[t] + shape)
            means[t + 1] = (kappa * means[t] + shape) / (kappa * (t > 0) + shape.sum())
        return cls(weights[1:], means[1:], kappa, nu)

    def pass_back(
        self, rng: Generator, tables: np.ndarray, sticks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From the documents' tables, each epoch's customers, and its tables that β served."""
        customers, fresh = tables.copy(), np.zeros_like(tables)
        for t in reversed(range(len(tables))):
            kept = self.kappa * self.weights[t - 1] * (t > 0)
            mass = kept + self.nu * sticks
            own = table_counts(rng, customers[t], mass)
            passed = rng.binomial(own, kept / mass)
            fresh[t] = own - passed
            customers[t - 1] += passed
        return customers, fresh
