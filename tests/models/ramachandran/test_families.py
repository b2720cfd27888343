import itertools

import numpy as np
import pytest

from franchise.models import hierarchy
from franchise.models.draws import dirichlet
from franchise.models.ramachandran import adapted, families, restaurants, torus
from franchise.models.ramachandran.adapted import Adapted, Inherited
from franchise.models.ramachandran.density import Contexts, Customers, Draw, Predictive
from franchise.models.ramachandran.families import Families, group_factors, view_of
from franchise.models.ramachandran.joint import Side
from franchise.models.ramachandran.model import Census
from franchise.models.ramachandran.restaurants import Restaurants
from franchise.models.ramachandran.tiles import cut_tiles
from franchise.models.ramachandran.torus import Dishes
from franchise.models.ramachandran.weights import Auxiliaries, Weights
from franchise.pipeline.shards import Subtotal, even_cuts, grand_total
from tests.exactness import LIMIT, frequency_error, geweke, walk
from tests.models.ramachandran import reference
from tests.models.ramachandran.test_sampler import (
    DISHES,
    JOINT,
    PRIOR,
    SCALE,
    TYPES,
    joint_prior,
    rows_of,
)

OLD = Dishes(np.array([[3.0, 0.0], [-1.0, 2.0]]), np.array([[[1, 0.3], [0.3, 0.5]], np.eye(2)]))
FACTORS = np.ones((2, *TYPES, 2))
FACTORS[:, :, :-1] = np.random.default_rng(0).gamma(2, 0.5, (2, 3, 2, 2))
BASE = Weights(np.array([[0.7, 0.3], [0.2, 0.8], [0.5, 0.5]]), *FACTORS)
STORED = Draw.of(OLD, Weights(*map(np.log, BASE)))
ADAPTED = Adapted([STORED], JOINT, JOINT, PRIOR, PRIOR)
ROWS = rows_of(*[(0, 0, 0)] * 7, (0, 0, 1), (1, 0, 1), (2, 0, 0), (0, 1, 0), (1, 1, 2), (1, 1, 2))
GROUPS = np.array([0, 0, 0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1])


def concentration(rng):
    return rng.gamma(PRIOR.shape, 1 / PRIOR.rate)


def side_prior(rng, levels, dishes):
    s, t = (2.0 * np.exp(0.5 * rng.standard_normal((n, 1, 1))) for n in (levels, TYPES[0]))
    single = rng.gamma(s, 1 / s, (levels, 1, dishes))
    return Side(single, rng.gamma(t, 1 / t, (TYPES[0], levels, dishes)), s.ravel(), t.ravel())


def adapted_prior(rng):
    kappa, rate, new = concentration(rng), concentration(rng), joint_prior(rng)
    kept = rng.gamma(kappa * BASE.residue, 1 / kappa)
    old = Inherited(0, kept, side_prior(rng, 2, 2), side_prior(rng, 2, 2), kappa)
    added = np.maximum(rng.gamma(new.top.residue_shapes(), 1 / rate), 1e-100)
    return ADAPTED.join(old, new._replace(weights=new.weights._replace(residue=added)), rate)


def families_prior(rng, inherit):
    dishes, levels = reference.prior_dishes(rng, DISHES, SCALE), joint_prior(rng)
    if inherit:
        dishes, levels = families._join(OLD, dishes), adapted_prior(rng)
    groups = side_prior(rng, 2, len(dishes.mean))
    seated = np.zeros((TYPES[0], len(dishes.mean)), int)
    return families.State(dishes, view_of(dishes, levels.weights, groups), levels, groups, seated)


def row_weights(state, rows, groups):
    weights = reference.triplet_weights(state.hierarchy.weights, rows)
    weights *= group_factors(state.groups)[groups, rows.residue]
    return weights / weights.sum(1, keepdims=True)


