import numpy as np
import pytest
from scipy import stats

from franchise.models.topics import prevalence


def test_without_borrowing_a_difference_has_welchs_interval(monkeypatch):
    monkeypatch.setattr(prevalence, "BORROWED", 0)
    shares, groups = np.random.default_rng(0).random((1, 30, 2)), np.arange(30) % 3 // 2
    low, high = prevalence.group_means(shares, groups).less(0).interval()
    test = stats.ttest_ind(shares[0, groups == 1], shares[0, groups == 0], equal_var=False)
    np.testing.assert_allclose([low[1], high[1]], test.confidence_interval())


def test_intervals_cover_skewed_shares_in_small_groups_and_a_slope():
    """Each of 2,000 themes is a trial."""
    rng, groups = np.random.default_rng(1), np.repeat([0, 1, 2], [100, 20, 5])
    means = np.array([0.1, 0.2, 0.3])[groups, None]
    shares = rng.beta(2 * means, 2 - 2 * means, (1, 125, 2000))
    low, high = prevalence.group_means(shares, groups).less(0).interval()
    assert ((low < [[0], [0.1], [0.2]]) & (high > [[0], [0.1], [0.2]])).mean(1).min() > 0.88
    low, high = prevalence.line(shares, groups + 1990.0).interval()
    assert ((low < 0.1) & (high > 0.1)).mean() == pytest.approx(0.92, abs=0.04)


def test_chains_that_disagree_widen_the_interval():
    shares, groups = np.random.default_rng(2).random((1, 4000, 1)), np.zeros(4000, int)
    same, apart = (np.vstack([shares, shares + gap]) for gap in (0, 0.1))
    narrow, wide = (np.ptp(prevalence.group_means(x, groups).interval()) for x in (same, apart))
    assert wide**2 - narrow**2 == pytest.approx((2 * 1.96) ** 2 * 1.5 * 0.1**2 / 2, rel=1e-3)
