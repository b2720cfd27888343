"""The sampler for rows that come in groups, or that have a stored fit as their prior, or both.

    p(dish k | group g, l, c, r) ∝ weights(k | l, c, r) · single[g, k] · pair[c, g, k]

The weights are `joint` or `adapted`. A group's factors have the prior of a neighbor's, and are 1
if there is only one group. Shards hold tiles by `g · residues + c`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY
from franchise.models.ramachandran import model, regrouping, torus
from franchise.models.ramachandran.adapted import USUAL, Adapted
from franchise.models.ramachandran.joint import Joint, Side
from franchise.models.ramachandran.model import Census, Shard, View
from franchise.models.ramachandran.torus import Dishes
from franchise.models.ramachandran.weights import Auxiliaries, Counts, Weights, scaled
from franchise.models.tags import stored


@stored("ramachandran/families", 1)
class State(NamedTuple):
    dishes: Dishes  # the inherited ones first
    view: View
    hierarchy: Any  # a `JointState` or an `AdaptedState`
    groups: Side  # with groups in the place of neighbors
    seated: np.ndarray  # (residue, dish): counts at the last seating
    log_likelihood: float = 0.0
    tuned: float = 0.0


def group_factors(groups: Side) -> np.ndarray:
    """(group, residue, dish)"""
    return (groups.pair * groups.single[:, 0]).swapaxes(0, 1)


def view_of(dishes: Dishes, weights: Weights, groups: Side) -> View:
    """The groups of one residue type share its arrays of neighbors' factors."""
    factors = group_factors(groups)
    live = weights._replace(residue=weights.residue * factors.max(0)).live()
    by_type = list(map(Weights, *scaled(weights, live)))
    each = [
        one._replace(residue=one.residue * own[live])
        for group in factors
        for one, own in zip(by_type, group, strict=True)
    ]
    return View(live, torus.unwrap(dishes.take(live)), dict(enumerate(each)))


def group_totals(weights: Weights, factors: np.ndarray) -> np.ndarray:
    """(group, residue, left, right): what normalizes each triplet of each group."""
    return np.array([weights._replace(residue=weights.residue * own).totals() for own in factors])


