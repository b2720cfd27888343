"""Genotype calls, and the tally from which their phase is decided.

A sample's two chromosomes have no names, so phase is tallied against an *anchor*: the last
heterozygote called before the marker, or the first one if there is none.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from franchise.models.jit import inline, kernel

MISSING, ABSENT = -1, -2  # an allele not called, and the second allele of a haploid call


class Calls(NamedTuple):
    alleles: np.ndarray  # (sample, marker, 2), int8
    population: np.ndarray  # (sample,), int64
    phased: np.ndarray  # (sample,): whether the order of its alleles is known

    def take(self, samples: slice | np.ndarray, markers: slice = slice(None)) -> "Calls":
        alleles = np.ascontiguousarray(self.alleles[samples, markers])
        return Calls(alleles, self.population[samples], self.phased[samples])


def sample_keys(alleles: np.ndarray, *salt: int) -> np.ndarray:
    """Random keys made from each sample's calls, so that it is phased alike in any company."""
    digests = (hashlib.sha256(f"{salt}".encode() + row.tobytes()).digest()[:8] for row in alleles)
    return np.frombuffer(b"".join(digests), np.uint64).copy()


def heterozygous(alleles: np.ndarray) -> np.ndarray:
    first, second = alleles[..., 0], alleles[..., 1]
    return (first >= 0) & (second == 1 - first)


@inline
def is_heterozygous(first: int, second: int) -> bool:
    return first >= 0 and second == 1 - first


@inline
def is_unordered(first: int, second: int) -> bool:
    """Whether a call reads differently the other way round."""
    return first != second and second != ABSENT


def empty_tally(alleles: np.ndarray) -> np.ndarray:
    return np.zeros((*alleles.shape[:2], 4), np.float32)


@kernel
def add_to_tally(tally: np.ndarray, alleles: np.ndarray, haplotypes: np.ndarray) -> None:
    """Count (sample, marker, 2a + b): a is on the chromosome with the anchor's 0, and b is not."""
    for sample in range(len(alleles)):
        called, side = alleles[sample], 0
        for marker in range(len(called)):
            if is_heterozygous(called[marker, 0], called[marker, 1]):
                side = haplotypes[sample, marker, 0]
                break
        for marker in range(len(called)):
            a, b = haplotypes[sample, marker, side], haplotypes[sample, marker, 1 - side]
            if called[marker, 1] == ABSENT:
                a = b = haplotypes[sample, marker, 0]
            tally[sample, marker, 2 * a + b] += 1
            if is_heterozygous(called[marker, 0], called[marker, 1]):
                side = haplotypes[sample, marker, 0]


def add_window(whole: np.ndarray, alleles: np.ndarray, window: slice, tally: np.ndarray) -> None:
    """Add a window's tally to its chromosome's. It counts for less toward its ends.

    It says nothing of the phase up to its own first heterozygote, if the anchor lies before it.
    """
    mixed, size = heterozygous(alleles[:, window]), tally.shape[1]
    adrift = (np.cumsum(mixed, 1) == mixed) & _heterozygous_before(alleles, window.start)[:, None]
    shares = tally / tally.sum(2, keepdims=True)
    shares[adrift, 1:3] = shares[adrift, 1:3].mean(1, keepdims=True)
    inward = np.minimum(np.arange(1, size + 1), np.arange(size, 0, -1)).astype(np.float32)
    whole[:, window] += shares * (inward * np.where(adrift & mixed, 1e-6, 1))[..., None]


@kernel
def _heterozygous_before(alleles: np.ndarray, stop: int) -> np.ndarray:
    found = np.zeros(len(alleles), np.bool_)
    for sample, called in enumerate(alleles):
        for marker in range(stop - 1, -1, -1):
            if is_heterozygous(called[marker, 0], called[marker, 1]):
                found[sample] = True
                break
    return found


def decide(tally: np.ndarray, alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest haplotypes, and the chance that each heterozygote's phase is right."""
    both_0, along, across, both_1 = np.moveaxis(tally, -1, 0)
    dosage = np.argmax([both_0, along + across, both_1], 0)
    confidence = np.maximum(along, across) / np.maximum(along + across, 1e-30)
    haplotypes = _join(dosage, across > along, alleles)
    return haplotypes, np.where(dosage == 1, confidence, np.nan).astype(np.float32)


def _join(dosage: np.ndarray, across: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    switched = (dosage == 1) & across
    at_anchors = switched & heterozygous(alleles)
    side = np.logical_xor.accumulate(at_anchors, 1) ^ at_anchors
    first = np.where(dosage == 1, side ^ switched, dosage // 2)
    return np.stack([first, dosage - first], -1).astype(np.int8)
