from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import gammaln

from franchise.models.gaussian.conjugate import MEAN_PRECISION, Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.hierarchy import Concentration
from franchise.models.timeline import themes, tracks, words
from franchise.models.timeline.lives import Lives, Paths
from franchise.models.timeline.model import Timeline
from franchise.models.timeline.restaurant import Candidates, decays
from franchise.models.timeline.walks import draw_walks
from tests.exactness import LIMIT, canonical, frequency_error, geweke, partitions, walk, worst_error

EPOCHS, GAMMA = np.array([0, 1, 1, 3]), 0.8
VALUES = np.float32([[6.0], [4.6], [3.6], [2.5]])
COUNTS = np.array([[2, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 2]])
PRIOR, PARTITIONS = Prior.usual(1, 0.5), partitions(4)


@dataclass(frozen=True)
class KnownTracks(tracks.Tracks):
    def learn(self, *_):
        return tracks.Law(PRIOR, np.array([[self.drift]]), 0.6)


class KnownThemes(themes.Themes):
    def learn(self, *_):
        return themes.Law(self.drift, 3.0, 4.0)


def steps_covariance(times, drift, persistence):
    lags = np.arange(times.max() - times.min())
    taken = lags < (times - times.min())[:, None]
    return drift**2 * taken @ persistence ** np.abs(lags - lags[:, None]) @ taken.T


def track_evidence(rows, drift):
    variances = stats.invgamma.ppf((np.arange(2000) + 0.5) / 2000, 1.5, scale=0.25)[:, None, None]
    total = variances * (np.eye(len(rows)) + 1 / MEAN_PRECISION)
    total += steps_covariance(EPOCHS[rows], drift, 0.6)
    misfit = np.linalg.inv(total) @ VALUES[rows, 0] @ VALUES[rows, 0]
    return np.mean(np.exp(-misfit / 2) / np.sqrt(np.linalg.det(2 * np.pi * total)))


def theme_evidence(rows, drift):
    rng = np.random.default_rng(0)
    steps = rng.normal(0, drift, (4, 100_000, 3))
    steps[0] = np.log(rng.gamma(1, size=(100_000, 3)))
    weights = np.exp(steps.cumsum(0))[EPOCHS[rows] - EPOCHS[rows].min()]
    mass = 4 * weights / weights.sum(2, keepdims=True)
    return np.exp((gammaln(mass + COUNTS[rows, None]) - gammaln(mass)).sum((0, 2))).mean()


def restaurant(labels, decay):
    """The customers come in one by one."""
    chance = 1.0
    for i, label in enumerate(labels):
        pulls = np.r_[1, decay, np.zeros(4)][EPOCHS[i] - EPOCHS[:i]]
        own = pulls @ (np.array(labels[:i]) == label) if label in labels[:i] else GAMMA
        chance *= own / (pulls.sum() + GAMMA)
    return chance


def posterior(evidence, decay):
    known = {}
    for labels in PARTITIONS:
        clusters = [tuple(np.flatnonzero(np.equal(labels, k))) for k in set(labels)]
        known |= {rows: evidence(np.array(rows)) for rows in clusters if rows not in known}
        yield restaurant(labels, decay) * np.prod([known[rows] for rows in clusters])


def sampled(dishes, block, decay, runs, sweeps):
    spans = [range(run[0], run[-1] + 1) for run in runs]
    model = Timeline(dishes, np.bincount(EPOCHS), spans, decay, Concentration(fixed=GAMMA), 4)
    shards = [{t: block(t == EPOCHS) for t in run} for run in runs]
    for state, seats in walk(model, shards, sweeps):
        own = [state.tables.cluster[state.tables.epoch == t][s[t]] for s in seats for t in s]
        yield PARTITIONS.index(canonical(np.concatenate(own)))


def sampled_tracks(drift, decay, runs=([0, 1, 3],), sweeps=1_200):
    return list(
        sampled(
            KnownTracks(1, drift), lambda rows: tracks.Block.of(VALUES[rows]), decay, runs, sweeps
        )
    )


@pytest.mark.slow
@pytest.mark.parametrize("window", [4, 0])
def test_the_limits_are_one_mixture_and_independent_ones(window):
    def dirichlet_process(labels):
        labels = np.array(labels)
        if not window and any(len(set(EPOCHS[labels == k])) > 1 for k in labels):
            return 0
        evidence = PRIOR.log_evidence(moments_of(VALUES, labels, labels.max() + 1))
        return np.exp(np.sum(evidence + np.log(GAMMA) + gammaln(np.bincount(labels))))

    seen = sampled_tracks(0.0, decays(window, np.inf), ([0], [1, 3]))
    assert frequency_error(seen, list(map(dirichlet_process, PARTITIONS))) < LIMIT


