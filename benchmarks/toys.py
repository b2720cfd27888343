"""Each job's model on a few rows drawn from its prior, with priors narrow enough to mix quickly.

A toy gives the true quantities, the model, its shards, and what finds those quantities in a state.
"""

import dataclasses
import functools

import numpy as np
from scipy import sparse, stats
from scipy.special import softmax

from franchise.models.draws import dirichlet
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows
from franchise.models.grammar import rules
from franchise.models.grammar.layout import Layout
from franchise.models.grammar.model import FREE, Forest, Refinement
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.hmm import dynamics, emissions
from franchise.models.hmm.model import Markov, cut_shards
from franchise.models.hmm.transitions import Sticky, Transitions
from franchise.models.images.model import Scene, Segments
from franchise.models.images.neighbors import Graph
from franchise.models.timeline import themes, tracks
from franchise.models.timeline.model import Timeline
from franchise.models.timeline.restaurant import decays
from franchise.models.topics.model import Topics
from franchise.pipeline.shards import even_cuts
from tests.models import test_beta
from tests.models.features import test_sampler as of_features
from tests.models.grammar import test_sampler as of_grammar
from tests.models.haplotypes import test_sampler as of_haplotypes
from tests.models.mixture import test_sampler as of_mixture
from tests.models.ramachandran import reference
from tests.models.ramachandran import test_sampler as of_angles
from tests.models.topics.states import tokens_of

WIDE, K = Concentration(6.0, 2.0), 3
GROUPS = np.repeat([0, 1], 3)


def concentrations(rng, size):
    return rng.gamma(WIDE.shape, 1 / WIDE.rate, size)


