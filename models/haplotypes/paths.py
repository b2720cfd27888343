"""Draw the founders that each sample's two chromosomes copy, with the phase summed out.

Forward filtering and backward sampling, over pairs of founders. Chromosomes jump only between
*blocks* of a few close markers, so a step of K² serves a whole block. Within it, every call whose
order is known or does not matter is one factor for each chromosome, and costs only K.
"""

import math
from typing import NamedTuple

import numpy as np

from franchise.models.draws import uniform
from franchise.models.haplotypes.calls import ABSENT, Calls, is_unordered
from franchise.models.jit import inline, kernel, uint64
from franchise.models.lanes import WIDTH, Lanes, load, store, total


class Copying(NamedTuple):
    """Founders are padded to whole lanes, with weight zero."""

    chance: np.ndarray  # (marker, 4, founder): of reading 0 and 1, then ones for no reading
    weights: np.ndarray  # (population, founder): where a jump lands
    edges: np.ndarray  # (block + 1,): each block's first marker, then the end
    jump: np.ndarray  # (block,): the chance of a jump into it, which is 1 for the first


class Paths(NamedTuple):
    founder: np.ndarray  # (sample, block, 2), int16
    jumped: np.ndarray  # (sample, block, 2), bool
    log_likelihood: np.ndarray  # (sample,)


class _Filter(NamedTuple):
    pairs: np.ndarray  # (block + 1, founder, founder): p(both founders, calls so far), rescaled
    sums: np.ndarray  # (block + 1, 2, founder): over the second founder, and over the first
    factors: np.ndarray  # (2, founder): the block's ordered calls
    unordered: np.ndarray  # (call, 2, founder): the block's other calls


@kernel
def draw_paths(keys: np.ndarray, calls: Calls, copying: Copying) -> Paths:
    """Each sample has its own key, so that its path need not depend on its companions."""
    samples, blocks, founders = len(calls.alleles), len(copying.jump), copying.weights.shape[1]
    shape = samples, blocks, 2
    paths = Paths(np.empty(shape, np.int16), np.empty(shape, np.bool_), np.zeros(samples))
    pairs, sums = np.zeros((blocks + 1, founders, founders)), np.zeros((blocks + 1, 2, founders))
    unordered = np.empty((np.diff(copying.edges).max(), 2, founders))
    scratch = _Filter(pairs, sums, np.empty((2, founders)), unordered)
    for sample in range(samples):
        weights = copying.weights[calls.population[sample]]
        paths.log_likelihood[sample] = _filter(calls, sample, copying, weights, scratch)
        _sample_back(keys[sample], copying.jump, weights, scratch, paths, sample)
    return paths


@inline
def _filter(calls: Calls, sample: int, copying: Copying, weights: np.ndarray, f: _Filter) -> float:
    mass, log_likelihood, symmetric = 1.0, 0.0, not calls.phased[sample]
    for marker in range(calls.alleles.shape[1]):
        symmetric &= calls.alleles[sample, marker, 1] != ABSENT
    for block in range(len(copying.jump)):
        count = _gather_calls(calls, sample, copying, block, f)
        mass = _step(f, block, count, weights, copying.jump[block], 1 / mass)
        _sum_rows(f, block + 1, symmetric)
        log_likelihood += math.log(mass)
    return log_likelihood


@inline
def _gather_calls(calls: Calls, sample: int, copying: Copying, block: int, f: _Filter) -> int:
    count, chance = 0, copying.chance
    f.factors[:] = 1.0
    for marker in range(copying.edges[block], copying.edges[block + 1]):
        a, b = calls.alleles[sample, marker, 0], calls.alleles[sample, marker, 1]
        unordered = is_unordered(a, b) and not calls.phased[sample]
        for k in range(0, chance.shape[2], WIDTH):
            first, second = load(chance, (marker, a & 3, k)), load(chance, (marker, b & 3, k))
            if unordered:
                store(f.unordered, (count, 0, k), first)
                store(f.unordered, (count, 1, k), second)
            else:
                store(f.factors, (0, k), load(f.factors, (0, k)) * first)
                store(f.factors, (1, k), load(f.factors, (1, k)) * second)
        count += unordered
    return count


@inline
def _step(
    f: _Filter, block: int, count: int, weights: np.ndarray, jump: float, scale: float
) -> float:
    """Return the new mass. Each pass keeps what a lane of second founders needs in registers."""
    mass = 0.0
    for j in range(0, len(weights), WIDTH):
        column = _move(f, uint64(block), j, weights, jump, scale)
        for call in range(uint64(count)):
            column = _read_unordered(f, block + 1, j, call)
        store(f.sums, (block + 1, 1, j), column)
        mass += total(column)
    return mass


