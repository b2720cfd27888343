import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.hierarchy import Concentration, Hierarchy, Levels
from franchise.models.mixture import model as mixture
from franchise.models.mixture import splitting
from franchise.models.mixture.model import Mixture, Shard, count_seats
from franchise.models.mixture.seating import Menu
from franchise.pipeline.shards import add, even_cuts
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk

VALUES = np.float32([[0, 0.1], [0.4, -0.2], [0.9, 0.6], [0.5, 0.9]])
GROUPS = np.array([0, 0, 0, 1])
PRIOR = Prior.usual(2, 0.5)
ALPHA, GAMMA, CAPACITY = 1.5, 2.0, 3
PARTITIONS = [p for p in partitions(4) if max(p) < CAPACITY]


def hierarchy(grouped):
    return Hierarchy(Concentration(fixed=ALPHA) if grouped else None, Concentration(fixed=GAMMA))


def posterior(grouped):
    """Of each partition. The stick weights are integrated out by 200,000 draws."""
    sticks = np.random.default_rng(0).dirichlet([GAMMA / CAPACITY] * CAPACITY, 200_000)
    found = dict.fromkeys(PARTITIONS, 0.0)
    for seats in map(np.array, PARTITIONS):
        counts = count_seats(GROUPS, seats, 2, CAPACITY)[:, None]
        terms = (
            gammaln(ALPHA * sticks + counts) - gammaln(ALPHA * sticks)
            if grouped
            else np.log(sticks) * counts
        )
        labelings = len(list(itertools.permutations(range(CAPACITY), int(seats.max()) + 1)))
        evidence = np.exp(PRIOR.log_evidence(moments_of(VALUES, seats, CAPACITY)).sum())
        found[tuple(seats)] = labelings * evidence * np.exp(terms.sum((0, 2))).mean()
    return list(found.values())


def make(values, groups, shards, levels):
    cuts = even_cuts(len(values), shards)
    data = [Shard.of(i, values[cut], groups[cut]) for i, cut in enumerate(cuts)]
    spans = [range(groups[cut][0], groups[cut][-1] + 1) for cut in cuts]
    return Mixture(levels, CAPACITY, spans, len(values), np.nan_to_num(values).astype(float)), data


def sampler_error(grouped, shards, monkeypatch):
    """A dish's first moments tell which rows it has."""
    monkeypatch.setattr(Prior, "rescaled", lambda *_: PRIOR)
    monkeypatch.setattr(mixture, "SMALL", 3)  # so that the quota comes into play
    subsets = np.array(list(itertools.product([0, 1], repeat=4)))
    sums, seen = subsets @ np.insert(VALUES, 0, 1, 1), []
    for state, _ in walk(*make(VALUES, GROUPS * grouped, shards, hierarchy(grouped)), 2_500):
        members = subsets[np.abs(state.moments[:, 0, None] - sums).sum(2).argmin(1)]
        seen.append(PARTITIONS.index(canonical(members.argmax(0))))
    return frequency_error(seen, posterior(grouped))


@pytest.mark.parametrize(("grouped", "shards"), [(False, 1), (False, 3), (True, 2)])
def test_partitions_have_their_enumerated_posterior(grouped, shards, monkeypatch):
    assert sampler_error(grouped, shards, monkeypatch) < LIMIT


def splitting_error(grouped, shape, moves):
    rng, groups, seen = np.random.default_rng(1), GROUPS * grouped, []
    parcel = splitting.Parcel(VALUES, np.zeros(4, np.int64), groups, np.zeros(4, np.int64))
    sizes, sticks = np.array([4, 0, 0]), np.full(CAPACITY, 1 / CAPACITY)
    alpha = ALPHA if grouped else splitting.ONE_GROUP
    for _ in range(moves):
        splitting.split_or_merge(rng, parcel, 4, PRIOR, alpha, shape, sticks, sizes)
        seen.append(PARTITIONS.index(canonical(parcel.seats)))
    return frequency_error(seen, posterior(grouped))


@pytest.mark.parametrize("grouped", [False, True])
def test_splits_and_merges_alone_reach_that_posterior_and_a_wrong_prior_does_not(grouped):
    assert splitting_error(grouped, GAMMA / CAPACITY, 40_000) < LIMIT
    assert splitting_error(grouped, GAMMA, 15_000) > LIMIT


@pytest.mark.parametrize(("grouped", "shards"), [(False, 2), (True, 1)])
def test_the_whole_sampler_passes_a_geweke_test_with_empty_cells(grouped, shards):
    levels = Hierarchy(Concentration(3, 1) if grouped else None, Concentration(4, 1))
    groups = np.array([0, 0, 0, 1, 1]) * grouped
    template = make(np.eye(5, 2), groups, shards, levels)[0].start(np.random.default_rng(0))

    def prior(rng):
        alpha, gamma, scale = rng.gamma(3), rng.gamma(4), rng.gamma(1, size=2)
        sticks = rng.dirichlet([gamma / CAPACITY] * CAPACITY).clip(1e-100)
        weights = rng.dirichlet(alpha * sticks, 2).clip(1e-100) if grouped else sticks[None]
        covariance = stats.invwishart.rvs(4, np.diag(scale), CAPACITY, rng)
        mean = np.linalg.cholesky(covariance / PRIOR.precision) @ rng.normal(size=(CAPACITY, 2, 1))
        menu = Menu.of(Gaussians(mean.mT, covariance), sticks, np.ones(CAPACITY))
        levels = Levels(weights, sticks, alpha, gamma)
        return template._replace(prior=PRIOR._replace(scale=scale), menu=menu, levels=levels)

    def step(rng, state):
        menu, weights = state.menu, state.levels.weights[:, state.menu.slots]
        seats = (weights[groups].cumsum(1) < rng.random((5, 1))).sum(1).clip(0, CAPACITY - 1)
        noise = np.linalg.cholesky(menu.covariance[seats]) @ rng.normal(size=(5, 2, 1))
        values = menu.mean[seats] + noise[..., 0]
        values[1, 0] = values[3, 1] = np.nan
        model, data = make(values, groups, shards, levels)
        first, *rest = (
            model.sweep(rng, one, None, model.share(state, one.number))[1] for one in data
        )
        return model.update(rng, state, add(first, *rest) if rest else first, 1.0)

    def measure(state):
        menu, (weights, sticks, alpha, gamma) = state.menu, state.levels
        white = menu.mean[:, 0] ** 2 / menu.covariance[:, 0, 0]
        tightness = state.prior.scale[1] / menu.covariance[:, 1, 1]
        spread = [white.mean(), tightness.mean(), np.log(state.prior.scale).mean()]
        return [*spread, alpha * grouped, gamma, sticks @ sticks, weights[0] @ weights[-1]]

    assert geweke(prior, step, measure, 2_500) < LIMIT
