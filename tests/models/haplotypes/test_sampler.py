import itertools

import numpy as np
import pytest
from scipy.special import betaln, poch, roots_sh_jacobi

from franchise.models import hierarchy
from franchise.models.draws import dirichlet
from franchise.models.haplotypes import model
from franchise.models.haplotypes.calls import ABSENT, MISSING, Calls
from franchise.models.haplotypes.model import Founders, Haplotypes, State
from franchise.models.hierarchy import Concentration
from franchise.pipeline.shards import Subtotal, grand_total
from tests.exactness import LIMIT, frequency_error, geweke, walk

GAMMA, MUTATION, MISREADING = 1.5, (1.0, 6.0), (1.0, 12.0)
GENOTYPES = np.array([[[0, 1], [0, 1]], [[0, 1], [0, 1]], [[0, 0], [1, 1]]], np.int8)


def split(calls, shards):
    return [calls.take(rows) for rows in np.array_split(np.arange(len(calls.phased)), shards)]


def chance_of(reads):
    """p(six chromosomes' alleles) under two founders, with everything else integrated out."""
    (mu, mu_weight), (epsilon, weight) = (
        roots_sh_jacobi(8, a + b - 1, a) for a, b in (MUTATION, MISREADING)
    )
    mismatch, chance = mu[:, None] + epsilon * (1 - 2 * mu[:, None]), 0.0
    for founders in np.reshape(list(itertools.product([0, 1], repeat=4)), (-1, 2, 2)):
        prior = np.exp(betaln(0.5 + founders.sum(0), 2.5 - founders.sum(0)).sum())
        for seats in map(np.array, itertools.product([0, 1], repeat=6)):
            sizes = np.bincount(seats, minlength=2)
            wrong = np.bincount(seats, (reads != founders[seats]).sum(1), 2)
            each = [
                mu_weight @ (mismatch**w * (1 - mismatch) ** (2 * n - w))
                for w, n in zip(wrong, sizes, strict=True)
            ]
            chance += prior * poch(GAMMA / 2, sizes).prod() * (each[0] * each[1]) @ weight
    return chance


def enumeration_error(shards, sweeps=4000):
    """Of the phases of the two double heterozygotes."""
    pairs = [[0, 0], [1, 1]], [[0, 1], [1, 0]]
    exact = [chance_of(np.array([*a, *b, [0, 1], [0, 1]])) for a in pairs for b in pairs]
    calls = Calls(GENOTYPES, np.zeros(3, np.int64), np.zeros(3, bool))
    priors = {"gamma": Concentration(fixed=GAMMA), "mutation": MUTATION, "misreading": MISREADING}
    sampler = Haplotypes(GENOTYPES, np.array([0, 2]), None, 1, 2, **priors)
    across = [np.vstack(own)[:2, 1, 2] for _, own in walk(sampler, split(calls, shards), sweeps)]
    return frequency_error(np.diff(across, axis=0) @ [2, 1], exact)


@pytest.mark.slow_except("3")
@pytest.mark.parametrize("shards", [1, 3])
def test_phases_have_their_enumerated_posterior(shards):
    assert enumeration_error(shards) < LIMIT


def test_enumeration_catches_founders_that_ignore_their_copies(monkeypatch):
    draw = model.draw_alleles
    monkeypatch.setattr(model, "draw_alleles", lambda rng, reads, s: draw(rng, 0 * reads, s))
    assert enumeration_error(1, 1500) > LIMIT


CAPACITY, EDGES, DISTANCE = 3, np.array([0, 2, 3, 5]), np.array([0.3, 1.0])
WIDE, REACH, SAMPLES = Concentration(6.0, 2.0), (8.0, 6.0), 4


def sampler_of(populations):
    return Haplotypes(
        None, EDGES, DISTANCE, populations, CAPACITY, WIDE, WIDE, MUTATION, MISREADING, REACH
    )


def prior(rng, populations):
    alpha, gamma = rng.gamma(WIDE.shape, 1 / WIDE.rate, 2)
    sticks = dirichlet(rng, np.full(CAPACITY, gamma / CAPACITY))
    weights = dirichlet(rng, [alpha * sticks] * 2) if populations > 1 else sticks[None]
    frequency, mu = rng.beta(0.5, 0.5, 5), rng.beta(*MUTATION, CAPACITY)
    epsilon, reach = rng.beta(*MISREADING), rng.gamma(REACH[0], 1 / REACH[1])
    rates, alleles = rng.exponential(1 / reach, 2), rng.random((5, 3)) < frequency[:, None]
    jump = np.r_[1, 1 - np.exp(-rates * DISTANCE)]
    founders = Founders(alleles, mu * (1 - epsilon) + epsilon * (1 - mu), weights, jump)
    levels = hierarchy.Levels(weights, sticks, alpha, gamma)
    return State(founders, frequency, mu, epsilon, rates, reach, levels, None)


def genotypes(rng, founders):
    """One sample is haploid, one is in phase, and some alleles are hidden."""
    population, phased = np.arange(SAMPLES) % len(founders.weights), np.arange(SAMPLES) == 2
    ends = founders.weights.cumsum(1)[population, None, None, :-1]
    path = (ends < rng.random((SAMPLES, 3, 2, 1))).sum(-1)
    for block in (1, 2):
        stays = rng.random((SAMPLES, 2)) > founders.jump[block]
        path[:, block][stays] = path[:, block - 1][stays]
    path = np.repeat(path, np.diff(EDGES), 1)
    flips = rng.random(path.shape) < founders.mismatch[path]
    reads = (founders.alleles[np.arange(5)[:, None], path] ^ flips).astype(np.int8)
    reads[rng.random(reads.shape) < 0.1] = MISSING
    reads[:2] = np.sort(reads[:2], 2)
    reads[3, :, 1] = ABSENT
    return Calls(reads, population, phased)


def geweke_error(shards, populations, steps=3000):
    sampler = sampler_of(populations)

    def step(rng, state):
        pieces = split(genotypes(rng, state.founders), shards)
        found = (sampler.sweep(rng, calls, None, sampler.share(state, 0))[1] for calls in pieces)
        total = grand_total(Subtotal(n, 1, counts) for n, counts in enumerate(found))
        return sampler.update(rng, state, total, 1.0)

    def measure(s):
        alleles, _, weights, jump = s.founders
        alike = (alleles[:, 0] == alleles[:, 1]).mean(), (s.frequency * alleles[:, 0]).mean()
        noise = s.mutation.mean(), s.mutation[weights[0].argmax()], s.misreading
        shares = s.levels.stick_weights.max(), weights[0].max(), weights[0] @ weights[-1]
        return [
            *sampler.hierarchy.trace(s.levels).values(),
            s.reach,
            *jump[1:],
            *alike,
            *noise,
            *shares,
        ]

    return geweke(lambda rng: prior(rng, populations), step, measure, steps)


@pytest.mark.slow
@pytest.mark.parametrize(("shards", "populations"), [(1, 1), (1, 2), (3, 2)])
def test_the_sampler_passes_a_geweke_test_with_everything_learned(shards, populations):
    assert geweke_error(shards, populations) < LIMIT


@pytest.mark.slow
def test_the_geweke_test_catches_a_table_for_every_customer(monkeypatch):
    monkeypatch.setattr(hierarchy, "table_counts", lambda rng, customers, mass: customers)
    assert geweke_error(1, 2, 1500) > LIMIT
