"""Each job's model on a few rows drawn from its prior.

The concentrations' prior has the shape of the defaults, and a rate in the middle of theirs.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.special import expit, log_expit, logsumexp, softmax

from franchise.models.draws import dirichlet, log_gamma
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows
from franchise.models.grammar import rules
from franchise.models.grammar.layout import Layout
from franchise.models.grammar.model import FREE, Forest, Refinement
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.hmm import dynamics, emissions
from franchise.models.hmm.model import Markov
from franchise.models.hmm.transitions import Sticky, Transitions
from franchise.models.images import model as segments
from franchise.models.images.model import Scene, Segments
from franchise.models.images.neighbors import Graph
from franchise.models.images.words import Vocabularies
from franchise.models.mixture.model import Mixture
from franchise.models.ramachandran import torus
from franchise.models.timeline import themes, tracks
from franchise.models.timeline.model import Timeline
from franchise.models.timeline.restaurant import decays
from franchise.models.topics.model import Topics
from franchise.pipeline.shards import even_cuts
from tests.models import test_beta
from tests.models.features import test_sampler as of_features
from tests.models.grammar import test_sampler as of_grammar
from tests.models.haplotypes import test_sampler as of_haplotypes
from tests.models.hmm.shards import shards_of
from tests.models.mixture import test_sampler as of_mixture
from tests.models.ramachandran import reference
from tests.models.ramachandran import test_sampler as of_angles
from tests.models.topics.states import tokens_of

WIDE, K = Concentration(1.0, 0.1), 3
GROUPS, STEPS = np.repeat([0, 1], 6), 24


class Toy(NamedTuple):
    truth: list[float]  # the last depends on the data, and is worked out here in plain NumPy
    model: Any
    shards: list[Any]
    quantities: Callable  # finds the same in the shared state and the shards' states
    plant_bug: Callable  # in the likelihood


def altering(owner, name, change):
    """A bug that passes a function's result through `change`."""

    def plant(patch):
        right = getattr(owner, name)
        patch.setattr(owner, name, lambda *arguments: change(right(*arguments)))

    return plant


def forgetting(owner, name, place):
    """A bug that gives a function zeros for one of its arguments."""

    def plant(patch):
        right = getattr(owner, name)
        patch.setattr(owner, name, lambda *x: right(*x[:place], 0 * x[place], *x[place + 1 :]))

    return plant


def of_shared(state, quantities, model, shards, bug):
    """A toy whose truth is a shared state."""
    return Toy(quantities(state), model, shards, lambda shared, _: quantities(shared), bug)


def normal_fits(values, means, variances):
    """(row, dish) log densities of one column."""
    return stats.norm.logpdf(values, means, np.ravel(variances) ** 0.5)


def mixture_fit(values, dishes, weights):
    return logsumexp(normal_fits(values, dishes.mean.T, dishes.covariance), 1, weights).sum()


def likeness(labels, features):
    """How much nearer than others the rows of one cluster are."""
    distances = np.square(features[:, None] - features).sum(2)
    together = labels[:, None] == labels
    return ((distances.mean() - distances) * together / together.sum(1)).sum().round(4)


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
    patch.setattr(of_angles, "PRIOR", WIDE)
    dishes, levels = reference.prior_dishes(rng, K, of_angles.SCALE), of_angles.joint_prior(rng)
    rows = of_angles.ROWS
    angles = reference.simulate_angles(rng, dishes, reference.triplet_weights(levels.weights, rows))

    def quantities(dishes, levels):
        weights = reference.triplet_weights(levels.weights, rows)
        shape = np.log(np.linalg.det(dishes.covariance))
        fit = np.log((weights * reference.wrapped_density(angles, dishes)).sum(1) + 1e-300).sum()
        own = weights[0] @ weights[7], weights[0] @ shape, *weights[0] @ np.cos(dishes.mean)
        return [levels.top.alpha, levels.top.gamma, *own, fit]

    sampler = dataclasses.replace(of_angles.JOINT, alpha=WIDE, gamma=WIDE)
    return Toy(
        quantities(dishes, levels),
        *of_angles.cut_up(rows._replace(angles=angles), shards, sampler),
        lambda s, _: quantities(s.dishes, s.hierarchy),
        forgetting(torus, "draw_dishes", 2),
    )


