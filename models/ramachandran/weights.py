"""Mixture weights for every triplet, held as a product, and the counts that inform them."""

from typing import NamedTuple

import numpy as np

from franchise.models.tags import stored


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


class Counts(NamedTuple):
    left: np.ndarray  # (residue, neighbor, dish), int32
    right: np.ndarray
    triplets: np.ndarray  # (residue, left, right)
    totals: np.ndarray  # likewise: of the weights that these customers were seated by
