"""What a kept draw says of trees."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from franchise.models.grammar.layout import Layout
from franchise.models.grammar.model import Forest, sample_trees
from franchise.models.grammar.rules import Counts, Priors, weigh


def plain_weights(rules: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each rule's share of its parent's nodes."""
    return times / np.bincount(rules[:, 0], times)[rules[:, 0]]


def restored(rules: np.ndarray, draw: Mapping[str, Any]) -> tuple[Layout, Priors, Counts]:
    priors = Priors(*(draw[name] for name in Priors._fields))
    return Layout.of(rules, draw["sizes"]), priors, Counts(draw["cell"], draw["times"])


def left_out(
    trees: Sequence[Forest], heads: np.ndarray, layout: Layout, priors: Priors, counts: Counts
) -> list[float]:
    """Some training trees' log likelihoods, with their own counts taken away.

    A draw does not hold those, so they are drawn again.
    """

    def sample(given: Counts) -> list[tuple[np.ndarray, float]]:
        weights = weigh(None, layout, priors, given)
        return [sample_trees(np.uint64(i), x, heads, layout, weights) for i, x in enumerate(trees)]

    own = np.sort(np.concatenate([cells for cells, _ in sample(counts)]))
    taken = own.searchsorted(counts.cell, "right") - own.searchsorted(counts.cell)
    return [fit for _, fit in sample(Counts(counts.cell, (counts.times - taken).clip(0)))]
