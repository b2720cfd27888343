"""A Dirichlet process mixture of Gaussians, or with groups a hierarchical one.

    a row's dish  ~ its group's weights     (`hierarchy`)
    the row       ~ that Gaussian           (`gaussian.conjugate`)

Seats and empty cells are drawn afresh each sweep, so shards keep no state. Dishes of any size are
split and merged by `jumping`. Small ones are also sent to the update, whose moves are in `parcels`.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Hierarchy, Levels
from franchise.models.mixture import jumping, searching, seating, tuning
from franchise.models.mixture.collapsed import Parcel
from franchise.models.mixture.halving import Examples, halve
from franchise.models.mixture.jumping import Jump, Proposer
from franchise.models.mixture.parcels import Seating, rearrange
from franchise.models.mixture.predictive import Draw
from franchise.models.mixture.seating import Menu
from franchise.models.tags import stored

SMALL = 2_000  # rows: the most in a dish, or a table, that the shards send to the update
FIRST_SHARE = 0.75  # of the capacity, that a chain starts with
TUNING_ROWS = (0.3, 50_000), (0.45, 200_000)  # until so far into tuning, so many are seated
HALVE_AT = 0.2, 0.35  # of tuning: every large dish is cut in two, to see which halves last
GREEDY_UNTIL = 0.75  # of tuning
SEARCH_FROM, SEARCH_UNTIL = 0.05, 0.9  # of a small table's tuning
FEWEST_TO_SEARCH = 10  # passes in a sweep. Tables that need fewer have few columns, and few modes
SETTLING = 8  # sweeps from the start or from that cut to the next greedy move


class Shard(NamedTuple):
    number: int
    rows: Rows
    groups: np.ndarray  # (row,), as the rows are sorted; counted from `first_group`
    first_group: int

    @classmethod
    def of(cls, number: int, values: np.ndarray, groups: np.ndarray) -> "Shard":
        """The rows come in order of group."""
        rows = Rows.of(values)
        return cls(number, rows, (groups[rows.order] - groups[0]).astype(np.int64), int(groups[0]))


@stored("mixture/state", 2)
class State(NamedTuple):
    prior: Prior
    menu: Menu  # the dishes
    levels: Levels
    moments: np.ndarray  # of the seats that the rest was drawn from
    counts: np.ndarray  # (group, dish)
    log_likelihood: float  # of the state before, which that seating used
    tuned: float
    rest: int  # sweeps until the next greedy move
    jump: Jump | None = None  # proposed, for the next sweep to weigh


class View(NamedTuple):
    menu: Menu
    log_weights: np.ndarray  # (the shard's group, dish)
    stride: int
    jump: Jump | None  # with the shard's groups alone


class Tally(NamedTuple):
    moments: np.ndarray
    counts: list[tuple[int, np.ndarray]]  # for a run of groups, from the one named
    log_likelihood: float
    parcels: list[Parcel]


@dataclass(frozen=True)
class Mixture:
    hierarchy: Hierarchy
    capacity: int
    spans: list[range]  # each shard's groups
    size: int  # of the data
    examples: np.ndarray  # some complete rows, to start from
    thins: bool = False  # by TUNING_ROWS; under five tuning sweeps, that would reach a draw
    passes: int = 1  # over a small table, in each update
    example_groups: np.ndarray | None = None

    rounds = 1

    def start(self, rng: Generator) -> State:
        rows, columns = self.examples.shape
        count = max(min(int(self.capacity * FIRST_SHARE), rows // (columns + 4)), 1)
        moments = moments_of(self.examples, first_seats(rng, self.examples, count), self.capacity)
        groups, prior = self.spans[-1].stop, Prior.usual(columns, 0.1)
        counts = np.tile(moments[:, 0, 0].astype(np.int64), (groups, 1))
        levels = self.hierarchy.start(groups, self.capacity)
        menu = Menu.of(prior.given(moments).draw(rng), levels.stick_weights, counts[0])
        return State(prior, menu, levels, moments, counts, 0.0, -1.0, SETTLING)

    def share(self, state: State, shard: int) -> View:
        weights, span, menu = state.levels.weights, self.spans[shard], state.menu
        log_weights = np.log(np.take(weights[span.start : span.stop], menu.slots, 1))
        rows = next((rows for end, rows in TUNING_ROWS if 0 <= state.tuned < end), self.size)
        if jump := state.jump:
            jump = jump._replace(log_weights=jump.log_weights[span.start : span.stop])
        return View(menu, log_weights, max(self.size // rows, 1) if self.thins else 1, jump)

    def sweep(
        self, rng: Generator, shard: Shard, local: None, view: View
    ) -> tuple[None, tuple[Tally, ...]]:
        """The tally as things are, and if there is a jump, as they would be after it."""
        seats, values, log_likelihood = seating.seat(
            rng, new_key(rng), shard.rows, shard.groups, view.menu, view.log_weights, view.stride
        )
        moments = moments_of(values, seats, self.capacity)
        tally = self._tally(shard, seats, values, moments, log_likelihood)
        if not (jump := view.jump):
            return None, (tally,)
        rows = np.flatnonzero((seats == jump.slots[0]) | (seats == jump.slots[1]))
        if not len(rows):
            return None, (tally, tally)
        sides, filled, gain = jumping.reseat(rng, jump, shard.rows.values[rows], shard.groups[rows])
        moments = moments.copy()
        seats[rows], moments[jump.slots] = jump.slots[sides], moments_of(filled, sides, 2)
        if shard.rows.known.min() < values.shape[1]:  # or else they are the shard's own
            values[rows] = filled
        return None, (tally, self._tally(shard, seats, values, moments, log_likelihood + gain))

    def _tally(
        self,
        shard: Shard,
        seats: np.ndarray,
        values: np.ndarray,
        moments: np.ndarray,
        log_likelihood: float,
    ) -> Tally:
        counts = count_seats(shard.groups, seats, len(self.spans[shard.number]), self.capacity)
        sent = np.flatnonzero(np.append(counts.sum(0) <= self._quota, False)[seats])
        groups = shard.groups[sent] + shard.first_group
        parcel = Parcel(values[sent], seats[sent], groups, np.full(len(sent), shard.number))
        return Tally(moments, [(shard.first_group, counts)], log_likelihood, [parcel])

    def update(
        self, rng: Generator, state: State, tallies: tuple[Tally, ...], tuned: float
    ) -> State:
        state, tally = _decide(rng, state, tallies)
        counts = np.zeros_like(state.counts)
        for first, part in tally.counts:
            counts[first : first + len(part)] += part
        state = state._replace(
            moments=tally.moments, counts=counts, log_likelihood=tally.log_likelihood
        )
        state = self._rearrange(rng, state, tally.parcels, tuned)
        if self.size > SMALL and tuned < GREEDY_UNTIL:
            state = self._tune(rng, state, tuned)
        prior = state.prior.rescaled(rng, state.moments)
        levels = self.hierarchy.update(rng, state.levels, state.counts)
        dishes = prior.given(state.moments).draw(rng)
        menu = Menu.of(dishes, levels.weights.max(0), self.sizes(state))
        state = state._replace(prior=prior, menu=menu, levels=levels, tuned=tuned)
        return state._replace(jump=self._propose(rng, state, dishes))

    @property
    def _quota(self) -> int:
        return -(-SMALL // len(self.spans))

    @functools.cached_property
    def _examples(self) -> Examples:
        groups = self.example_groups
        return Examples(
            Rows.of(self.examples), np.zeros(len(self.examples), int) if groups is None else groups
        )

    def _propose(self, rng: Generator, state: State, dishes: Gaussians) -> Jump | None:
        """A small table has no need of jumps, and the first half of tuning has greedy moves."""
        if self.size <= SMALL or state.tuned < 0.5:
            return None
        grouped, totals = self.hierarchy.alpha is not None, state.counts.sum(1)
        proposer = Proposer(state.prior, grouped, totals, self._examples)
        return proposer.propose(rng, dishes, state.levels)

    def _rearrange(
        self, rng: Generator, state: State, parcels: list[Parcel], tuned: float
    ) -> State:
        parcel = Parcel(*map(np.concatenate, zip(*parcels, strict=True)))
        _, sticks, alpha, gamma = state.levels
        given = Seating(state.prior, state.moments, state.counts, sticks), parcel
        how = (alpha if self.hierarchy.alpha else 0.0, gamma), self._quota
        passes = self.passes if self.size <= SMALL else 0
        if passes >= FEWEST_TO_SEARCH and SEARCH_FROM <= tuned < SEARCH_UNTIL:
            prior, moments, counts, sticks = searching.search(rng, *given, *how)
        else:
            prior, moments, counts, sticks = rearrange(rng, *given, *how, passes)
        levels = state.levels._replace(stick_weights=sticks)
        return state._replace(prior=prior, moments=moments, counts=counts, levels=levels)

    def _tune(self, rng: Generator, state: State, tuned: float) -> State:
        sizes = self.sizes(state)
        if any(0 <= state.tuned < moment <= tuned for moment in HALVE_AT):
            large = np.flatnonzero(sizes > SMALL / 2).tolist()
            state = _split(state, {k: tuning.halves(state.moments[k]) for k in large})
            return state._replace(rest=SETTLING if len(large) else 0)
        if state.rest > 1:
            return state._replace(rest=state.rest - 1)
        state = _merge(state, merges := tuning.choose_merges(rng, state.prior, state.moments))
        spared = np.setdiff1d(np.flatnonzero(sizes), [k for one in merges for k in one])
        return _split(state, self._choose_splits(rng, state, spared))._replace(rest=2)

    def _choose_splits(
        self, rng: Generator, state: State, slots: np.ndarray
    ) -> dict[int, np.ndarray]:
        """The moments of the halves of those dishes that the examples show to be two."""
        sizes, dishes = self.sizes(state), state.prior.given(state.moments).expected()
        seats = self._examples.seats(dishes, state.counts + 1e-3, np.flatnonzero(sizes))
        return {
            k: found.moments * sizes[k] / found.moments[:, 0, 0].sum()
            for k in slots[sizes[slots] > SMALL / 20]
            if (found := halve(rng, state.prior, self._examples, seats == k, len(state.counts)))
            and tuning.worth_splitting(found)
        }

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, **self.hierarchy.trace(state.levels)}

    def draw(self, state: State) -> dict[str, Any]:
        """Splits and merges leave no component to average. One kept draw is the summary."""
        mass = self.hierarchy.mass(state.levels)
        return Draw.of(state.prior, state.moments, state.counts, mass)._asdict()


def _decide(rng: Generator, state: State, tallies: tuple[Tally, ...]) -> tuple[State, Tally]:
    """Accept the jump or refuse it. Its dishes and the groups' weights are about to be redrawn."""
    gain = tallies[-1].log_likelihood - tallies[0].log_likelihood
    if not (state.jump and -rng.standard_exponential() < state.jump.log_odds + gain):
        return state, tallies[0]
    sticks = state.levels.stick_weights.copy()
    sticks[state.jump.slots] = state.jump.sticks
    return state._replace(levels=state.levels._replace(stick_weights=sticks)), tallies[1]


