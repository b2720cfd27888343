"""Haplotypes as bits, a *word* of markers at a time. Sample s has haplotypes 2s and 2s + 1."""

import numpy as np

from franchise.models.jit import float32, inline, uint32

WORD = 32


def pack(alleles: np.ndarray) -> np.ndarray:
    """(..., word), from (..., marker). Any allele but 1 becomes 0."""
    *shape, markers = alleles.shape
    bits = np.zeros((*shape, markers + -markers % WORD), np.uint8)
    bits[..., :markers] = alleles == 1
    return np.packbits(bits, -1, bitorder="little").view("<u4")


def pack_pairs(haplotypes: np.ndarray) -> np.ndarray:
    """(haplotype, word), from (sample, marker, 2). A haploid sample offers its one twice."""
    first, second = haplotypes[..., 0], haplotypes[..., 1]
    words = np.stack([pack(first), pack(np.where(second < -1, first, second))], 1)
    return words.reshape(2 * len(words), words.shape[2])


@inline
def fit(bits: int, own: int, seen: int, mismatch: float) -> float:
    """The chance of some alleles, given another haplotype's. Over two mismatches count as two."""
    wrong = uint32((bits ^ own) & seen)
    several = uint32(wrong & uint32(wrong - 1))
    return float32(mismatch * mismatch) if several else float32(mismatch) if wrong else float32(1)
