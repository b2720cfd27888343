"""The topics of all chains, one chain after another, as a result's `components` hold them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise.topics._chains import ChainMeans
from franchise.topics._evaluate import TopicSet


class Pooled(NamedTuple):
    counts: sparse.csr_array  # (topic, word)
    chain: np.ndarray  # (topic,)
    eta: np.ndarray  # (topic,)
    mass: np.ndarray  # (group + 1, topic), as a `TopicSet` has it

    @classmethod
    def of(cls, chains: Sequence[ChainMeans]) -> "Pooled":
        sizes = [len(chain.slots) for chain in chains]
        return cls(
            sparse.vstack([chain.counts for chain in chains], "csr"),
            np.repeat(range(len(chains)), sizes),
            np.repeat([chain.eta for chain in chains], sizes),
            np.hstack([chain.mass() for chain in chains]),
        )

    @classmethod
    def open(cls, components: Any, words: int) -> "Pooled":
        edges = np.r_[0, np.cumsum(components["topic_entries"].to_numpy())]
        entries = components["entry_count"].to_numpy(), components["entry_word"].to_numpy()
        masses = [name for name in ("topic_group_mass", "topic_mass") if name in components]
        return cls(
            sparse.csr_array((*entries, edges), (len(edges) - 1, words)),
            components["topic_chain"].to_numpy(),
            components["topic_eta"].to_numpy(),
            np.vstack([components[name].to_numpy() for name in masses]),
        )

    def stored(self) -> dict[str, Any]:
        return {
            "topic_chain": self.chain,
            "topic_eta": self.eta,
            "topic_mass": self.mass[-1],
            "topic_entries": np.diff(self.counts.indptr),
            "entry_word": self.counts.indices,
            "entry_count": self.counts.data,
        } | ({"topic_group_mass": self.mass[:-1]} if len(self.mass) > 1 else {})

    @property
    def sizes(self) -> np.ndarray:
        return self.counts.sum(1, dtype=float)

    @property
    def runs(self) -> list[slice]:
        """Each chain's topics."""
        edges = np.searchsorted(self.chain, np.arange(self.chain[-1] + 2))
        return list(map(slice, edges[:-1], edges[1:]))

    def chains(self) -> Iterator[TopicSet]:
        for own in self.runs:
            yield TopicSet.of(self.counts[own], self.eta[own], self.mass[:, own])


def proportions(
    mass: np.ndarray, runs: Sequence[slice], rows: tuple[Any, np.ndarray]
) -> np.ndarray:
    """(document, topic), from training documents' tokens and groups. Each chain's add up to 1."""
    tokens, groups = rows
    shares = tokens.toarray() if sparse.issparse(tokens) else np.array(tokens)
    shares += mass[groups if len(mass) > 1 else -1]
    for own in runs:
        shares[:, own] /= shares[:, own].sum(1, keepdims=True, dtype=float)
    return shares
