import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from franchise.models.discrete.conjugate import NO_COLUMNS
from franchise.models.draws import new_key
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, log_densities, moments_of
from franchise.models.mixture import seating, tuning
from franchise.models.mixture.clusters import join, ridgeline_ratios
from franchise.models.mixture.predictive import Draw
from tests.exactness import LIMIT, frequency_error


def some_dishes(rng, count, columns):
    roots = rng.normal(size=(count, columns, columns)) * 0.5 + np.eye(columns)
    return Gaussians(rng.normal(size=(count, 1, columns)), roots @ roots.mT + 0.2 * np.eye(columns))


def plain_log_densities(row, dishes):
    known = ~np.isnan(row)
    return [
        stats.multivariate_normal.logpdf(row[known], m[known], c[known][:, known])
        if known.any()
        else 0
        for m, c in zip(dishes.mean, dishes.covariance, strict=True)
    ]


def test_densities_integrate_out_empty_cells():
    rng = np.random.default_rng(0)
    dishes, values = some_dishes(rng, 3, 9), rng.normal(size=(90, 9))
    values[50:][rng.random((40, 9)) < 0.3] = values[7] = np.nan
    found = log_densities(Rows.of(values), dishes.mean, dishes.covariance)
    assert np.allclose(found, [plain_log_densities(row, dishes) for row in values], rtol=1e-4)


def test_moments_are_sums_of_outer_products():
    rng = np.random.default_rng(0)
    values, seats = np.float32(rng.normal(size=(50, 10))), rng.integers(-1, 3, 50)
    for k, found in enumerate(moments_of(values, seats, 4)):
        rows = np.insert(values[seats == k].astype(float), 0, 1, 1)
        assert np.allclose(found, rows.T @ rows)


def test_many_tied_rows_leave_the_scale_positive():
    prior = Prior.usual(2, 1e-6)
    for row in np.random.default_rng(0).normal(size=(6, 2)):
        moments = moments_of(np.tile(row, (500_000, 1)), np.zeros(500_000), 1)
        assert np.linalg.eigvalsh(prior.given(moments).scale).min() == pytest.approx(1e-6, rel=0.01)


@pytest.mark.parametrize("likely", [1, 3, 5])
@pytest.mark.parametrize("row", [[0.3, -1, 0.5], [0.3, np.nan, 0.5]])
def test_seats_are_exact_however_many_dishes_are_only_bounded(likely, row):
    rng, size = np.random.default_rng(likely), 20_000
    dishes, weights = some_dishes(rng, 5, 3), rng.dirichlet(np.ones(5), 2)
    menu = seating.Menu.of(dishes, weights.max(0), np.ones(5))._replace(likely=likely)
    rows, groups = Rows.of(np.tile(row, (size, 1))), np.arange(size) // 10_010
    seats, values, _ = seating.seat(
        rng, new_key(rng), rows, rows.values[:, :0].copy(), groups, menu, np.log(weights), 1
    )
    fits = np.exp(plain_log_densities(np.array(row), dishes))
    for group in (0, 1):
        assert frequency_error(seats[groups == group], weights[group] * fits) < LIMIT
    if np.isnan(row[1]):
        k = np.bincount(seats).argmax()
        precision, gaps = np.linalg.inv(dishes.covariance[k]), values[seats == k] - dishes.mean[k]
        assert stats.kstest(gaps @ precision[1] / precision[1, 1] ** 0.5, "norm").pvalue > 1e-3


def test_a_draws_density_is_a_ratio_of_evidences():
    rng, prior = np.random.default_rng(0), Prior.usual(3)
    values = np.float32(rng.normal(size=(6, 3)))
    before, after = (moments_of(values[:n], np.zeros(n), 1) for n in (5, 6))
    found = prior.given(before)
    precision = found.precision_root[:, 0, 0] ** 2
    draw = Draw(found.coefficients[:, 0], found.scale, precision, found.degrees, None, None)
    ratio = prior.log_evidence(after) - prior.log_evidence(before)
    assert np.allclose(draw.log_densities(Rows.of(values[5:])), ratio, atol=1e-4)
    freedom, shape = draw.student()
    marginal = stats.t.logpdf(0.5, freedom, draw.mean[:, 1], shape[:, 1, 1] ** 0.5)
    assert np.allclose(draw.log_densities(Rows.of(np.array([[np.nan, 0.5, np.nan]]))), marginal)


def test_the_ridgeline_ratio_is_the_valley_over_the_lower_peak():
    sizes, mean, variance = np.array([3, 1]), np.array([[0], [4.0]]), np.array([[[1]], [[0.25]]])
    x = np.linspace(0, 4, 2001)[:, None]
    height = np.exp(logsumexp(stats.norm.logpdf(x, [0, 4], [1, 0.5]), 1, sizes))
    [ratio] = ridgeline_ratios(sizes, mean, variance, 0, np.array([1]), np.zeros(1))
    assert ratio == pytest.approx(height.min() / height[-200:].max(), rel=0.05)
    mean = np.array([[0], [9], [1.5]])
    assert list(join(np.ones((3, 1)), mean, np.ones((3, 1, 1)))) == [0, 1, 0]


@pytest.mark.parametrize(
    ("counts", "clusters"),
    [([[90, 10], [90, 10]], 1), ([[95, 5], [5, 95]], 2), (np.tile([[2, 0], [0, 2]], 25), 1)],
)
def test_a_shallow_valley_parts_components_that_large_groups_have_in_other_proportions(
    counts, clusters
):
    assert len(set(join(np.array(counts), np.array([[0], [2.7]]), np.ones((2, 1, 1))))) == clusters


def test_tuning_merges_the_pieces_of_one_gaussian_but_not_two_that_overlap():
    rng = np.random.default_rng(0)
    values, seats = rng.normal(size=(80_000, 2)), np.arange(80_000) % 4
    values[seats >= 2] += 20
    values[seats == 3] += [2.5, 0]
    assert tuning.choose_merges(
        rng, Prior.usual(2), moments_of(values, seats, 6), NO_COLUMNS, np.zeros((6, 0))
    ) == [[0, 1]]
