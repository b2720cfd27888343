"""Tools for showing that a sampler is right, with tolerances from Monte Carlo error."""

import numpy as np

from franchise.pipeline.chain import Chain
from franchise.pipeline.groups import ShardGroup
from franchise.pipeline.protocol import Plan, Stream

LIMIT = 4.5  # standard errors; a right sampler passes a few hundred comparisons 99.8% of the time


def standard_error(series, batches=25):
    """Of the mean down the first axis, by batch means, which allow for autocorrelation."""
    series = np.asarray(series, float)
    means = (
        series[: len(series) // batches * batches].reshape(batches, -1, *series.shape[1:]).mean(1)
    )
    return means.std(0, ddof=1) / np.sqrt(batches)


def worst_error(series, expected):
    """The largest gap between a chain's means and the exact ones, in standard errors."""
    series = np.asarray(series, float)
    floor = 1 / len(series)
    return np.max(np.abs(series.mean(0) - expected) / np.maximum(standard_error(series), floor))


def frequency_error(outcomes, probabilities):
    """Likewise for the frequencies of a chain's outcomes, which are numbered from 0."""
    probabilities = np.asarray(probabilities) / np.sum(probabilities)
    hits = np.asarray(outcomes)[:, None] == np.arange(len(probabilities))
    independent = np.sqrt((probabilities * (1 - probabilities) + 1 / len(hits)) / len(hits))
    errors = np.maximum(standard_error(hits), independent)
    return np.max(np.abs(hits.mean(0) - probabilities) / errors)


def geweke(prior, step, measure, steps, seed=0):
    """Compare draws from the prior with a chain that alternates data and sampler draws.

    `prior(rng)` gives a state, `step(rng, state)` draws data and then the next state, and
    `measure(state)` gives numbers. Return their largest gap, in standard errors.
    """
    rng = np.random.default_rng(seed)
    forward = np.array([measure(prior(rng)) for _ in range(steps)], float)
    state, chain = prior(rng), []
    for _ in range(steps):
        state = step(rng, state)
        chain.append(measure(state))
    error = np.hypot(standard_error(chain), forward.std(0) / np.sqrt(steps))
    return np.max(np.abs(np.mean(chain, 0) - forward.mean(0)) / np.maximum(error, 1e-12))


def walk(model, shards, sweeps, seed=0, tune=0):
    """Yield the shared state and the shards' states after each full sweep past tuning."""
    stream = Stream(seed, 0, 0)
    chain = Chain.start(model, stream, Plan(tune=tune, thin=1))
    chain.record.observe = lambda *_: None
    group = ShardGroup(model, stream, range(len(shards)), shards, [None] * len(shards))
    for sweep in range(tune + sweeps):
        for _ in range(model.rounds):
            chain.update(group.sweep(*chain.inputs([group.numbers])))
        if sweep >= tune:
            yield chain.shared, group.states


def partitions(size):
    """Every partition of some items, as labels in order of first appearance."""
    found = [()]
    for _ in range(size):
        found = [(*p, label) for p in found for label in range(max(p, default=-1) + 2)]
    return found


def canonical(labels):
    seen = {}
    return tuple(seen.setdefault(label, len(seen)) for label in labels)