class Families:
    rounds = 1

    def __init__(
        self,
        census: Census,
        types: Sequence[Iterable[int]],
        hierarchy: Joint | Adapted,
        capacity: int,
        scale: float = model.SCALE,
        groups: Joint = USUAL,
    ) -> None:
        """The census has triplets by group. `types` lists those in each shard."""
        self.hierarchy, self.capacity, self.scale, self.groups = hierarchy, capacity, scale, groups
        self.types = list(map(list, types))
        self.by_group, self.histogram = census
        self.triplets = self.by_group.sum(0)
        self.inherited = hierarchy.inherited if isinstance(hierarchy, Adapted) else 0
        self.ample = min(model.ample_dishes(int(self.triplets.sum())), capacity - self.inherited)

    def start(self, rng: Generator) -> State:
        groups, residues, neighbors, _ = self.by_group.shape
        dishes = model.first_dishes(rng, self.histogram, room := self.capacity - self.inherited)
        shares = np.where(np.arange(room) < self.ample, 1 / self.ample, TINY)
        levels: Any
        if isinstance(self.hierarchy, Adapted):
            source = int(rng.integers(len(self.hierarchy.draws)))
            levels = self.hierarchy.start(source, shares)
            dishes = _join(self.hierarchy.draws[source].dishes, dishes)
        else:
            levels = self.hierarchy.start(residues, neighbors, shares)
        side = self.groups.even_side(residues, groups + 1, self.capacity)
        seated = np.zeros((residues, self.capacity), np.int64)
        return State(dishes, view_of(dishes, levels.weights, side), levels, side, seated)

    def share(self, state: State, shard: int) -> View:
        return state.view._replace(weights={c: state.view.weights[c] for c in self.types[shard]})

    def sweep(self, rng: Generator, shard: Shard, local: None, view: View) -> tuple[None, tuple]:
        return None, model.seat_shard(rng, shard, view)

    def update(self, rng: Generator, state: State, statistics: tuple, tuned: float) -> State:
        return self.given(rng, state, statistics, self.by_group, tuned)

    def given(
        self, rng: Generator, state: State, statistics: tuple, triplets: np.ndarray, tuned: float
    ) -> State:
        """`triplets` counts those who chose a dish by the weights, be they rows or tables."""
        by_type, live_moments, log_mass = statistics
        counts, in_groups = self._count(state, by_type, triplets)
        log_likelihood = log_mass - (counts.triplets * np.log(counts.totals)).sum()
        moments, new = np.zeros((self.capacity, torus.MOMENTS)), slice(self.inherited, None)
        moments[state.view.live] = live_moments
        added = torus.draw_dishes(rng, _part(state.dishes, new), moments[new], self.scale)

        groups = state.groups
        if len(self.by_group) > 1:
            groups = self._draw_groups(rng, state, counts, in_groups)
            factors = group_factors(groups)
            counts = counts._replace(
                totals=group_totals(state.hierarchy.weights, factors), groups=factors
            )
        levels: Any = self.hierarchy.update(rng, state.hierarchy, counts)
        dishes = _join(_part(state.dishes, slice(self.inherited)), added)
        stage = regrouping.stage_begun(state.tuned, tuned)
        if stage and isinstance(self.hierarchy, Joint):  # with a prior, merges predict worse
            dishes, shares = regrouping.regroup(rng, dishes, counts, stage, self.ample)
            groups = groups.regroup(levels.weights.residue, shares)
            levels = self.hierarchy.regroup(levels, shares)
        view = view_of(dishes, levels.weights, groups)
        return State(dishes, view, levels, groups, counts.left.sum(1), log_likelihood, tuned)

    def _count(
        self, state: State, by_type: dict[int, tuple], triplets: np.ndarray
    ) -> tuple[Counts, np.ndarray]:
        """Also by (residue, group, dish), with a last group that is empty, as `Side` expects."""
        weights, live, factors = (
            state.hierarchy.weights,
            state.view.live,
            group_factors(state.groups),
        )
        sides = np.zeros((2, *weights.left.shape[:2], len(live)), np.int32)
        in_groups = np.zeros((len(self.triplets), len(factors) + 1, self.capacity), np.int32)
        for key, found in by_type.items():
            group, c = divmod(key, len(self.triplets))
            sides[:, c] += found
            in_groups[c, group, live] = found[0].sum(0)
        left, right = spread = np.zeros((2, *weights.left.shape), np.int32)
        spread[..., live] = sides
        totals = group_totals(weights, factors)
        return Counts(left, right, triplets, totals, factors), in_groups

    def _draw_groups(
        self, rng: Generator, state: State, counts: Counts, in_groups: np.ndarray
    ) -> Side:
        (residue, left, right), exposure = state.hierarchy.weights, np.zeros(in_groups.shape)
        for group, u in enumerate(Auxiliaries.draw(rng, counts).u):
            exposure[:, group] = np.einsum("clk,clk->ck", u @ right, left) * residue
        return self.groups.draw_side(rng, state.groups, in_groups, exposure)

    def sizes(self, state: State) -> np.ndarray:
        return state.seated.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        return {"lp": state.log_likelihood, **self.hierarchy.trace(state.hierarchy)}

    def draw(self, state: State) -> dict[str, np.ndarray]:
        """`log_residue` is of all groups together, and `log_group` is each one's difference."""
        weights, live = state.hierarchy.weights, state.view.live
        own = weights.residue * group_factors(state.groups)
        sizes = self.by_group + TINY  # so that a type that no group has weighs all alike
        mass = (sizes / group_totals(weights, group_factors(state.groups))).sum((2, 3))
        pooled = (own * mass[..., None]).sum(0)
        own, pooled = (np.maximum(x / x.sum(-1, keepdims=True), TINY) for x in (own, pooled))
        draw = model.kept_draw(state.dishes, weights._replace(residue=pooled), live)
        if len(own) > 1:
            draw["log_group"] = model.rounded_log(own / pooled)[..., live]
        return draw

    def describe(self, state: State) -> dict[str, np.ndarray]:
        return model.describe_dishes(state.dishes, state.seated)


def _part(dishes: Dishes, slots: slice) -> Dishes:
    return Dishes(dishes.mean[slots], dishes.covariance[slots])


def _join(first: Dishes, second: Dishes) -> Dishes:
    return Dishes(*map(np.concatenate, zip(first, second, strict=True)))
