import functools
import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.hierarchy import Concentration, Hierarchy, Levels
from franchise.models.mixture import model as mixture
from franchise.models.mixture import parcels
from franchise.models.mixture.collapsed import Parcel
from franchise.models.mixture.model import Mixture, Shard, count_seats
from franchise.models.mixture.seating import Menu
from franchise.pipeline.shards import add, even_cuts
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk

VALUES = np.float32([[0, 0.1], [0.4, -0.2], [0.9, 0.6], [0.5, 0.9]])
GROUPS = np.array([0, 0, 0, 1])
PRIOR = Prior.usual(2, 0.5)
ALPHA, GAMMA, CAPACITY = 1.5, 2.0, 3
PARTITIONS = [p for p in partitions(4) if max(p) < CAPACITY]
SUBSETS = np.array(list(itertools.product([0, 1], repeat=4)))
SUMS = SUBSETS @ np.insert(VALUES, 0, 1, 1)


def hierarchy(grouped):
    return Hierarchy(Concentration(fixed=ALPHA) if grouped else None, Concentration(fixed=GAMMA))


@functools.cache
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
    examples = np.nan_to_num(values).astype(float)
    return Mixture(levels, CAPACITY, spans, len(values), examples, example_groups=groups), data


def partition_of(moments):
    """A dish's first moments tell which rows it has."""
    members = SUBSETS[np.abs(moments[:, 0, None] - SUMS).sum(2).argmin(1)]
    return PARTITIONS.index(canonical(members.argmax(0)))


def sampler_error(grouped, shards, small, patch, sweeps=1_200):
    patch.setattr(Prior, "rescaled", lambda *_: PRIOR)
    patch.setattr(parcels, "rescale", lambda *_: None)
    patch.setattr(mixture, "SMALL", small)
    chain = walk(*make(VALUES, GROUPS * grouped, shards, hierarchy(grouped)), sweeps)
    return frequency_error([partition_of(state.moments) for state, _ in chain], posterior(grouped))


@pytest.mark.parametrize(
    ("grouped", "shards", "small"), [(False, 1, 3), (False, 3, 4), (True, 2, 3)]
)
def test_partitions_have_their_enumerated_posterior(grouped, shards, small, monkeypatch):
    """Where 3 rows are the most that is small, the quota and the jumps come into play."""
    assert sampler_error(grouped, shards, small, monkeypatch) < LIMIT


def parcel_error(move, grouped, gamma, monkeypatch):
    """Of one kind of move alone, repeated on the whole table."""
    rng, groups, seen = np.random.default_rng(1), GROUPS * grouped, []
    seats, real = np.zeros(4, np.int64), getattr(parcels, move)

    def watched(*arguments):
        real(*arguments)
        [parcel] = (one for one in arguments if isinstance(one, Parcel))
        seen.append(PARTITIONS.index(canonical(parcel.seats)))

    with monkeypatch.context() as patch:
        for name in MOVES:
            patch.setattr(parcels, name, watched if name == move else lambda *_: None)
        patch.setattr(parcels, "rescale", lambda *_: None)
        moments, counts = moments_of(VALUES, seats, CAPACITY), count_seats(groups, seats, 2, 3)
        seating = parcels.Seating(PRIOR, moments, counts[: 1 + grouped], STICKS)
        parcel = Parcel(VALUES, seats, groups, np.zeros(4, np.int64))
        parcels.rearrange(rng, seating, parcel, (ALPHA * grouped, gamma), 4, 15_000)
    return frequency_error(seen, posterior(grouped))


MOVES, STICKS = ("reseat", "split_and_merge"), np.array([0.5, 0.3, 0.2])


@pytest.mark.parametrize(
    ("move", "grouped"), [("reseat", False), ("split_and_merge", False), ("split_and_merge", True)]
)
def test_each_move_alone_reaches_that_posterior_and_a_wrong_prior_does_not(
    move, grouped, monkeypatch
):
    assert parcel_error(move, grouped, GAMMA, monkeypatch) < LIMIT
    assert parcel_error(move, grouped, 2 * GAMMA, monkeypatch) > LIMIT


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
