import functools
import itertools
import math

import numpy as np
import pytest
from numpy.polynomial.polynomial import polyadd, polymul
from scipy.special import poch

from franchise.models import hierarchy
from franchise.models.draws import dirichlet
from franchise.models.hierarchy import Concentration
from franchise.models.topics import documents, epochs, groups, model
from franchise.models.topics.documents import NO_GROUPS
from franchise.models.topics.dynamic import DynamicTopics
from franchise.models.topics.epochs import Epochs
from franchise.models.topics.groups import Groups
from franchise.models.topics.model import Cue, Local, State, Topics
from franchise.pipeline.groups import RoundInput, ShardGroup
from franchise.pipeline.protocol import Stream
from franchise.pipeline.shards import grand_total
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk
from tests.models.topics.states import block_of, shard_of, tokens_of, topics_of, words_of

CAPACITY, ALPHA, GAMMA, ETA, KAPPA, NU = 3, 1.5, 2.0, 0.4, 0.8, 0.3
COUNTS = [[2, 0, 1], [0, 1, 0], [1, 1, 0]]  # (document, word)
GROUP = np.array([1, 0, 1])
CUTS = {1: [0, 3], 2: [0, 1, 3], 3: [0, 1, 2, 3]}  # of documents, and of words


def rising(polynomial, count):
    """x (x + 1) ⋯ (x + count - 1), for a polynomial x."""
    return functools.reduce(polymul, (polyadd(polynomial, i) for i in range(count)), np.ones(1))


def in_beta(document, topic, k, group, dated):
    """Topic k's factor as (polynomial in β[k]) for each choice of its powers of the groups' π[k].

    Without groups the documents hang on β itself, and there is one choice.
    """
    sizes = np.bincount(document[topic == k], minlength=3)
    each = [
        functools.reduce(polymul, (rising([0, ALPHA], n) for n in sizes[own]))
        for own in ([slice(None)] if group is None else [group == 0, group == 1])
    ]
    if group is None:
        return [((0, 0), each[0])]
    if dated:  # j customers of epoch 1 leave a polynomial in κ π[0] + ν β, and π[0] has power i
        return [
            (
                (i + m, j),
                a
                * b
                * c
                * math.comb(n, m)
                * KAPPA**m
                * polymul([0] * (n - m) + [NU ** (n - m)], rising([0, NU], i + m)),
            )
            for (i, a), (j, b) in itertools.product(*map(enumerate, each))
            for n, c in enumerate(rising([0, 1], j))
            for m in range(n + 1)
            if a * b * c
        ]
    return [
        ((i, j), a * b * polymul(rising([0, KAPPA], i), rising([0, KAPPA], j)))
        for (i, a), (j, b) in itertools.product(*map(enumerate, each))
        if a * b
    ]


def joint(document, word, topic, group, dated):
    """p(topics, words), with π and β integrated out: documents' terms are polynomials in them."""
    chance, total = 1.0, 0.0
    for k in range(CAPACITY):
        by_word = np.bincount(word[topic == k], minlength=3)
        chance *= poch(ETA, by_word).prod() / poch(3 * ETA, by_word.sum())
    factors = (in_beta(document, topic, k, group, dated) for k in range(CAPACITY))
    for choice in itertools.product(*factors):
        powers, polynomials = zip(*choice, strict=True)
        moments = (p * poch(GAMMA / CAPACITY, np.arange(len(p))) for p in polynomials)
        product = functools.reduce(polymul, moments)
        in_groups = poch([NU, KAPPA + NU] if dated else KAPPA, np.sum(powers, 0)).prod()
        total += (product / poch(GAMMA, np.arange(len(product)))).sum() / in_groups
    return chance * total


