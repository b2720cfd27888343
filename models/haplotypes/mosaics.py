"""The founder model for haplotypes whose phase is given.

A chromosome's path then costs K a block, not K². A block has few distinct runs of alleles, its
*patterns*, so each one's chance under every founder is worked out once.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.draws import new_key, uniform
from franchise.models.haplotypes.calls import ABSENT
from franchise.models.haplotypes.model import ANNEALING, Counts, Founders, Haplotypes, State
from franchise.models.haplotypes.paths import Copying
from franchise.models.jit import float32, inline, kernel, uint64
from franchise.models.lanes import WIDTH, load, spread, store, total

FLOOR = 1e-18  # of a chance against the best founder's, so that float32 holds a product of two


class Chromosomes(NamedTuple):
    pattern: np.ndarray  # (chromosome, block), int32
    population: np.ndarray  # (chromosome,)
    order: np.ndarray  # (chromosome,): puts together those that begin alike
    block: np.ndarray  # (pattern,)
    alleles: np.ndarray  # (pattern, marker of the block), int8, padded with ABSENT

    @classmethod
    def of(cls, alleles: np.ndarray, population: np.ndarray, edges: np.ndarray) -> "Chromosomes":
        """From (chromosome, marker) alleles."""
        sizes, kinds = np.diff(edges), 3 ** int(np.diff(edges).max())
        digit = 3 ** (np.arange(edges[-1], dtype=np.int32) - edges[:-1].repeat(sizes))
        codes = np.add.reduceat(np.where(alleles < 0, 0, alleles + 1) * digit, edges[:-1], 1)
        distinct, pattern = np.unique(codes + kinds * np.arange(len(sizes)), return_inverse=True)
        digits = distinct[:, None] % kinds // 3 ** np.arange(sizes.max()) % 3
        spelled = np.where(digits, digits - 1, ABSENT).astype(np.int8)
        pattern = pattern.reshape(codes.shape).astype(np.int32)
        order = np.lexsort((*pattern.T[::-1], population))
        return cls(pattern, population.astype(np.int64), order, distinct // kinds, spelled)


class Mosaics(NamedTuple):
    founder: np.ndarray  # (chromosome, block), int16
    counts: Counts


@kernel
def draw_mosaics(key: np.uint64, data: Chromosomes, copying: Copying) -> Mosaics:
    """Forward filtering and backward sampling."""
    (size, blocks), founders = data.pattern.shape, copying.weights.shape[1]
    fits, log_scale = _fit_patterns(data, copying)
    weights = np.maximum(copying.weights, FLOOR).astype(np.float32)
    forward, mass = np.zeros((blocks + 1, founders), np.float32), np.ones(blocks + 1, np.float32)
    founder, copied = np.empty((size, blocks), np.int16), np.zeros(fits.shape, np.int32)
    landings, jumps = np.zeros(weights.shape, np.int64), np.zeros(blocks, np.int64)
    logs, jump = np.zeros(blocks + 1), copying.jump.astype(np.float32)
    log_likelihood, before = 0.0, -1
    for c in data.order:
        pattern, p, alike = data.pattern[c], data.population[c], 0
        if before >= 0 and data.population[before] == p:  # its messages serve as far as they agree
            while alike < blocks and pattern[alike] == data.pattern[before, alike]:
                alike += 1
        _filter(pattern, alike, fits, weights[p], jump, forward, mass, logs)
        log_likelihood, before, block = log_likelihood + logs[-1], c, blocks
        while block:
            draw = 2 * (c * blocks + block)
            k = _choose(forward[block], float(mass[block] * uniform(key, draw)))
            first = _run_back(uniform(key, draw + 1), forward, mass, jump, weights[p, k], block, k)
            for one in range(first, block):
                founder[c, one] = k
                copied[uint64(pattern[one]), k] += 1
            landings[p, k], jumps[first], block = landings[p, k] + 1, jumps[first] + 1, first
    log_likelihood += (copied.sum(1) * log_scale).sum()
    return Mosaics(founder, Counts(_reads(data, copying, copied), landings, jumps, log_likelihood))


@kernel
def _fit_patterns(data: Chromosomes, copying: Copying) -> tuple[np.ndarray, np.ndarray]:
    """(pattern, founder) chances over each pattern's greatest, and the logs of those."""
    founders = copying.weights.shape[1]
    fits, log_scale = np.empty((len(data.block), founders), np.float32), np.empty(len(data.block))
    real, chance = copying.weights.sum(0) > 0, np.empty(founders)
    for pattern, block in enumerate(data.block):
        chance[:] = real
        for i in range(copying.edges[block + 1] - copying.edges[block]):
            chance *= copying.chance[copying.edges[block] + i, data.alleles[pattern, i] & 3]
        most = chance.max()
        log_scale[pattern] = math.log(most)
        for k in range(founders):
            fits[pattern, k] = max(chance[k] / most, FLOOR) * real[k]
    return fits, log_scale