def _split(state: State, halves: dict[int, np.ndarray]) -> State:
    """Greedily, and the largest first, for as long as there are empty slots."""
    moments, counts, sizes = state.moments.copy(), state.counts.copy(), state.counts.sum(0)
    sticks, largest = state.levels.stick_weights.copy(), sorted(halves, key=lambda k: -sizes[k])
    for a, b in zip(largest, np.flatnonzero(sizes == 0).tolist(), strict=False):
        moments[[a, b]], sticks[[a, b]] = halves[a], sticks[a] / 2
        counts[:, b] = np.round(counts[:, a] * moments[b, 0, 0] / sizes[a])
        counts[:, a] -= counts[:, b]
    levels = state.levels._replace(stick_weights=sticks)
    return state._replace(moments=moments, counts=counts, levels=levels)


def _merge(state: State, merges: list[list[int]]) -> State:
    moments, counts = state.moments.copy(), state.counts.copy()
    sticks = state.levels.stick_weights.copy()
    for kept, *gone in merges:
        for array in (moments, counts.T):
            array[kept], array[gone] = array[kept] + array[gone].sum(0), 0
        sticks[kept] += sticks[gone].sum()
    levels = state.levels._replace(stick_weights=sticks)
    return state._replace(moments=moments, counts=counts, levels=levels)


def count_seats(groups: np.ndarray, seats: np.ndarray, size: int, capacity: int) -> np.ndarray:
    """(group, dish). The seat -1 is none."""
    cells = np.bincount(groups * (capacity + 1) + seats + 1, minlength=size * (capacity + 1))
    return cells.reshape(size, -1)[:, 1:]
