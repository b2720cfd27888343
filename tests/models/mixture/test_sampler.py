import functools
import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from franchise.models.discrete import conjugate as discrete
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
CODES = np.float32([[0, 0], [1, 14], [-1, 20], [0, -1]])  # a category and a count
MIXED = discrete.Prior.of([np.array([2, 1])], discrete.Histogram.of_counts(CODES[:, 1:]))


def others_of(mixed):
    return (MIXED, CODES) if mixed else (discrete.NO_COLUMNS, CODES[:, :0])


def hierarchy(grouped):
    return Hierarchy(Concentration(fixed=ALPHA) if grouped else None, Concentration(fixed=GAMMA))


@functools.cache
def posterior(grouped, mixed=False):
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
        others, codes = others_of(mixed)
        evidence *= np.exp(others.log_evidence(others.totals_of(codes, seats, CAPACITY)).sum())
        found[tuple(seats)] = labelings * evidence * np.exp(terms.sum((0, 2))).mean()
    return list(found.values())


def make(values, groups, shards, levels, others=discrete.NO_COLUMNS, codes=None):
    codes = values[:, :0] if codes is None else codes
    cuts = even_cuts(len(values), shards)
    data = [Shard.of(i, values[cut], groups[cut], codes[cut]) for i, cut in enumerate(cuts)]
    spans = [range(groups[cut][0], groups[cut][-1] + 1) for cut in cuts]
    examples = np.nan_to_num(values).astype(float)
    histogram = discrete.Histogram.of_counts(codes[:, others.categories :])
    rest = {"example_codes": codes, "others": others, "histogram": histogram}
    model = Mixture(levels, CAPACITY, spans, len(values), examples, example_groups=groups, **rest)
    return model, data


def partition_of(moments):
    """A dish's first moments tell which rows it has."""
    members = SUBSETS[np.abs(moments[:, 0, None] - SUMS).sum(2).argmin(1)]
    return PARTITIONS.index(canonical(members.argmax(0)))


def sampler_error(grouped, shards, small, patch, sweeps=1_200, mixed=False):
    patch.setattr(discrete.Prior, "updated", lambda self, *_: self)
    patch.setattr(Prior, "rescaled", lambda *_: PRIOR)
    patch.setattr(parcels, "rescale", lambda *_: None)
    patch.setattr(mixture, "SMALL", small)
    patch.setattr(mixture, "SMALL_MIXED", small)
    chain = walk(
        *make(VALUES, GROUPS * grouped, shards, hierarchy(grouped), *others_of(mixed)), sweeps
    )
    return frequency_error(
        [partition_of(state.moments) for state, _ in chain], posterior(grouped, mixed)
    )


@pytest.mark.slow_except("False-3-4")
@pytest.mark.parametrize(
    ("grouped", "shards", "small"), [(False, 1, 3), (False, 3, 4), (True, 2, 3)]
)
def test_partitions_have_their_enumerated_posterior(grouped, shards, small, monkeypatch):
    """Where 3 rows are the most that is small, the quota and the jumps come into play."""
    assert sampler_error(grouped, shards, small, monkeypatch) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize(("grouped", "shards", "small"), [(False, 1, 4), (True, 2, 0)])
def test_so_do_those_of_categories_and_counts(grouped, shards, small, monkeypatch):
    """Where no table is small, only the shards seat the rows."""
    monkeypatch.setattr(Mixture, "_tune", lambda _, rng, state, tuned: state)
    assert sampler_error(grouped, shards, small, monkeypatch, mixed=True) < LIMIT


@pytest.mark.slow
def test_but_not_if_the_shards_overlook_the_counts(monkeypatch):
    def sweep(self, rng, shard, local, view, right=Mixture.sweep):
        logs = view.menu.logs * (np.arange(len(view.menu.logs)) < 3)[:, None]
        return right(self, rng, shard, local, view._replace(menu=view.menu._replace(logs=logs)))

    monkeypatch.setattr(Mixture, "sweep", sweep)
    assert sampler_error(False, 2, 0, monkeypatch, 600, mixed=True) > LIMIT


