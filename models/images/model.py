"""An HDP mixture of superpixels, with a pull between neighbors.

A segment is a Gaussian over a superpixel's means, and multinomials over its words.

    p(everything) ∝ the HDP's joint · exp(Σ of the pulls of neighbors that share a segment)

It is normalized once, and the pulls are fixed. So given the seats, all else is drawn as in the HDP.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.gaussian.conjugate import Gaussians, Prior
from franchise.models.gaussian.rows import Rows, log_densities, moments_of
from franchise.models.gaussian.starting import first_seats
from franchise.models.hierarchy import Hierarchy, Levels
from franchise.models.images.merging import merged
from franchise.models.images.neighbors import Graph, reseat
from franchise.models.images.words import Vocabularies, count_by_dish
from franchise.models.mixture.predictive import Draw
from franchise.models.tags import stored

MERGING, MERGE_CHANCE = (0.2, 0.9), 0.3  # of tuning, and in each of those sweeps
FIRST_WORDS = 5.0  # times that the example's words are counted


class Scene(NamedTuple):
    rows: Rows
    graph: Graph
    words: sparse.csr_array  # (superpixel, word): counts


@stored("images/state", 2)
class State(NamedTuple):
    dishes: Gaussians
    levels: Levels
    moments: np.ndarray
    counts: np.ndarray  # (image, dish)
    word_logs: np.ndarray  # (dish, word)
    word_counts: np.ndarray


class Tally(NamedTuple):
    moments: np.ndarray
    counts: list[np.ndarray]
    word_counts: np.ndarray


@dataclass(frozen=True)
class Segments:
    hierarchy: Hierarchy
    prior: Prior
    capacity: int
    examples: np.ndarray  # some superpixels' means, to start from
    example_words: sparse.csr_array  # and their words
    vocabularies: Vocabularies

    rounds = 1

    def start(self, rng: Generator) -> State:
        seats = first_seats(rng, self.examples, max(self.capacity * 3 // 4, 1))
        moments = moments_of(self.examples, seats, self.capacity)
        levels = self.hierarchy.start(1, self.capacity)
        dishes = self.prior.given(moments).draw(rng)
        # A dish begins with the words of one of its examples, or all would have the same mixture.
        counts, order = np.zeros((self.capacity, self.example_words.shape[1])), np.argsort(seats)
        used, first, sizes = np.unique(seats[order], return_index=True, return_counts=True)
        if counts.size:
            counts[used] = (
                FIRST_WORDS * self.example_words[order[first + rng.integers(sizes)]].toarray()
            )
        word_logs = self.vocabularies.mean_logs(counts)
        return State(dishes, levels, moments, moments[None, :, 0, 0], word_logs, counts)

    def share(self, state: State, shard: int) -> tuple[Gaussians, np.ndarray, np.ndarray]:
        return state.dishes, state.word_logs, self.hierarchy.mass(state.levels)

    def sweep(
        self,
        rng: Generator,
        scenes: list[Scene],
        local: list[np.ndarray] | None,
        view: tuple[Gaussians, np.ndarray, np.ndarray],
    ) -> tuple[list[np.ndarray], Tally]:
        (dishes, word_logs, mass), seated = view, []
        by_word = np.ascontiguousarray(word_logs.T, np.float32)
        if local and [len(seats) for seats in local] != [len(s.rows.order) for s in scenes]:
            local = None  # a checkpoint from a machine that cut the superpixels a little otherwise
        for number, (rows, graph, words) in enumerate(scenes):
            fits = log_densities(rows, dishes.mean, dishes.covariance) + words @ by_word
            seated.append(local[number] if local else fits.argmax(1))
            reseat(rng, fits, graph, mass, seated[-1])
        values = np.concatenate([scene.rows.values for scene in scenes])
        counts = [np.bincount(seats, minlength=self.capacity) for seats in seated]
        seats, words = np.concatenate(seated), sparse.vstack([s.words for s in scenes], "csr")
        moments = moments_of(values, seats, self.capacity)
        return seated, Tally(moments, counts, count_by_dish(words, seats, self.capacity))

    def update(self, rng: Generator, state: State, tally: Tally, tuned: float) -> State:
        moments, counts, words = tally.moments, np.array(tally.counts), tally.word_counts
        if MERGING[0] < tuned < MERGING[1] and rng.random() < MERGE_CHANCE:
            priors, mass = (self.prior, self.vocabularies), self.hierarchy.mass(state.levels)
            moments, counts, words = merged(*priors, moments, counts, words, mass)
        levels = self.hierarchy.update(rng, state.levels, counts)
        dishes = self.prior.given(moments).draw(rng)
        word_logs = self.vocabularies.draw_logs(rng, words)
        return State(dishes, levels, moments, counts, word_logs, words)

    def sizes(self, state: State) -> np.ndarray:
        return state.counts.sum(0)

    def trace(self, state: State) -> dict[str, float]:
        lp = self.prior.log_evidence(state.moments).sum()
        lp += self.vocabularies.log_evidence(state.word_counts).sum()
        return {"lp": lp, **self.hierarchy.trace(state.levels)}

    def draw(self, state: State) -> dict[str, Any]:
        mass = self.hierarchy.mass(state.levels)
        sizes = self.sizes(state)
        draw = Draw.of(self.prior, state.moments, sizes[None], mass)._asdict()
        if self.vocabularies.sizes:
            slots = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
            draw["word_count"] = np.pad(np.float32(state.word_counts[slots]), [(0, 1), (0, 0)])
        return draw
