import itertools

import numpy as np
import pytest
from scipy import stats

from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.hierarchy import Concentration
from franchise.models.hmm import predictive, transitions
from franchise.models.hmm.dynamics import Dynamics
from franchise.models.hmm.emissions import Dishes, Gaussian, Steps
from franchise.models.hmm.model import Markov
from franchise.models.hmm.predictive import Machine
from franchise.models.hmm.transitions import Sticky, Transitions
from tests.exactness import LIMIT, geweke, walk, worst_error
from tests.models.hmm.shards import shards_of

VALUES = np.float32([[0, 1], [1, np.nan], [0.5, -1], [np.nan, np.nan], [1, 0], [-1, 0.3], [0, 1]])
BEGINS = np.arange(7) % 5 == 0
WEIGHTS, NOISE = np.array([[0.8, 0.2], [0.4, 0.6], [0.3, 0.7]]), np.array([0.3, 0.5])
COEFFICIENTS = np.array([[[0.5, 0], [0.8, 0.3], [-0.2, 0.4]], [[-0.3, 0.4], [0, -0.6], [0.5, 0.1]]])
COVARIANCE = np.array([[[0.5, 0.2], [0.2, 0.4]], [[1, -0.3], [-0.3, 0.7]]])
PATHS = np.array(list(itertools.product([0, 1], repeat=7)))


def joint(path, kind, values=VALUES):
    """p(path, values). Given the path, all the values are one Gaussian."""
    links, mean, covariance = np.eye(14), np.zeros(14), np.eye(14)
    for t, k in enumerate(path):
        now = slice(2 * t, 2 * t + 2)
        if kind == "gaussian" or not BEGINS[t]:
            mean[now], covariance[now, now] = COEFFICIENTS[k, 0], COVARIANCE[k]
        if kind != "gaussian" and not BEGINS[t]:
            links[now, 2 * t - 2 : 2 * t] = -COEFFICIENTS[k, 1:].T
    reach, seen = np.linalg.inv(links), ~np.isnan(values.ravel())
    total = reach @ covariance @ reach.T + np.diag(np.tile(NOISE, 7)) * (kind == "state-space")
    density = stats.multivariate_normal.pdf(
        values.ravel()[seen], (reach @ mean)[seen], total[seen][:, seen]
    )
    return density * WEIGHTS[np.where(BEGINS, 2, np.roll(path, 1)), path].prod()


def counts_of(path):
    return np.bincount(np.where(BEGINS, 2, np.roll(path, 1)) * 2 + path, minlength=6)


def dishes_of(kind):
    return Gaussians(COEFFICIENTS[:, : 1 if kind == "gaussian" else 3], COVARIANCE)


@pytest.mark.slow_except("gaussian-3")
@pytest.mark.parametrize(
    ("kind", "shards"),
    [("gaussian", 1), ("gaussian", 3), ("autoregressive", 2), ("state-space", 3)],
)
def test_paths_have_their_enumerated_posterior_across_seams(kind, shards, monkeypatch):
    emission = Gaussian() if kind == "gaussian" else Dynamics(kind == "state-space")
    dishes = Dishes(
        Prior(np.ones(1 if kind == "gaussian" else 3), NOISE, 4), dishes_of(kind), NOISE
    )
    for method in ("start", "update"):
        monkeypatch.setattr(type(emission), method, lambda *_: dishes)
        monkeypatch.setattr(Sticky, method, lambda *_: Transitions(WEIGHTS, np.ones(2), 1, 1, 0))
    monkeypatch.setattr(Markov, "_next_moves", lambda *_: None)
    pieces, seam = shards_of(Steps(VALUES, BEGINS), shards)
    chain = walk(
        Markov(emission, Sticky(None, None), 2, shards, seam, pieces[0].steps), pieces, 1_500
    )
    exact = np.average(list(map(counts_of, PATHS)), 0, [joint(path, kind) for path in PATHS])
    assert worst_error([state.counts.ravel() for state, _ in chain], exact) < LIMIT


@pytest.mark.parametrize("kind", ["gaussian", "autoregressive", "noiseless"])
def test_likelihoods_and_state_probabilities_are_the_enumerated_ones(kind, monkeypatch):
    monkeypatch.setattr(predictive, "CHUNK", 3)
    values = VALUES if kind == "gaussian" else np.nan_to_num(VALUES)
    draw = {"initial": WEIGHTS[2], "transition": WEIGHTS[:2].ravel(), **dishes_of(kind)._asdict()}
    machine = Machine(draw | ({"noise": np.zeros(2)} if kind == "noiseless" else {}))
    exact, steps = [joint(path, kind, values) for path in PATHS], Steps(values, BEGINS)
    assert machine.log_densities(steps).sum() == pytest.approx(np.log(sum(exact)), rel=1e-5)
    found = np.concatenate([chances for _, chances in machine.posteriors(steps)][::-1])
    assert found[:, 1] == pytest.approx(np.average(PATHS, 0, exact), abs=1e-5)


def hierarchy_error(steps):
    sticky = Sticky(Concentration(6, 1), Concentration(6, 2))

    def prior(rng):
        gamma = rng.gamma(6) / 2
        sticks = dirichlet(rng, np.full(3, gamma / 3))
        state = Transitions(np.empty((4, 3)), sticks, rng.gamma(6), gamma, rng.random())
        return state._replace(weights=dirichlet(rng, state.mass))

    def step(rng, state):
        rows = state.weights / state.weights.sum(1, keepdims=True)
        return sticky.update(rng, state, rng.multinomial([9, 5, 2, 2], rows))

    def measure(state):
        return [*state[2:], *state.stick_weights, state.weights.trace(), state.weights[3].max()]

    return geweke(prior, step, measure, steps)


def test_the_hierarchy_passes_a_geweke_test_but_not_without_overrides(monkeypatch):
    assert hierarchy_error(3_000) < LIMIT
    monkeypatch.setattr(transitions, "draw_row_prior", transitions.draw_row_prior.py_func)
    monkeypatch.setattr(transitions, "_overrides", lambda *_: 0)
    assert hierarchy_error(500) > LIMIT


def test_a_merges_gain_is_the_change_in_the_evidence():
    counts = np.random.default_rng(0).integers(9, size=(5, 4))
    state = Transitions(np.empty((5, 4)), np.array([0.1, 0.2, 0.3, 0.4]), 3.0, 1.0, 0.4)
    join = np.eye(5)[[0, 1, 2, 1, 4]]
    after = state._replace(stick_weights=state.stick_weights @ join[:4, :4] + 1e-300)
    gain = after.log_evidence(join.T @ counts @ join[:4, :4]) - state.log_evidence(counts)
    assert state.merge_gains(counts, 1, np.array([2, 3]))[1] == pytest.approx(gain)
