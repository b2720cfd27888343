"""First topics for documents, with time left out. None of this samples.

A drawn topic holds its own documents by hundreds of nats, so they hardly move afterwards. Here each
is judged by topics that leave it out.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy import optimize, sparse
from scipy.special import digamma

from franchise.models.consensus import membership
from franchise.models.counts import log_polya
from franchise.models.jit import inline, kernel

SWEEPS = 24
FIRST_TIGHTNESS = 20  # in mean documents' counts


def background(counts: sparse.csr_array) -> tuple[np.ndarray, float]:
    """The words' shares and the concentration of one Pólya urn for all, by Minka's fixed point."""
    words, lengths = counts.shape[1], counts.sum(1)
    repeated, present = counts.data > 1, np.bincount(counts.indices, minlength=words)
    word, times = counts.indices[repeated], counts.data[repeated]
    mass = present / present.sum() * lengths.mean()
    for _ in range(15):
        more = mass[word] * (digamma(mass[word] + times) - digamma(mass[word] + 1))
        tables = present + np.bincount(word, more, words)
        mass = tables / (digamma(mass.sum() + lengths) - digamma(mass.sum())).sum()
    return 0.95 * mass / mass.sum() + 0.05 / words, float(mass.sum())


def best_tightness(totals: sparse.csr_array, shares: np.ndarray) -> float:
    """The concentration under which some topics' counts are likeliest."""

    def misfit(power: float) -> float:
        return -log_polya(totals, shares * math.exp(power)).sum()

    found = optimize.minimize_scalar(misfit, bounds=(0, 14), options={"xatol": 0.05})
    return math.exp(found.x)


def first_topics(
    rng: Generator, counts: sparse.csr_array, shares: np.ndarray, capacity: int
) -> tuple[sparse.csr_array, float]:
    """(topic, word) counts and their concentration, by annealing from topics dealt at random."""
    seats = rng.integers(capacity, size=counts.shape[0])
    length = max(counts.sum() / counts.shape[0], 1)
    tightness = float(FIRST_TIGHTNESS * length)
    arrays = (
        counts.indptr.astype(np.int64),
        counts.indices.astype(np.int64),
        counts.data.astype("f4"),
    )
    for sweep, heat in enumerate(np.geomspace(max(length / 50, 1), 1, SWEEPS)):
        totals = membership(seats, capacity) @ counts
        if sweep >= SWEEPS // 2 and sweep % 4 == 0:
            tightness = best_tightness(totals, shares)
        masses = np.array(totals.T.toarray() + tightness * shares[:, None], np.float32, order="C")
        noise = (heat * rng.gumbel(size=(len(seats), capacity))).astype(np.float32)
        floor = (tightness * shares).astype(np.float32)
        _reseat(*arrays, seats, masses, np.log(masses), floor, noise)
    totals = membership(np.unique(seats, return_inverse=True)[1]) @ counts
    return totals, best_tightness(totals, shares)


@kernel
def _reseat(
    edges: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    seats: np.ndarray,
    masses: np.ndarray,
    logs: np.ndarray,
    floor: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`masses` and their `logs` are (word, topic). `scores` begins as (document, topic) noise."""
    totals, sizes = np.zeros(masses.shape[1]), np.zeros(masses.shape[1])
    for word, k in np.ndindex(masses.shape):
        totals[k] += masses[word, k]
    for k in seats:
        sizes[k] += 1
    for d, old in enumerate(seats):
        own, score, length, alone = range(edges[d], edges[d + 1]), scores[d], 0.0, 0.0
        for i in own:
            word, count = words[i], counts[i]
            for k in range(len(score)):
                score[k] += count * logs[word, k]
            rest = max(masses[word, old] - count, floor[word])
            length, alone = length + count, alone + count * (math.log(rest) - logs[word, old])
        score[old] = score[old] + alone
        totals[old] = totals[old] - length
        sizes[old] = sizes[old] - 1
        new = 0
        for k in range(len(score)):
            score[k] += math.log(sizes[k] + 1 / len(score)) - length * math.log(totals[k])
            new = k if score[k] > score[new] else new
        seats[d], totals[new], sizes[new] = new, totals[new] + length, sizes[new] + 1
        for i in range(own.start, own.stop * (new != old)):
            _shift(masses, logs, floor, words[i], old, -counts[i])
            _shift(masses, logs, floor, words[i], new, counts[i])


@inline
def _shift(
    masses: np.ndarray, logs: np.ndarray, floor: np.ndarray, word: int, k: int, count: float
) -> None:
    masses[word, k] = max(masses[word, k] + count, floor[word])
    logs[word, k] = math.log(masses[word, k])
