import numpy as np
import pytest
from scipy import special

from franchise import models
from franchise.models import hierarchy
from franchise.models.draws import dirichlet, log_gamma, slice_positive
from franchise.models.hierarchy import Concentration, draw_stick_weights, table_counts
from tests.exactness import LIMIT, frequency_error, geweke, partitions, worst_error


@pytest.mark.parametrize("shape", [1e-200, 1e-3, 0.5, 40])
def test_log_gamma_draws_have_the_right_mean_at_any_shape(shape):
    logs = log_gamma(np.random.default_rng(0), np.full(20_000, shape))
    assert np.isfinite(logs).all()
    if shape > 1e-100:
        assert worst_error(logs, special.digamma(shape)) < LIMIT


def test_a_dirichlet_of_tiny_shapes_picks_a_corner_in_proportion():
    weights = dirichlet(np.random.default_rng(0), np.tile([1e-9, 3e-9], (5000, 1)))
    np.testing.assert_allclose(weights.sum(1), 1)
    assert frequency_error(weights.argmax(1), [1, 3]) < LIMIT


def test_slice_sampling_keeps_a_gamma_density():
    rng, values = np.random.default_rng(0), [1.0]
    for _ in range(5000):
        values.append(slice_positive(rng, lambda x: 2 * np.log(x) - x / 5, values[-1]))
    assert worst_error(np.log(values), special.digamma(3) + np.log(5)) < LIMIT


@pytest.mark.parametrize(("customers", "mass"), [(6, 1.3), (300, 0.2), (5000, 4.0), (9, 1e-90)])
def test_table_counts_follow_the_restaurant(customers, mass):
    exact = np.array([1.0])
    for seated in range(customers):
        opens = mass / (mass + seated)
        exact = np.convolve(exact, [1 - opens, opens])[:80]
    drawn = table_counts(np.random.default_rng(0), np.full(20_000, customers), mass)
    assert frequency_error(drawn, exact) < LIMIT


def hdp_geweke():
    capacity, sizes, prior = 4, np.array([3, 8, 0, 20]), Concentration(4.0, 0.5)

    def from_prior(rng):
        alpha, gamma = rng.gamma(prior.shape, 1 / prior.rate, 2)
        return alpha, gamma, dirichlet(rng, np.full(capacity, gamma / capacity))

    def step(rng, state):
        alpha, gamma, sticks = state
        counts = rng.multinomial(sizes, dirichlet(rng, np.tile(alpha * sticks, (len(sizes), 1))))
        tables = hierarchy.table_counts(rng, counts, alpha * sticks)
        sticks, gamma = draw_stick_weights(rng, tables.sum(0), gamma, prior)
        return prior.draw(rng, alpha, tables.sum(), sizes), gamma, sticks

    return geweke(from_prior, step, lambda s: [s[0], s[1], s[2].max()], 4000)


def test_stick_weights_and_concentrations_pass_a_geweke_test():
    assert hdp_geweke() < LIMIT


def test_the_geweke_test_catches_one_table_for_each_dish(monkeypatch):
    monkeypatch.setattr(hierarchy, "table_counts", lambda rng, counts, mass: np.minimum(counts, 1))
    assert hdp_geweke() > LIMIT


def test_a_fixed_concentration_stays_fixed():
    assert Concentration(fixed=2.5).draw(np.random.default_rng(0), 2.5, 90, [100]) == 2.5


def test_stick_breaking_has_geometric_means():
    rng = np.random.default_rng(0)
    weights = [models.stick_breaking(3, 5, seed=rng) for _ in range(5000)]
    assert worst_error(weights, 0.25 * 0.75 ** np.arange(5)) < LIMIT


def test_the_restaurant_follows_ewens_formula():
    rng, every = np.random.default_rng(0), partitions(4)
    exact = [np.prod(1.7 * special.gamma(np.bincount(labels))) for labels in every]
    drawn = [every.index(tuple(models.chinese_restaurant(1.7, 4, seed=rng))) for _ in range(8000)]
    assert frequency_error(drawn, exact) < LIMIT


def test_the_franchise_shares_dishes_within_and_between_restaurants():
    rng, shared = np.random.default_rng(0), []
    for _ in range(4000):
        first, empty, last = models.chinese_restaurant_franchise(2, 3, [2, 0, 1], seed=rng).dishes
        shared.append([first[0] == first[1], first[0] == last[0], len(empty)])
    assert worst_error(shared, [1 / 3 + 2 / 3 / 4, 1 / 4, 0]) < LIMIT


@pytest.mark.parametrize("concentration", [0, -1, np.nan, np.inf])
def test_a_concentration_must_be_positive(concentration):
    with pytest.raises(ValueError, match="positive"):
        models.chinese_restaurant(concentration, 3)
