"""Each way of computing the likelihood of categories and counts, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from franchise.models.discrete import collapsed, conjugate
from franchise.models.discrete.codes import Dishes
from franchise.models.discrete.conjugate import Histogram, Prior
from franchise.models.discrete.predictive import Outcomes, count_means
from tests.exactness import LIMIT, geweke, worst_error

# Two columns of categories, in the bins 0-3 and 4-6, and two of counts.
CODES = np.float32([[0, 4, 0, 3], [2, -1, 70, 0], [0, 5, -1, 14], [-1, 5, 2, -1], [3, 4, 1, 200]])
HISTOGRAM = Histogram.of_counts(CODES[:, 2:])
PRIOR = Prior.of([np.array([2, 0, 1]), np.array([2, 2])], HISTOGRAM)._replace(
    concentration=np.array([1.5, 4, 0.7, 2]), dispersion=np.array([0.6, 5])
)
TOTALS = PRIOR.totals_of(CODES, np.array([0, 1, 0, 0, -1]), 3)
FOUND = PRIOR.given(TOTALS)


def by_scipy(codes, logs):
    """(row, dish)"""
    found = sum(np.where(own >= 0, logs[:, own.astype(int)], 0) for own in codes.T[:2])
    for own, size, stops in zip(codes.T[2:], PRIOR.dispersion, logs.T[7::2], strict=True):
        found += np.where(own >= 0, stats.nbinom.logpmf(own, size, np.exp(stops[:, None])), 0)
    return found.T


def test_statistics_are_the_rows_in_each_category_and_each_counts_number_and_sum():
    assert TOTALS[0].tolist() == [2, 0, 0, 0, 1, 2, 0, 2, 2, 2, 17]
    assert np.array_equal(PRIOR.statistics(CODES[[0, 2, 3]]).sum(0), TOTALS[0])


def test_drawn_dishes_weigh_rows_as_scipy_does():
    logs = FOUND.draw_logs(np.random.default_rng(0))
    assert FOUND.dishes(logs).log_likelihoods(CODES, 3) == pytest.approx(
        by_scipy(CODES, logs), 1e-4
    )
    means = np.array([[0.3, 40]])
    found = Dishes.of_counts(means, PRIOR.dispersion).log_likelihoods(CODES[:2, 2:], 1)[:, 0]
    stops = PRIOR.dispersion / (PRIOR.dispersion + means)
    assert found == pytest.approx(
        stats.nbinom.logpmf(CODES[:2, 2:], PRIOR.dispersion, stops).sum(1)
    )


def test_the_predictive_is_the_average_over_drawn_dishes_and_adds_up_to_one():
    logs = FOUND.only(np.zeros(40_000, int)).draw_logs(np.random.default_rng(0))
    exact = Outcomes.of(CODES[:4], FOUND).log_densities(FOUND)[:, 0]
    assert worst_error(np.exp(by_scipy(CODES[[0, 2, 3]], logs).T - exact[[0, 2, 3]]), 1) < LIMIT
    grid = np.float32([[code, -1, -1, count] for code in range(4) for count in range(2_000)])
    logs = Outcomes.of(grid, FOUND).log_densities(FOUND)[:, 0]
    assert logsumexp(logs) == pytest.approx(0, abs=1e-5)
    assert np.exp(logs) @ grid[:, 3] == pytest.approx(count_means(FOUND)[0, 1], 1e-4)
    assert count_means(FOUND)[2] == pytest.approx(HISTOGRAM.means())


def test_the_evidence_is_the_product_of_predictives_one_row_after_another():
    urns, total, steps = collapsed.Urns.of(PRIOR, np.zeros((1, 11)), 0), 0.0, 0.0
    for row in range(len(CODES)):
        before = PRIOR.given(PRIOR.totals_of(CODES[:row], np.zeros(row, int), 1))
        total += Outcomes.of(CODES[[row]], before).log_densities(before).item()
        steps += collapsed.log_predictive(urns, 0, CODES, row)
        collapsed.move(urns, 0, CODES, row, 1.0)
    evidence = PRIOR.log_evidence(PRIOR.totals_of(CODES, np.zeros(5, int), 1)).sum()
    assert steps == pytest.approx(evidence)
    assert total == pytest.approx(evidence + HISTOGRAM.log_bases(PRIOR.dispersion).sum(), 1e-5)


def test_the_distance_between_dishes_is_bhattacharyyas():
    logs = FOUND.expected_logs()[:2]
    overlap = 0.0
    for i, values in enumerate([range(4), range(4, 7), range(3_000), range(3_000)]):
        codes = np.full((len(values), 4), -1.0)
        codes[:, i] = values
        overlap += logsumexp(by_scipy(codes, logs).mean(1))
    assert FOUND.distances(logs[0], logs) == pytest.approx([0, -overlap], abs=1e-9)


def hyperparameter_error(steps, bases=True):
    seats = np.array([0, 0, 0, 1, 1, 1])

    def prior(rng):
        concentration = np.exp(rng.normal(*conjugate.LOG_CONCENTRATION, 4))
        return PRIOR._replace(
            concentration=concentration, dispersion=np.exp(rng.normal(*conjugate.LOG_DISPERSION, 2))
        )

    def step(rng, state):
        empty = state.given(np.zeros((2, 11)))
        codes = empty.simulate(rng, empty.draw_logs(rng)[seats])
        codes[0, 0] = codes[1, 2] = -1
        histogram = Histogram.of_counts(codes[:, 2:]) if bases else conjugate.NO_COUNTS
        return state.updated(rng, state.totals_of(codes, seats, 2), histogram)

    def measure(state):
        logs = np.log(np.append(state.concentration, state.dispersion))
        return [*logs, *np.square(logs - 1)]

    return geweke(prior, step, measure, steps)


@pytest.mark.parametrize("steps", [1_000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_concentrations_and_dispersions_pass_a_geweke_test_but_not_without_bases(
    steps, monkeypatch
):
    monkeypatch.setattr(conjugate, "LOG_DISPERSION", (1.0, 1.0))  # or counts pass float32's range
    assert hyperparameter_error(steps) < LIMIT
    assert hyperparameter_error(200, bases=False) > LIMIT