@inline
def _filter(
    pattern: np.ndarray,
    first: int,
    fits: np.ndarray,
    weights: np.ndarray,
    jump: np.ndarray,
    forward: np.ndarray,
    mass: np.ndarray,
    logs: np.ndarray,
) -> None:
    for block in range(first, len(pattern)):
        stay, sums = float32((float32(1) - jump[block]) / mass[block]), spread(0.0)
        for k in range(0, len(weights), WIDTH):
            value = stay * load(forward, (block, k)) + jump[block] * load(weights, (k,)) + FLOOR
            value = value * load(fits, (pattern[block], k))
            store(forward, (block + 1, k), value)
            sums = sums + value
        mass[block + 1] = total(sums)
        logs[block + 1] = logs[block] + math.log(mass[block + 1])


@inline
def _run_back(
    chance: float,
    forward: np.ndarray,
    mass: np.ndarray,
    jump: np.ndarray,
    weight: float,
    end: int,
    k: int,
) -> int:
    """Draw the block at which a chromosome landed on the founder that it copies up to `end`."""
    lasted = 1.0
    for block in range(end - 1, 0, -1):
        stays = (1.0 - jump[block]) * forward[block, k]
        lasted *= stays / (stays + jump[block] * weight * mass[block] + 1e-300)
        if lasted <= chance and jump[block]:
            return block
    return 0


@inline
def _choose(weights: np.ndarray, target: float) -> int:
    last = 0
    for k, weight in enumerate(weights):
        last, target = k if weight > 0 else last, target - weight
        if target < 0:
            break
    return last


@kernel
def _reads(data: Chromosomes, copying: Copying, copied: np.ndarray) -> np.ndarray:
    reads = np.zeros((len(copying.chance), copied.shape[1], 2), np.int32)
    for pattern, block in enumerate(data.block):
        for i, allele in enumerate(data.alleles[pattern]):
            for k in range(copied.shape[1] if allele >= 0 else 0):
                reads[copying.edges[block] + i, k, allele] += copied[pattern, k]
    return reads


@dataclass(frozen=True)
class PhasedHaplotypes(Haplotypes):
    def start(self, rng: Generator) -> State:
        """Founders start on real haplotypes, the common and the unlike ones first."""
        state, seeds = super().start(rng), self.some_calls()
        rows = (seeds.transpose(0, 2, 1).reshape(-1, seeds.shape[1]) == 1).astype(np.float32)
        distinct, copies = np.unique(rows, axis=0, return_counts=True)
        unlike = distinct @ (1 - distinct).T
        unlike, chosen = unlike + unlike.T, []
        nearest = np.full(len(distinct), unlike.max() + 1)
        for _ in range(min(self.capacity, len(distinct))):
            gain = np.maximum(np.log1p(nearest) - np.log1p(unlike), 0) @ copies
            chosen.append(int(np.argmax(gain * rng.uniform(0.8, 1, len(gain)))))
            nearest = np.minimum(nearest, unlike[chosen[-1]])
        alleles = state.founders.alleles.copy()
        alleles[:, : len(chosen)] = distinct[chosen].T
        weights = np.bincount(unlike[chosen].argmin(0), copies, self.capacity) + 1e-6
        weights = np.tile(weights / weights.sum(), (self.populations, 1))
        mutation, rates = np.full(self.capacity, 0.003), state.rates / 100
        founders = Founders(alleles, mutation, weights, self._jump(rates))
        levels = state.levels._replace(weights=weights, stick_weights=weights[0])
        return state._replace(
            founders=founders,
            mutation=mutation,
            rates=rates,
            reach=1 / rates.mean() if len(rates) else 1.0,
            levels=levels,
        )

    def sweep(  # type: ignore[override]
        self, rng: Generator, data: Chromosomes, local: None, view: tuple[Founders, bool]
    ) -> tuple[None, Counts]:
        counts = draw_mosaics(new_key(rng), data, view[0].copying(self.edges)).counts
        reads, landings = counts.reads[:, : self.capacity], counts.landings[:, : self.capacity]
        return None, counts._replace(reads=reads, landings=landings)

    def update(self, rng: Generator, state: State, counts: Counts, tuned: float) -> State:
        """A start from the data needs no annealing."""
        return super().update(rng, state, counts, max(tuned, ANNEALING))

    def finish(self, data: Any, local: Any, view: Any) -> Any:
        return None
