import numpy as np
import pytest

from franchise.models import hierarchy
from franchise.models.draws import dirichlet
from franchise.models.hierarchy import Concentration
from franchise.models.ramachandran import joint, nested
from franchise.models.ramachandran.joint import Joint, JointState, Side, Top
from franchise.models.ramachandran.model import Census, Ramachandran, State, View
from franchise.models.ramachandran.nested import Nested, NestedState
from franchise.models.ramachandran.tiles import Residues, cut_tiles
from franchise.models.ramachandran.weights import Counts, Weights
from franchise.pipeline.shards import Subtotal, grand_total
from franchise.ramachandran._shards import lay_out
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk
from tests.models.ramachandran import reference

TYPES, DISHES, SCALE = (3, 3), 3, 1.0
PRIOR = Concentration(6.0, 2.0)
JOINT, NESTED = Joint(PRIOR, PRIOR, (2.0, 0.5)), Nested("right", PRIOR, PRIOR, PRIOR)


def cut_up(rows, count, sampler):
    size, layout = lay_out(np.bincount(rows.residue), count)
    shards = [
        {c: cut_tiles(rows.take(rows.residue == c), size).take(run) for c, run in runs.items()}
        for runs in layout
    ]
    return Ramachandran(Census.of(rows, *TYPES), shards, sampler, DISHES, SCALE), shards


def joint_prior(rng):
    residues, neighbors = TYPES[0], TYPES[1] - 1

    def side():
        s, t = (2.0 * np.exp(0.5 * rng.standard_normal((n, 1, 1))) for n in (neighbors, residues))
        single = rng.gamma(s, 1 / s, (neighbors, 1, DISHES))
        return Side(
            single, rng.gamma(t, 1 / t, (residues, neighbors, DISHES)), s.ravel(), t.ravel()
        )

    alpha, gamma = rng.gamma(PRIOR.shape, 1 / PRIOR.rate, 2)
    top = Top(
        rng.gamma(gamma / DISHES, 1 / gamma, DISHES), rng.gamma(2, 1 / 2, residues), alpha, gamma
    )
    left, right = side(), side()
    weights = Weights(dirichlet(rng, top.residue_shapes()), left.factors(), right.factors())
    return JointState(weights, top, left, right)


def nested_prior(rng):
    lower, alpha, gamma = rng.gamma(PRIOR.shape, 1 / PRIOR.rate, 3)
    sticks = dirichlet(rng, np.full(DISHES, gamma / DISHES))
    residue = dirichlet(rng, np.tile(alpha * sticks, (TYPES[0], 1)))
    left, right = np.ones((2, *TYPES, DISHES))
    right[:, :-1] = dirichlet(rng, lower * residue[:, None] * right[:, :-1]) / residue[:, None]
    return NestedState(Weights(residue, left, right), sticks, lower, alpha, gamma)


HIERARCHIES = {"joint": (JOINT, joint_prior), "nested": (NESTED, nested_prior)}


def rows_of(*triplets, angles=None):
    return Residues(*np.array(triplets, np.uint8).T.copy(), np.array(angles, np.float32))


ROWS = rows_of(*[(0, 0, 0)] * 4, (0, 0, 1), (1, 0, 1), (2, 0, 0), (0, 1, 0), (1, 1, 2), (1, 1, 1))


def measure_weights(state):
    weights = reference.triplet_weights(state.weights, ROWS)
    alike = [weights[0] @ weights[other] for other in (0, 4, 5, 6, 7)]
    if isinstance(state, NestedState):
        return [*alike, state.alpha, state.gamma, state.neighbor_alpha, state.stick_weights.max()]
    sides = [
        value
        for side in (state.left, state.right)
        for value in (
            side.single[0].max(),
            side.pair[0, 0].max(),
            side.single_stiffness[0],
            side.pair_stiffness[0],
        )
    ]
    mass, conformity, alpha, gamma = state.top
    return [*alike, *sides, alpha, gamma, mass.max(), *conformity]


def weights_geweke(name, steps):
    sampler, prior = HIERARCHIES[name]
    triplets = np.zeros((*TYPES, TYPES[1]), int)
    np.add.at(triplets, (ROWS.residue, ROWS.left, ROWS.right), 3)

    def step(rng, state):
        residue, left, right = state.weights
        product = residue[:, None, None] * left[:, :, None] * right[:, None]
        counts = rng.multinomial(triplets, product / product.sum(3, keepdims=True))
        sides = counts.sum(2, dtype=np.int32), counts.sum(1, dtype=np.int32)
        return sampler.update(rng, state, Counts(*sides, triplets, state.weights.totals()))

    return geweke(prior, step, measure_weights, steps)


