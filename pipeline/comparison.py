"""How far independent chains agree on what a user takes away: predictions, count and labels."""

import itertools
import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Comparison(NamedTuple):
    """What the chains say of the same few training items. A job gives the parts that it has."""

    log_densities: ArrayLike | None = None  # (draw, item), chain after chain
    baseline: ArrayLike | None = None  # (item,): likewise, under the model with one component
    labels: ArrayLike | None = None  # (chain, item): each chain's own assignments, from 0
    counts: ArrayLike | None = None  # (chain,): the number that is reported, if not `n_components`
    item_size: float = 1.0  # the tokens or cells in an item, by which log densities are divided

    def measures(self, chains: int) -> dict[str, Any]:
        """The attributes of `sample_stats`. Those between chains are NaN for one chain."""
        found: dict[str, Any] = {}
        pairs = list(itertools.combinations(range(chains), 2))
        if self.log_densities is not None:
            draws = np.asarray(self.log_densities, float)
            by_chain = _average(draws.reshape(chains, -1, draws.shape[1]).swapaxes(0, 1))
            gaps = [np.abs(by_chain[a] - by_chain[b]).mean() for a, b in pairs]
            found["chain_spread"] = _mean(gaps) / self.item_size
            if self.baseline is not None:
                gains = (_average(by_chain) - np.asarray(self.baseline)) / self.item_size
                found |= {"gain": gains.mean(), "gain_error": gains.std() / len(gains) ** 0.5}
        if self.labels is not None:
            labels = np.asarray(self.labels)
            found["agreement"] = _mean([adjusted_rand(labels[a], labels[b]) for a, b in pairs])
        if self.counts is not None:
            found["count_by_chain"] = json.dumps(np.asarray(self.counts, float).round(2).tolist())
        return {name: v if isinstance(v, str) else float(v) for name, v in found.items()}


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    """1 for the same partition, and 0 on average for unrelated ones (Hubert and Arabie 1985)."""

    def pairs(*labels: np.ndarray) -> float:
        sizes = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1].astype(float)
        return sizes @ (sizes - 1) / 2

    one, other, both = pairs(first), pairs(second), pairs(first, second)
    chance = one * other / max(len(first) * (len(first) - 1) / 2, 1)
    return (both - chance) / top if (top := (one + other) / 2 - chance) else 1.0


def _average(log_densities: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(log_densities, 0) - np.log(len(log_densities))


def _mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan
