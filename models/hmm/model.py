"""The sticky HDP-HMM: `transitions` between states, each with an `emissions.Emission`.

The sequences lie end to end, and shards are even cuts of them. Neighbors overlap by a *seam* of a
few steps. Each sweep holds one step of each seam fixed, a different one at random, and given those
steps the shards are independent.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key
from franchise.models.hmm import paths
from franchise.models.hmm.emissions import Dishes, Emission, Run, Steps
from franchise.models.hmm.transitions import Sticky, Transitions
from franchise.models.tags import stored

SEAM = 16
MERGING = 0.9  # of tuning
REST = 5  # sweeps between greedy merges


class Shard(NamedTuple):
    number: int
    steps: Steps  # with the seam that follows, if any


@stored("hmm/boundary", 1)
class Seam(NamedTuple):
    path: np.ndarray
    hidden: np.ndarray


@stored("hmm/state", 1)
class State(NamedTuple):
    transitions: Transitions
    dishes: Dishes
    counts: np.ndarray
    totals: Any = None  # each state's statistics
    seams: Any = None  # by the shard that they begin. In the first sweep, none is held
    held: int = 0  # the step of each seam
    sweeps: int = 0
    log_likelihood: float = 0.0


class View(NamedTuple):
    weights: np.ndarray
    dishes: Dishes
    held: int
    before: Seam | None
    after: Seam | None


class Tally(NamedTuple):
    counts: np.ndarray
    totals: np.ndarray
    misses: Any
    seams: dict[int, Seam]  # each side gives its own steps, and zeros for the other's
    log_likelihood: float


@dataclass(frozen=True)
class Markov:
    emission: Emission
    sticky: Sticky
    capacity: int
    shards: int
    seam: int  # its steps
    examples: Steps  # to start from

    rounds = 1

    def start(self, rng: Generator) -> State:
        transitions = self.sticky.start(self.capacity)
        dishes = self.emission.start(rng, self.examples, self.capacity)
        return State(transitions, dishes, np.zeros(transitions.weights.shape, np.int64))

    def share(self, state: State, shard: int) -> View:
        seams, weights = state.seams or {}, paths.floored(state.transitions.weights)
        return View(weights, state.dishes, state.held, seams.get(shard), seams.get(shard + 1))

    def sweep(
        self, rng: Generator, shard: Shard, hidden: Any, view: View
    ) -> tuple[np.ndarray, Tally]:
        """A held step counts for the shard before it."""
        first, last, seam = shard.number == 0, shard.number == self.shards - 1, self.seam
        hidden = self.emission.first_hidden(shard.steps) if hidden is None else hidden
        length, held = len(hidden), {}
        if view.before:
            hidden[:seam], held[0] = view.before.hidden, view.before.path[view.held]
        if view.after:
            hidden[-seam:], held[-1] = view.after.hidden, view.after.path[view.held]
        own = slice(0 if first else view.held, length if last else length - seam + view.held + 1)
        steps, counted = shard.steps.part(own), slice(0 if first else 1, None)
        path, logs = self._draw_path(rng, view, steps, hidden[own], held)
        totals, misses = self.emission.tally(
            rng, view.dishes, Run(steps, hidden[own], path, list(held), counted)
        )
        whole = Seam(np.zeros(length, np.int64), np.zeros_like(hidden))
        whole.path[own][counted], whole.hidden[own][counted] = path[counted], hidden[own][counted]
        ends = [(0, slice(seam))] * (not first) + [(1, slice(-seam, None))] * (not last)
        seams = {shard.number + i: Seam(*(x[end].copy() for x in whole)) for i, end in ends}
        source = np.where(steps.begins, self.capacity, np.roll(path, 1))
        cells = np.bincount((source * self.capacity + path)[counted], minlength=view.weights.size)
        return hidden, Tally(
            cells.reshape(view.weights.shape), totals, misses, seams, logs[counted].sum()
        )

    def _draw_path(
        self, rng: Generator, view: View, steps: Steps, hidden: np.ndarray, held: dict[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        log_fit, begins = self.emission.weigh(view.dishes, steps, hidden), steps.begins.copy()
        for step, state in held.items():
            log_fit[step, np.arange(self.capacity) != state] = -np.inf
        (fits, top), begins[0] = paths.relative(log_fit), True
        logs = paths.forward(fits, view.weights, begins, fits[0])
        return paths.sample_backward(new_key(rng), fits, view.weights.T.copy(), begins), logs + top

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        state = state._replace(counts=tally.counts, totals=tally.totals, seams=tally.seams)
        if self.emission.settling < tuned < MERGING and state.sweeps % REST == 0:
            state = self._merge(state)
        return state._replace(
            transitions=self.sticky.update(rng, state.transitions, state.counts),
            dishes=self.emission.update(rng, state.dishes, state.totals, tally.misses),
            held=int(rng.integers(self.seam)),
            sweeps=state.sweeps + 1,
            log_likelihood=tally.log_likelihood,
        )

    def _merge(self, state: State) -> State:
        """Join the disjoint pairs of states that most raise the evidence of the path."""
        counts = state.counts.copy()
        totals = state.totals.copy()
        slots = np.flatnonzero(self.sizes(state))
        evidence, found = self.emission.log_evidence(state.dishes, totals), []
        for i, a in enumerate(slots[:-1], 1):
            gain = self.emission.log_evidence(state.dishes, totals[a] + totals[slots[i:]])
            gain += (
                state.transitions.merge_gains(counts, a, slots[i:])
                - evidence[a]
                - evidence[slots[i:]]
            )
            found += [(-x, a, b) for x, b in zip(gain, slots[i:], strict=True) if x > 0]
        sticks = state.transitions.stick_weights.copy()
        target = np.arange(self.capacity)
        used = set[int]()
        for _, a, b in sorted(found):
            if not {a, b} & used:
                for array in (totals, counts, counts.T):
                    array[a], array[b] = array[a] + array[b], 0
                sticks[a], target[b], used = sticks[a] + sticks[b], a, used | {a, b}
        seams = {at: seam._replace(path=target[seam.path]) for at, seam in state.seams.items()}
        transitions = state.transitions._replace(stick_weights=sticks)
        return state._replace(transitions=transitions, counts=counts, totals=totals, seams=seams)

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        own = {name: getattr(state.transitions, name) for name in ("alpha", "gamma", "stickiness")}
        return {"lp": state.log_likelihood, **own, **self.emission.trace(state.dishes)}

    def draw(self, state: State) -> dict[str, Any]:
        """The occupied states' posterior means given the path, and that path's evidence."""
        slots, totals = np.flatnonzero(self.sizes(state)), state.totals
        weights = (state.counts + state.transitions.mass)[np.append(slots, -1)][:, slots]
        weights /= weights.sum(1, keepdims=True)
        evidence = self.emission.log_evidence(state.dishes, totals[slots]).sum()
        return self.emission.expected(state.dishes, totals[slots]) | {
            "initial": weights[-1],
            "transition": weights[:-1].ravel(),
            "log_evidence": evidence + state.transitions.log_evidence(state.counts),
        }


def cut_shards(steps: Steps, count: int) -> tuple[list[Shard], int]:
    """With the length of their seams."""
    length = len(steps.values)
    count = max(min(count, length // 2), 1)
    seam, edges = min(SEAM, length // count), length * np.arange(count + 1) // count
    return [Shard(i, steps.part(slice(edges[i], edges[i + 1] + seam))) for i in range(count)], seam
