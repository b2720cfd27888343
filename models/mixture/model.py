"""A Dirichlet process mixture, or with groups a hierarchical one.

    a row's dish                ~ its group's weights     (`hierarchy`)
    its numbers                 ~ that dish's Gaussian    (`gaussian.conjugate`)
    its categories and counts   ~ that dish's own         (`discrete.conjugate`)

Seats and empty numbers are drawn afresh each sweep, so shards keep no state. Small dishes are sent
to the update, whose moves are in `parcels`. Where all columns are numbers, dishes of any size are
also split and merged by `jumping`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.discrete import conjugate as discrete
from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Hierarchy, Levels
from franchise.models.mixture import jumping, searching, seating, tuning
from franchise.models.mixture.collapsed import Parcel
from franchise.models.mixture.halving import Examples, Sums, halve
from franchise.models.mixture.jumping import Jump, Proposer
from franchise.models.mixture.mixed import MixedDraw
from franchise.models.mixture.parcels import Seating, rearrange
from franchise.models.mixture.predictive import Draw
from franchise.models.mixture.seating import Menu
from franchise.models.tags import stored

SMALL = 2_000  # rows: the most in a dish, or a table, that the shards send to the update
SMALL_MIXED = 10_000  # with categories or counts, such a table is sent whole, but gets no passes
FIRST_SHARE = 0.75  # of the capacity, that a chain starts with
TUNING_ROWS = (0.3, 50_000), (0.45, 200_000)  # until so far into tuning, so many are seated
HALVE_AT = 0.2, 0.35  # of tuning: every large dish is cut in two, to see which halves last
GREEDY_UNTIL = 0.75  # of tuning
TRIED_MIXED = 0.2  # of the dishes, that a greedy move tries to halve if that takes long EM runs
SEARCH_FROM, SEARCH_UNTIL = 0.05, 0.9  # of a small table's tuning
FEWEST_TO_SEARCH = 10  # passes in a sweep. Tables that need fewer have few columns, and few modes
SETTLING = 8  # sweeps from the start or from that cut to the next greedy move


class Shard(NamedTuple):
    number: int
    rows: Rows
    groups: np.ndarray  # (row,), as the rows are sorted; counted from `first_group`
    first_group: int
    codes: np.ndarray  # (row, column): the categories and counts, sorted alike

    @classmethod
    def of(
        cls, number: int, values: np.ndarray, groups: np.ndarray, codes: np.ndarray | None = None
    ) -> "Shard":
        """The rows come in order of group."""
        rows = Rows.of(values)
        own, first = (groups[rows.order] - groups[0]).astype(np.int64), int(groups[0])
        codes = values[:, :0] if codes is None else codes[rows.order]
        return cls(number, rows, own, first, np.array(codes, np.float32, order="C"))


@stored("mixture/state", 3)
class State(NamedTuple):
    prior: Prior
    menu: Menu  # the dishes
    levels: Levels
    moments: np.ndarray  # of the seats that the rest was drawn from
    counts: np.ndarray  # (group, dish)
    log_likelihood: float  # of the state before, which that seating used
    tuned: float
    rest: int  # sweeps until the next greedy move
    totals: np.ndarray  # (dish, bin): as `moments`, for the categories and counts
    concentration: np.ndarray  # with `dispersion`, what is learned of their prior
    dispersion: np.ndarray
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
    totals: np.ndarray
    histograms: list[discrete.Histogram]  # of the counts, if some rows were passed over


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
    example_codes: np.ndarray | None = None
    others: discrete.Prior = discrete.NO_COLUMNS  # of the categories and counts, to start from
    histogram: discrete.Histogram = discrete.NO_COUNTS

    rounds = 1

    def start(self, rng: Generator) -> State:
        rows, columns = self.examples.shape
        count = max(min(int(self.capacity * FIRST_SHARE), rows // (columns + 4)), 1)
        points, codes, others = self.examples, self._examples.codes, self.others
        if others.columns:
            points = np.hstack([points, others.features(codes)])
        seats = first_seats(rng, points, count)
        moments = moments_of(self.examples, seats, self.capacity)
        totals = others.totals_of(codes, seats, self.capacity)
        groups, prior = self.spans[-1].stop, Prior.usual(columns, 0.1)
        counts = np.tile(moments[:, 0, 0].astype(np.int64), (groups, 1))
        levels = self.hierarchy.start(groups, self.capacity)
        dishes = prior.given(moments).draw(rng)
        menu = self._menu(rng, dishes, levels.stick_weights, counts[0], others, totals)
        learned = others.concentration, others.dispersion
        return State(prior, menu, levels, moments, counts, 0.0, -1.0, SETTLING, totals, *learned)

    def _menu(
        self,
        rng: Generator,
        dishes: Gaussians,
        weights: np.ndarray,
        sizes: np.ndarray,
        others: discrete.Prior,
        totals: np.ndarray,
    ) -> Menu:
        """With the dishes' categories and counts drawn too."""
        if not others.columns:
            return Menu.of(dishes, weights, sizes)
        found = others.given(totals)
        logs, bases = found.draw_logs(rng), self.histogram.log_bases(others.dispersion)
        usual = (logs * found.units * totals).sum() / sizes.sum() + bases.sum() / self.size
        return Menu.of(dishes, weights, sizes, found.dishes(logs), usual)

    def _others(self, state: State) -> discrete.Prior:
        return self.others._replace(concentration=state.concentration, dispersion=state.dispersion)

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
        given = shard.rows, shard.codes, shard.groups, view.menu, view.log_weights, view.stride
        seats, values, log_likelihood = seating.seat(rng, new_key(rng), *given)
        moments = moments_of(values, seats, self.capacity)
        tally = self._tally(shard, seats, values, moments, log_likelihood)
        if view.stride > 1:
            counts = shard.codes[seats >= 0, self.others.categories :]
            tally.histograms.append(discrete.Histogram.of_counts(counts))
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
        numbers = np.full(len(sent), shard.number)
        parcel = Parcel(values[sent], seats[sent], groups, numbers, shard.codes[sent])
        totals = self.others.totals_of(shard.codes, seats, self.capacity)
        return Tally(moments, [(shard.first_group, counts)], log_likelihood, [parcel], totals, [])

    def update(
        self, rng: Generator, state: State, tallies: tuple[Tally, ...], tuned: float
    ) -> State:
        state, tally = _decide(rng, state, tallies)
        counts = np.zeros_like(state.counts)
        for first, part in tally.counts:
            counts[first : first + len(part)] += part
        state = state._replace(moments=tally.moments, counts=counts, totals=tally.totals)
        state = state._replace(log_likelihood=tally.log_likelihood)
        state = self._learn(rng, self._rearrange(rng, state, tally.parcels, tuned), tally)
        if self.size > self._small and tuned < GREEDY_UNTIL:
            state = self._tune(rng, state, tuned)
        prior = state.prior.rescaled(rng, state.moments)
        levels = self.hierarchy.update(rng, state.levels, state.counts)
        dishes = prior.given(state.moments).draw(rng)
        others = self._others(state)
        menu = self._menu(
            rng, dishes, levels.weights.max(0), self.sizes(state), others, state.totals
        )
        state = state._replace(prior=prior, menu=menu, levels=levels, tuned=tuned)
        return state._replace(jump=self._propose(rng, state, dishes))

    def _learn(self, rng: Generator, state: State, tally: Tally) -> State:
        """The prior of the categories and counts, from the rows that were seated."""
        histogram = self.histogram
        if tally.histograms:
            histogram = discrete.Histogram(
                *map(np.concatenate, zip(*tally.histograms, strict=True))
            )
        others = self._others(state).updated(rng, state.totals, histogram)
        return state._replace(concentration=others.concentration, dispersion=others.dispersion)

    @property
    def _quota(self) -> int:
        return -(-(self._small if self.size <= self._small else SMALL) // len(self.spans))

    @property
    def _small(self) -> int:
        """The rows up to which a table needs no greedy moves."""
        return SMALL_MIXED if self.others.columns else SMALL

    @functools.cached_property
    def _examples(self) -> Examples:
        groups, codes = self.example_groups, self.example_codes
        return Examples(
            Rows.of(self.examples),
            np.zeros(len(self.examples), int) if groups is None else groups,
            self.examples[:, :0] if codes is None else codes,
        )

    def _propose(self, rng: Generator, state: State, dishes: Gaussians) -> Jump | None:
        """A small table has no need of jumps, and the first half of tuning has greedy moves."""
        if self.size <= SMALL or state.tuned < 0.5 or self.others.columns:
            return None
        grouped, totals = self.hierarchy.alpha is not None, state.counts.sum(1)
        proposer = Proposer(state.prior, grouped, totals, self._examples)
        return proposer.propose(rng, dishes, state.levels)

    def _rearrange(
        self, rng: Generator, state: State, parcels: list[Parcel], tuned: float
    ) -> State:
        parcel = Parcel(*map(np.concatenate, zip(*parcels, strict=True)))
        _, sticks, alpha, gamma = state.levels
        others = self._others(state)
        seated = Seating(state.prior, state.moments, state.counts, sticks, state.totals, others)
        how = (alpha if self.hierarchy.alpha else 0.0, gamma), self._quota
        passes = self.passes if self.size <= SMALL else 0
        searches = passes >= FEWEST_TO_SEARCH and not others.columns
        if searches and SEARCH_FROM <= tuned < SEARCH_UNTIL:
            seated = searching.search(rng, seated, parcel, *how)
        else:
            seated = rearrange(rng, seated, parcel, *how, passes)
        prior, moments, counts, sticks, totals, _ = seated
        levels = state.levels._replace(stick_weights=sticks)
        return state._replace(
            prior=prior, moments=moments, counts=counts, levels=levels, totals=totals
        )

    def _tune(self, rng: Generator, state: State, tuned: float) -> State:
        sizes = self.sizes(state)
        if any(0 <= state.tuned < moment <= tuned for moment in HALVE_AT):
            large = np.flatnonzero(sizes > SMALL / 2)
            if self.others.columns:
                halves = self._halve(rng, state, large, lambda *_: True)
            else:
                halves = {
                    int(k): (tuning.halves(state.moments[k]), state.totals[:2]) for k in large
                }
            return _split(state, halves)._replace(rest=SETTLING if len(large) else 0)
        if state.rest > 1:
            return state._replace(rest=state.rest - 1)
        given = state.prior, state.moments, self._others(state), state.totals
        state = _merge(state, merges := tuning.choose_merges(rng, *given))
        spared = np.setdiff1d(np.flatnonzero(sizes), [k for one in merges for k in one])
        if self.others.columns:
            spared = spared[rng.random(len(spared)) < TRIED_MIXED]
        halves = self._halve(rng, state, spared, tuning.worth_splitting)
        return _split(state, halves)._replace(rest=2)

    def _halve(
        self, rng: Generator, state: State, slots: np.ndarray, wanted: Callable[..., bool]
    ) -> dict[int, Sums]:
        """The halves that the examples suggest for some dishes, where those are `wanted`."""
        sizes, dishes = self.sizes(state), state.prior.given(state.moments).expected()
        others, examples, halves = self._others(state), self._examples, {}
        given = state.counts + 1e-3, np.flatnonzero(sizes), others.given(state.totals)
        seats = examples.seats(dishes, *given)
        for k in slots[sizes[slots] > SMALL / (2 if others.columns else 20)]:
            found = halve(rng, state.prior, examples, seats == k, len(state.counts), others)
            if found and wanted(found, others):
                times = sizes[k] / found.moments[:, 0, 0].sum()
                halves[k] = found.moments * times, found.totals * times
        return halves

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, **self.hierarchy.trace(state.levels)}

    def draw(self, state: State) -> dict[str, Any]:
        """Splits and merges leave no component to average. One kept draw is the summary."""
        mass = self.hierarchy.mass(state.levels)
        numbers = Draw.of(state.prior, state.moments, state.counts, mass)
        return MixedDraw.of(numbers, self._others(state), state.totals, self.sizes(state)).stored()


