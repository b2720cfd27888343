"""The calls whose alleles or order are unknown, in a list, and the votes on them.

Alleles are coded so that 1 is the minor one. A common heterozygote is an *anchor*, and so is a
sample's first. Every call's phase is counted against the anchor before it, so a rare heterozygote
that is in doubt does not part its neighbors.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.haplotypes.bits import pack_pairs
from franchise.models.haplotypes.calls import ABSENT, MISSING, Calls, heterozygous

ANCHOR, RARE, UNCALLED, ONE_MAJOR, ONE_MINOR, HAPLOID = range(6)
# How each kind weighs the pairs 00, 01, 10 and 11. A lone allele is either of the two.
ALLOWED = np.array(
    [[0, 1, 1, 0], [0, 1, 1, 0], [1, 1, 1, 1], [2, 1, 1, 0], [0, 1, 1, 2], [1, 0, 0, 1]], float
)
# Votes 2a + b are for a on the chromosome with the anchor's 0, and b on the other. One more is
# for a heterozygote's 1 lying across from that of the heterozygote before it, rare or not.
ALONG, ACROSS, ACROSS_LAST, VOTES = 1, 2, 4, 5
RARE_SHARE, RARE_COUNT = 0.005, 2


class Unknowns(NamedTuple):
    words: np.ndarray  # (haplotype, word): right wherever a call is not listed
    edges: np.ndarray  # (sample + 1,): each one's first call, then the end
    marker: np.ndarray  # (call,), int32
    kind: np.ndarray  # (call,), int8

    @classmethod
    def of(cls, calls: Calls, rare: np.ndarray) -> "Unknowns":
        mixed = heterozygous(calls.alleles) & ~calls.phased[:, None]
        first, second = calls.alleles[..., 0], calls.alleles[..., 1]
        sample, marker = np.argwhere(mixed | (first == MISSING) | (second == MISSING)).T
        a, b = first[sample, marker], second[sample, marker]
        kind = np.where(b == ABSENT, HAPLOID, UNCALLED + 1 + np.maximum(a, b))
        later = rare[marker] & (marker > mixed.argmax(1)[sample])
        kind = np.where(mixed[sample, marker], later, kind).astype(np.int8)
        edges = np.searchsorted(sample, np.arange(len(first) + 1))
        return cls(pack_pairs(calls.alleles), edges, marker.astype(np.int32), kind)

    @property
    def sample(self) -> np.ndarray:
        """Of each call."""
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    def alleles(self, entry: np.ndarray) -> np.ndarray:
        """(call, 2), if each call takes one entry of the votes."""
        turns = (entry == ACROSS) & (self.kind == ANCHOR)
        before = np.r_[False, np.logical_xor.accumulate(turns)]
        side = before[:-1] ^ before[self.edges[self.sample]]
        a, b = np.divmod(entry, 2)
        return np.where(side[:, None], np.c_[b, a], np.c_[a, b]).astype(np.int8)

    def decide(self, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each call's likeliest alleles, and the chance that a heterozygote's phase is right."""
        both_0, along, across, both_1, across_last = votes.T
        dosage = np.argmax([both_0, along + across, both_1], 0)
        alleles = self.alleles(np.where(dosage == 1, ALONG + (across > along), 3 * dosage // 2))
        sure = np.maximum(along, across) / np.maximum(along + across, 1e-30)
        called = np.flatnonzero(self.kind <= RARE)
        follows = np.diff(self.sample[called], prepend=-1) == 0
        turned = np.diff(alleles[called, 0], prepend=0) != 0
        share = np.where(turned, across_last[called], 1 - across_last[called])
        sure[called] = np.where(follows, share, 1)
        return alleles, np.where(dosage == 1, sure.clip(0, 1), np.nan).astype(np.float32)


def is_rare(minor: np.ndarray, called: np.ndarray) -> np.ndarray:
    """From the numbers of each marker's alleles."""
    return minor <= np.maximum(RARE_SHARE * called, RARE_COUNT)