def enumeration_error(count, sweeps=5000, group=None, dated=False):
    runs = list(itertools.pairwise(CUTS[count]))
    shards = [tokens_of(COUNTS[a:b], NO_GROUPS if group is None else group[a:b]) for a, b in runs]
    document = np.concatenate([t.document + run[0] for t, run in zip(shards, runs, strict=True)])
    word = np.concatenate([words_of(tokens) for tokens in shards])
    options = [p for p in partitions(len(word)) if max(p) < CAPACITY]
    exact = [
        joint(document, word, np.array(p), group, dated) * math.perm(CAPACITY, max(p) + 1)
        for p in options
    ]
    *fixed, kappa = (Concentration(fixed=value) for value in (ALPHA, GAMMA, ETA, KAPPA))
    level = {} if group is None else {"groups": 2, "kappa": kappa}
    level |= {"nu": Concentration(fixed=NU)} if dated else {}
    sampler = (DynamicTopics if dated else Topics)(
        np.array(CUTS[count]), 6, CAPACITY, *fixed, **level
    )
    seen = [
        options.index(canonical(np.concatenate([*map(topics_of, shards, (s.lists for s in own))])))
        for _, own in walk(sampler, shards, sweeps)
    ]
    return frequency_error(seen, exact)


@pytest.mark.slow_except("3")
@pytest.mark.parametrize("shards", [1, 2, 3])
def test_partitions_of_tokens_have_their_enumerated_posterior(shards):
    assert enumeration_error(shards) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_partitions_have_their_enumerated_posterior_under_group_weights(shards):
    assert enumeration_error(shards, 3000, GROUP) < LIMIT


@pytest.mark.slow
def test_enumeration_catches_group_weights_that_ignore_their_documents(monkeypatch):
    draw = Groups.draw
    monkeypatch.setattr(Groups, "draw", lambda rng, tables, *rest: draw(rng, 0 * tables, *rest))
    assert enumeration_error(1, 1000, GROUP) > LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_partitions_have_their_enumerated_posterior_over_epochs(shards):
    assert enumeration_error(shards, 4000, GROUP, dated=True) < LIMIT


@pytest.mark.slow
def test_enumeration_catches_epochs_that_forget_the_one_before(monkeypatch):
    draw = Epochs.draw

    def forgetful(rng, customers, sticks, kappa, nu):
        return draw(rng, customers, sticks, 0.0, nu)._replace(kappa=kappa)

    monkeypatch.setattr(Epochs, "draw", forgetful)
    assert enumeration_error(1, 4000, GROUP, dated=True) > LIMIT


def test_enumeration_catches_block_masses_that_ignore_the_counts(monkeypatch):
    monkeypatch.setattr(model, "dirichlet", lambda rng, shape: dirichlet(rng, shape * 0 + ETA))
    assert enumeration_error(3, 2000) > LIMIT


DOCUMENT, WORDS = np.repeat([0, 1], [7, 4]), 4  # of each shard
WIDE, NARROW = Concentration(6.0, 2.0), Concentration(6.0, 12.0)