def parcel_error(move, grouped, gamma, monkeypatch, mixed=False, expected=None):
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
        others, codes = others_of(mixed)
        totals = others.totals_of(codes, seats, CAPACITY)
        seating = parcels.Seating(PRIOR, moments, counts[: 1 + grouped], STICKS, totals, others)
        parcel = Parcel(VALUES, seats, groups, np.zeros(4, np.int64), codes)
        parcels.rearrange(rng, seating, parcel, (ALPHA * grouped, gamma), 4, 15_000)
    return frequency_error(seen, expected or posterior(grouped, mixed))


MOVES, STICKS = ("reseat", "split_and_merge"), np.array([0.5, 0.3, 0.2])


@pytest.mark.slow_except("reseat-False")
@pytest.mark.parametrize(
    ("move", "grouped"), [("reseat", False), ("split_and_merge", False), ("split_and_merge", True)]
)
def test_each_move_alone_reaches_that_posterior_and_a_wrong_prior_does_not(
    move, grouped, monkeypatch
):
    assert parcel_error(move, grouped, GAMMA, monkeypatch) < LIMIT
    assert parcel_error(move, grouped, 2 * GAMMA, monkeypatch) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("move", MOVES)
def test_each_move_alone_heeds_categories_and_counts(move, monkeypatch):
    assert parcel_error(move, False, GAMMA, monkeypatch, mixed=True) < LIMIT
    assert parcel_error(move, False, GAMMA, monkeypatch, True, posterior(False)) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_the_whole_sampler_passes_a_geweke_test_with_no_numbers(shards, monkeypatch):
    monkeypatch.setattr(discrete, "LOG_DISPERSION", (1.0, 1.0))
    groups, values, levels = np.zeros(5, int), np.zeros((5, 0), "f4"), hierarchy(False)
    first = make(values, groups, shards, levels, MIXED, np.zeros((5, 2), "f4"))[0]
    template = first.start(np.random.default_rng(0))

    def prior(rng):
        learned = {"concentration": np.exp(rng.normal(*discrete.LOG_CONCENTRATION, 2))}
        learned["dispersion"] = np.exp(rng.normal(1, 1, 1))
        sticks = rng.dirichlet([GAMMA / CAPACITY] * CAPACITY).clip(1e-100)
        empty = MIXED._replace(**learned).given(0 * template.totals)
        none = Gaussians(np.zeros((CAPACITY, 1, 0)), np.zeros((CAPACITY, 0, 0)))
        menu = Menu.of(none, sticks, np.ones(CAPACITY), empty.dishes(empty.draw_logs(rng)))
        return template._replace(
            menu=menu, levels=Levels(sticks[None], sticks, 1, GAMMA), **learned
        )

    def logs_of(state):
        found = MIXED._replace(dispersion=state.dispersion).given(state.totals)
        return found, state.menu.logs[:-1, :CAPACITY].T / found.units

    def step(rng, state):
        (found, logs), weights = logs_of(state), state.levels.stick_weights[state.menu.slots]
        codes = found.simulate(rng, logs[rng.choice(CAPACITY, 5, p=weights / weights.sum())])
        codes[0, 0] = codes[1, 1] = -1
        model, data = make(values, groups, shards, levels, MIXED, codes)
        tallies = (model.sweep(rng, one, None, model.share(state, one.number))[1] for one in data)
        return model.update(rng, state, functools.reduce(add, tallies), 1.0)

    def measure(state):
        sticks, chances = state.levels.stick_weights[state.menu.slots], np.exp(logs_of(state)[1])
        learned = np.log([*state.concentration, *state.dispersion])
        return [*learned, sticks @ sticks, *sticks @ chances, *sticks @ chances**2]

    assert geweke(prior, step, measure, 10_000) < LIMIT


@pytest.mark.slow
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
