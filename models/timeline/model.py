"""The temporal Dirichlet process mixture: `restaurant` seats the rows, and `dishes` drift.

Epochs more than W apart are independent given the rest, and so are the clusters' paths. A sweep is
one round for each epoch number mod W + 1, and then one in which the shards share out the clusters.

A shard knows only each row's table, numbered within its epoch. Which cluster a table belongs to is
shared state, so births need no agreement between shards.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.hierarchy import Concentration, exposures
from franchise.models.tags import stored
from franchise.models.timeline import restaurant
from franchise.models.timeline.dishes import Dishes
from franchise.models.timeline.lives import Lives, Paths, Tables
from franchise.models.timeline.regrouping import regroup
from franchise.models.timeline.restaurant import Candidates

BIRTH = -1  # a table's cluster, until the update numbers it
GREEDY = 0.6  # of tuning
REST = 3  # sweeps between greedy moves

Blocks = dict[int, Any]  # a shard's rows, by epoch
Seats = dict[int, np.ndarray]  # each row's table, likewise


@stored("timeline/state", 1)
class State(NamedTuple):
    round: int
    gamma: float
    law: Any
    tables: Any  # None before the first round
    paths: Any  # from W epochs before each birth to W after each death. At first, the opening
    totals: Any = None  # (cell, statistic) between births and deaths, for the round of paths
    log_likelihood: float = 0.0


class Opening(NamedTuple):
    law: Any
    opening: Any


class Menu(NamedTuple):
    """One epoch's."""

    cluster: np.ndarray
    candidates: Candidates
    position: np.ndarray
    shape: np.ndarray
    at_table: np.ndarray  # each table's candidate


class Seating(NamedTuple):
    law: Any
    gamma: float
    menus: dict[int, Menu]


class Walking(NamedTuple):
    law: Any
    paths: Paths
    totals: Any


class Tally(NamedTuple):
    tables: list[Tables]
    paths: list[Paths]  # those born, or those drawn
    log_likelihood: float = 0.0


