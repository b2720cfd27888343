"""The founder model of one window of markers.

    stick_weights       β       ~ Dirichlet(γ/K, …, γ/K)
    population p        π[p]    ~ Dirichlet(α · β), or β itself if there is one
    frequency           f[l]    ~ Beta(1/2, 1/2)
    founder k's allele  a[l, k] ~ Bernoulli(f[l])
    mutation            μ[k]    ~ Beta(MUTATION)
    misreading          ε       ~ Beta(MISREADING)
    rate at block b     λ[b]    ~ Gamma(1, reach),  reach ~ Gamma(REACH)

A chromosome starts on a founder drawn from π. It jumps to another such draw on entering block b,
with chance 1 - exp(-λ[b] · distance[b]). It carries its founder's allele, flipped with chance μ,
and that is read flipped with chance ε. A genotype is the two readings, without their order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from franchise.models.haplotypes.calls import ABSENT, Calls, add_to_tally, empty_tally
from franchise.models.haplotypes.paths import Copying, Paths, draw_paths, draw_reads
from franchise.models.hierarchy import Concentration, Hierarchy, Levels
from franchise.models.lanes import WIDTH
from franchise.models.tags import stored

MUTATION, MISREADING = (0.5, 50.0), (0.5, 1000.0)
REACH = 1.0, 10.0  # shape and rate, in centimorgans between jumps
FIRST_REACH = 0.01
LEAST_MISMATCH = 1e-12  # so that a block's product of chances stays within range

# Founders that fit their first customers closely never let them go. So for the first part of
# tuning, mutation has a floor that falls, and the weights are held near even.
ANNEALING, FIRST_MUTATION, LAST_MUTATION = 0.5, 0.1, 0.002


@stored("haplotypes/founders", 1)
class Founders(NamedTuple):
    """All that a new sample is phased against."""

    alleles: np.ndarray  # (marker, founder), bool
    mismatch: np.ndarray  # (founder,): the chance of reading the other allele
    weights: np.ndarray  # (population, founder)
    jump: np.ndarray  # (block,)

    def copying(self, edges: np.ndarray) -> Copying:
        markers, founders = self.alleles.shape
        chance = np.ones((markers, 4, founders + -founders % WIDTH))
        chance[:, 1, :founders] = np.where(self.alleles, 1 - self.mismatch, self.mismatch)
        chance[:, 0, :founders] = np.where(self.alleles, self.mismatch, 1 - self.mismatch)
        weights = np.zeros((len(self.weights), chance.shape[2]))
        weights[:, :founders] = self.weights
        return Copying(chance, weights, edges, np.array(self.jump, float))


@stored("haplotypes/counts", 1)
class Counts(NamedTuple):
    reads: np.ndarray  # (marker, founder, allele)
    landings: np.ndarray  # (population, founder): starts and jumps
    jumps: np.ndarray  # (block,)
    log_likelihood: float  # of the state that the shards were given


@stored("haplotypes/state", 1)
class State(NamedTuple):
    founders: Founders
    frequency: np.ndarray
    mutation: np.ndarray
    misreading: float
    rates: np.ndarray  # (block - 1,): λ
    reach: float
    levels: Levels
    counts: Counts
    drawing: bool = False


@dataclass(frozen=True)
class Haplotypes:
    seeds: np.ndarray | Callable[[], np.ndarray]  # (sample, marker, 2): where founders start
    edges: np.ndarray  # (block + 1,)
    distance: np.ndarray | None  # (block - 1,), in centimorgans; None for no recombination
    populations: int
    capacity: int
    alpha: Concentration = Concentration()
    gamma: Concentration = Concentration()
    mutation: tuple[float, float] = MUTATION
    misreading: tuple[float, float] = MISREADING
    reach: tuple[float, float] = REACH

    rounds = 1

    @property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.alpha if self.populations > 1 else None, self.gamma)

    def some_calls(self) -> np.ndarray:
        return self.seeds() if callable(self.seeds) else self.seeds

    def start(self, rng: Generator) -> State:
        """Each founder starts as one chromosome of a sample, phased at random and loosely held."""
        seeds = self.some_calls()
        frequency = ((seeds == 1).sum((0, 2)) + 0.5) / ((seeds >= 0).sum((0, 2)) + 1)
        calls = seeds[np.resize(rng.permutation(len(seeds)), self.capacity)]
        chance = np.where(calls >= 0, calls, frequency[:, None]).mean(2).T
        alleles = rng.random(chance.shape) < chance
        even = np.full((self.populations, self.capacity), 1 / self.capacity)
        mutation = np.full(self.capacity, FIRST_MUTATION)
        rates = np.full(len(self.edges) - 2, 1 / FIRST_REACH)
        founders = Founders(alleles, mutation, even, self._jump(rates))
        alpha, gamma = self.alpha.start(self.capacity), self.gamma.start(self.capacity)
        levels = Levels(even, even[0], alpha, gamma)
        nothing = Counts(np.zeros(0), 0 * even, np.zeros(1), 0.0)
        return State(founders, frequency, mutation, 1e-4, rates, FIRST_REACH, levels, nothing)

    def share(self, state: State, shard: int) -> tuple[Founders, bool]:
        return state.founders, state.drawing

    def sweep(
        self, rng: Generator, calls: Calls, tally: np.ndarray | None, view: tuple[Founders, bool]
    ) -> tuple[np.ndarray, Counts]:
        """A shard's state is the tally of the phases drawn since tuning."""
        founders, drawing = view
        copying = founders.copying(self.edges)
        keys = rng.bit_generator.random_raw(len(calls.phased))
        paths = draw_paths(keys, calls, copying)
        haplotypes, reads = draw_reads(keys, calls, copying, paths.founder)
        tally = tally if drawing and tally is not None else empty_tally(calls.alleles)
        add_to_tally(tally, calls.alleles, haplotypes)
        return tally, self._count(calls, paths, reads)

    def _count(self, calls: Calls, paths: Paths, reads: np.ndarray) -> Counts:
        """A haploid sample's second path was drawn from the prior, and is left out."""
        real = np.ones((len(calls.phased), 1, 2), bool)
        real[:, 0, 1] = (calls.alleles[..., 1] != ABSENT).any(1)
        jumped, cells = paths.jumped & real, self.populations * self.capacity
        cell = calls.population[:, None, None] * self.capacity + paths.founder
        return Counts(
            reads[:, : self.capacity],
            np.bincount(cell[jumped], minlength=cells).reshape(-1, self.capacity),
            jumped.sum((0, 2)),
            paths.log_likelihood.sum(),
        )

    def update(self, rng: Generator, state: State, counts: Counts, tuned: float) -> State:
        counts = join_twins(counts) if ANNEALING <= tuned < 1 else counts
        alleles, frequency = draw_alleles(rng, counts.reads, state)
        mutation, misreading = self._draw_noise(rng, counts.reads, alleles, state)
        rates, reach = self._draw_rates(rng, counts.jumps, state)
        levels = self.hierarchy.update(rng, state.levels, counts.landings)
        weights = levels.weights
        if (heat := 1 - tuned / ANNEALING) > 0:
            mutation = np.maximum(mutation, FIRST_MUTATION**heat * LAST_MUTATION ** (1 - heat))
            weights = (1 - heat) * weights + heat / self.capacity
        mismatch = np.maximum(mutation + misreading * (1 - 2 * mutation), LEAST_MISMATCH)
        founders = Founders(alleles, mismatch, weights, self._jump(rates))
        return State(
            founders, frequency, mutation, misreading, rates, reach, levels, counts, tuned == 1
        )

    def _draw_noise(
        self, rng: Generator, reads: np.ndarray, alleles: np.ndarray, state: State
    ) -> tuple[np.ndarray, float]:
        """A mismatch is a mutation or a misreading, and a match is neither or both."""
        mu, epsilon, every = state.mutation, state.misreading, reads.sum((0, 2))
        wrong = np.where(alleles, reads[..., 0], reads[..., 1]).sum(0)
        mutated = rng.binomial(wrong, expit(logit(mu) - logit(epsilon)))
        both = rng.binomial(every - wrong, expit(logit(mu) + logit(epsilon)))
        misread = (wrong - mutated + both).sum()
        mutation = _draw_chance(rng, self.mutation, mutated + both, every)
        return mutation, float(_draw_chance(rng, self.misreading, misread, every.sum()))

    def _draw_rates(
        self, rng: Generator, jumps: np.ndarray, state: State
    ) -> tuple[np.ndarray, float]:
        """A chromosome that jumped waited a while for it. Given the waits, λ is conjugate."""
        if self.distance is None:
            return state.rates, state.reach
        chromosomes, jumps = jumps[0], jumps[1:]
        block = np.repeat(np.arange(len(jumps)), jumps)
        chance = self._jump(state.rates)[1:][block] * rng.random(len(block))
        waits = np.bincount(block, -np.log1p(-chance) / state.rates[block], len(jumps))
        exposure = waits + (chromosomes - jumps) * self.distance
        rates = rng.gamma(1.0 + jumps) / (state.reach + exposure)
        return rates, rng.gamma(self.reach[0] + len(rates)) / (self.reach[1] + rates.sum())

    def _jump(self, rates: np.ndarray) -> np.ndarray:
        return np.r_[1.0, -np.expm1(-rates * (0.0 if self.distance is None else self.distance))]

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.landings.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        counts = state.counts
        found = {"lp": counts.log_likelihood, **self.hierarchy.trace(state.levels)}
        if self.distance is not None:
            found["jumps"] = counts.jumps[1:].sum() / max(counts.jumps[0], 1)
        return found | {"misreading": state.misreading}

    def draw(self, state: State) -> dict[str, Any]:
        return state.founders._asdict()

    def describe(self, state: State) -> dict[str, Any]:
        """The weights' moments are those of their Dirichlet, so one draw already has a spread."""
        landings = state.counts.landings
        shape = landings + self.hierarchy.mass(state.levels)
        whole = shape.sum(1, keepdims=True)
        return {
            "alleles": state.founders.alleles.T.astype(np.float32),
            "mutation": state.mutation,
            "weight": (shape / whole).T,
            "weight_squared": (shape * (shape + 1) / (whole * (whole + 1))).T,
            "present": (landings > 0).T.astype(float),
            "shared": ((landings > 0).sum(0) > 1).astype(float),
        }

    def finish(self, calls: Calls, tally: np.ndarray, view: tuple[Founders, bool]) -> np.ndarray:
        return tally