@inline
def _move(f: _Filter, block: int, j: int, weights: np.ndarray, jump: float, scale: float) -> Lanes:
    """Neither chromosome jumps, or the second does, or the first, or both. Then ordered calls."""
    one, lands, fits = (1 - jump) * jump * scale, load(weights, (j,)), load(f.factors, (1, j))
    neither, second = (1 - jump) ** 2 * scale * fits, one * lands * fits
    first, column = (one * load(f.sums, (block, 1, j)) + jump**2 * lands) * fits, 0.0 * lands
    for i in range(uint64(len(weights))):
        pair = neither * load(f.pairs, (block, i, j)) + second * f.sums[block, 0, i]
        pair = (pair + first * weights[i]) * f.factors[0, i]
        store(f.pairs, (block + uint64(1), i, j), pair)
        column = column + pair
    return column


@inline
def _read_unordered(f: _Filter, block: int, j: int, call: int) -> Lanes:
    first, second = load(f.unordered, (call, 0, j)), load(f.unordered, (call, 1, j))
    column = 0.0 * first
    for i in range(uint64(f.pairs.shape[1])):
        either = f.unordered[call, 0, i] * second + f.unordered[call, 1, i] * first
        pair = load(f.pairs, (block, i, j)) * either
        store(f.pairs, (block, i, j), pair)
        column = column + pair
    return column


@inline
def _sum_rows(f: _Filter, block: int, symmetric: bool) -> None:
    """Where no call tells the two chromosomes apart, the rows are the columns."""
    for i in range(f.pairs.shape[1]):
        f.sums[block, 0, i] = f.sums[block, 1, i] if symmetric else _sum(f.pairs[block, i])


@inline
def _sample_back(
    key: np.uint64, jumps: np.ndarray, weights: np.ndarray, f: _Filter, paths: Paths, sample: int
) -> None:
    i, j, first, second = 0, 0, True, True
    for block in range(len(jumps) - 1, -1, -1):
        pairs, sums = f.pairs[block + 1], f.sums[block + 1]
        if first:
            i = _choose(sums[0], uniform(key, 3 * block)) if second else i
            i = i if second else _choose(pairs[:, j], uniform(key, 3 * block))
        if second:
            j = _choose(pairs[i], uniform(key, 3 * block + 1))
        first = second = True
        if block:
            way = _way_in(f, block, i, j, weights, jumps[block], uniform(key, 3 * block + 2))
            first, second = way >= 2, way % 2 == 1
        paths.founder[sample, block, 0], paths.founder[sample, block, 1] = i, j
        paths.jumped[sample, block, 0], paths.jumped[sample, block, 1] = first, second


@inline
def _way_in(
    f: _Filter, block: int, i: int, j: int, weights: np.ndarray, jump: float, chance: float
) -> int:
    """Which chromosomes jumped to founders i and j: 2 for the first, plus 1 for the second."""
    stay = 1 - jump
    neither = stay * stay * f.pairs[block, i, j]
    second = neither + stay * jump * weights[j] * f.sums[block, 0, i]
    first = second + stay * jump * weights[i] * f.sums[block, 1, j]
    target = chance * (first + jump * jump * weights[i] * weights[j] * _sum(f.sums[block, 0]))
    return (target > neither) + (target > second) + (target > first)


@inline
def _sum(weights: np.ndarray) -> float:
    mass = 0.0
    for weight in weights:
        mass += weight
    return mass


@inline
def _choose(weights: np.ndarray, chance: float) -> int:
    target, last = chance * _sum(weights), 0
    for option, weight in enumerate(weights):
        last, target = option if weight > 0 else last, target - weight
        if target < 0:
            break
    return last


class Reads(NamedTuple):
    haplotypes: np.ndarray  # (sample, marker, 2): the calls in order, with missing ones drawn
    counts: np.ndarray  # (marker, founder, 2): the 0s and 1s called on each founder's copies


@kernel
def draw_reads(keys: np.ndarray, calls: Calls, copying: Copying, founder: np.ndarray) -> Reads:
    """Put each call's alleles on the chromosomes, given their founders."""
    markers, _, founders = copying.chance.shape
    reads = Reads(np.empty_like(calls.alleles), np.zeros((markers, founders, 2), np.int32))
    for sample in range(len(founder)):
        for block in range(len(copying.jump)):
            i, j = founder[sample, block, 0], founder[sample, block, 1]
            for marker in range(copying.edges[block], copying.edges[block + 1]):
                _read(~keys[sample], calls, copying.chance, sample, marker, (i, j), reads)
    return reads


@inline
def _read(
    key: np.uint64,
    calls: Calls,
    chance: np.ndarray,
    sample: int,
    marker: int,
    founders: tuple[int, int],
    reads: Reads,
) -> None:
    a, b, (i, j) = calls.alleles[sample, marker, 0], calls.alleles[sample, marker, 1], founders
    if is_unordered(a, b) and not calls.phased[sample]:
        kept = chance[marker, a & 3, i] * chance[marker, b & 3, j]
        swapped = chance[marker, b & 3, i] * chance[marker, a & 3, j]
        a, b = (a, b) if uniform(key, 3 * marker) * (kept + swapped) < kept else (b, a)
    for side in range(2):
        allele, k = b if side else a, founders[side]
        if allele >= 0:
            reads.counts[marker, k, allele] += 1
        else:
            allele = allele != ABSENT and uniform(key, 3 * marker + 1 + side) < chance[marker, 1, k]
        reads.haplotypes[sample, marker, side] = allele