def _decide(rng: Generator, state: State, tallies: tuple[Tally, ...]) -> tuple[State, Tally]:
    """Accept the jump or refuse it. Its dishes and the groups' weights are about to be redrawn."""
    gain = tallies[-1].log_likelihood - tallies[0].log_likelihood
    if not (state.jump and -rng.standard_exponential() < state.jump.log_odds + gain):
        return state, tallies[0]
    sticks = state.levels.stick_weights.copy()
    sticks[state.jump.slots] = state.jump.sticks
    return state._replace(levels=state.levels._replace(stick_weights=sticks)), tallies[1]


def _split(state: State, halves: dict[int, Sums]) -> State:
    """Greedily, and the largest first, for as long as there are empty slots."""
    moments, counts, sizes = state.moments.copy(), state.counts.copy(), state.counts.sum(0)
    sticks, largest = state.levels.stick_weights.copy(), sorted(halves, key=lambda k: -sizes[k])
    totals = state.totals.copy()
    for a, b in zip(largest, np.flatnonzero(sizes == 0).tolist(), strict=False):
        (moments[[a, b]], totals[[a, b]]), sticks[[a, b]] = halves[a], sticks[a] / 2
        counts[:, b] = np.round(counts[:, a] * moments[b, 0, 0] / sizes[a])
        counts[:, a] -= counts[:, b]
    levels = state.levels._replace(stick_weights=sticks)
    return state._replace(moments=moments, counts=counts, levels=levels, totals=totals)


def _merge(state: State, merges: list[list[int]]) -> State:
    moments, counts, totals = state.moments.copy(), state.counts.copy(), state.totals.copy()
    sticks = state.levels.stick_weights.copy()
    for kept, *gone in merges:
        for array in (moments, counts.T, totals):
            array[kept], array[gone] = array[kept] + array[gone].sum(0), 0
        sticks[kept] += sticks[gone].sum()
    levels = state.levels._replace(stick_weights=sticks)
    return state._replace(moments=moments, counts=counts, levels=levels, totals=totals)


def count_seats(groups: np.ndarray, seats: np.ndarray, size: int, capacity: int) -> np.ndarray:
    """(group, dish). The seat -1 is none."""
    cells = np.bincount(groups * (capacity + 1) + seats + 1, minlength=size * (capacity + 1))
    return cells.reshape(size, -1)[:, 1:]
