"""The sampler for p(φ, ψ | left, residue, right, the angles before it in its chain).

    p(dish k | l, c, r, region s) ∝ weights(k | l, c, r) · link[c, s, k]     (`joint` and `link`)

The regions are observed, so given the weights the rows are still seated independently.
A second hierarchy, without the link, is drawn from the same seats and has no say in them. It gives
each triplet's density where no earlier angles are known.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key
from franchise.models.ramachandran import model, regrouping, seating, torus
from franchise.models.ramachandran.joint import Joint, JointState
from franchise.models.ramachandran.link import Link, LinkState
from franchise.models.ramachandran.model import Ramachandran, Shard, View, rounded_log
from franchise.models.ramachandran.torus import Dishes
from franchise.models.tags import stored

LINK_TERMS = "log_link_residue", "log_link_left", "log_link_right"
CUTOFF = seating.CUTOFF / 10  # the bounds take each dish's greatest link, so they are looser


@stored("ramachandran/linked", 1)
class State(NamedTuple):
    dishes: Dishes
    view: View
    zones: dict[int, np.ndarray]  # by type: (zone, live dish) factors
    region: np.ndarray  # (region, live dish)
    hierarchy: JointState
    link: LinkState
    unlinked: Any  # a `JointState` or a `NestedState`
    seated: np.ndarray  # (residue, dish): counts at the last seating
    log_likelihood: float = 0.0
    tuned: float = 0.0

    @classmethod
    def of(cls, dishes: Dishes, hierarchy: JointState, link: LinkState, *rest: Any) -> "State":
        view = View.of(dishes, hierarchy.weights)
        zones, region = (
            np.take(factors, view.live, -1).astype(np.float32)
            for factors in (link.zones.factors(), link.region[:, 0])
        )
        return cls(dishes, view, dict(enumerate(zones)), region, hierarchy, link, *rest)


class Linked:
    rounds = 1

    def __init__(self, unlinked: Ramachandran, hierarchy: Joint, link: Link) -> None:
        self.unlinked, self.hierarchy, self.link = unlinked, hierarchy, link

    def start(self, rng: Generator) -> State:
        plain = self.unlinked.start(rng)
        residues, neighbors, capacity = plain.hierarchy.weights.left.shape
        levels = self.hierarchy.start(residues, neighbors, plain.hierarchy.weights.residue[0])
        link = self.link.start(residues, capacity)
        return State.of(plain.dishes, levels, link, plain.hierarchy, plain.seated)

    def share(self, state: State, shard: int) -> tuple[View, dict[int, np.ndarray], np.ndarray]:
        view = self.unlinked.share(state, shard)
        return view, {c: state.zones[c] for c in view.weights}, state.region

    def sweep(self, rng: Generator, shard: Shard, local: None, shared: tuple) -> tuple[None, tuple]:
        (view, zones, region), seated = shared, {}
        for c, tiles in shard.items():
            link = self.link.product(zones[c], region)
            own, most = view.weights[c], link.max(0)
            own = own._replace(residue=own.residue * most)
            link /= most
            seated[c] = seating.seat(new_key(rng), tiles, view.images, own, link, CUTOFF)
        by_zone = {c: self.link.regions.sum_by_zone(part.region) for c, part in seated.items()}
        by_region = np.sum([part.region for part in seated.values()], 0, np.int32)
        return None, (model.statistics_of(seated), by_zone, by_region)

    def update(self, rng: Generator, state: State, statistics: tuple, tuned: float) -> State:
        (sides, live_moments, log_mass), *by_history = statistics
        plain, live = self.unlinked, state.view.live
        counts, moments = plain.count(state.unlinked.weights, live, sides, live_moments)
        dishes = torus.draw_dishes(rng, state.dishes, moments, plain.scale)
        by_zone, by_region = self._count(live, *by_history)
        link, exposures, log_totals = self.link.update(
            rng, state.link, state.hierarchy.weights, live, (by_zone, by_region)
        )
        levels = self.hierarchy.given(rng, state.hierarchy, counts, exposures)
        unlinked: Any = plain.hierarchy.update(rng, state.unlinked, counts)
        if stage := regrouping.stage_begun(state.tuned, tuned):
            counts = counts._replace(regions=by_region)
            dishes, shares = regrouping.regroup(rng, dishes, counts, stage, plain.ample)
            link = link.regroup(levels.weights.residue, shares)
            levels = self.hierarchy.regroup(levels, shares)
            unlinked = plain.hierarchy.regroup(unlinked, shares)
        seated = counts.left.sum(1)
        return State.of(dishes, levels, link, unlinked, seated, log_mass - log_totals, tuned)

    def _count(
        self, live: np.ndarray, zones: dict[int, np.ndarray], regions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        residues, capacity = len(self.unlinked.triplets), self.unlinked.capacity
        by_zone = np.zeros((residues, self.link.regions.zone[-1] + 1, capacity), np.int32)
        by_region = np.zeros((len(regions), capacity), np.int32)
        by_region[:, live] = regions
        for c, counts in zones.items():
            by_zone[c][:, live] = counts
        return by_zone, by_region

    def sizes(self, state: State) -> np.ndarray:
        return state.seated.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        typical = float(np.exp(np.log(state.link.stiffness).mean()))
        levels = self.hierarchy.trace(state.hierarchy)
        return {"lp": state.log_likelihood, **levels, "link_stiffness": typical}

    def draw(self, state: State) -> dict[str, np.ndarray]:
        """The unlinked draw, and the terms that are added to its logs where the region is known."""
        live, ours, theirs = state.view.live, state.hierarchy.weights, state.unlinked.weights
        ratios = (a / b for a, b in zip(ours.take(live), theirs.take(live), strict=True))
        return (
            model.kept_draw(state.dishes, theirs, live)
            | dict(zip(LINK_TERMS, map(rounded_log, ratios), strict=True))
            | {
                "log_zone": rounded_log(state.link.zones.factors()[..., live]),
                "log_region": rounded_log(state.link.region[:, 0, live]),
            }
        )

    def describe(self, state: State) -> dict[str, np.ndarray]:
        return model.describe_dishes(state.dishes, state.seated)
