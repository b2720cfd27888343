"""Where the likelihood is flat, a jump must leave draws from the prior as draws from the prior."""

import numpy as np
import pytest

from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows
from franchise.models.hierarchy import Levels
from franchise.models.mixture import jumping
from franchise.models.mixture.halving import Examples
from franchise.models.mixture.matching import Difference, divide, log_jacobian, unite
from tests.exactness import LIMIT

PRIOR = Prior(np.ones(1), np.full(2, 10.0), 12)  # so narrow that jumps are often accepted
CAPACITY, ALPHA, GAMMA = 3, 4.0, 2.0
LOWER = np.tril_indices(2)


def measure(totals, covariance, weights):
    shares, volume = totals @ weights / totals.sum(), np.linalg.slogdet(covariance)[1]
    live = np.count_nonzero(totals @ weights >= 1)
    return np.array([live, shares @ shares, shares @ volume, weights[0] @ weights[-1]])


def drift(grouped, trials):
    """The largest mean change that jumps make, in standard errors."""
    rng, totals = np.random.default_rng(0), np.array([12, 8] if grouped else [20])
    examples = Examples(
        Rows.of(rng.normal(size=(8, 2))), np.arange(8) % len(totals), np.zeros((8, 0))
    )
    proposer, changes = jumping.Proposer(PRIOR, grouped, totals, examples), []
    for _ in range(trials):
        dishes = PRIOR.given(np.zeros((CAPACITY, 3, 3))).draw(rng)
        sticks = dirichlet(rng, np.full(CAPACITY, GAMMA / CAPACITY))
        weights = dirichlet(rng, np.tile(ALPHA * sticks, (2, 1))) if grouped else sticks[None]
        if jump := proposer.propose(rng, dishes, Levels(weights, sticks, ALPHA, GAMMA)):
            covariance, before = dishes.covariance, measure(totals, dishes.covariance, weights)
            covariance[jump.slots] = jump.dishes.covariance[2:]
            weights[:, jump.slots] = np.exp(jump.log_weights[:, 2:])
            changes.append(
                np.exp(min(jump.log_odds, 0)) * (measure(totals, covariance, weights) - before)
            )
    return np.max(np.abs(np.sum(changes, 0)) / np.linalg.norm(changes, axis=0))


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("trials", [1_000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_jumps_keep_the_prior(grouped, trials):
    assert drift(grouped, trials) < LIMIT


def test_jumps_with_a_wrong_jacobian_do_not(monkeypatch):
    monkeypatch.setattr(jumping, "log_jacobian", lambda *given: log_jacobian(*given) + 2)
    assert drift(False, 1_000) > LIMIT


def test_a_split_is_undone_by_its_merge_and_has_the_stated_jacobian():
    shares, point = np.array([0.3, 0.7]), np.array([1, -1, 2, 0.5, 1, 0.4, -0.8, 1.5, 0.3, 0.9])

    def symmetric(entries):
        return entries[[[0, 1], [1, 2]]]

    def arguments(x):
        union = Gaussians(x[None, None, :2], symmetric(x[2:5])[None])
        return shares, union, Difference(x[5:7], symmetric(x[7:]))

    def split(x):
        pair = divide(*arguments(x))
        return np.append(pair.mean, pair.covariance[:, *LOWER])

    union, (gap, ratio) = unite(shares, divide(*arguments(point)))
    assert [*union.mean[0], *union.covariance[0][LOWER], *gap, *ratio[LOWER]] == pytest.approx(
        point
    )
    slopes = [(split(point + step) - split(point - step)) / 2e-6 for step in 1e-6 * np.eye(10)]
    assert log_jacobian(*arguments(point)) == pytest.approx(np.linalg.slogdet(slopes)[1])


def test_a_matrix_that_rounding_made_indefinite_has_no_density():
    """Any number would be huge, and force a merge."""
    with pytest.raises(np.linalg.LinAlgError):
        jumping._log_inverse_wishart(np.diag([1, -1e-17]), np.eye(2), 6)