def join_twins(counts: Counts) -> Counts:
    """Give a founder's customers to a larger one that no marker tells it from. For tuning.

    Twins that serve one population each last for thousands of sweeps, and look private.
    """
    reads, landings = counts.reads.copy(), counts.landings.copy()
    lean, first = np.sign(reads[..., 1] - reads[..., 0]), dict[bytes, int]()
    for k in np.argsort(-landings.sum(0), kind="stable")[: landings.any(0).sum()]:
        if (twin := first.setdefault(lean[:, k].tobytes(), k)) != k:
            for array in (reads, landings):
                array[:, twin] += array[:, k]
                array[:, k] = 0
    return counts._replace(reads=reads, landings=landings)


def draw_alleles(rng: Generator, reads: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray]:
    """The founders' alleles, and then each marker's frequency among them."""
    evidence = (reads[..., 0] - reads[..., 1]) * logit(state.founders.mismatch)
    alleles = rng.random(evidence.shape) < expit(logit(state.frequency)[:, None] + evidence)
    return alleles, _draw_chance(rng, (0.5, 0.5), alleles.sum(1), alleles.shape[1])


def _draw_chance(rng: Generator, prior: tuple[float, float], hits: Any, tries: Any) -> np.ndarray:
    return np.clip(rng.beta(prior[0] + hits, prior[1] + tries - hits), 1e-15, 1 - 1e-15)