def topics(rng, shards, patch):
    (alpha, gamma, sticks, topic), eta = franchise_of(rng, GROUPS.repeat(2)), rng.gamma(6) / 12
    words = pick(rng, dirichlet(rng, np.full((K, 4), eta))[topic]).reshape(2, -1)
    counts = np.array([np.bincount(own, minlength=4) for own in words])
    model = Topics(
        np.linspace(0, 4, shards + 1, dtype=int), 12, K, WIDE, WIDE, Concentration(6.0, 12.0)
    )
    data = [tokens_of(counts[cut]) for cut in even_cuts(2, shards)]
    seated = np.zeros((K, 4))
    np.add.at(seated, (topic, words.ravel()), 1)

    def quantities(alpha, gamma, eta, sticks, seated):
        fit = (seated * np.log((seated + 0.5) / (seated.sum(1, keepdims=True) + 2))).sum()
        return [alpha, gamma, eta, sticks.max(), seated.sum(1).max(), fit]

    def found(s, _):
        seated = model.describe(s)["counts"].toarray().astype(float)
        return quantities(s.alpha, s.gamma, s.eta, s.stick_weights, seated)

    bug = altering(Topics, "share", lambda view: view._replace(eta=1e6))
    return Toy(quantities(alpha, gamma, eta, sticks, seated), model, data, found, bug)


def haplotypes(rng, shards, patch):
    def quantities(s):
        alleles, mismatch, weights, _ = s.founders
        frequency = (np.abs(alleles - mismatch) @ weights.T).T[calls.population, :, None]
        fit = np.log(np.where(calls.alleles == 1, frequency, 1 - frequency))[calls.alleles >= 0]
        own = weights[0] @ weights[1], alleles[0] @ weights[0], fit.sum()
        return [*s.levels[2:], s.reach, s.misreading, *own]

    patch.setattr(of_haplotypes, "WIDE", WIDE)
    state = of_haplotypes.prior(rng, 2)
    calls = of_haplotypes.genotypes(rng, state.founders)
    model = dataclasses.replace(of_haplotypes.sampler_of(2), seeds=calls.alleles)
    bug = forgetting(of_haplotypes.model, "draw_alleles", 1)
    return of_shared(state, quantities, model, of_haplotypes.split(calls, shards), bug)


def mixture(rng, shards, patch):
    (alpha, gamma, sticks, seats), prior = franchise_of(rng, GROUPS), Prior.usual(1, rng.gamma(1))
    dishes = gaussians(rng, prior)
    values = rng.normal(dishes.mean[seats], dishes.covariance[seats, 0] ** 0.5)

    def quantities(alpha, gamma, sticks, prior, sizes, dishes, slots):
        fit = mixture_fit(values, dishes, sticks[slots])
        return [alpha, gamma, sticks.max(), prior.scale[0], sizes.max(), fit]

    def found(s, _):
        _, sticks, alpha, gamma = s.levels
        return quantities(alpha, gamma, sticks, s.prior, s.counts.sum(0), s.menu, s.menu.slots)

    def plant_bug(patch):
        right = Mixture.sweep

        def sweep(self, rng, shard, *rest):
            return right(self, rng, shard._replace(rows=Rows.of(0 * shard.rows.values)), *rest)

        patch.setattr(Mixture, "sweep", sweep)

    truth = quantities(alpha, gamma, sticks, prior, np.bincount(seats), dishes, np.arange(K))
    sampler = of_mixture.make(values, GROUPS, shards, Hierarchy(WIDE, WIDE))
    return Toy(truth, *sampler, found, plant_bug)


