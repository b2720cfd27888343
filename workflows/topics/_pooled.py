"""The topics of all chains, one chain after another, as a result's `components` hold them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise.models.topics.usage import Usage
from franchise.topics._chains import ChainMeans
from franchise.topics._evaluate import DatedTopicSet, Drift, TopicSet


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

    def dated_chains(self, components: Any, decay: float) -> Iterator[DatedTopicSet]:
        """Of a fit with times, whose `components` have the chains' drifts."""
        for chain, own in enumerate(self.runs):
            drift, mass = open_drift(components, chain), self.mass[:, own]
            sizes = drift.usage.sizes(mass.shape[1], len(mass) - 1)
            yield DatedTopicSet(
                self.counts[own].T.tocsr(), self.eta[own], mass, drift, sizes, decay
            )


def store_drifts(drifts: Sequence[Drift]) -> dict[str, Any]:
    usages, moving, fresh, persistence = zip(*drifts, strict=True)
    columns = zip(Usage._fields, zip(*usages, strict=True), strict=True)
    return {f"use_{name}": np.concatenate(parts) for name, parts in columns} | {
        "chain_uses": [len(usage.tokens) for usage in usages],
        "chain_persistence": list(persistence),
        "topic_moving": np.concatenate(moving),
        "topic_fresh_mass": np.concatenate(fresh),
    }


def open_drift(components: Any, chain: int) -> Drift:
    uses = slice(*np.r_[0, np.cumsum(components["chain_uses"].to_numpy())][chain : chain + 2])
    usage = Usage(*(components[f"use_{name}"][uses].to_numpy() for name in Usage._fields))
    own = components["topic_chain"].to_numpy() == chain
    moving, fresh = (components[x].to_numpy()[own] for x in ("topic_moving", "topic_fresh_mass"))
    return Drift(usage, moving, fresh, float(components["chain_persistence"][chain]))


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
