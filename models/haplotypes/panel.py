"""The haplotypes that one sample copies from: its nearest, chosen anew along the chromosome.

Haplotypes are packed as bits, a *word* of markers at a time. The panel has a fixed number of
*slots*, and a haplotype keeps its slot for as long as it stays among the nearest.
"""

import numpy as np

from franchise.models.jit import inline, int64, kernel

WORD = 32
CONTEXT = 3  # words on each side over which nearness is measured
SLOTS = 256


def pack(haplotypes: np.ndarray) -> np.ndarray:
    """(word, haplotype), from (sample, marker, 2). Sample s has haplotypes 2s and 2s + 1."""
    samples, markers, _ = haplotypes.shape
    bits = np.zeros((samples, 2, markers + -markers % WORD), np.uint8)
    bits[..., :markers] = haplotypes.transpose(0, 2, 1)
    words = np.packbits(bits, 2, bitorder="little").view("<u4")
    return np.ascontiguousarray(words.reshape(2 * samples, bits.shape[2] // WORD).T)


@kernel
def choose_panel(own: np.ndarray, words: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(word, slot): numbers of haplotypes. Earlier candidates win ties, after those in place.

    The sample's chromosomes choose in turn, or a common haplotype would crowd out a rare one.
    """
    unlike = np.zeros((len(words) + 1, 2, len(candidates)), np.int32)  # summed along the words
    for word in range(len(words)):
        for c, haplotype in enumerate(candidates):
            for side in range(2):
                differences = _ones(own[word, side] ^ words[word, haplotype])
                unlike[word + 1, side, c] = unlike[word, side, c] + differences
    held = np.arange(min(SLOTS, len(candidates)))
    panel = np.empty((len(words), len(held)), np.int32)
    for word in range(len(words)):
        near = unlike[min(word + CONTEXT + 1, len(words))] - unlike[max(word - CONTEXT, 0)]
        rank = np.minimum(_ranks(near[0], held), _ranks(near[1], held))
        _keep_nearest(held, rank, np.bincount(rank))
        for slot in range(len(held)):
            panel[word, slot] = candidates[held[slot]]
    return panel


@kernel
def _ranks(distance: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Each candidate's place in a counting sort."""
    keys = 2 * distance + 1
    for c in held:
        keys[c] -= 1
    frequency = np.bincount(keys)
    place = np.cumsum(frequency) - frequency
    for c, key in enumerate(keys):
        keys[c] = place[key]
        place[key] += 1
    return keys


@inline
def _ones(word: int) -> int:
    bits, count = int64(word), 0
    while bits:  # which the compiler knows as one instruction
        bits, count = bits & (bits - 1), count + 1
    return count


@inline
def _keep_nearest(held: np.ndarray, rank: np.ndarray, frequency: np.ndarray) -> None:
    """Those of lowest rank stay in their slots, or take those of the others."""
    last, room = 0, len(held)
    while frequency[last] < room:
        last, room = last + 1, room - frequency[last]
    for slot, c in enumerate(held):
        stays = rank[c] < last or (rank[c] == last and room > 0)
        room -= stays and rank[c] == last
        held[slot], rank[c] = c if stays else -1, last + 1
    c = 0
    for slot in range(len(held)):
        while held[slot] < 0:
            if rank[c] < last or (rank[c] == last and room > 0):
                held[slot], room = c, room - (rank[c] == last)
            c += 1
