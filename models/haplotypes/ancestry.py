"""Local ancestry: from which population's haplotypes each part of a chromosome is copied.

A chromosome jumps between haplotypes of one source, and now and then to another source (Price
et al. 2009). Every source offers as many haplotypes as it has, up to a limit.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.haplotypes.bits import WORD, fit
from franchise.models.jit import float32, inline, kernel, uint32, uint64

STEP = 8  # markers
MOST_DONORS = 512  # of each source
GENERATIONS = 10.0  # since admixture
MISPHASED = 0.002  # changes of source, for each jump, that errors of phase cause
MISMATCH = 0.003
SCALES = 4.0 ** np.arange(-1, 5)  # of the rates of jumps, among which the likelihood chooses


class Sources(NamedTuple):
    bits: np.ndarray  # (word, source, donor)
    number: np.ndarray  # (source, donor): of its haplotype, or -1 for none

    @classmethod
    def of(cls, words: np.ndarray, source: np.ndarray) -> "Sources":
        """`source` is each haplotype's, or -1."""
        rng = np.random.default_rng(0)
        members = [rng.permutation(np.flatnonzero(source == s)) for s in range(source.max() + 1)]
        number = np.full((len(members), min(max(map(len, members)), MOST_DONORS)), -1)
        for row, own in zip(number, members, strict=True):
            row[: len(own)] = own[: len(row)]
        return cls(np.ascontiguousarray(words[number].transpose(2, 0, 1)), number)


class Chromosome(NamedTuple):
    jump: np.ndarray  # (step,), float32: the chance of one on entering it
    change: np.ndarray  # (step,), float32: of drawing the source anew
    reported: np.ndarray  # the steps at which chances are wanted, in order

    @classmethod
    def of(cls, centimorgans: np.ndarray, jumps: np.ndarray, markers: np.ndarray) -> "Chromosome":
        """`jumps` are those expected before each marker."""
        distance, between = (
            np.diff(x[::STEP], prepend=x[0]) for x in (centimorgans, jumps.cumsum())
        )
        change = -np.expm1(-GENERATIONS * distance / 100 - MISPHASED * between)
        jump, change[0] = -np.expm1(-between), 1
        return cls(jump.clip(1e-7).astype("f4"), change.clip(1e-7).astype("f4"), markers // STEP)


def local_ancestry(
    words: np.ndarray, chosen: np.ndarray, sources: Sources, chromosome: Chromosome
) -> np.ndarray:
    """(chosen haplotype, reported step, source) chances."""
    return _ancestry(words, chosen, sources, chromosome)[0]


def fit_scale(
    words: np.ndarray, sources: Sources, centimorgans: np.ndarray, jumps: np.ndarray
) -> float:
    """A source's few haplotypes need more jumps than those of all samples did."""
    some, none = sources.number[:, : -(-16 // len(sources.number))].ravel(), np.zeros(0, np.int64)
    tried = (Chromosome.of(centimorgans, scale * jumps, none) for scale in SCALES)
    return SCALES[np.argmax([_ancestry(words, some[some >= 0], sources, c)[1] for c in tried])]


@kernel
def _ancestry(
    words: np.ndarray, chosen: np.ndarray, sources: Sources, chromosome: Chromosome
) -> tuple[np.ndarray, float]:
    """And the log likelihood."""
    (count, donors), reported = sources.number.shape, chromosome.reported
    chance, log_likelihood = np.zeros((len(chosen), len(reported), count), np.float32), 0.0
    kept = np.empty((len(reported), count, donors), np.float32)
    now, mass = np.empty((count, donors), np.float32), np.empty(count, np.float32)
    for i, h in enumerate(chosen):
        offered = (sources.number >= 0) & (sources.number >> 1 != h >> 1)
        weight = (offered / np.maximum(offered.sum(1), 1).reshape(-1, 1)).astype(np.float32)
        now[:], mass[:], at = 0, 1, 0
        for step in range(len(chromosome.jump)):
            _move(now, mass, chromosome.jump[step], chromosome.change[step])
            log_likelihood += math.log(_read(now, mass, weight, sources, words[h], step))
            while at < len(reported) and reported[at] == step:
                kept[at], at = now * weight, at + 1
        now[:], at = 1, len(reported) - 1
        for step in range(len(chromosome.jump) - 1, -1 if len(reported) else at, -1):
            while at >= 0 and reported[at] == step:
                shares = (kept[at] * now).sum(1)
                chance[i, at], at = shares / shares.sum(), at - 1
            _read(now, mass, weight, sources, words[h], step)
            _move(now, mass, chromosome.jump[step], chromosome.change[step])
    return chance, log_likelihood


@inline
def _move(now: np.ndarray, mass: np.ndarray, jump: float, change: float) -> None:
    """Messages are held over their weights, which makes a step the same in both directions."""
    whole = mass.sum()
    stay = float32((1 - change) * (1 - jump) / whole)
    for source in range(len(now)):
        lands = float32((1 - change) * jump * mass[source] / whole + change / len(now))
        for k in range(now.shape[1]):
            now[source, k] = stay * now[source, k] + lands


@inline
def _read(
    now: np.ndarray,
    mass: np.ndarray,
    weight: np.ndarray,
    sources: Sources,
    own: np.ndarray,
    step: int,
) -> float:
    word, seen = uint64(step * STEP // WORD), uint32((1 << STEP) - 1 << step * STEP % WORD)
    for source in range(len(now)):
        total = float32(0)
        for k in range(now.shape[1]):
            chance = fit(sources.bits[word, source, k], own[word], seen, float32(MISMATCH))
            now[source, k] *= chance if weight[source, k] else float32(0)
            total += now[source, k] * weight[source, k]
        mass[source] = total
    return mass.sum()
