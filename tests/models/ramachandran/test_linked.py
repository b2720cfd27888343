import numpy as np
import pytest

from franchise.models.draws import new_key
from franchise.models.ramachandran import link, seating, torus
from franchise.models.ramachandran.link import Link, LinkState, RegionCounts
from franchise.models.ramachandran.linked import Linked, State
from franchise.models.ramachandran.model import Census, Ramachandran
from franchise.models.ramachandran.regions import Regions, features, find_regions, histories
from franchise.models.ramachandran.tiles import cut_tiles
from franchise.models.ramachandran.weights import Weights, scaled
from franchise.ramachandran._shards import lay_out
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk
from tests.models.ramachandran import reference
from tests.models.ramachandran.test_families import one_round, side_prior
from tests.models.ramachandran.test_sampler import (
    DISHES,
    JOINT,
    ROWS,
    SCALE,
    TYPES,
    joint_prior,
    measure_weights,
    rows_of,
)

CENTERS = np.zeros((3, 16))
CENTERS[:, 0] = 1, 0, -1
REGIONS = Regions(CENTERS, np.array([0, 0, 1, 2]))
REGION = np.array([3, 0, 0, 1, 0, 2, 2, 3, 0, 1], np.uint16)


def linked_prior(rng):
    s = 2.0 * np.exp(0.5 * rng.standard_normal((4, 1, 1)))
    own = LinkState(side_prior(rng, 2, DISHES), rng.gamma(s, 1 / s, (4, 1, DISHES)), s.ravel())
    dishes, levels = reference.prior_dishes(rng, DISHES, SCALE), joint_prior(rng)
    return State.of(dishes, levels, own, levels, None)


def row_weights(state, rows, region):
    weights = reference.triplet_weights(state.hierarchy.weights, rows)
    weights *= state.link.zones.factors()[rows.residue, REGIONS.zone[region]]
    weights *= state.link.region[region, 0]
    return weights / weights.sum(1, keepdims=True)


def cut_up(rows, region, count):
    size, layout = lay_out(np.bincount(rows.residue), count)
    own = {c: (rows.take(rows.residue == c), region[rows.residue == c]) for c in set(rows.residue)}
    shards = [
        {c: cut_tiles(own[c][0], size, own[c][1]).take(run) for c, run in runs.items()}
        for runs in layout
    ]
    contexts = {int(c): RegionCounts.of(*pair, TYPES[1]) for c, pair in own.items()}
    plain = Ramachandran(Census.of(rows, *TYPES), shards, JOINT, DISHES, SCALE)
    return Linked(plain, JOINT, Link(REGIONS, contexts, JOINT)), shards


def linked_geweke(shard_count, steps):
    def step(rng, state):
        angles = reference.simulate_angles(rng, state.dishes, row_weights(state, ROWS, REGION))
        return one_round(
            rng, *cut_up(ROWS._replace(angles=angles), REGION, shard_count), None, state
        )

    def measure(state):
        weights, (zones, region, stiffness) = row_weights(state, ROWS, REGION), state.link
        return [
            *weights @ weights[1],
            weights[1] @ np.log(np.linalg.det(state.dishes.covariance)),
            *region.mean((1, 2)),
            *stiffness,
            zones.single[0].mean(),
            zones.pair[0, 0].mean(),
            zones.single_stiffness[0],
            *measure_weights(state.hierarchy),
        ]

    return geweke(linked_prior, step, measure, steps)


@pytest.mark.slow
@pytest.mark.parametrize("shard_count", [1, 3])
def test_the_linked_sampler_passes_a_geweke_test(shard_count):
    assert linked_geweke(shard_count, 5000) < LIMIT


def divide_by_link(key, tiles, images, weights, factors, cutoff, seat=seating.seat):
    return seat(key, tiles, images, weights, factors.min(0) / factors, cutoff)


def expose_without_link(contexts, u, factors, out, right=link._sum_regions):
    right(contexts, u, np.ones_like(factors), out)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "bug"),
    [("seating.seat", divide_by_link), ("link._sum_regions", expose_without_link)],
)
def test_the_geweke_test_catches_a_step_that_misuses_the_link(target, bug, monkeypatch):
    monkeypatch.setattr(f"franchise.models.ramachandran.{target}", bug)
    assert linked_geweke(1, 5000) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shard_count", [1, 3])
def test_partitions_of_three_linked_residues_match_the_enumerated_posterior(shard_count):
    rows = rows_of((0, 0, 0), (1, 1, 0), (0, 2, 1), angles=[[3, 0.2], [-2.9, 0.6], [2.2, -0.5]])
    rng, every, region = np.random.default_rng(1), partitions(3), np.array([0, 2, 0], np.uint16)
    weights = np.array([row_weights(linked_prior(rng), rows, region) for _ in range(10_000)])
    exact = reference.partition_masses(rng, rows.angles, weights, SCALE)

    chain = walk(*cut_up(rows, region, shard_count), 5000)
    drawn = [every.index(canonical(state.seated.argmax(1))) for state, _ in chain]
    assert frequency_error(drawn, exact) < LIMIT


@pytest.mark.parametrize("cutoff", [seating.CUTOFF, 1e6])
def test_linked_rows_are_seated_as_numpy_weighs_them(cutoff):
    rng = np.random.default_rng(0)
    dishes, factors = reference.prior_dishes(rng, 20, 0.3), rng.random((4, 20), np.float32) ** 3
    weights = Weights(rng.random((1, 20)), *rng.random((2, 1, 3, 20)))
    rows = rows_of(*rng.integers(3, size=(60, 3)) * [1, 0, 1], angles=rng.uniform(-3, 3, (60, 2)))
    region = rng.integers(4, size=60).astype(np.uint16)
    joint = reference.triplet_weights(weights, rows) * factors[region]
    joint *= reference.wrapped_density(rows.angles, dishes)
    expected = np.eye(4)[region].T @ (joint / joint.sum(1, keepdims=True))

    own = Weights(*(part[0] for part in scaled(weights, np.arange(20))))
    arguments = cut_tiles(rows, 16, region), torus.unwrap(dishes), own, factors, cutoff
    mean = np.mean([seating.seat(new_key(rng), *arguments).region for _ in range(1500)], 0)
    assert (np.abs(mean - expected) < LIMIT * np.sqrt((expected + 1e-3) / 1500)).all()


def test_a_history_ends_at_a_gap_and_at_a_missing_angle():
    angles = np.arange(7.0)[:, None].repeat(2, 1)
    angles[4, 1] = np.nan
    found = histories(angles, np.array([0, 1, 1, 0, 1, 1, 1], bool), 3)[..., 0]
    none = [-1, -1, -1]
    expected = [none, [0, -1, -1], [1, 0, -1], none, [3, -1, -1], none, [5, -1, -1]]
    assert np.nan_to_num(found, nan=-1).tolist() == expected


def test_a_blend_is_of_the_nearest_regions_and_has_no_step():
    rng = np.random.default_rng(0)
    regions = find_regions(rng.uniform(-3, 3, (500, 4, 2)), 5000)
    path = np.linspace(*rng.uniform(-3, 3, (2, 4, 2)), 4000)
    blend = regions.blend(path)
    squares = ((features(path, regions.lag_weights)[:, None] - regions.centers) ** 2).sum(2)
    assert (blend.regions == squares.argsort(1)[:, :5]).all()
    assert len(set(regions.locate(path))) > 2
    blended = (blend.shares() * rng.random(len(regions.zone))[blend.regions[:, :-1]]).sum(1)
    assert np.abs(np.diff(blended)).max() < 0.02
