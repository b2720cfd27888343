"""A baseline: EM over the frequencies of every haplotype (Excoffier and Slatkin 1995)."""

import itertools

import numpy as np


def phase(dosage: np.ndarray, steps: int = 200) -> np.ndarray:
    """The likeliest (sample, marker, 2) haplotypes, from (sample, marker) counts of ALT."""
    firsts = [_first_haplotypes(row) for row in dosage]
    sample = np.repeat(np.arange(len(dosage)), [len(first) for first in firsts])
    pairs = np.stack([np.vstack(firsts), dosage[sample] - np.vstack(firsts)], 1)
    every, number = np.unique(pairs.reshape(-1, dosage.shape[1]), axis=0, return_inverse=True)
    number, frequency = number.reshape(-1, 2), np.ones(len(every))
    for _ in range(steps):
        chance = frequency[number].prod(1)
        chance /= np.bincount(sample, chance)[sample]
        frequency = np.bincount(number.ravel(), np.repeat(chance, 2))
    best = np.lexsort((-chance, sample))[np.searchsorted(sample, np.arange(len(dosage)))]
    return pairs[best].transpose(0, 2, 1)


def _first_haplotypes(dosage: np.ndarray) -> np.ndarray:
    """Each way to phase a sample, with its first heterozygote's 0 on the first chromosome."""
    free = np.flatnonzero(dosage == 1)[1:]
    options = np.tile(dosage // 2, (2 ** len(free), 1))
    options[:, free] = list(itertools.product([0, 1], repeat=len(free)))
    return options