@dataclass(frozen=True)
class Timeline:
    dishes: Dishes
    rows: np.ndarray  # (epoch,): their number
    spans: list[range]  # each shard's epochs
    decay: np.ndarray  # (W,)
    gamma: Concentration
    capacity: int  # the most clusters with rows in one epoch

    @property
    def rounds(self) -> int:
        return min(len(self.decay) + 1, len(self.rows)) + 1

    def start(self, rng: Generator) -> State:
        law, opening = self.dishes.start(rng, self.capacity)
        return State(0, self.gamma.start(1.0), law, None, opening)

    def share(self, state: State, shard: int) -> Opening | Seating | Walking | None:
        if state.tables is None:
            return Opening(state.law, state.paths)
        if state.round % self.rounds < self.rounds - 1:
            return Seating(state.law, state.gamma, self._menus(state, self.spans[shard]))
        lives = state.paths.lives
        shares = np.array([shard, shard + 1]) * lives.edges[-1] // len(self.spans)
        clusters = slice(*np.searchsorted(lives.edges, shares))
        own, cells = lives.part(clusters)
        paths = Paths(own, state.paths.position[cells], state.paths.shape[clusters])
        return Walking(state.law, paths, state.totals[cells]) if len(own.first) else None

    def _active(self, state: State, epoch: np.ndarray) -> np.ndarray:
        return epoch % (self.rounds - 1) == state.round % self.rounds

    def _menus(self, state: State, span: range) -> dict[int, Menu]:
        tables, (lives, position, shape) = state.tables, state.paths
        cluster, epoch = lives.cells()
        here = (epoch >= span.start) & (epoch < span.stop) & self._active(state, epoch)
        cells = np.flatnonzero(here & (self.rows[epoch] > 0))
        cells = cells[np.argsort(epoch[cells], kind="stable")]
        cluster, epoch = cluster[cells], epoch[cells]
        found = Candidates.at(cells, lives, tables.sizes(lives), self.decay)
        if len(young := np.flatnonzero((found.pseudo[:, 0] == 0) & found.later.any(1))):
            later = cells[young] + 1 + (found.later[young] > 0).argmax(1)
            own = shape[cluster[young]]
            now, then = (
                self.dishes.log_base(state.law, position[at], own) for at in (cells[young], later)
            )
            found.rebirth[young] = now - then
        epochs, menus = np.unique(epoch), {}
        offers, seated = (np.searchsorted(x, [epochs, epochs + 1]).T for x in (epoch, tables.epoch))
        for t, offer, own in zip(epochs.tolist(), offers.tolist(), seated.tolist(), strict=True):
            run = slice(*offer)
            at_table = np.searchsorted(cluster[run], tables.cluster[slice(*own)])
            dishes = position[cells[run]], shape[cluster[run]]
            menus[t] = Menu(cluster[run], found.part(run), *dishes, at_table)
        return menus

    def sweep(self, rng: Generator, blocks: Blocks, seats: Any, view: Any) -> tuple[Seats, Tally]:
        if isinstance(view, Opening):
            return self._open(rng, blocks, view)
        if isinstance(view, Seating):
            tally = Tally([], [])
            for t, menu in view.menus.items():
                seats[t], tally = self._seat(rng, t, blocks[t], seats[t], menu, view, tally)
            return seats, tally
        return seats, Tally([], [self.dishes.redraw(rng, *view)] if view else [])

    def _open(self, rng: Generator, blocks: Blocks, view: Opening) -> tuple[Seats, Tally]:
        seats, tables = {}, []
        labeled = self.dishes.first_tables(rng, *view, blocks)
        for t, (block, labels) in zip(blocks, labeled, strict=True):
            cluster, seats[t], size = np.unique(labels, return_inverse=True, return_counts=True)
            sums = self.dishes.tally(rng, block, seats[t], None)
            tables.append(Tables(np.full(len(size), t), cluster, size.astype(float), sums))
        return seats, Tally(tables, [])

    def _seat(
        self,
        rng: Generator,
        t: int,
        block: Any,
        seats: Any,
        menu: Menu,
        view: Seating,
        tally: Tally,
    ) -> tuple[np.ndarray, Tally]:
        dishes, (cluster, found, position, shape, at_table) = self.dishes, menu
        seats, row = at_table[seats], 0
        block = dishes.serve(rng, view.law, block, position, seats)
        log_fit, log_new = dishes.weigh(block, position, shape), dishes.weigh_new(view.law, block)
        rules = self.decay, math.log(view.gamma), self.capacity
        while (row := restaurant.seat(rng, row, seats, found, log_fit, log_new, *rules)) < len(
            seats
        ):
            new = dishes.invent(rng, view.law, block, row)
            position, shape = np.concatenate([position, new[0]]), np.concatenate([shape, new[1]])
            log_fit = np.concatenate([log_fit, dishes.weigh(block, *new)])
            cluster, found, row = np.append(cluster, BIRTH), found.with_birth(), row + 1
        log_likelihood = tally.log_likelihood + log_fit[seats, np.arange(len(seats))].sum()
        used = found.size.nonzero()[0]
        seats, position, shape = used.searchsorted(seats), position[used], shape[used]
        sums = dishes.tally(rng, block, seats, (position, shape))
        tally.tables.append(Tables(np.full(len(used), t), cluster[used], found.size[used], sums))
        if births := np.count_nonzero(cluster[used] == BIRTH):
            lives = Lives(np.full(births, t), np.arange(births + 1))
            tally.paths.append(Paths(lives, position[-births:], shape[-births:]))
        return seats, tally._replace(log_likelihood=log_likelihood)

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        sweep, place = divmod(state.round, self.rounds)
        if state.tables is None:
            state = self._estimate(rng, state, _join_tables(tally.tables).cut_at_gaps(self._window))
        elif place < self.rounds - 1:
            state = self._note_seats(state, tally) if tally.tables else state
            before = state.log_likelihood if place else 0.0
            state = state._replace(log_likelihood=before + tally.log_likelihood)
        else:
            state = self._learn(rng, state, _join_paths(tally.paths), tuned)
        if place != self.rounds - 2:
            return state._replace(
                round=state.round + 1, paths=self._extend(rng, state), totals=None
            )
        if tuned < GREEDY and sweep % REST == REST - 1:
            state = self._regroup(rng, state)
        lives = Lives.of(state.tables.cluster, state.tables.epoch)
        paths, totals = state.paths.within(lives), state.tables.totals(lives)
        return state._replace(round=state.round + 1, paths=paths, totals=totals)

    @property
    def _window(self) -> int:
        return len(self.decay)

    def _note_seats(self, state: State, tally: Tally) -> State:
        """Number the births, and drop the clusters that have lost their last row."""
        others = state.tables.take(np.flatnonzero(~self._active(state, state.tables.epoch)))
        tables = _join_tables([others, *tally.tables])
        paths = _join_paths([state.paths, *tally.paths])
        tables.cluster[tables.cluster == BIRTH] = np.arange(
            len(state.paths.shape), len(paths.shape)
        )
        kept, cluster = np.unique(tables.cluster, return_inverse=True)
        if len(kept) < len(paths.shape):
            lives = Lives.between(paths.lives.first[kept], paths.lives.last[kept])
            own, epoch = lives.cells()
            paths = Paths(
                lives, paths.position[paths.lives.cell(kept[own], epoch)], paths.shape[kept]
            )
        return state._replace(tables=tables._replace(cluster=cluster), paths=paths)

    def _extend(self, rng: Generator, state: State) -> Paths:
        """Give each path the epochs in which its cluster can win a row, by walking on."""
        (old, position, shape), window = state.paths, self._window
        lives = Lives.of(state.tables.cluster, state.tables.epoch)
        lives = lives.widened(window, window, len(self.rows))
        if np.array_equal(lives.first, old.first) and np.array_equal(lives.edges, old.edges):
            return state.paths
        (cluster, epoch), every = lives.cells(), np.arange(len(shape))
        position = position.take(old.cell(cluster, epoch), 0, mode="clip")
        low = lives.cell(every, np.maximum(old.first, lives.first))
        high = lives.cell(every, np.minimum(old.last, lives.last))
        for tip, end, way in ((high, lives.edges[1:] - 1, 1), (low, lives.edges[:-1], -1)):
            while len(k := (tip != end).nonzero()[0]):
                here, known = position[tip[k]], low[k] < high[k]
                last = here - position[tip[k] - way * known]
                tip[k] += way
                position[tip[k]] = here + self.dishes.step(rng, state.law, last, known)
        return Paths(lives, position, shape)

    def _learn(self, rng: Generator, state: State, paths: Paths, tuned: float) -> State:
        law = self.dishes.learn(rng, state.law, paths, state.tables, tuned > (1 + GREEDY) / 2)
        inherited = restaurant.total_pseudo_counts(self.rows, self.decay)[:-1]
        exposure = exposures(rng, state.gamma + inherited, self.rows).sum()
        gamma = self.gamma.given(rng, len(paths.shape), exposure)
        return state._replace(gamma=gamma, law=law, paths=paths)

    def _estimate(self, rng: Generator, state: State, tables: Tables) -> State:
        lives = Lives.of(tables.cluster, tables.epoch)
        law, paths = self.dishes.estimate(rng, state.law, lives, tables.totals(lives))
        return state._replace(law=law, tables=tables, paths=paths)

    def _regroup(self, rng: Generator, state: State) -> State:
        features, score = self.dishes.features(rng, state.tables), self._score
        tables = regroup(
            rng,
            state.tables,
            features,
            functools.partial(score, rng, state),
            self._window,
            self.dishes.crosses,
        )
        return self._estimate(rng, state, tables)

    def _score(self, rng: Generator, state: State, tables: Tables, lives: Lives) -> np.ndarray:
        prior = restaurant.log_prior(lives, tables.sizes(lives), self.decay, state.gamma)
        return prior + self.dishes.log_evidence(rng, state.law, lives, tables.totals(lives))

    def sizes(self, state: State) -> np.ndarray:
        most = np.minimum(self.rows, self.capacity).sum()
        if state.tables is None:
            return np.zeros(most)
        return np.bincount(state.tables.cluster, state.tables.size, most)

    def trace(self, state: State) -> dict[str, float]:
        lives = state.paths.lives
        fullest = np.bincount(lives.cells()[1], state.tables.sizes(lives) > 0).max()
        own = {"lp": state.log_likelihood, "gamma": state.gamma, "most_at_once": fullest}
        return own | self.dishes.trace(state.law)

    def draw(self, state: State) -> dict[str, Any]:
        """Each cell in which a cluster has weight, and that weight then and an epoch later."""
        tables, epochs = state.tables, len(self.rows)
        born = Lives.of(tables.cluster, tables.epoch)
        lives, longer = (born.widened(0, self._window + i, epochs + i) for i in (0, 1))
        sizes = tables.sizes(longer)
        pseudo = restaurant.pseudo_counts(longer, sizes, self.decay)
        inherited = restaurant.total_pseudo_counts(self.rows, self.decay) + state.gamma
        cluster, epoch = lives.cells()
        at = longer.cell(cluster, epoch)
        own = {
            "cell_cluster": cluster,
            "cell_epoch": epoch,
            "weight": (sizes + pseudo)[at] / (self.rows + inherited[:-1])[epoch],
            "next_weight": pseudo[at + 1] / inherited[epoch + 1],
        }
        return own | self.dishes.keep(state.law, state.paths, tables, lives)


def _join_tables(parts: list[Tables]) -> Tables:
    """In order of epoch."""
    *columns, sums = zip(*parts, strict=True)
    stacked = sparse.vstack(sums, "csr") if sparse.issparse(sums[0]) else np.concatenate(sums)
    tables = Tables(*map(np.concatenate, columns), stacked)  # type: ignore[call-arg]
    return tables.take(np.argsort(tables.epoch, kind="stable"))


def _join_paths(parts: list[Paths]) -> Paths:
    if len(parts) == 1:
        return parts[0]
    columns = ((lives.first, lives.last, position, shape) for lives, position, shape in parts)
    first, last, position, shape = map(np.concatenate, zip(*columns, strict=True))
    return Paths(Lives.between(first, last), position, shape)
