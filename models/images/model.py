"""The HDP mixture of Gaussians over superpixels' colors, with a pull between neighbors.

    p(everything) ∝ the HDP's joint · exp(Σ of the pulls of neighbors that share a segment)

It is normalized once, and the pulls are fixed. So given the seats, all else is drawn as in the HDP.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, log_densities, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Hierarchy, Levels
from franchise.models.images.merging import merged
from franchise.models.images.neighbors import Graph, reseat
from franchise.models.mixture.predictive import Draw
from franchise.models.tags import stored

MERGING, MERGE_CHANCE = (0.2, 0.9), 0.3  # of tuning, and in each of those sweeps


class Scene(NamedTuple):
    rows: Rows
    graph: Graph


@stored("images/state", 1)
class State(NamedTuple):
    dishes: Gaussians
    levels: Levels
    moments: np.ndarray
    counts: np.ndarray  # (image, dish)


class Tally(NamedTuple):
    moments: np.ndarray
    counts: list[np.ndarray]


@dataclass(frozen=True)
class Segments:
    hierarchy: Hierarchy
    prior: Prior
    capacity: int
    examples: np.ndarray  # some colors, to start from

    rounds = 1

    def start(self, rng: Generator) -> State:
        seats = first_seats(rng, self.examples, max(self.capacity * 3 // 4, 1))
        moments = moments_of(self.examples, seats, self.capacity)
        levels = self.hierarchy.start(1, self.capacity)
        return State(self.prior.given(moments).draw(rng), levels, moments, moments[None, :, 0, 0])

    def share(self, state: State, shard: int) -> tuple[Gaussians, np.ndarray]:
        return state.dishes, self.hierarchy.mass(state.levels)

    def sweep(
        self,
        rng: Generator,
        scenes: list[Scene],
        local: list[np.ndarray] | None,
        view: tuple[Gaussians, np.ndarray],
    ) -> tuple[list[np.ndarray], Tally]:
        (dishes, mass), seated = view, []
        if local and [len(seats) for seats in local] != [len(s.rows.order) for s in scenes]:
            local = None  # a checkpoint from a machine that cut the superpixels a little otherwise
        for number, (rows, graph) in enumerate(scenes):
            fits = log_densities(rows, dishes.mean, dishes.covariance)
            seated.append(local[number] if local else fits.argmax(1))
            reseat(rng, fits, graph, mass, seated[-1])
        values = np.concatenate([scene.rows.values for scene in scenes])
        counts = [np.bincount(seats, minlength=self.capacity) for seats in seated]
        return seated, Tally(moments_of(values, np.concatenate(seated), self.capacity), counts)

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        moments, counts = tally.moments, np.array(tally.counts)
        if MERGING[0] < tuned < MERGING[1] and rng.random() < MERGE_CHANCE:
            moments, counts = merged(self.prior, moments, counts, self.hierarchy.mass(state.levels))
        levels = self.hierarchy.update(rng, state.levels, counts)
        return State(self.prior.given(moments).draw(rng), levels, moments, counts)

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        lp = self.prior.log_evidence(state.moments).sum()
        return {"lp": lp, **self.hierarchy.trace(state.levels)}

    def draw(self, state: State) -> dict[str, Any]:
        mass = self.hierarchy.mass(state.levels)
        return Draw.of(self.prior, state.moments, self.sizes(state)[None], mass)._asdict()
