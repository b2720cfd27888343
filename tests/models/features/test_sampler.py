import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from franchise.features._evaluate import anneal
from franchise.models.beta import Process, draw_log_odds, masses
from franchise.models.features import model
from franchise.models.features.choosing import Buffet, choose
from franchise.models.features.model import Features, Shard
from franchise.models.hierarchy import Concentration
from franchise.pipeline.shards import Subtotal, even_cuts, grand_total
from tests.exactness import LIMIT, frequency_error, geweke, worst_error

BUFFET = Buffet(
    np.float32([[1, 0.5, 0], [0.6, -1, 2]]), np.array([1, -0.5]), np.array([0.3, 1]), 0.4
)
ROW, ODDS = np.float32([1.2, -0.3, np.nan]), np.array([[-0.5, 0.3]])
WIDE, GROUPS = Concentration(8.0, 2.0), np.array([0, 0, 0, 1, 1])


def joint(has):
    patterns = BUFFET.patterns[:, :2] * np.array(has)[:, None]
    covariance = patterns.T * BUFFET.variance @ patterns + BUFFET.noise * np.eye(2)
    chance = expit(np.where(has, ODDS, -ODDS)).prod()
    return chance * stats.multivariate_normal.pdf(ROW[:2], BUFFET.mean @ patterns, covariance)


def test_a_rows_features_and_density_are_the_enumerated_ones():
    exact = list(map(joint, itertools.product([0, 1], repeat=2)))
    weights = np.zeros((20_000, 2), "f4")
    choose(
        np.uint64(1),
        1,
        np.tile(ROW, (20_000, 1)),
        np.zeros(20_000, int),
        ODDS,
        BUFFET,
        np.ones(20),
        weights,
    )
    assert frequency_error((weights != 0) @ [2, 1], exact) < LIMIT
    draw = BUFFET._asdict() | {"log_odds": ODDS.T}
    estimates = [np.exp(anneal(draw, [ROW], [0], seed).log_weight) for seed in range(1_000)]
    assert worst_error(np.divide(estimates, sum(exact)), 1) < LIMIT


def sampler_of(grouped):
    sizes = np.bincount(GROUPS * grouped)
    return Features(3, sizes, 9, 0.3, WIDE if grouped else None, WIDE, np.eye(5, 2))


def prior(rng, template):
    """Under the priors that `narrow` sets."""
    mass, concentration, alpha = rng.gamma(WIDE.shape, 1 / WIDE.rate, 3)
    process = Process(mass, concentration)
    variance = 0.2 / rng.gamma(2, size=3)
    groups = len(template.counts)
    shared = draw_log_odds(rng, *np.outer(process.shapes(3), np.ones(3)))
    own = draw_log_odds(rng, *np.tile(masses(shared, alpha), (2, 1, 1)).swapaxes(0, 1))
    noise = next(x for x in 2 / rng.gamma(4, size=50) if x > 0.3)
    buffet = Buffet(
        rng.standard_normal((3, 2), "f4"),
        rng.normal(0, (variance / 0.2) ** 0.5),
        variance,
        float(noise),
    )
    odds = own if groups > 1 else shared[None]
    return template._replace(
        buffet=buffet, process=process, alpha=alpha, log_odds=shared, group_odds=odds
    )


def simulate(rng, state, grouped):
    (patterns, mean, variance, noise), groups = state.buffet, GROUPS * grouped
    has = rng.random((5, 3)) < expit(state.group_odds[groups])
    weights = np.float32(has * rng.normal(mean, variance**0.5, (5, 3)))
    values = np.float32(rng.normal(weights @ patterns, noise**0.5))
    values[1, 0] = np.nan
    return values, groups, weights


def measure(state):
    patterns, mean, variance, noise = state.buffet
    odds = expit(state.group_odds)
    own = [np.square(patterns).mean(), (mean**2 / variance).mean(), np.log(variance).mean()]
    return [np.log(noise), *state.process, odds.mean(), odds[0] @ odds[-1], *own]


def narrow(monkeypatch):
    monkeypatch.setattr("franchise.models.beta.CONCENTRATION", WIDE)
    monkeypatch.setattr(model, "NOISE", (4.0, 2.0))


def geweke_error(grouped, shards, steps):
    sampler = sampler_of(grouped)
    template = sampler.start(np.random.default_rng(0))

    def step(rng, state):
        (values, groups, weights), view = simulate(rng, state, grouped), sampler.share(state, 0)
        found = [
            sampler.sweep(rng, Shard(values[c], groups[c]), weights[c], view)[1]
            for c in even_cuts(5, shards)
        ]
        return sampler.update(
            rng, state, grand_total(Subtotal(i, 1, x) for i, x in enumerate(found)), 1
        )

    return geweke(lambda rng: prior(rng, template), step, measure, steps)


@pytest.mark.parametrize(("grouped", "shards"), [(False, 1), (True, 2)])
def test_the_sampler_passes_a_geweke_test(grouped, shards, monkeypatch):
    narrow(monkeypatch)
    assert geweke_error(grouped, shards, 1_500) < LIMIT


def test_the_geweke_test_catches_patterns_that_ignore_the_noise(monkeypatch):
    narrow(monkeypatch)
    draw = model._draw_patterns
    monkeypatch.setattr(
        model, "_draw_patterns", lambda rng, gram, cross, _: draw(rng, gram, cross, 1e-3)
    )
    assert geweke_error(False, 1, 1_000) > LIMIT