def pick(rng, chances):
    return (chances.cumsum(-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(-1)


def franchise_of(rng, groups):
    """α, γ, the stick weights and each row's dish."""
    alpha, gamma = concentrations(rng, 2)
    sticks = dirichlet(rng, np.full(K, gamma / K))
    return alpha, gamma, sticks, pick(rng, dirichlet(rng, [alpha * sticks] * 2)[groups])


def gaussians(rng, prior, size=K):
    return prior.given(np.zeros((size, *[len(prior.precision) + len(prior.scale)] * 2))).draw(rng)


def ramachandran(rng, shards, patch):
    dishes, levels = reference.prior_dishes(rng, K, of_angles.SCALE), of_angles.joint_prior(rng)

    def quantities(dishes, levels):
        weights = reference.triplet_weights(levels.weights, of_angles.ROWS)
        shape = np.log(np.linalg.det(dishes.covariance))
        return [
            levels.top.alpha,
            levels.top.gamma,
            weights[0] @ weights[7],
            weights[0] @ shape,
            *weights[0] @ np.cos(dishes.mean),
        ]

    angles = reference.simulate_angles(
        rng, dishes, reference.triplet_weights(levels.weights, of_angles.ROWS)
    )
    model, data = of_angles.cut_up(of_angles.ROWS._replace(angles=angles), shards, of_angles.JOINT)
    return quantities(dishes, levels), model, data, lambda s: quantities(s.dishes, s.hierarchy)


def topics(rng, shards, patch):
    (alpha, gamma, sticks, topic), eta = franchise_of(rng, GROUPS.repeat(2)), rng.gamma(6) / 12
    words = pick(rng, dirichlet(rng, np.full((K, 4), eta))[topic]).reshape(2, -1)
    counts = np.array([np.bincount(own, minlength=4) for own in words])
    model = Topics(
        np.linspace(0, 4, shards + 1, dtype=int), 12, K, WIDE, WIDE, Concentration(6.0, 12.0)
    )
    data = [tokens_of(counts[cut]) for cut in even_cuts(2, shards)]
    truth = [alpha, gamma, eta, sticks.max(), np.bincount(topic).max()]
    return (
        truth,
        model,
        data,
        lambda s: [s.alpha, s.gamma, s.eta, s.stick_weights.max(), model.sizes(s).max()],
    )


def haplotypes(rng, shards, patch):
    def quantities(s):
        weights = s.founders.weights
        return [
            *s.levels[2:],
            s.reach,
            s.misreading,
            weights[0] @ weights[1],
            s.founders.alleles[0] @ weights[0],
        ]

    state = of_haplotypes.prior(rng, 2)
    calls = of_haplotypes.genotypes(rng, state.founders)
    model = dataclasses.replace(of_haplotypes.sampler_of(2), seeds=calls.alleles)
    return quantities(state), model, of_haplotypes.split(calls, shards), quantities


def mixture(rng, shards, patch):
    (alpha, gamma, sticks, seats), prior = franchise_of(rng, GROUPS), Prior.usual(1, rng.gamma(1))
    dishes = gaussians(rng, prior)
    values = rng.normal(dishes.mean[seats], dishes.covariance[seats, 0] ** 0.5)

    def quantities(s):
        return [
            *s.levels[2:],
            s.levels.stick_weights.max(),
            s.prior.scale[0],
            s.counts.sum(0).max(),
        ]

    truth = [alpha, gamma, sticks.max(), prior.scale[0], np.bincount(seats).max()]
    return truth, *of_mixture.make(values, GROUPS, shards, Hierarchy(WIDE, WIDE)), quantities


def images(rng, shards, patch):
    pairs, pulls, prior = np.array([[0, 1], [1, 2]]), np.full(2, 0.5), Prior.usual(1)
    while True:  # the pulls, by rejection
        alpha, gamma, sticks, seats = franchise_of(rng, GROUPS)
        if rng.random() < np.exp(-0.5 * np.count_nonzero(np.diff(seats.reshape(2, 3)))):
            break
    dishes = gaussians(rng, prior)
    colors = np.float32(rng.normal(dishes.mean[seats], dishes.covariance[seats, 0] ** 0.5))
    scenes = [Scene(Rows.of(own), Graph.of(pairs, pulls, 3)) for own in np.split(colors, 2)]
    model = Segments(Hierarchy(WIDE, WIDE), prior, K, colors)
    data = [scenes[c] for c in even_cuts(2, shards)]
    truth = [alpha, gamma, sticks.max(), np.bincount(seats).max()]
    return (
        truth,
        model,
        data,
        lambda s: [*s.levels[2:], s.levels.stick_weights.max(), s.counts.sum(0).max()],
    )


def timeline(rng, shards, patch, documents):
    epochs = np.array([0, 0, 1, 1, 2, 2])
    decay = decays(1, 2.0)
    [gamma] = concentrations(rng, 1)
    labels = []
    for i, t in enumerate(epochs):
        pulls = np.bincount(labels, np.r_[1, decay, 0][t - epochs[:i]]) if i else []
        labels.append(pick(rng, np.append(pulls, gamma) / (sum(pulls) + gamma)))
    labels = np.array(labels)
    age, size = epochs - epochs[np.unique(labels, return_index=True)[1]][labels], labels.max() + 1
    dishes, law, values = (drift_topics if documents else drift_means)(rng, patch, age, labels)
    runs = [range(3)[cut] for cut in even_cuts(3, shards)]
    data = [
        {t: values[epochs == t] if documents else tracks.Block.of(values[epochs == t]) for t in run}
        for run in runs
    ]
    model = Timeline(dishes, np.bincount(epochs), runs, decay, WIDE, 6)
    truth = [gamma, size, *dishes.trace(law).values()]
    return (
        truth,
        model,
        data,
        lambda s: [s.gamma, len(s.paths.shape), *dishes.trace(s.law).values()],
    )


def drift_topics(rng, patch, age, labels):
    def estimate(self, rng, _, *more, own=themes.Themes.estimate):
        law = themes.Law(0.1, 3.0, 3.0)
        return law, own(self, rng, law, *more)[1]

    patch.setattr(themes, "VAGUE", WIDE)
    patch.setattr(themes.Themes, "estimate", estimate)
    law, size = themes.Law((0.01 / rng.gamma(1)) ** 0.5, *concentrations(rng, 2)), labels.max() + 1
    born = np.log(rng.gamma(law.tightness / 3, size=(size, 3)))
    steps = [born, *rng.normal(0, law.drift, (2, size, 3))]
    own = dirichlet(rng, law.fidelity * softmax(np.cumsum(steps, 0)[age, labels], 1))
    values = sparse.csr_array(rng.multinomial(5, own))
    return themes.Themes(np.full(3, 1 / 3), np.full(6, 5), values, 3.0), law, values


def drift_means(rng, patch, age, labels):
    dishes, size = tracks.Tracks(1), labels.max() + 1
    drift = np.array([[stats.invwishart.rvs(3, tracks.DRIFT_SCALE, random_state=rng) ** 0.5]])
    law = tracks.Law(Prior.usual(1, rng.gamma(1)), drift, rng.choice(tracks.PERSISTENCES))
    born = gaussians(rng, law.prior, size)
    steps = [born.mean]
    for t in range(2):
        steps.append(dishes.step(rng, law, steps[-1], np.full(size, t > 0)))
    values = rng.normal(np.cumsum(steps, 0)[age, labels], born.covariance[labels, 0] ** 0.5)
    return dishes, law, np.float32(values)


def hmm(rng, shards, patch, emit):
    """`emit` gives an emission, its values, one true quantity, and what finds that in dishes."""
    (alpha, gamma), path = concentrations(rng, 2), [-1]
    sticks = dirichlet(rng, np.full(K, gamma / K))
    levels = Transitions(np.empty((K + 1, K)), sticks, alpha, gamma, rng.random())
    weights = dirichlet(rng, levels.mass)
    for _ in range(8):
        path.append(pick(rng, weights[path[-1]]))
    path = np.array(path[1:])
    emission, values, own, find = emit(rng, patch, path)
    data, seam = cut_shards(steps := emissions.Steps(values, np.arange(8) == 0), shards)
    model = Markov(emission, Sticky(WIDE, WIDE), K, shards, seam, steps)
    truth = [*levels[2:], own, np.count_nonzero(np.diff(path) == 0)]
    return truth, model, data, lambda s: [*s.transitions[2:], find(s.dishes), s.counts.trace()]


def emit_symbols(rng, patch, path):
    [eta] = concentrations(rng, 1)
    values = pick(rng, dirichlet(rng, np.full((K, 3), eta / 3))[path])[:, None]
    emission = emissions.Categorical(np.full(3, 1 / 3), np.array([0, 3]), WIDE)
    return emission, values, eta, lambda dishes: dishes.prior


def emit_gaussians(rng, patch, path):
    drawn = gaussians(rng, Prior.usual(1, scale := rng.gamma(1)))
    values = np.float32(rng.normal(drawn.mean[path], drawn.covariance[path, 0] ** 0.5))
    return emissions.Gaussian(), values, scale, lambda dishes: dishes.prior.scale[0]


def emit_dynamics(rng, patch, path, noisy):
    prior = Prior(np.array([1.0, 4.0]), np.array([2.0]), 6.0)

    def start(_, rng, *more):
        return emissions.Dishes(prior, gaussians(rng, prior), np.ones(1))

    patch.setattr(dynamics, "NOISE_SHAPE", 4.0)
    patch.setattr(dynamics, "NOISE_SCALE", 1.0)
    patch.setattr(dynamics.Dynamics, "start", start)
    drawn, noise, hidden = gaussians(rng, prior), noisy / rng.gamma(4), [rng.normal()]
    for k in path[1:]:
        expected = [1, hidden[-1]] @ drawn.coefficients[k, :, 0]
        hidden.append(rng.normal(expected, drawn.covariance[k, 0, 0] ** 0.5))
    values = np.float32(rng.normal(hidden, noise**0.5))[:, None]
    values[5] = np.nan
    if noisy:
        return dynamics.Dynamics(noisy), values, noise, lambda dishes: dishes.noise[0]
    return dynamics.Dynamics(noisy), values, drawn.mean.max(), lambda d: d.drawn.mean.max()


def grammar(rng, shards, patch):
    """ROOT → A, A → B B | B, and B → one of two words."""
    layout = Layout.of([[1, 2, 0], [2, 3, 3], [2, 3, 0], [3, 0, 0], [3, 0, 0]], [1, 1, 2, 2])
    patch.setattr(rules, "VAGUE", WIDE)
    priors = of_grammar.prior(rng, layout)
    every = np.arange(layout.cells[-1])
    nodes = []
    edges = [0]
    weights = rules.weigh(rng, layout, priors, rules.Counts.of(every[:0])).astype(float)
    rule, parts = layout.parts(every)

    def grow(symbol, own):
        chances = weights * (layout.rules[rule, 0] == symbol) * (parts[:, 0] == own)
        cell = pick(rng, chances / chances.sum())
        children = [
            grow(*x) if x[0] else 0
            for x in zip(layout.rules[rule[cell], 1:], parts[cell, 1:], strict=True)
        ]
        nodes.append([rule[cell], *children, FREE])
        return len(nodes) - edges[-1]

    def quantities(priors):
        return [
            priors.gamma,
            priors.looseness,
            priors.closeness,
            *priors.alpha[2:],
            *priors.rule_weights[[1, 3]],
        ]

    for _ in range(6):
        grow(1, 0)
        edges.append(len(nodes))
    forest = Forest(np.array(edges), *np.array(nodes).T.copy())
    model = Refinement(layout.rules, 0 * layout.sizes, layout.sizes, WIDE)
    return (
        quantities(priors),
        model,
        [forest.part(cut) for cut in even_cuts(6, shards)],
        lambda s: quantities(s.priors),
    )


def features(rng, shards, patch):
    of_features.narrow(patch)
    model = of_features.sampler_of(True)
    state = of_features.prior(rng, model.start(rng))
    values, groups, _ = of_features.simulate(rng, state, True)
    data = [of_features.Shard(values[cut], groups[cut]) for cut in even_cuts(len(values), shards)]
    return of_features.measure(state), model, data, of_features.measure


def classes(rng, shards, patch):
    patch.setattr(test_beta.beta, "CONCENTRATION", test_beta.WIDE)
    state = test_beta.prior(rng)
    return test_beta.measure(state), *test_beta.simulate(rng, state, shards), test_beta.measure


EMITTERS = {
    "gaussian": emit_gaussians,
    "categorical": emit_symbols,
    "autoregressive": functools.partial(emit_dynamics, noisy=False),
    "state-space": functools.partial(emit_dynamics, noisy=True),
}
TOYS = {
    **{f"`{toy.__name__}`": toy for toy in (ramachandran, topics, haplotypes, mixture, images)},
    "`timeline`, tables": functools.partial(timeline, documents=False),
    "`timeline`, documents": functools.partial(timeline, documents=True),
    **{f"`hmm`, {kind}": functools.partial(hmm, emit=emit) for kind, emit in EMITTERS.items()},
    **{f"`{toy.__name__}`": toy for toy in (grammar, features, classes)},
}