@pytest.mark.slow
@pytest.mark.parametrize("name", HIERARCHIES)
def test_the_weights_pass_a_geweke_test(name):
    assert weights_geweke(name, 6000) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize(("name", "module"), [("joint", joint), ("nested", nested)])
def test_the_geweke_test_catches_a_wrong_table_count(name, module, monkeypatch):
    def doubled(rng, customers, mass):
        return hierarchy.table_counts(rng, customers, 2 * mass)

    monkeypatch.setattr(module, "table_counts", doubled)
    assert weights_geweke(name, 2000) > LIMIT


def factors_geweke(draw_factors):
    """One block of Poisson counts, in which the first three factors are idle."""
    exposure, prior = np.array([[[0.1, 0.2, 0.4, 1.0, 3.0]]]), (2.0, 0.5)

    def from_prior(rng):
        s = prior[0] * np.exp(prior[1] * rng.standard_normal(1))
        return rng.gamma(s, 1 / s, exposure.shape), s

    def step(rng, state):
        counts = rng.poisson(state[0] * exposure).astype(np.int32)
        return draw_factors(rng, counts, exposure, *state, prior, (1.0, 0.5), 0.5)

    def measure(state):
        factors, s = state[0].ravel(), state[1][0]
        return [np.log(s), *factors, *s * (factors - 1 - np.log(factors))]

    return geweke(from_prior, step, measure, 5000)


def test_idle_factors_may_wait_until_their_stiffness_changes():
    assert factors_geweke(joint.draw_factors) < LIMIT


@pytest.mark.slow
def test_the_geweke_test_catches_idle_factors_that_stay_behind_their_stiffness(monkeypatch):
    def fill_busy(rng, s, counts, exposure, least, out, fill=joint._fill_gamma.py_func):
        fill(rng, s, counts, exposure, 0.5, out)

    monkeypatch.setattr(joint, "_fill_gamma", fill_busy)
    monkeypatch.setattr(joint, "_log_posterior", joint._log_posterior.py_func)
    assert factors_geweke(joint.draw_factors.py_func) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shard_count", [1, 3])
def test_the_whole_sampler_passes_a_geweke_test(shard_count):
    def prior(rng):
        dishes = reference.prior_dishes(rng, DISHES, SCALE)
        levels = joint_prior(rng)
        return State(dishes, View.of(dishes, levels.weights), levels, None, 0.0)

    def step(rng, state):
        weights = reference.triplet_weights(state.hierarchy.weights, ROWS)
        rows = ROWS._replace(angles=reference.simulate_angles(rng, state.dishes, weights))
        model, shards = cut_up(rows, shard_count, JOINT)
        swept = [model.sweep(rng, s, None, model.share(state, i))[1] for i, s in enumerate(shards)]
        return model.update(
            rng, state, grand_total(Subtotal(i, 1, s) for i, s in enumerate(swept)), 1
        )

    def measure(state):
        mean, covariance = state.dishes
        weights = reference.triplet_weights(state.hierarchy.weights, ROWS)[0]
        shapes = np.log([covariance[:, 0, 0], covariance[:, 1, 1], np.linalg.det(covariance)])
        apart = np.cos(mean[0] - mean[1])
        return [
            *shapes @ weights,
            *np.cos(mean).T @ weights,
            *apart,
            *measure_weights(state.hierarchy),
        ]

    assert geweke(prior, step, measure, 3000) < LIMIT


@pytest.mark.slow_except("joint-3")
@pytest.mark.parametrize(("name", "shard_count"), [("joint", 1), ("joint", 3), ("nested", 2)])
def test_partitions_of_three_residues_match_the_enumerated_posterior(name, shard_count):
    """Each seating's chance and each table's evidence are plain means over the prior."""
    sampler, prior = HIERARCHIES[name]
    rows = rows_of((0, 0, 0), (1, 1, 0), (0, 2, 1), angles=[[3, 0.2], [-2.9, 0.6], [2.2, -0.5]])
    rng, every = np.random.default_rng(1), partitions(3)
    weights = np.array([reference.triplet_weights(prior(rng).weights, rows) for _ in range(10_000)])
    exact = reference.partition_masses(rng, rows.angles, weights, SCALE)

    chain = walk(*cut_up(rows, shard_count, sampler), 4000)
    drawn = [every.index(canonical(state.seated.argmax(1))) for state, _ in chain]
    assert frequency_error(drawn, exact) < LIMIT
