"""The sticky HDP-HMM: `transitions` between states, each with an `emissions.Emission`.

The sequences lie end to end, and shards are even cuts of them. Neighbors overlap by a *seam* of a
few steps. Each sweep holds one step of each seam fixed, a different one at random, and given those
steps the shards are independent.

After drawing its path, each shard proposes its part of a split or a merge (`splitting`), which the
update accepts or refuses. Small data in one shard instead gets many more sweeps and moves in each
round (`windows`), as many as its path needs and `effort` pays for.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, new_key
from franchise.models.hmm import paths, splitting, tuning, windows
from franchise.models.hmm.emissions import Dishes, Emission, Run, Steps
from franchise.models.hmm.families import Family
from franchise.models.hmm.series import Series
from franchise.models.hmm.transitions import RowPrior, Sticky, Transitions
from franchise.models.tags import stored

SEAM = 16
GREEDY = 0.9  # of tuning; or of its first half, if repeats follow
REST = 5  # sweeps between greedy splits, and between greedy merges
BLOCK, MOVES = 4, 4  # a repeat is so many sweeps, and then so many splits or merges
UNSURE = (
    0.2  # the share of steps that change their state in a round, from which all effort is spent
)
STEPS_A_REPEAT = 40  # a short path needs no more repeats


class Shard(NamedTuple):
    number: int
    steps: Steps  # with the seam that follows, if any


@stored("hmm/boundary", 1)
class Seam(NamedTuple):
    path: np.ndarray
    hidden: np.ndarray


@stored("hmm/moves", 1)
class Moves(NamedTuple):
    """What the shards are to propose."""

    pairs: np.ndarray  # (pair, 2) slots. An exact move has one
    key: int
    greedy: bool


@stored("hmm/state", 2)
class State(NamedTuple):
    transitions: Transitions
    dishes: Dishes
    counts: np.ndarray
    totals: Any = None  # each state's statistics
    seams: Any = None  # by the shard that they begin. In the first sweep, none is held
    held: int = 0  # the step of each seam
    sweeps: int = 0
    log_likelihood: float = 0.0
    moves: Moves | None = None
    repeats: int = 0  # in each round. Only tuning changes it


class View(NamedTuple):
    weights: np.ndarray
    prior: RowPrior
    dishes: Dishes
    held: int
    before: Seam | None
    after: Seam | None
    moves: Moves | None
    repeats: int


class Statistics(NamedTuple):
    """Of a path."""

    counts: np.ndarray
    totals: np.ndarray
    seams: dict[int, Seam]  # each side gives its own steps, and zeros for the other's


class Proposal(NamedTuple):
    statistics: Statistics  # with the pairs' steps divided anew
    log_proposed: float  # the probability of that division
    log_current: float  # and of the path's own


class Repeated(NamedTuple):
    prior: RowPrior
    family: Family
    changed: float  # the share of steps whose state did


class Tally(NamedTuple):
    statistics: Statistics
    misses: Any
    log_likelihood: float
    proposal: Proposal | tuple[()]
    repeated: Repeated | tuple[()]


@dataclass(frozen=True)
class Markov:
    emission: Emission
    sticky: Sticky
    capacity: int
    shards: int
    seam: int  # its steps
    examples: Steps  # to start from
    effort: float = 0.0  # about the microseconds of a round's repeats, which need a single shard

    rounds = 1

    def start(self, rng: Generator) -> State:
        transitions = self.sticky.start(self.capacity)
        dishes = self.emission.start(rng, self.examples, self.capacity)
        return State(transitions, dishes, np.zeros(transitions.weights.shape, np.int64))

    def share(self, state: State, shard: int) -> View:
        seams, weights = state.seams or {}, paths.floored(state.transitions.weights)
        seams = seams.get(shard), seams.get(shard + 1)
        prior = state.transitions.prior
        return View(weights, prior, state.dishes, state.held, *seams, state.moves, state.repeats)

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
        run = Run(steps, hidden[own], path, list(held), counted)
        values, misses = self.emission.complete(rng, view.dishes, run)

        def statistics(path: np.ndarray) -> Statistics:
            whole = Seam(np.zeros(length, np.int64), np.zeros_like(hidden))
            whole.path[own][counted] = path[counted]
            whole.hidden[own][counted] = run.hidden[counted]
            ends = [(0, slice(seam))] * (not first) + [(1, slice(-seam, None))] * (not last)
            seams = {shard.number + i: Seam(*(x[end].copy() for x in whole)) for i, end in ends}
            totals = self.emission.tally(view.dishes, values[counted], path[counted])
            return Statistics(self._counts(steps.begins, path, counted), totals, seams)

        repeated = self._repeat(rng, view, run, values, statistics(path)) if view.repeats else ()
        tally = Tally(statistics(path), misses, logs[counted].sum(), (), repeated)
        if not view.moves:
            return hidden, tally
        divided, *log_chances = self._divide(rng, view, shard.number, run, values)
        return hidden, tally._replace(proposal=Proposal(statistics(divided), *log_chances))

    def _counts(self, begins: np.ndarray, path: np.ndarray, counted: slice) -> np.ndarray:
        size = self.capacity
        cells = np.where(begins, size, np.roll(path, 1)) * size + path
        return np.bincount(cells[counted], minlength=(size + 1) * size).reshape(-1, size)

    def _draw_path(
        self, rng: Generator, view: View, steps: Steps, hidden: np.ndarray, held: dict[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        log_fit, begins = self.emission.weigh(view.dishes, steps, hidden), steps.begins.copy()
        for step, state in held.items():
            log_fit[step, np.arange(self.capacity) != state] = -np.inf
        (fits, top), begins[0] = paths.relative(log_fit), True
        logs = paths.forward(fits, view.weights, begins, fits[0])
        return paths.sample_backward(new_key(rng), fits, view.weights.T.copy(), begins), logs + top

    def _repeat(
        self, rng: Generator, view: View, run: Run, values: np.ndarray, statistics: Statistics
    ) -> Repeated:
        """Move the path in place, with everything but the hidden values."""
        family, prior, before = self.emission.family(view.dishes), view.prior, run.path.copy()
        arrays = np.array(values, order="C"), run.steps.begins.copy(), run.path, statistics.counts
        series, hyperpriors = Series(*arrays, _flat(statistics.totals)), self.sticky.hyperpriors
        for _ in range(view.repeats):
            prior = windows.sweep(rng, family, prior, hyperpriors, series, BLOCK)
            prior = splitting.split_or_merge(rng, family, prior, series, MOVES)
        return Repeated(prior, family, np.mean(before != run.path))

    def _divide(
        self, rng: Generator, view: View, number: int, run: Run, values: np.ndarray
    ) -> tuple[np.ndarray, float, float]:
        """The path with each pair's steps divided anew, and a `Proposal`'s log probabilities.

        A step that is shared with a neighbor goes by a coin that both can toss.
        """
        assert view.moves
        (pairs, key, _), divided, logs = view.moves, run.path.copy(), np.zeros(2)
        shared = {0: number} if number else {}
        shared |= {-1: number + 1} if number + 1 < self.shards else {}
        inner = slice(int(0 in shared), len(divided) - (-1 in shared))
        values, begins, path = (x[inner].copy() for x in (values, run.steps.begins, run.path))
        given = self.emission.family(view.dishes), view.prior, values, begins, path
        for pair in pairs:
            found = splitting.divide(rng, *given, tuple(pair.tolist()), np.uint64(key))
            divided[inner][found.steps] = pair[found.sides]
            logs += found.log_proposed, found.log_current
            for step, seam in shared.items():
                if run.path[step] in pair:
                    divided[step] = np.random.default_rng([key, seam]).choice(pair)
                    logs += math.log(0.5) * (step == -1)
        return divided, logs[0], logs[1]

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        state = state._replace(**tally.statistics._asdict())
        if tally.repeated:
            state = state._replace(
                transitions=Transitions(state.transitions.weights, *tally.repeated.prior),
                dishes=self.emission.with_prior(state.dishes, tally.repeated.family),
            )
        if tally.proposal and state.moves and (tuned < 1 or not state.moves.greedy):
            judge = self._keep_better if state.moves.greedy else self._split_or_merge
            state = judge(rng, state, state.moves.pairs, tally.proposal)
        if tuned < 1 or not state.sweeps:
            state = state._replace(repeats=self._repeats(state, tally) if tuned >= 0.5 else 0)
        early = 2 if self._affordable(state) else 1
        greedy = self.emission.settling < early * tuned < GREEDY
        if greedy and state.sweeps % REST == 0:
            state = _merged(state, tuning.merges(self._evidence(state)))
        state = state._replace(
            transitions=self.sticky.update(rng, state.transitions, state.counts),
            dishes=self.emission.update(rng, state.dishes, state.totals, tally.misses),
            held=int(rng.integers(self.seam)),
            sweeps=state.sweeps + 1,
            log_likelihood=tally.log_likelihood,
        )
        return state._replace(moves=self._next_moves(rng, state, greedy))

    def _affordable(self, state: State) -> int:
        """The repeats that `effort` pays for, by costs that were measured once."""
        lanes = min(np.count_nonzero(self.sizes(state)) + 8, self.capacity)
        statistics, columns = state.totals[0].size, self.examples.values.shape[1]
        work = columns if state.totals.ndim == 2 else statistics / 2  # to weigh a step in a state
        each_step = 0.1 + lanes * (lanes + work) / 8_000
        return int(self.effort / BLOCK / (state.counts.sum() * each_step + lanes * statistics / 10))

    def _repeats(self, state: State, tally: Tally) -> int:
        """A path that hardly changes is sure, and needs few. So does a short one."""
        most = min(self._affordable(state), state.counts.sum() / STEPS_A_REPEAT)
        wanted = min(tally.repeated.changed / UNSURE, 1) * most if tally.repeated else 0
        return max(math.ceil((state.repeats + wanted) / 2), 1) if most else 0

    def _next_moves(self, rng: Generator, state: State, greedy: bool) -> Moves | None:
        key = int(rng.integers(2**62))
        if greedy and state.sweeps % REST == REST - 1:
            pairs = tuning.splits(rng, self.sizes(state))
            return Moves(pairs, key, True) if len(pairs) else None
        a, b = splitting.choose_pair(rng, state.transitions.prior.sticks)
        return None if state.repeats or a == b else Moves(np.array([[a, b]]), key, False)

    def _split_or_merge(
        self, rng: Generator, state: State, pairs: np.ndarray, proposal: Proposal
    ) -> State:
        [pair] = pairs
        slots, occupied = tuple(pair.tolist()), self.sizes(state)[pair] > 0
        if occupied.all():
            new, log_ratio = _merged(state, pairs), proposal.log_current
        else:
            new, log_ratio = state._replace(**proposal.statistics._asdict()), -proposal.log_proposed
            if not (occupied[0] and self.sizes(new)[pair].all()):
                return state
        prior = splitting.reshared(rng, state.transitions.prior, new.counts, slots)
        new = new._replace(transitions=Transitions(state.transitions.weights, *prior))
        family = self.emission.family(state.dishes)
        before, after = (
            splitting.log_weight(
                family, x.transitions.prior, x.counts, _flat(x.totals[pair]), slots
            )
            for x in (state, new)
        )
        return new if after - before + log_ratio > -rng.standard_exponential() else state

    def _keep_better(
        self, rng: Generator, state: State, pairs: np.ndarray, proposal: Proposal
    ) -> State:
        """Make every split, and undo those that do not raise the evidence of the path."""
        sticks = np.array(state.transitions.stick_weights)
        sticks[pairs] = sticks[pairs].mean(1, keepdims=True)
        transitions = state.transitions._replace(stick_weights=sticks)
        state = state._replace(transitions=transitions, **proposal.statistics._asdict())
        gains = [tuning.merge_gains(self._evidence(state), a, np.array([b]))[0] for a, b in pairs]
        return _merged(state, pairs[(np.array(gains) > 0) | ~self.sizes(state)[pairs].all(1)])

    def _evidence(self, state: State) -> tuning.Evidence:
        emissions = functools.partial(self.emission.log_evidence, state.dishes)
        return tuning.Evidence(emissions, state.transitions, state.counts, state.totals)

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


def _flat(totals: np.ndarray) -> np.ndarray:
    return np.array(totals.reshape(len(totals), -1), float, order="C")


def _merged(state: State, pairs: np.ndarray) -> State:
    """The first of each pair takes the second's steps and stick weight."""
    counts, totals = state.counts.copy(), state.totals.copy()
    sticks, target = np.array(state.transitions.stick_weights), np.arange(len(totals))
    for a, b in pairs:
        for array in (totals, counts, counts.T):
            array[a], array[b] = array[a] + array[b], 0
        sticks[a], sticks[b], target[b] = sticks[a] + sticks[b], TINY, a
    seams = {at: seam._replace(path=target[seam.path]) for at, seam in state.seams.items()}
    transitions = state.transitions._replace(stick_weights=sticks)
    return state._replace(transitions=transitions, counts=counts, totals=totals, seams=seams)


def one_state(model: Markov, sweeps: int = 20) -> dict[str, Any]:
    """A draw of the same model with a capacity of one, from its examples."""
    single, rng = replace(model, capacity=1, shards=1, effort=0), np.random.default_rng(0)
    state, shard, hidden = single.start(rng), Shard(0, model.examples), None
    for _ in range(sweeps):
        hidden, tally = single.sweep(rng, shard, hidden, single.share(state, 0))
        state = single.update(rng, state, tally, 1.0)
    return single.draw(state)


def cut_shards(length: int, count: int) -> tuple[list[slice], int]:
    """Each shard's steps, and the length of the seams by which they overlap."""
    count = max(min(count, length // 2), 1)
    seam, edges = min(SEAM, length // count), length * np.arange(count + 1) // count
    return [slice(edges[i], edges[i + 1] + seam) for i in range(count)], seam
