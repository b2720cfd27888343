"""Phasing a stretch of markers by letting every sample copy from the others.

    population p's weights over the populations that it copies  ~ Dirichlet(α · β)
    the shared weights                                      β   ~ Dirichlet(γ/P, …, γ/P)

Each sample's calls are drawn given everyone else's haplotypes of the pass before. Those
conditionals belong to no joint distribution, so this is no exact sampler. A chain is one *run* of
a fixed number of passes, whose last ones vote.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.haplotypes.bits import WORD, pack
from franchise.models.haplotypes.copying import Events, Pass, Phase, Rates, redraw
from franchise.models.haplotypes.neighbors import Order, sort_haplotypes
from franchise.models.haplotypes.panel import Choice, Donors
from franchise.models.haplotypes.unknowns import ALLOWED, ALONG, ANCHOR, VOTES, Unknowns
from franchise.models.hierarchy import Concentration, Hierarchy, Levels
from franchise.models.tags import stored

# The first passes trust no anchor, and the next ones trust more and more, the surest first. Until
# then rare alleles are not evidence, and either haplotype of a carrier may have one.
OPEN, CLOSING, VOTING = 3, 7, 3
PASSES = OPEN + CLOSING + 1 + VOTING
FIRST_DOUBT = 5e-6
SLOTS, RANDOM_SLOTS, DEPTH = 128, 16, 2
MEASURED = 48  # samples in a pass from which the rates are learned
FIRST_JUMP, LEAST_MISMATCH, MOST_MISMATCH = 0.003, 3e-4, 0.02
EVEN = 0.5  # of a population's weights, so that it can copy a rare allele from anyone


class Shard(NamedTuple):
    unknowns: Unknowns
    first: int  # the number of its first sample
    guess: np.ndarray | None = None  # (call, 4): votes from which each run draws its start


@stored("haplotypes/phasing", 1)
class State(NamedTuple):
    done: int  # passes; -1 until the shards have drawn their starts
    words: np.ndarray | None  # as the next pass copies them
    order: Order | None
    rates: Rates
    levels: Levels
    weights: np.ndarray  # as in `Donors`


@dataclass(frozen=True)
class Phasing:
    centimorgans: np.ndarray  # (marker,)
    frequency: np.ndarray  # (marker,): of the minor allele
    rare: np.ndarray  # (marker,)
    population: np.ndarray  # (sample,), int32
    edges: np.ndarray  # (shard + 1,): each one's first sample
    guessed: bool = False  # whether neighbors are worth having from the first pass on
    alpha: Concentration = Concentration()

    rounds = 1

    @property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy(self.alpha, Concentration())

    @property
    def _distance(self) -> np.ndarray:
        """Before each marker, against the mean."""
        distance = np.diff(self.centimorgans, prepend=self.centimorgans[0]) + 1e-9
        return np.minimum(distance / distance.mean(), 50)

    def start(self, rng: Generator) -> State:
        groups, rates = (
            self.population.max() + 1,
            Rates(FIRST_JUMP * self._distance, LEAST_MISMATCH),
        )
        even = np.ones((groups, groups), np.float32)
        return State(-1, None, None, rates, self._hierarchy.start(groups, groups), even)

    def share(self, state: State, shard: int) -> State:
        if state.order is None:
            return state
        own = state.order.place[2 * self.edges[shard] : 2 * self.edges[shard + 1]]
        return state._replace(order=state.order._replace(place=own))

    def sweep(
        self, rng: Generator, shard: Shard, phase: Phase | None, view: State
    ) -> tuple[Phase, dict[str, Any]]:
        """Lists in what is sent add by being joined, in the shards' order."""
        if phase is None or view.words is None or view.order is None:
            phase = first_phase(rng.random(len(shard.unknowns.kind)), shard, self.frequency)
            return phase, {"words": [phase.words]}
        learning = 2 * (not self.guessed) <= view.done < PASSES - VOTING
        how = plan_pass(view.done, self.rare, len(view.words), self.guessed)
        how = how._replace(measured=learning * MEASURED / len(self.population))
        keys = rng.bit_generator.random_raw(len(phase.words) // 2)
        donors = Donors(view.words, self.population, view.weights, view.order)
        events = redraw(keys, shard.unknowns, shard.first, phase, donors, view.rates, how)
        return phase, {"words": [phase.words], "events": events}

    def update(self, rng: Generator, state: State, sent: dict[str, Any], tuned: float) -> State:
        if (events := sent.get("events")) and events.chromosomes[0]:
            state = state._replace(rates=self._learn_rates(events))
        if events and events.copied.any() and state.done >= OPEN - 1:
            state = self._learn_weights(rng, state, events.copied)
        if (done := state.done + 1) == PASSES:
            return state._replace(done=done, words=None, order=None)
        words, ties = np.concatenate(sent["words"]), rng.permutation(2 * len(self.population))
        words, order = sort_for_pass(done, words, self.rare, ties, len(words))
        return state._replace(done=done, words=words, order=order)

    def _learn_rates(self, events: Events) -> Rates:
        """Each marker's jumps are shrunk toward those of its distance."""
        jumps, size, distance = np.r_[0, events.jumps[1:]], events.chromosomes[0], self._distance
        usual = distance * jumps.sum() / size / distance.sum() + 1e-9
        mismatch = events.mismatches[~self.rare].sum() / size / max((~self.rare).sum(), 1)
        mismatch = float(np.clip(mismatch, LEAST_MISMATCH, MOST_MISMATCH))
        return Rates((jumps + 1) / (size + 1 / usual), mismatch)

    def _learn_weights(self, rng: Generator, state: State, copied: np.ndarray) -> State:
        levels, sizes = (
            self._hierarchy.update(rng, state.levels, copied),
            np.bincount(self.population),
        )
        shares = copied + self._hierarchy.mass(levels)
        each = shares / shares.sum(1, keepdims=True) / np.maximum(sizes, 1) * sizes.sum()
        return state._replace(levels=levels, weights=((1 - EVEN) * each + EVEN).astype(np.float32))

    def sizes(self, state: State) -> np.ndarray:
        return np.zeros(0)

    def trace(self, state: State) -> dict[str, float]:
        return {}

    def draw(self, state: State) -> dict[str, Any]:
        return state.rates._asdict() | {"weights": state.weights}

    def finish(self, shard: Shard, phase: Phase, view: State) -> np.ndarray:
        return phase.votes / np.float32(VOTING)


def first_phase(chance: np.ndarray, shard: Shard, frequency: np.ndarray) -> Phase:
    """Drawn from the guess, or else as if markers were independent. `chance` is for each call."""
    unknowns, one = shard.unknowns, frequency[shard.unknowns.marker].clip(1e-3, 1 - 1e-3)
    alone = np.c_[(1 - one) ** 2, one * (1 - one), one * (1 - one), one**2]
    ends = np.cumsum((alone if shard.guess is None else shard.guess) * ALLOWED[unknowns.kind], 1)
    entry = (ends[:, :3] <= (chance * ends[:, 3])[:, None]).sum(1)
    sample, anchors = unknowns.sample, np.flatnonzero(unknowns.kind == ANCHOR)
    entry[anchors[np.diff(sample[anchors], prepend=-1) > 0]] = ALONG
    words, (word, place) = unknowns.words.copy(), np.divmod(unknowns.marker, WORD)
    bit = np.uint32(1) << place.astype(np.uint32)
    for side, alleles in enumerate(unknowns.alleles(entry).T):
        np.bitwise_and.at(words, (2 * sample + side, word), ~bit)
        np.bitwise_or.at(words, (2 * sample + side, word), bit * alleles.astype(np.uint32))
    return Phase(words, np.full(len(entry), 0.5, "f4"), np.zeros((len(entry), VOTES), "f4"))


def plan_pass(number: int, rare: np.ndarray, donors: int, guessed: bool) -> Pass:
    """The neighbors of a haplotype that was phased at random are no use, so the first have none."""
    slots, early = min(SLOTS, donors + -donors % 8), number < OPEN + CLOSING
    random = slots if number < OPEN and not guessed else min(RANDOM_SLOTS, slots - 1)
    doubt = 0.5 * (2 * FIRST_DOUBT) ** (1 - (number - OPEN) / CLOSING) if early else 1.0
    choice, longest = Choice(slots, random, DEPTH), 8 if guessed else WORD
    voting = number >= PASSES - VOTING
    return Pass(choice, longest, doubt * (number >= OPEN), pack(rare & early), voting, 0.0)


def sort_for_pass(
    number: int, words: np.ndarray, rare: np.ndarray, ties: np.ndarray, donors: int
) -> tuple[np.ndarray, Order]:
    """The haplotypes as a pass copies them, and their order. One way of sorting skips rare ones."""
    rare = pack(rare)
    if number < OPEN + CLOSING:
        words = words | words[np.arange(len(words)) ^ 1] & rare
    seen = np.roll([~rare, rare | ~rare], number, 0)
    return words, sort_haplotypes(words, ties.astype(np.int32), donors, seen)


def vote_against(
    given: np.ndarray, unknowns: Unknowns, keys: np.ndarray, model: Phasing, rates: Rates
) -> np.ndarray:
    """The votes of one run on new samples, which copy from given haplotypes and not each other.

    Each has its own key for this run, so that its phase does not depend on its companions.
    """
    rngs, calls = list(map(np.random.default_rng, keys)), np.diff(unknowns.edges)
    chance = np.concatenate([rng.random(size) for rng, size in zip(rngs, calls, strict=True)])
    phase = first_phase(chance, Shard(unknowns, 0), model.frequency)
    count, even = len(given), np.ones((1, 1), np.float32)
    population = np.zeros(count // 2 + len(keys), np.int32)
    for number in range(PASSES):
        ties = np.r_[np.random.default_rng(number).permutation(count), count : 2 * len(population)]
        words = np.concatenate([given, phase.words])
        words, order = sort_for_pass(number, words, model.rare, ties, count)
        donors = Donors(words, population, even, order._replace(place=order.place[count:]))
        keys = np.array([rng.bit_generator.random_raw() for rng in rngs], np.uint64)
        how = plan_pass(number, model.rare, count, guessed=False)
        redraw(keys, unknowns, count // 2, phase, donors, rates, how)
    return phase.votes / np.float32(VOTING)
