"""Mixture weights for every triplet, held as a product, and the counts that inform them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from franchise.models.draws import TINY
from franchise.models.jit import kernel
from franchise.models.tags import stored

NEGLIGIBLE = 1e-14  # a weight that no row of any data would be seated by


@stored("ramachandran/weights", 1)
class Weights(NamedTuple):
    """A triplet's weights are proportional to `residue[c] * left[c, l] * right[c, r]`.

    The last neighbor stands for an absent one.
    """

    residue: np.ndarray  # (residue, dish)
    left: np.ndarray  # (residue, neighbor, dish)
    right: np.ndarray

    def totals(self) -> np.ndarray:
        """(residue, left, right): what normalizes each triplet."""
        return (self.left * self.residue[:, None]) @ self.right.transpose(0, 2, 1)

    def live(self) -> np.ndarray:
        """The slots that have any weight to speak of. Most empty ones have none."""
        most = self.residue * self.left.max(1) * self.right.max(1)
        return np.flatnonzero(most.max(0) > NEGLIGIBLE)

    def take(self, slots: np.ndarray) -> "Weights":
        return Weights(*(np.take(part, slots, -1) for part in self))


def scaled(weights: Weights, slots: np.ndarray) -> Weights:
    """The same products for some slots, with factors of at most 1, which fit in float32."""
    (left, most_left), (right, most_right) = (_scaled(side, slots) for side in weights[1:])
    return Weights(np.take(weights.residue, slots, 1) * most_left * most_right, left, right)


@kernel
def _scaled(factors: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    residues, neighbors, _ = factors.shape
    out = np.empty((residues, neighbors, len(slots)), np.float32)
    most, taken = np.zeros((residues, len(slots))), np.empty((neighbors, len(slots)))
    for c in range(residues):
        for n in range(neighbors):
            for k in range(len(slots)):
                taken[n, k] = factors[c, n, np.uint64(slots[k])]
                most[c, k] = max(most[c, k], taken[n, k])
        scale = 1 / most[c]
        for n in range(neighbors):
            for k in range(len(slots)):
                out[c, n, k] = taken[n, k] * scale[k]
    return out, most


def move_weights(weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Pass on the weights of slots, the last axis, by (slot before, slot after) shares."""
    return np.maximum(weights @ shares, TINY)


def move_factors(factors: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each slot's factors become the weighted mean of those that it takes over, if any."""
    moved, changed = factors.copy(), shares.any(0) & (shares.sum(0) != shares.diagonal())
    moved[..., changed] = (factors * weights) @ shares[:, changed] / (weights @ shares[:, changed])
    return moved


class Counts(NamedTuple):
    left: np.ndarray  # (residue, neighbor, dish), int32
    right: np.ndarray
    triplets: np.ndarray  # (residue, left, right)
    totals: np.ndarray  # likewise: of the weights that these customers were seated by
    # (group, residue, dish): factors of groups, which are then the first axis of the two above
    groups: np.ndarray | None = None
    regions: np.ndarray | None = None  # (region, dish): the counts of a linked fit, for merges


class Sums(Protocol):
    """What the factors' update needs of the auxiliaries."""

    def over_right(self, factors: np.ndarray) -> np.ndarray: ...

    def over_left(self, factors: np.ndarray) -> np.ndarray: ...


class Auxiliaries(NamedTuple):
    """For each triplet, u ~ Gamma(its size, rate = its total weight). Counts are then Poisson."""

    u: np.ndarray
    groups: np.ndarray | None

    @classmethod
    def draw(cls, rng: Generator, counts: Counts) -> "Auxiliaries":
        return cls(rng.standard_gamma(counts.triplets) / counts.totals, counts.groups)

    def over_right(self, factors: np.ndarray) -> np.ndarray:
        """(residue, left, dish): u times the right neighbors' factors, summed over those."""
        return self._sum(self.u, factors)

    def over_left(self, factors: np.ndarray) -> np.ndarray:
        return self._sum(self.u.swapaxes(-1, -2), factors)

    def _sum(self, u: np.ndarray, factors: np.ndarray) -> np.ndarray:
        if self.groups is None:
            return u @ factors
        each = (one @ factors * own[:, None] for one, own in zip(u, self.groups, strict=True))
        return sum(each, np.zeros(factors.shape))