def images(rng, shards, patch):
    pairs, prior = np.arange(5)[:, None] + [0, 1], Prior.usual(1)
    while True:  # the pulls, by rejection
        alpha, gamma, sticks, seats = franchise_of(rng, GROUPS)
        if rng.random() < np.exp(-0.5 * np.count_nonzero(np.diff(seats.reshape(2, -1)))):
            break
    dishes = gaussians(rng, prior)
    colors = np.float32(rng.normal(dishes.mean[seats], dishes.covariance[seats, 0] ** 0.5))
    graph, no_words = Graph.of(pairs, np.full(5, 0.5), 6), sparse.csr_array((6, 0))
    scenes = [Scene(Rows.of(x), graph, no_words) for x in np.split(colors, 2)]

    def quantities(levels, dishes, seats):
        alpha, gamma, sticks = levels
        fits = mixture_fit(colors, dishes, sticks), likeness(seats, colors)
        return [alpha, gamma, sticks.max(), np.bincount(seats).max(), *fits]

    return Toy(
        quantities((alpha, gamma, sticks), dishes, seats),
        Segments(
            Hierarchy(WIDE, WIDE), prior, K, colors, sparse.csr_array((12, 0)), Vocabularies()
        ),
        [scenes[cut] for cut in even_cuts(2, shards)],
        lambda s, own: quantities((*s.levels[2:], s.levels[1]), s.dishes, np.ravel(np.vstack(own))),
        altering(segments, "log_densities", np.zeros_like),
    )


def timeline(rng, shards, patch, documents):
    epochs, decay, labels = np.arange(3).repeat(3), decays(1, 2.0), []
    gamma = rng.gamma(1)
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
    features = values.toarray() if documents else values

    def quantities(s, seats):
        own = [s.tables.cluster[s.tables.epoch == t][x[t]] for x in seats for t in sorted(x)]
        fit = likeness(np.concatenate(own), features)
        return [s.gamma, len(s.paths.shape), *dishes.trace(s.law).values(), fit]

    def plant_bug(patch):
        for name in ("weigh", "weigh_new"):
            altering(type(dishes), name, np.zeros_like)(patch)

    model = Timeline(dishes, np.bincount(epochs), runs, decay, Concentration(1.0, 1.0), len(epochs))
    truth = [gamma, size, *dishes.trace(law).values(), likeness(labels, features)]
    return Toy(truth, model, data, quantities, plant_bug)


def drift_topics(rng, patch, age, labels):
    def estimate(self, rng, _, *more, own=themes.Themes.estimate):
        law = themes.Law(0.1, 3.0, 3.0)
        return law, own(self, rng, law, *more)[1]

    patch.setattr(themes, "VAGUE", WIDE)
    patch.setattr(themes.Themes, "estimate", estimate)
    law, size = themes.Law((0.01 / rng.gamma(1)) ** 0.5, *concentrations(rng, 2)), labels.max() + 1
    born = log_gamma(rng, np.full((size, 8), law.tightness / 8))
    steps = [born, *rng.normal(0, law.drift, (2, size, 8))]
    own = dirichlet(rng, law.fidelity * softmax(np.cumsum(steps, 0)[age, labels], 1))
    values = sparse.csr_array(rng.multinomial(20, own))
    return themes.Themes(np.full(8, 1 / 8), np.full(len(age), 20), values, 3.0), law, values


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
    """`emit` gives an emission, its values, the true dishes, and what examines any dishes."""
    (alpha, gamma), path = concentrations(rng, 2), [-1]
    sticks = dirichlet(rng, np.full(K, gamma / K))
    levels = Transitions(np.empty((K + 1, K)), sticks, alpha, gamma, rng.random())
    weights = dirichlet(rng, levels.mass)
    for _ in range(STEPS):
        path.append(pick(rng, weights[path[-1]]))
    path = np.array(path[1:])
    emission, values, dishes, examine = emit(rng, patch, path)

    def quantities(levels, dishes, stays):
        (own, fits), chances, total = examine(dishes), levels.weights[-1], 0.0
        for row in np.nan_to_num(fits):  # the forward algorithm
            joint = row + np.log(chances + 1e-300)
            total, chances = total + logsumexp(joint), softmax(joint) @ levels.weights[:-1]
        return [*levels[2:5], own, stays, total]

    data, seam = shards_of(steps := emissions.Steps(values, np.arange(STEPS) == 0), shards)
    return Toy(
        quantities(levels._replace(weights=weights), dishes, np.sum(np.diff(path) == 0)),
        Markov(emission, Sticky(WIDE, WIDE), K, shards, seam, steps, effort=1e3 * (shards == 1)),
        data,
        lambda s, _: quantities(s.transitions, s.dishes, s.counts.trace()),
        altering(type(emission), "tally" if emit is emit_symbols else "weigh", np.zeros_like),
    )


