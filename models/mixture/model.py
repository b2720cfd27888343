"""A Dirichlet process mixture of Gaussians, or with groups a hierarchical one.

    a row's dish  ~ its group's weights     (`hierarchy`)
    the row       ~ that Gaussian           (`gaussian.conjugate`)

Seats and empty cells are drawn afresh each sweep, so shards keep no state.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Hierarchy, Levels
from franchise.models.mixture import seating, splitting, tuning
from franchise.models.mixture.predictive import Draw
from franchise.models.mixture.seating import Menu
from franchise.models.mixture.splitting import Parcel
from franchise.models.tags import stored

SMALL = 2_000  # rows: the most in an exact split or merge
MOVES = 5  # of those in a sweep
TUNING_ROWS = (0.5, 50_000), (0.8, 200_000)  # until so far into tuning, so many are seated
SPLIT_AT = 0.3, 0.55  # of tuning
SETTLING = 8  # sweeps from the start or a greedy split to the next greedy merge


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


@stored("mixture/state", 1)
class State(NamedTuple):
    prior: Prior
    menu: Menu  # the dishes
    levels: Levels
    moments: np.ndarray  # of the seats that the rest was drawn from
    counts: np.ndarray  # (group, dish)
    log_likelihood: float  # of the state before, which that seating used
    tuned: float
    rest: int  # sweeps until the next greedy merge


class View(NamedTuple):
    menu: Menu
    log_weights: np.ndarray  # (the shard's group, dish)
    stride: int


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

    rounds = 1

    def start(self, rng: Generator) -> State:
        rows, columns = self.examples.shape
        count = max(min(self.capacity * 3 // 4, rows // (columns + 4)), 1)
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
        return View(menu, log_weights, max(self.size // rows, 1) if self.thins else 1)

    def sweep(self, rng: Generator, shard: Shard, local: None, view: View) -> tuple[None, Tally]:
        seats, values, log_likelihood = seating.seat(
            rng, new_key(rng), shard.rows, shard.groups, *view
        )
        counts = count_seats(shard.groups, seats, len(view.log_weights), self.capacity)
        sent = np.flatnonzero(np.append(counts.sum(0) <= self._quota, False)[seats])
        groups = shard.groups[sent] + shard.first_group
        parcel = Parcel(values[sent], seats[sent], groups, np.full(len(sent), shard.number))
        moments = moments_of(values, seats, self.capacity)
        return None, Tally(moments, [(shard.first_group, counts)], log_likelihood, [parcel])

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        counts = np.zeros_like(state.counts)
        for first, part in tally.counts:
            counts[first : first + len(part)] += part
        state = state._replace(
            moments=tally.moments, counts=counts, log_likelihood=tally.log_likelihood
        )
        state = self._split_and_merge(rng, state, tally.parcels)
        if tuned < 0.9:
            state = self._tune(rng, state, tuned)
        prior = state.prior.rescaled(rng, state.moments)
        levels = self.hierarchy.update(rng, state.levels, state.counts)
        dishes = prior.given(state.moments).draw(rng)
        menu = Menu.of(dishes, levels.weights.max(0), self.sizes(state))
        return state._replace(prior=prior, menu=menu, levels=levels, tuned=tuned)

    @property
    def _quota(self) -> int:
        return -(-SMALL // len(self.spans))

    def _split_and_merge(self, rng: Generator, state: State, parcels: list[Parcel]) -> State:
        if not parcels:
            return state
        parcel, sizes = Parcel(*map(np.concatenate, zip(*parcels, strict=True))), self.sizes(state)
        whole = np.bincount(parcel.seats, minlength=self.capacity) == sizes
        parcel = Parcel(*(array[whole[parcel.seats]] for array in parcel))
        if len(parcel.seats) < 2:
            return state
        _, sticks, alpha, gamma = state.levels
        sticks, alpha = sticks.copy(), float(alpha) if self.hierarchy.alpha else splitting.ONE_GROUP
        for _ in range(MOVES):
            splitting.split_or_merge(
                rng, parcel, self._quota, state.prior, alpha, gamma / self.capacity, sticks, sizes
            )
        moments = moments_of(parcel.values, parcel.seats, self.capacity)
        counts = count_seats(parcel.groups, parcel.seats, *state.counts.shape)
        return state._replace(
            moments=np.where(whole[:, None, None], moments, state.moments),
            counts=np.where(whole, counts, state.counts),
            levels=state.levels._replace(stick_weights=sticks),
        )

    def _tune(self, rng: Generator, state: State, tuned: float) -> State:
        moments, counts, sizes = state.moments.copy(), state.counts.copy(), self.sizes(state)
        sticks, rest = state.levels.stick_weights.copy(), state.rest - 1
        if (
            any(0 <= state.tuned < moment <= tuned for moment in SPLIT_AT)
            and sizes.max() > SMALL / 2
        ):
            largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > SMALL / 2)]
            for a, b in zip(largest, np.flatnonzero(sizes == 0), strict=False):
                moments[[a, b]], sticks[[a, b]] = tuning.halves(moments[a]), sticks[a] / 2
                counts[:, b] = counts[:, a] // 2
                counts[:, a] -= counts[:, b]
            rest = SETTLING
        elif rest <= 0:
            for kept, gone in tuning.choose_merges(rng, state.prior, moments):
                for array in (moments, counts.T):
                    array[kept], array[gone] = array[kept] + array[gone], 0
                sticks[kept] += sticks[gone]
            rest = 2 if self.size > SMALL else 20
        levels = state.levels._replace(stick_weights=sticks)
        return state._replace(moments=moments, counts=counts, levels=levels, rest=rest)

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, **self.hierarchy.trace(state.levels)}

    def draw(self, state: State) -> dict[str, Any]:
        """Splits and merges leave no component to average. One kept draw is the summary."""
        mass = self.hierarchy.mass(state.levels)
        return Draw.of(state.prior, state.moments, state.counts, mass)._asdict()


def count_seats(groups: np.ndarray, seats: np.ndarray, size: int, capacity: int) -> np.ndarray:
    """(group, dish). The seat -1 is none."""
    cells = np.bincount(groups * (capacity + 1) + seats + 1, minlength=size * (capacity + 1))
    return cells.reshape(size, -1)[:, 1:]
