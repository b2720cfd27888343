"""The sampler for p(φ, ψ | left, residue, right): a mixture whose dishes all triplets share.

    dish of a residue  ~ its triplet's weights     (`joint` or `nested`)
    its angles         ~ that dish                 (`torus`)

Seats are drawn afresh from the dishes and weights each sweep, so shards keep no state.
While tuning, dishes are also merged and split (`regrouping`).
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY, new_key
from franchise.models.jit import kernel
from franchise.models.ramachandran import regrouping, seating, torus
from franchise.models.ramachandran.joint import Joint
from franchise.models.ramachandran.nested import Nested
from franchise.models.ramachandran.tiles import Residues, Tiles
from franchise.models.ramachandran.torus import Dishes, Images
from franchise.models.ramachandran.weights import Counts, Weights, scaled
from franchise.models.tags import stored

Shard = dict[int, Tiles]  # by residue type
# Each type's counts by left and by right neighbor, the dishes' moments, and the log mass.
Statistics = tuple[dict[int, tuple], np.ndarray, float]

SCALE = 0.04  # of the prior of a dish's covariance
START_WIDTH = 0.2  # radians
START_CELLS = 72
LOG_STEP = 1 / 64  # kept draws round their log weights to this, to be small on disk


class Census(NamedTuple):
    """All that the shared state needs to know of the rows. Those of several sets add."""

    triplets: np.ndarray  # (residue, left, right), with the absent neighbor last
    histogram: np.ndarray  # (cell,): of the angles

    @classmethod
    def of(cls, rows: Residues, residues: int, neighbors: int) -> "Census":
        census = cls(np.zeros((residues, neighbors, neighbors)), np.zeros(START_CELLS**2))
        np.add.at(census.triplets, (rows.residue, rows.left, rows.right), 1.0)
        np.add.at(census.histogram, torus.cell_of(rows.angles, START_CELLS), 1.0)
        return census


@stored("ramachandran/state", 2)
class State(NamedTuple):
    dishes: Dishes
    view: "View"  # of every residue type; shards share its arrays, so that each is sent once
    hierarchy: Any  # a `JointState` or a `NestedState`
    seated: np.ndarray  # (residue, dish): counts at the last seating
    log_likelihood: float  # of the state before this one, which that seating used
    tuned: float = 0.0  # the progress of tuning at the last update


@stored("ramachandran/view", 2)
class View(NamedTuple):
    """Of the live slots alone, so that the others cost the shards nothing."""

    live: np.ndarray
    images: Images
    weights: dict[int, Weights]  # one residue type's rows of each, `scaled`

    @classmethod
    def of(cls, dishes: Dishes, weights: Weights) -> "View":
        live = weights.live()
        by_type = map(Weights, *scaled(weights, live))
        return cls(live, torus.unwrap(dishes.take(live)), dict(enumerate(by_type)))


def ample_dishes(rows: int) -> int:
    """Somewhat more than the backbone angles of so many unrelated residues call for."""
    return min(rows, max(round(6 * rows**0.31), 64))


def first_dishes(rng: Generator, histogram: np.ndarray, count: int) -> Dishes:
    """They lie on the data, with rare regions favored: births there are slow."""
    chance = histogram**0.6
    cells = rng.choice(len(chance), count, p=chance / chance.sum())
    corner = np.column_stack(np.divmod(cells, START_CELLS))
    mean = (corner + rng.random(corner.shape)) * torus.TURN / START_CELLS - np.pi
    return Dishes(mean, np.tile(START_WIDTH**2 * np.eye(2), (count, 1, 1)))


def widen(draw: Mapping[str, np.ndarray], slots: int) -> dict[str, np.ndarray]:
    """A kept draw, filled up to so many slots with dishes that have no weight."""
    spare = slots - len(draw["mean"])
    filling = {"mean": np.zeros(2), "covariance": START_WIDTH**2 * np.eye(2)}
    logs = dict.fromkeys([name for name in draw if name.startswith("log_")], 0.0)
    logs["log_residue"] = float(rounded_log(np.array(TINY)))
    return (
        dict(draw)
        | {
            name: np.concatenate([draw[name], np.broadcast_to(one, (spare, *one.shape))])
            for name, one in filling.items()
        }
        | {
            name: np.pad(
                draw[name], [(0, 0)] * (draw[name].ndim - 1) + [(0, spare)], constant_values=v
            )
            for name, v in logs.items()
        }
    )


def rounded_log(weights: np.ndarray) -> np.ndarray:
    return (np.round(np.log(weights) / LOG_STEP) * LOG_STEP).astype(np.float32)


def kept_draw(dishes: Dishes, weights: Weights, live: np.ndarray) -> dict[str, np.ndarray]:
    logs = {f"log_{name}": rounded_log(v) for name, v in weights.take(live)._asdict().items()}
    return dishes.take(live)._asdict() | logs


def describe_dishes(dishes: Dishes, seated: np.ndarray) -> dict[str, np.ndarray]:
    direction = np.stack([np.cos(dishes.mean), np.sin(dishes.mean)], 1)
    return {"direction": direction, "covariance": dishes.covariance, "seated": seated.T}


@kernel
def _spread(counts: np.ndarray, live: np.ndarray, out: np.ndarray) -> None:
    """`out[:, live] = counts`, at which NumPy is slow."""
    for row in range(len(counts)):
        for place, slot in enumerate(live):
            out[row, np.uint64(slot)] = counts[row, place]


def seat_shard(rng: Generator, shard: Shard, view: View) -> Statistics:
    how = seating.NO_LINK, seating.CUTOFF
    return statistics_of(
        {
            c: seating.seat(new_key(rng), tiles, view.images, view.weights[c], *how)
            for c, tiles in shard.items()
        }
    )


def statistics_of(seated: dict[int, seating.Seated]) -> Statistics:
    moments = np.sum([part.moments for part in seated.values()], 0)
    log_mass = sum(part.log_mass[0] for part in seated.values())
    return {c: (part.left, part.right) for c, part in seated.items()}, moments, log_mass


class Ramachandran:
    rounds = 1

    def __init__(
        self,
        census: Census,
        residues: Sequence[Iterable[int]],
        hierarchy: Joint | Nested,
        capacity: int,
        scale: float = SCALE,
        first: int | None = None,
    ) -> None:
        """`residues` lists the types in each shard. A chain starts with `first` dishes."""
        self.hierarchy, self.capacity, self.scale = hierarchy, capacity, scale
        self.residues = list(map(list, residues))
        self.triplets, self.histogram = census
        self.ample = min(ample_dishes(int(self.triplets.sum())), capacity)
        self.first = first or self.ample

    def start(self, rng: Generator) -> State:
        dishes = first_dishes(rng, self.histogram, self.capacity)
        shares = np.where(np.arange(self.capacity) < self.first, 1 / self.first, TINY)
        residues, neighbors, _ = self.triplets.shape
        hierarchy = self.hierarchy.start(residues, neighbors, shares)
        seated = np.zeros((residues, self.capacity), np.int64)
        return State(dishes, View.of(dishes, hierarchy.weights), hierarchy, seated, 0.0)

    def share(self, state: Any, shard: int) -> View:
        return state.view._replace(weights={c: state.view.weights[c] for c in self.residues[shard]})

    def sweep(
        self, rng: Generator, shard: Shard, local: None, view: View
    ) -> tuple[None, Statistics]:
        return None, seat_shard(rng, shard, view)

    def update(self, rng: Generator, state: State, statistics: tuple, tuned: float) -> State:
        (by_type, live_moments, log_mass), weights = statistics, state.hierarchy.weights
        counts, moments = self.count(weights, state.view.live, by_type, live_moments)
        log_likelihood = log_mass - (self.triplets * np.log(counts.totals)).sum()
        dishes = torus.draw_dishes(rng, state.dishes, moments, self.scale)
        hierarchy: Any = self.hierarchy.update(rng, state.hierarchy, counts)
        if stage := regrouping.stage_begun(state.tuned, tuned):
            dishes, shares = regrouping.regroup(rng, dishes, counts, stage, self.ample)
            hierarchy = self.hierarchy.regroup(hierarchy, shares)
        view = View.of(dishes, hierarchy.weights)
        return State(dishes, view, hierarchy, counts.left.sum(1), log_likelihood, tuned)

    def count(
        self, weights: Weights, live: np.ndarray, by_type: dict[int, tuple], of_live: np.ndarray
    ) -> tuple[Counts, np.ndarray]:
        """The counts and moments of all slots, from those of the live ones."""
        left, right = np.zeros((2, *weights.left.shape), np.int32)
        moments = np.zeros((self.capacity, torus.MOMENTS))
        moments[live] = of_live
        for c, sides in by_type.items():
            _spread(sides[0], live, left[c])
            _spread(sides[1], live, right[c])
        return Counts(left, right, self.triplets, weights.totals()), moments

    def sizes(self, state: State) -> np.ndarray:
        return state.seated.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, **self.hierarchy.trace(state.hierarchy)}

    def draw(self, state: State) -> dict[str, np.ndarray]:
        """Only the live slots, so draws differ in width until `widen` evens them."""
        weights = state.hierarchy.weights
        return kept_draw(state.dishes, weights, weights.live())

    def describe(self, state: State) -> dict[str, np.ndarray]:
        return describe_dishes(state.dishes, state.seated)