def test_tracks_have_their_enumerated_posterior_but_not_if_later_epochs_are_ignored(monkeypatch):
    exact = list(posterior(lambda rows: track_evidence(rows, 1.0), decay := decays(2, 1.5)))
    assert frequency_error(sampled_tracks(1.0, decay, ([0], [1, 3])), exact) < LIMIT

    def heedless(*arguments, at=Candidates.at):
        found = at(*arguments)
        return found._replace(later=1e-9 * found.later)

    monkeypatch.setattr(Candidates, "at", heedless)
    assert frequency_error(sampled_tracks(1.0, decay, sweeps=300), exact) > LIMIT


@pytest.mark.slow
def test_topics_have_their_enumerated_posterior():
    counts, decay = sparse.csr_array(COUNTS), decays(2, 1.5)
    dishes = KnownThemes(np.full(3, 1 / 3), COUNTS.sum(1), counts, 4.0, 0.7)
    seen = list(sampled(dishes, lambda rows: counts[rows], decay, ([0, 1], [3]), 1_000))
    exact = list(posterior(lambda rows: theme_evidence(rows, 0.7), decay))
    assert frequency_error(seen, exact) < LIMIT


def test_walks_are_drawn_from_the_gaussian_posterior():
    sizes, means, draws = np.array([2.0, 0, 1, 3]), np.array([1.0, 0, 2, 4]), 20_000
    prior, seen = 2 + steps_covariance(np.arange(4), 0.7, 0.8), sizes > 0
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(sizes))
    noise = np.random.default_rng(0).normal(size=(4, draws))
    sums, variance = np.tile((sizes * means)[:, None], draws), np.full((1, draws), 0.49)
    found, evidence = draw_walks(np.array([0, 4]), sizes, sums, variance, 0.8, 0.5, noise)
    found = found.T - covariance @ (sizes * means)
    assert worst_error(found, 0) < LIMIT
    assert worst_error(found[:, :, None] * found[:, None], covariance) < LIMIT
    total = prior[seen][:, seen] + np.diag(1 / sizes[seen])
    exact = stats.multivariate_normal.logpdf(means[seen], cov=total)
    assert evidence / draws == pytest.approx(exact + np.log(2 * np.pi / sizes[seen]).sum() / 2)


def test_a_topics_path_passes_a_geweke_test():
    mass = np.array([0.3, 2, 5])

    def prior(rng):
        return np.cumsum([np.log(rng.gamma(mass)), *rng.normal(0, 0.6, (3, 3))], 0).astype("f4")

    def step(rng, x):
        shares = np.exp(x, dtype=float) / np.exp(x, dtype=float).sum(1, keepdims=True)
        return words.draw_path(rng, x, rng.multinomial([6, 0, 3, 9], shares), mass, 0.6)

    assert geweke(prior, step, lambda x: [*x[0], *np.diff(x, axis=0).ravel() ** 2], 4_000) < LIMIT


def test_the_law_of_tracks_passes_a_geweke_test():
    dishes, lives = tracks.Tracks(2), Lives.between(np.array([0, 1]), np.array([3, 1]))

    def prior(rng):
        drift = stats.invwishart.rvs(4, tracks.DRIFT_SCALE * np.eye(2), random_state=rng)
        base = Prior.usual(2)._replace(scale=rng.gamma(1, size=2))
        return tracks.Law(base, np.linalg.cholesky(drift).T, rng.choice(tracks.PERSISTENCES))

    def step(rng, law):
        shape, steps = law.prior.given(np.zeros((2, 3, 3))).draw(rng).covariance, [np.zeros((1, 2))]
        for t in range(3):
            steps.append(dishes.step(rng, law, steps[-1], np.array([t > 0])))
        position = np.concatenate([*np.cumsum(steps, 0), steps[0]])
        return dishes.learn(rng, law, Paths(lives, position, shape), None, True)

    def measure(law):
        return [
            law.persistence,
            *np.log(law.prior.scale),
            *np.log(np.square(law.drift_root).sum(0)),
        ]

    assert geweke(prior, step, measure, 2_500) < LIMIT
