import numpy as np
import pytest
from scipy.special import expit

from franchise import models
from franchise.models import beta
from franchise.models.beta import Presences, Process, draw_log_odds, masses
from franchise.models.classes import Classes, State
from franchise.models.hierarchy import Concentration
from franchise.pipeline.shards import Subtotal, even_cuts, grand_total
from tests.exactness import LIMIT, geweke, worst_error

WIDE, SIZES = Concentration(6.0, 2.0), np.array([[6], [1], [3]])


def test_the_public_draws_have_their_known_means():
    rng, new = np.random.default_rng(0), 3 * 2 / (2 + np.arange(6))
    draws = [models.indian_buffet(3, 2, 6, seed=rng) for _ in range(1_000)]
    found = [[z.shape[1], z[0].sum(), z[5].sum(), (z[2] & z[4]).sum()] for z in draws]
    assert worst_error(found, [new.sum(), 3, 3, 3 / (2 + 1)]) < LIMIT
    totals = [models.beta_process(3, 2, 6, seed=rng).sum() for _ in range(1_000)]
    assert worst_error(totals, 3 - 3 * 2 / (2 + 6)) < LIMIT
    draws = [models.hierarchical_indian_buffet(1, 3, 2, [3, 2], seed=rng) for _ in range(1_000)]
    found = [[b[1].sum(), (a[0] & b[1]).sum(), (a[0] & a[2]).sum()] for a, b in draws]
    assert worst_error(found, [3, 1, (3 + 1) / 2]) < LIMIT
    with pytest.raises(ValueError, match="mass"):
        models.indian_buffet(0, 1, 3)


def prior(rng):
    mass, concentration, alpha = rng.gamma(WIDE.shape, 1 / WIDE.rate, 3)
    process = Process(mass, concentration)
    log_odds = draw_log_odds(rng, *np.outer(process.shapes(4), np.ones(4)))
    return State(process, alpha, alpha * np.exp(0.5 * rng.standard_normal()), log_odds)


def simulate(rng, state, shards):
    has, lacks = (np.tile(x, (3, 1)) for x in masses(state.log_odds, state.alpha))
    on, cuts = rng.binomial(SIZES, expit(draw_log_odds(rng, has, lacks))), even_cuts(4, shards)
    sampler = Classes(cuts, on.sum(0), (SIZES - on).sum(0), WIDE, WIDE)
    return sampler, [Presences(on[:, cut], SIZES - on[:, cut]) for cut in cuts]


def measure(state):
    return [state.alpha, *state.process, expit(state.log_odds).mean(), expit(state.log_odds).var()]


@pytest.mark.parametrize(("shards", "power"), [(1, 1), (3, 1), (1, 4)])
def test_classes_pass_a_geweke_test_unless_the_data_counts_again(shards, power, monkeypatch):
    def step(rng, state):
        sampler, pieces = simulate(rng, state, shards)
        pieces = [Presences(power * on, off) for on, off in pieces]
        state = state._replace(proposal=state.alpha * np.exp(0.5 * rng.standard_normal()))
        found = (
            sampler.sweep(rng, x, None, sampler.share(state, i))[1] for i, x in enumerate(pieces)
        )
        return sampler.update(
            rng, state, grand_total(Subtotal(i, 1, x) for i, x in enumerate(found)), 1
        )

    monkeypatch.setattr(beta, "CONCENTRATION", WIDE)
    assert (geweke(prior, step, measure, 2_000 // power) < LIMIT) == (power == 1)
