"""A classifier whose classes are the groups of a hierarchical beta process (`beta`).

A row has each feature with its class's probability. Given α and the process, features are
independent, so the shards are runs of features. Each also weighs one proposal for α.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.beta import Presences, Process
from franchise.models.hierarchy import Concentration
from franchise.models.tags import stored


@stored("classes/state", 1)
class State(NamedTuple):
    process: Process
    alpha: float
    proposal: float
    log_odds: np.ndarray  # (feature,)
    log_likelihood: float = 0.0


class Tally(NamedTuple):
    log_odds: list[np.ndarray]
    log_likelihood: float
    proposed: float  # the same, at the proposal


@dataclass(frozen=True)
class Classes:
    cuts: list[slice]  # each shard's features
    on: np.ndarray  # (feature,): rows that have it
    off: np.ndarray
    alpha: Concentration
    mass: Concentration

    rounds = 1

    def start(self, rng: Generator) -> State:
        process = Process(self.mass.start(1 + (self.on / (self.on + self.off + 1)).sum()), 10.0)
        alpha = self.alpha.start(10.0)
        return State(process, alpha, alpha, np.log((self.on + 0.2) / (self.off + 1)))

    def share(self, state: State, shard: int) -> State:
        return state._replace(log_odds=state.log_odds[self.cuts[shard]])

    def sweep(
        self, rng: Generator, counts: Presences, local: None, view: State
    ) -> tuple[None, Tally]:
        log_odds, fits = counts.step(
            rng, view.log_odds, view.alpha, view.process.shapes(len(self.on))
        )
        return None, Tally(
            [log_odds], fits.sum(), counts.log_likelihood(log_odds, view.proposal).sum()
        )

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        old, new, log_odds = state.alpha, state.proposal, np.concatenate(tally.log_odds)
        prior = self.alpha.shape * math.log(new / old) - self.alpha.rate * (new - old)
        moved = tally.proposed - tally.log_likelihood + prior > -rng.standard_exponential()
        alpha, log_likelihood = (new, tally.proposed) if moved else (old, tally.log_likelihood)
        # Steps of every size down to about its posterior's, and after tuning mostly those.
        width = (1 + np.count_nonzero(self.on)) ** (-0.5 * rng.uniform(0.7 * tuned, 1))
        proposal = self.alpha.start(alpha * math.exp(width * rng.standard_normal()))
        process = state.process.given_odds(rng, log_odds, self.mass)
        return State(process, alpha, proposal, log_odds, log_likelihood)

    def sizes(self, state: State) -> np.ndarray:
        return self.on

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, "alpha": state.alpha, **state.process._asdict()}

    def draw(self, state: State) -> dict[str, Any]:
        return {"alpha": state.alpha, "log_odds": state.log_odds.astype(np.float32)}