def geweke_error(shards, steps=3000, grouped=False, dated=False):
    """If `grouped`, each shard has a document of each of two groups, which may be epochs."""
    edges, level = np.linspace(0, WORDS, shards + 1, dtype=int), 2 * grouped
    kind = functools.partial(DynamicTopics, nu=WIDE) if dated else Topics
    sampler = kind(edges, 0, CAPACITY, WIDE, WIDE, NARROW, groups=level, kappa=WIDE)
    cuts, cue = sampler.block_edges[1:-1], Cue(1, None, False, False, np.zeros(CAPACITY, int))

    def choose(rng, chances):
        return (chances.cumsum(-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(-1)

    def prior(rng):
        alpha, gamma, eta = (rng.gamma(p.shape, 1 / p.rate) for p in (WIDE, WIDE, NARROW))
        sticks = dirichlet(rng, np.full(CAPACITY, gamma / CAPACITY))
        weights, own = np.tile(sticks, (2, 1)), None
        if dated:
            kappa, nu = rng.gamma(WIDE.shape, 1 / WIDE.rate, 2)
            weights[0] = dirichlet(rng, nu * sticks)
            weights[1] = dirichlet(rng, kappa * weights[0] + nu * sticks)
            own = Epochs(weights, None, kappa, nu)
        elif grouped:
            kappa = rng.gamma(WIDE.shape, 1 / WIDE.rate)
            own = Groups(weights := dirichlet(rng, kappa * weights), None, kappa)
        theta = dirichlet(rng, np.tile(alpha * weights, (shards, 1, 1)))
        state = State((), True, None, None, None, sticks, alpha, gamma, eta, cue, own)
        return state, choose(rng, theta[:, DOCUMENT])

    def step(rng, pair):
        state, topic = pair
        phi = dirichlet(rng, np.full((CAPACITY, WORDS), state.eta))
        word, counts = choose(rng, phi[topic]), np.zeros((WORDS, CAPACITY), int)
        np.add.at(counts, (word, topic), 1)
        orders = np.argsort(word, kind="stable")
        built = [
            shard_of(DOCUMENT[order], w[order], z[order], WORDS, CAPACITY)
            for order, w, z in zip(orders, word, topic, strict=True)
        ]
        state = state._replace(
            blocks=tuple(map(block_of, np.split(counts, cuts))),
            handed=True,
            block_mass=np.array([part.sum(1) for part in np.split(phi, cuts, 1)]),
            cue=cue._replace(sweep=rng.integers(1, 3)),
        )
        data = [tokens._replace(group=np.arange(level)) for tokens, _ in built]
        own = [Local(lists, None, 0) for _, lists in built]
        group = ShardGroup(sampler, Stream(rng.integers(2**62), 0, 0), range(shards), data, own)
        found = group.sweep(RoundInput(0, [sampler.share(state, n) for n in range(shards)]))
        state = sampler.update(rng, state, grand_total(found.subtotals), 1.0)
        seated = [topics_of(*shard)[np.argsort(o)] for shard, o in zip(built, orders, strict=True)]
        return state, np.array(seated)

    def measure(pair):
        state, topic = pair
        alike = topic[0, 0] == topic[0, 1], topic[0, 0] == topic[-1, -1], len(np.unique(topic))
        sticks = state.stick_weights
        if own := state.groups:
            alike = *alike, *own[2:], own.weights[0] @ own.weights[1], *own.weights[:, topic[0, 0]]
        return [state.alpha, state.gamma, state.eta, sticks.max(), sticks[topic[0, 0]], *alike]

    return geweke(prior, step, measure, steps)


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_the_sampler_passes_a_geweke_test_with_every_concentration_learned(shards):
    assert geweke_error(shards) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_group_weights_pass_a_geweke_test(shards):
    assert geweke_error(shards, 2000, grouped=True) < LIMIT


@pytest.mark.slow_except("2-800")
@pytest.mark.parametrize(("shards", "steps"), [(2, 800), (1, 5000), (2, 4000)])
def test_epochs_pass_a_geweke_test(shards, steps):
    assert geweke_error(shards, steps, grouped=True, dated=True) < LIMIT


@pytest.mark.slow
def test_the_geweke_test_catches_epochs_that_pass_back_all_their_customers(monkeypatch):
    monkeypatch.setattr(epochs, "table_counts", lambda rng, customers, mass: customers.copy())
    assert geweke_error(2, 1000, grouped=True, dated=True) > LIMIT


@pytest.mark.slow
def test_the_geweke_test_catches_groups_that_pass_on_all_their_customers(monkeypatch):
    monkeypatch.setattr(groups, "table_counts", lambda rng, customers, mass: customers)
    assert geweke_error(2, 1000, grouped=True) > LIMIT


@pytest.mark.slow
def test_the_geweke_test_catches_one_table_for_each_dish(monkeypatch):
    def wrong(rng, tokens, lists, mass, alpha):
        exposure = hierarchy._total_exposure(rng, alpha, tokens.length)
        return np.bincount(lists.topic[lists.counts > 0], minlength=mass.size)[None], exposure

    monkeypatch.setattr(documents, "draw_tables", wrong)
    assert geweke_error(1, 1000) > LIMIT


def test_counts_match_the_seats_after_merges_over_several_shards():
    rng = np.random.default_rng(0)
    shards = [tokens_of(rng.poisson(0.5, (30, 40))) for _ in range(3)]
    sampler = Topics(np.array([0, 10, 25, 40]), 1800, 64)
    state, own = next(walk(sampler, shards, 1, tune=45))
    counts = np.zeros((64, 40))
    for tokens, local in zip(shards, own, strict=True):
        np.add.at(counts, (topics_of(tokens, local.lists), words_of(tokens)), 1)
    np.testing.assert_array_equal(sampler.describe(state)["counts"].toarray(), counts)
    assert np.count_nonzero(counts.sum(1)) < 32