def emit_symbols(rng, patch, path):
    """Under the usual prior of η, the states would seldom differ enough to tell."""
    eta = rng.gamma((prior := Concentration(4.0, 4.0)).shape, 1 / prior.rate)
    chances = dirichlet(rng, np.full((K, 3), eta / 3))
    values, dishes = pick(rng, chances[path]), emissions.Dishes(eta, np.log(chances.T))
    emission = emissions.Categorical(np.full(3, 1 / 3), np.array([0, 3]), prior)
    return emission, values[:, None], dishes, lambda d: (d.prior, d.drawn[values])


def emit_gaussians(rng, patch, path):
    drawn = gaussians(rng, prior := Prior.usual(1, rng.gamma(1)))
    values = np.float32(rng.normal(drawn.mean[path], drawn.covariance[path, 0] ** 0.5))

    def examine(d):
        return d.prior.scale[0], normal_fits(values, d.drawn.mean.T, d.drawn.covariance)

    return emissions.Gaussian(), values, emissions.Dishes(prior, drawn), examine


def emit_dynamics(rng, patch, path, noisy):
    """The priors of the slope and the noise are narrower than the defaults: few series explode."""
    prior = Prior(np.array([0.05, 4.0]), np.array([2.0]), 6.0)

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

    def examine(d):
        offset, slope = d.drawn.coefficients[..., 0].T
        before, own = np.vstack([[np.nan], values[:-1]]), d.noise[0] * noisy
        fits = normal_fits(values, offset + slope * before, d.drawn.covariance + own)
        return own if noisy else offset.max(), fits

    return dynamics.Dynamics(noisy), values, emissions.Dishes(prior, drawn, [noise]), examine


def grammar(rng, shards, patch):
    """ROOT → A, A → B B | B, and B → one of two words."""
    layout = Layout.of([[1, 2, 0], [2, 3, 3], [2, 3, 0], [3, 0, 0], [3, 0, 0]], [1, 1, 2, 2])
    patch.setattr(rules, "VAGUE", WIDE)
    patch.setattr(of_grammar, "WIDE", WIDE)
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

    for _ in range(6):
        grow(1, 0)
        edges.append(len(nodes))
    forest = Forest(np.array(edges), *np.array(nodes).T.copy())

    def quantities(priors, weights):
        by_rule = np.bincount(rule, weights) / layout.sizes[layout.rules[:, 0]]
        own = *priors.alpha[2:], *priors.rule_weights[[1, 3]], np.log(by_rule[forest.rule]).sum()
        return [priors.gamma, priors.looseness, priors.closeness, *own]

    return Toy(
        quantities(priors, weights),
        Refinement(layout.rules, 0 * layout.sizes, layout.sizes, WIDE),
        [forest.part(cut) for cut in even_cuts(6, shards)],
        lambda s, _: quantities(s.priors, s.weights),
        altering(rules.Counts, "of", lambda found: found._replace(times=0 * found.times)),
    )


def features(rng, shards, patch):
    patch.setattr(of_features, "WIDE", WIDE)
    of_features.narrow(patch)
    model = of_features.sampler_of(True)
    state = of_features.prior(rng, model.start(rng))
    values, groups, _ = of_features.simulate(rng, state, True)

    def quantities(s):
        """Each cell is judged by the normal with its mean and variance."""
        (patterns, mean, variance, noise), has = s.buffet, expit(s.group_odds[groups])
        spread = (has * (variance + (1 - has) * mean**2)) @ patterns**2 + noise
        fits = stats.norm.logpdf(values, (has * mean) @ patterns, spread**0.5)
        return [*of_features.measure(s), np.nansum(fits)]

    data = [of_features.Shard(values[cut], groups[cut]) for cut in even_cuts(len(values), shards)]
    bug = forgetting(of_features.model, "_draw_patterns", 1)
    return of_shared(state, quantities, model, data, bug)


def classes(rng, shards, patch):
    patch.setattr(test_beta, "WIDE", WIDE)
    patch.setattr(test_beta.beta, "CONCENTRATION", WIDE)
    state = test_beta.prior(rng)
    model, data = test_beta.simulate(rng, state, shards)

    def quantities(s):
        fit = model.on @ log_expit(s.log_odds) + model.off @ log_expit(-s.log_odds)
        return [*test_beta.measure(s), fit]

    bug = altering(test_beta.Presences, "log_likelihood", np.zeros_like)
    return of_shared(state, quantities, model, data, bug)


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