def cut_up(rows, groups, count, sampler):
    keys = groups * TYPES[0] + rows.residue
    types = [np.unique(keys)[cut].tolist() for cut in even_cuts(len(set(keys)), count)]
    shards = [{key: cut_tiles(rows.take(keys == key), 99) for key in own} for own in types]
    by_group = np.array([Census.of(rows.take(groups == g), *TYPES).triplets for g in (0, 1)])
    census = Census.of(rows, *TYPES)._replace(triplets=by_group)
    capacity = DISHES + 2 * (sampler is ADAPTED)
    return Families(census, types, sampler, capacity, SCALE, JOINT), shards, keys


def one_round(rng, model, shards, seats, state):
    swept = [model.sweep(rng, s, seats, model.share(state, i))[1] for i, s in enumerate(shards)]
    return model.update(rng, state, grand_total(Subtotal(i, 1, s) for i, s in enumerate(swept)), 1)


def measure(state):
    weights, (mean, covariance) = row_weights(state, ROWS, GROUPS), state.dishes
    found = [*weights[[4, 7, 8, 9, 10]] @ weights[0], weights[0] @ np.cos(mean[:, 0])]
    found += [weights[0] @ np.log(np.linalg.det(covariance)), *state.groups.single_stiffness]
    found += [state.groups.pair[0, 0].max(), state.groups.pair_stiffness[0]]
    if isinstance(levels := state.hierarchy, adapted.AdaptedState):
        found += [*weights[[0, 11], :2].ravel(), *levels.old.residue[0], levels.old.prior_alpha]
        found += [*levels.old.left.single[0, 0], *levels.old.right.pair[0, 0], levels.new_rate]
        found += [np.log(levels.new.weights.residue[0].sum() + 0.01)]
        levels = levels.new
    return [*found, levels.top.alpha, levels.top.gamma, levels.left.single[0].max()]


def families_geweke(inherit, shard_count, steps):
    def step(rng, state):
        angles = reference.simulate_angles(rng, state.dishes, row_weights(state, ROWS, GROUPS))
        sampler = ADAPTED if inherit else JOINT
        model, shards, _ = cut_up(ROWS._replace(angles=angles), GROUPS, shard_count, sampler)
        return one_round(rng, model, shards, None, state)

    return geweke(lambda rng: families_prior(rng, inherit), step, measure, steps)


def seat_in_restaurants(rng, weights, alpha, rows, groups):
    """Each row's chances, given its restaurant's own weights."""
    _, first, which = np.unique(
        np.column_stack([groups, *rows[:3]]), return_index=True, return_inverse=True, axis=0
    )
    return dirichlet(rng, alpha * weights[first])[which.ravel()]


def restaurants_geweke(shard_count, steps):
    def prior(rng):
        return restaurants.State(families_prior(rng, True), concentration(rng), None)

    def step(rng, state):
        weights = row_weights(state.above, ROWS, GROUPS)
        own = seat_in_restaurants(rng, weights, state.triplet_alpha, ROWS, GROUPS)
        dish = (own.cumsum(1)[:, :-1] < rng.random((len(own), 1))).sum(1)
        angles = reference.simulate_angles(rng, state.above.dishes, np.eye(own.shape[1])[dish])
        above, shards, keys = cut_up(ROWS._replace(angles=angles), GROUPS, shard_count, ADAPTED)
        seats = {key: dish[keys == key] for key in set(keys)}
        return one_round(rng, Restaurants(above, PRIOR), shards, seats, state)

    return geweke(prior, step, lambda s: [s.triplet_alpha, *measure(s.above)], steps)


@pytest.mark.slow
@pytest.mark.parametrize(("inherit", "shard_count"), [(False, 1), (False, 3), (True, 2)])
def test_groups_and_inherited_dishes_pass_a_geweke_test(inherit, shard_count):
    assert families_geweke(inherit, shard_count, 3000) < LIMIT


@pytest.mark.parametrize(
    ("shard_count", "steps"), [(2, 400), pytest.param(1, 3000, marks=pytest.mark.slow)]
)
def test_the_sampler_with_every_level_passes_a_geweke_test(shard_count, steps):
    assert restaurants_geweke(shard_count, steps) < LIMIT


def doubled_mass(rng, customers, mass):
    return hierarchy.table_counts(rng, customers, 4 * mass)


def wider_dishes(images, capacity, angles, right=restaurants.dish_densities):
    return right(images, capacity, angles) ** np.float32(0.2)


