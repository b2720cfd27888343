"""Simulating what follows the ends of sequences."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.predictive import Machine
from franchise.models.simulating import choose, normal


class Futures:
    """So many simulations of each sequence under one draw, which go on a step at a time."""

    def __init__(
        self, rng: Generator, machine: Machine, sequences: Sequence[Steps], size: int
    ) -> None:
        self.rng, self.machine, self.shape = rng, machine, (len(sequences), size)
        chances, mean, covariance = map(np.array, zip(*map(machine.end_of, sequences), strict=True))
        owner = np.repeat(np.arange(len(sequences)), size)
        self.chances, self.state = chances, choose(rng, chances[owner])
        if machine.dynamic:
            mean, covariance = (x.reshape(-1, *x.shape[2:]) for x in (mean, covariance))
            self.hidden = normal(rng, mean, covariance, owner * machine.size + self.state)

    def steps(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each step's exact (sequence, state) chances, and (sequence, simulation, column) values.

        For symbols, the values are the exact (sequence, 1, symbol) chances.
        """
        machine, rng = self.machine, self.rng
        for _ in itertools.count():
            self.chances = self.chances @ machine.transition
            if machine.symbolic:
                yield self.chances, (self.chances @ machine.draw["probability"])[:, None]
                continue
            self.state = choose(rng, machine.transition[self.state])
            values = normal(rng, machine.dishes.mean, machine.dishes.covariance, self.state)
            if machine.dynamic:
                slopes = machine.dishes.coefficients[self.state, 1:]
                self.hidden = values = values + np.einsum("pi,pij->pj", self.hidden, slopes)
            yield self.chances, machine.observe(rng, self.state, values).reshape(*self.shape, -1)
