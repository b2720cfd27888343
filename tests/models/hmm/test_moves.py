"""Splits, merges and windows against the enumerated posterior of six steps in three slots."""

import functools
import itertools

import numpy as np
import pytest
from scipy import special

from franchise.models.discrete import conjugate as discrete
from franchise.models.hierarchy import Concentration
from franchise.models.hmm import families, splitting, windows
from franchise.models.hmm.counts import Counts
from franchise.models.hmm.dynamics import Dynamics
from franchise.models.hmm.emissions import Categorical, Gaussian, Run, Steps
from franchise.models.hmm.model import Markov
from franchise.models.hmm.series import Series
from franchise.models.hmm.transitions import Sticky, Transitions, draw_row_prior
from tests.exactness import LIMIT, canonical, frequency_error, partitions, walk, worst_error
from tests.models.hmm.shards import shards_of

K, ALPHA, GAMMA, RHO = 3, 2.0, 2.5, 0.3
STICKY = Sticky(Concentration(fixed=ALPHA), Concentration(fixed=GAMMA), RHO)
BEGINS = np.arange(6) % 5 == 0
ROUNDED = np.float32([[0, 1], [0, 0.5], [1.5, -1], [1, -1], [0, 1], [1.5, 0.5]])
SYMBOLS = np.array([[0, 3], [0, -1], [1, 4], [2, 4], [0, 3], [1, 4]])
SHARES, EDGES = np.array([0.5, 0.3, 0.2, 0.4, 0.6]), np.array([0, 3, 5])
# Each step has a number, and then a count.
COUNTS = np.float32([[0, 0], [0.2, 1], [0.9, 9], [1, np.nan], [0.4, 0], [0.1, 15]])
HISTOGRAM = discrete.Histogram.of_counts(COUNTS[:, 1:])
KINDS = {
    "gaussian": (Gaussian(), Steps(ROUNDED, BEGINS)),
    "autoregressive": (Dynamics(False), Steps(ROUNDED, BEGINS)),
    "categorical": (Categorical(SHARES, EDGES, Concentration(1, 1)), Steps(SYMBOLS, BEGINS)),
    "counts": (Counts(discrete.Prior.of([], HISTOGRAM), HISTOGRAM), Steps(COUNTS, BEGINS)),
}
PATHS = [path for path in partitions(6) if max(path) < K]
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def counts_of(path):
    cells = np.where(BEGINS, K, np.roll(path, 1)) * K + path
    return np.bincount(cells, minlength=(K + 1) * K).reshape(-1, K)


@functools.cache
def prior_of_paths():
    """A path's probability is a polynomial in the stick weights, so this quadrature is exact."""
    each, found = GAMMA / K, np.zeros(len(PATHS))
    rules = [zip(*special.roots_sh_jacobi(4, n * each - 1, each), strict=True) for n in (3, 2)]
    for (u, first), (v, second) in itertools.product(*rules):
        sticks = np.array([u, (1 - u) * v, (1 - u) * (1 - v)])
        state = Transitions(np.empty((K + 1, K)), sticks, ALPHA, GAMMA, RHO)
        found += first * second * np.exp([state.log_evidence(counts_of(p)) for p in PATHS])
    return found * [special.perm(K, max(path) + 1) for path in PATHS]


@functools.cache
def setting(kind):
    """The first dishes, the values as kernels take them, and each path's totals."""
    (emission, steps), rng = KINDS[kind], np.random.default_rng(0)
    dishes = emission.start(rng, steps, K)
    run = Run(steps, emission.first_hidden(steps), np.zeros(6, int), [], slice(None))
    values = np.array(emission.complete(rng, dishes, run)[0], order="C")
    return dishes, values, np.array([emission.tally(dishes, values, np.array(p)) for p in PATHS])


def hyperparameters(kind):
    """A grid of the dishes' priors, with its weights. Each learned number is Gamma(1, 1)."""
    prior, grid = setting(kind)[0].prior, np.geomspace(1e-3, 20, 16)
    if kind == "gaussian":
        scales = map(np.array, itertools.product(grid, grid))
        return [(prior._replace(scale=x), np.prod(x * np.exp(-x))) for x in scales]
    if kind == "counts":  # η and r are held, and have a Geweke test of their own
        return [((prior[0]._replace(scale=x[None]), *prior[1:]), x * np.exp(-x)) for x in grid]
    return [(x, x * np.exp(-x)) for x in grid] if kind == "categorical" else [(prior, 1)]


@functools.cache
def posterior(kind, learned=True):
    (dishes, _, totals), found = setting(kind), 0
    for prior, weight in hyperparameters(kind) if learned else [(dishes.prior, 1)]:
        logs = KINDS[kind][0].log_evidence(dishes._replace(prior=prior), np.concatenate(totals))
        found += weight * np.exp(logs.reshape(-1, K).sum(1))
    return found * prior_of_paths()


