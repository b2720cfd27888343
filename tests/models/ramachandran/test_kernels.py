import numpy as np
import pytest

from franchise.models.draws import new_key
from franchise.models.ramachandran import seating, torus
from franchise.models.ramachandran.density import Contexts, Draw, Predictive
from franchise.models.ramachandran.percentiles import percentiles
from franchise.models.ramachandran.tiles import Residues, cut_tiles
from franchise.models.ramachandran.weights import Weights, scaled
from tests.exactness import LIMIT, worst_error
from tests.models.ramachandran import reference

DISHES, NEIGHBORS = 30, 4


@pytest.fixture
def scene():
    rng = np.random.default_rng(0)
    factors = rng.gamma(2, size=(2, 1, NEIGHBORS, DISHES))
    weights = Weights(rng.gamma(1, size=(1, DISHES)), *factors)
    left, right = rng.integers(NEIGHBORS - 1, size=(2, 203)).astype(np.uint8)
    rows = Residues(left, 0 * left, right, rng.uniform(-np.pi, np.pi, (203, 2)).astype(np.float32))
    return rng, reference.prior_dishes(rng, DISHES, 0.5), weights, rows


def predictive_of(dishes, weights):
    triplets = np.arange(NEIGHBORS**2).reshape(1, NEIGHBORS, NEIGHBORS)
    return Predictive([Draw.of(dishes, Weights(*map(np.log, weights)))], triplets)


@pytest.mark.parametrize("cutoff", [0, seating.CUTOFF, 1e6])
@pytest.mark.parametrize("tile", [1, 16, 500])
def test_seating_matches_numpy_however_short_the_menu(scene, cutoff, tile):
    rng, dishes, weights, rows = scene
    joint = reference.triplet_weights(weights, rows) * reference.wrapped_density(
        rows.angles, dishes
    )
    chance = joint / joint.sum(1, keepdims=True)
    expected = [np.eye(NEIGHBORS)[side].T @ chance for side in (rows.left, rows.right)]

    own = Weights(*(part[0] for part in scaled(weights, np.arange(DISHES))))
    arguments = cut_tiles(rows, tile), torus.unwrap(dishes), own
    draws = [seating.seat(new_key(rng), *arguments, float(cutoff)) for _ in range(1500)]
    mean = np.mean([seated[:2] for seated in draws], 0)
    assert (np.abs(mean - expected) < LIMIT * np.sqrt((np.array(expected) + 1e-3) / 1500)).all()

    log_mass = np.log(joint.sum(1) * weights.totals()[0, rows.left, rows.right]).sum()
    assert worst_error([seated.log_mass for seated in draws], log_mass) < LIMIT


def test_the_density_matches_numpy_at_points_and_on_a_grid(scene):
    _, dishes, weights, rows = scene
    exact = (
        reference.triplet_weights(weights, rows) @ reference.wrapped_density(rows.angles, dishes).T
    )
    predictive, contexts = predictive_of(dishes, weights), Contexts({0: 1}, rows.left, rows.right)
    at_points = predictive.at_points(contexts, np.arange(len(exact)), rows.angles)
    np.testing.assert_allclose(at_points, exact.diagonal(), rtol=1e-4)
    np.testing.assert_allclose(predictive.on_grid(contexts, rows.angles), exact, rtol=1e-4)


def test_an_unknown_neighbor_gives_the_mean_over_known_ones(scene):
    _, dishes, weights, rows = scene
    predictive = predictive_of(dishes, weights)
    contexts = Contexts({0: 1}, *np.divmod(np.arange(NEIGHBORS**2), NEIGHBORS))
    density = predictive.on_grid(contexts, rows.angles).reshape(NEIGHBORS, NEIGHBORS, -1)
    weight = np.broadcast_to(predictive.frequency[0, ..., None], density[:-1, :-1].shape)
    for axes, found in ((0, density[-1, :-1]), (1, density[:-1, -1]), ((0, 1), density[-1, -1])):
        np.testing.assert_allclose(found, np.average(density[:-1, :-1], axes, weight), rtol=1e-4)


def test_percentiles_of_a_narrow_normal_are_its_relative_height():
    dishes = torus.Dishes(np.array([[3.0, -1.0]]), np.array([[[0.02, 0.01], [0.01, 0.05]]]))
    predictive = predictive_of(dishes, Weights(np.ones((1, 1)), *np.ones((2, 1, NEIGHBORS, 1))))
    exact = np.array([0.05, 0.2, 2, 20, 50, 95])
    density = exact / 100 / (2 * np.pi * np.sqrt(np.linalg.det(dishes.covariance[0])))
    found = percentiles(
        predictive, Contexts({0: 1}, *np.zeros((2, 1), int)), np.zeros(6, int), density
    )
    np.testing.assert_allclose(found, exact, rtol=0.03, atol=0.005)