def test_exposures_weigh_each_groups_auxiliaries_by_its_factors():
    rng = np.random.default_rng(0)
    u, groups, side = rng.random((2, 3, 4, 4)), rng.random((2, 3, 5)), rng.random((3, 4, 5))
    found = Auxiliaries(u, groups)
    assert found.over_right(side) == pytest.approx(np.einsum("gclr,gck,crk->clk", u, groups, side))
    assert found.over_left(side) == pytest.approx(np.einsum("gclr,gck,clk->crk", u, groups, side))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "bug"),
    [
        ("restaurants.table_counts", doubled_mass),
        ("restaurants.dish_densities", wider_dishes),
        ("adapted._rate_evidence", lambda *_: 0.0),
    ],
)
def test_the_geweke_test_catches_a_planted_bug(target, bug, monkeypatch):
    monkeypatch.setattr(f"franchise.models.ramachandran.{target}", bug)
    assert restaurants_geweke(1, 1200) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shard_count", [1, 2])
def test_the_seats_of_three_residues_match_the_enumerated_posterior(shard_count):
    """Two share a restaurant. Each is at the first inherited dish, the second, or a new one."""
    rows = rows_of((0, 0, 0), (0, 0, 0), (1, 1, 0), angles=[[3, 0.2], [-2.2, 0.9], [-1.5, 1.5]])
    groups, rng = np.array([0, 0, 1]), np.random.default_rng(1)
    chances = np.zeros((5, 5, 5))
    for _ in range(8000):
        a, _, c = row_weights(families_prior(rng, True), rows, groups)
        alpha = concentration(rng)
        chances += (a[:, None] * (alpha * a + np.eye(5)) / (alpha + 1))[..., None] * c
    new = reference.wrapped_density(rows.angles, reference.prior_dishes(rng, 100_000, SCALE))
    density = [*reference.wrapped_density(rows.angles, OLD).T[..., None], *[new] * DISHES]
    exact = np.zeros((3, 3, 3))
    for seats in itertools.product(range(5), repeat=3):
        evidence = np.prod([density[k][np.equal(seats, k)].prod(0).mean() for k in set(seats)])
        exact[tuple(np.minimum(seats, 2))] += chances[seats] * evidence

    above, shards, _ = cut_up(rows, groups, shard_count, ADAPTED)
    drawn = [
        np.minimum(np.concatenate([s for own in seats for s in own.values()]), 2) @ [9, 3, 1]
        for _, seats in walk(Restaurants(above, PRIOR), shards, 5000)
    ]
    assert frequency_error(drawn, exact.ravel()) < LIMIT


def test_a_rows_moments_are_about_the_nearest_image_of_a_narrow_dish():
    dishes = Dishes(np.array([[0.0, 0.0], [3.1, -3.1]]), np.tile(0.01 * np.eye(2), (2, 1, 1)))
    angles, moments = np.array([[-3.1, 3.1], [3.0, 3.0]], np.float32), np.zeros((2, 6))
    restaurants._add_moments(np.uint64(1), torus.unwrap(dishes), angles, np.array([1, 1]), moments)
    x, y = reference.wrap(angles - dishes.mean[1]).T
    assert moments[1] == pytest.approx([2, x.sum(), y.sum(), x @ x, x @ y, y @ y], abs=1e-5)


def test_a_triplets_customers_pull_its_weights_and_those_of_unknown_neighbors():
    customers = Customers(np.array([1]), np.array([1]), np.array([6]), 2.0)  # at (0, 0, 1)
    predictive = Predictive([STORED._replace(customers=customers)], np.ones((*TYPES, 3)))
    contexts = Contexts({0: 1.0}, np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 2, 2]))
    shared, own = (predictive.weights(draw, contexts) for draw in (STORED, *predictive.draws))
    assert own[[0, 3]] == pytest.approx(shared[[0, 3]])
    assert own[1] == pytest.approx((2 * shared[1] + [0, 6]) / 8)
    assert own[2] == pytest.approx(own[:2].mean(0))
    assert own[4] == pytest.approx(own[2:4].mean(0))