def features(counts):
    """What a path's counts say of it, whatever its labels."""
    sizes = counts.sum(0)
    return [*np.eye(K)[np.count_nonzero(sizes) - 1], counts.trace(), counts[K] @ sizes]


def error_of_counts(kind, counts, learned=True):
    exact = np.average([features(counts_of(p)) for p in PATHS], 0, posterior(kind, learned))
    return worst_error(list(map(features, counts)), exact)


def kernel_error(kind, move, steps, learned):
    (dishes, values, totals), rng = setting(kind), np.random.default_rng(0)
    family, prior, paths = KINDS[kind][0].family(dishes), STICKY.start(K).prior, []
    path, flat = np.zeros(6, np.int64), np.array(totals[0].reshape(K, -1), float)
    series = Series(values, BEGINS.copy(), path, counts_of(path), flat)
    for _ in range(steps):
        prior = move(rng, family, prior, series)
        paths.append(canonical(path.tolist()))
    assert np.array_equal(series.counts, counts_of(path))
    whole = frequency_error(list(map(PATHS.index, paths)), posterior(kind, learned))
    return max(whole, error_of_counts(kind, map(counts_of, paths), learned))


def by_splits(rng, family, prior, series):
    prior = draw_row_prior(rng, prior, series.counts, STICKY.hyperpriors)
    return splitting.split_or_merge(rng, family, prior, series, 10)


def by_windows(rng, family, prior, series):
    return windows.sweep(rng, family, prior, STICKY.hyperpriors, series, 3)


def model_error(kind, shards, sweeps, effort=0):
    emission, steps = KINDS[kind]
    pieces, seam = shards_of(steps, shards)
    chain = walk(Markov(emission, STICKY, K, shards, seam, steps, effort), pieces, sweeps)
    return error_of_counts(kind, [state.counts for state, _ in chain])


def forget_the_proposal(monkeypatch):
    def wrong(*arguments, right=splitting.divide):
        return right(*arguments)._replace(log_proposed=0.0, log_current=0.0)

    monkeypatch.setattr(splitting, "divide", wrong)
    monkeypatch.setattr(splitting, "split_or_merge", splitting.split_or_merge.py_func)


@pytest.mark.slow_except("4000-gaussian")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", [4_000, slow(60_000)])
def test_splits_and_merges_alone_give_the_posterior(kind, steps):
    assert kernel_error(kind, by_splits, steps, learned=False) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps", [4_000, slow(60_000)])
def test_windows_alone_give_the_posterior(kind, steps):
    assert kernel_error(kind, by_windows, steps, learned=True) < LIMIT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "shards", "sweeps", "effort"),
    [
        ("categorical", 1, 1_000, 0),
        ("categorical", 2, 1_500, 0),
        ("gaussian", 1, 700, 1e3),
        slow("counts", 2, 700, 0),
        slow("counts", 1, 5_000, 1e3),
        slow("counts", 3, 10_000, 0),
        slow("categorical", 3, 15_000, 0),
        slow("gaussian", 2, 10_000, 0),
        slow("autoregressive", 2, 10_000, 0),
        slow("autoregressive", 1, 5_000, 1e3),
    ],
)
def test_whole_rounds_give_the_posterior_on_any_shards(kind, shards, sweeps, effort, monkeypatch):
    monkeypatch.setattr(discrete.Prior, "updated", lambda self, *_: self)
    assert model_error(kind, shards, sweeps, effort) < LIMIT


def test_a_split_that_forgets_its_proposal_fails_on_one_shard_and_several(monkeypatch):
    forget_the_proposal(monkeypatch)
    assert kernel_error("gaussian", by_splits, 400, learned=False) > LIMIT
    assert model_error("categorical", 2, 1_500) > LIMIT


@pytest.mark.slow
def test_windows_that_are_always_accepted_fail(monkeypatch):
    for name in ("sweep", "_draw_windows"):
        monkeypatch.setattr(windows, name, getattr(windows, name).py_func)
    monkeypatch.setattr(windows, "_excess", lambda *_: 1.0)
    assert kernel_error("categorical", by_windows, 2_000, learned=True) > LIMIT


@pytest.mark.parametrize("kind", KINDS)
def test_the_compiled_evidence_is_numpys(kind):
    (dishes, _, totals), emission = setting(kind), KINDS[kind][0]
    own = np.array(totals[-1].reshape(K, -1), float)
    found = [families.log_evidence(emission.family(dishes), total) for total in own]
    if kind == "counts":  # whose bases the kernels leave out
        found += own[:, -2] / 5 * HISTOGRAM.log_bases(dishes.prior[2])
    assert found == pytest.approx(emission.log_evidence(dishes, totals[-1]))
