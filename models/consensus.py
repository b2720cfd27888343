"""Choosing one draw to stand for all, where components do not pair across draws."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

LEFT_OUT = 0.02  # of the items, by a count of the main parts


def membership(labels: np.ndarray, size: int | None = None) -> sparse.csr_array:
    """(label, item) of ones. Its product with the items' values is each label's sum."""
    shape = labels.max(initial=-1) + 1 if size is None else size, len(labels)
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), shape)


def most_typical(partitions: Sequence[np.ndarray]) -> int:
    """The partition of some items that disagrees with the others about the fewest pairs."""
    members = [membership(labels) for labels in partitions]
    owner = membership(np.repeat(np.arange(len(members)), [m.shape[0] for m in members]))
    member = sparse.vstack(members, "csr")
    together = (owner @ (member @ member.T).power(2) @ owner.T).toarray()
    return int((together.diagonal() - 2 * together.mean(1)).argmin())


def by_chain(partitions: np.ndarray, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """Each chain's most typical partition, and its median number of main parts.

    `partitions` is (draw, item), chain after chain.
    """
    own = np.split(partitions, chains)
    counts = [np.median(list(map(main_parts, draws))) for draws in own]
    return np.array([draws[most_typical(list(draws))] for draws in own]), np.array(counts)


def main_parts(labels: np.ndarray) -> int:
    """Their number, without the smallest ones, which a draw makes and unmakes by chance."""
    sizes = np.sort(np.unique(labels, return_counts=True)[1])
    return int(np.count_nonzero(sizes.cumsum() > LEFT_OUT * len(labels)))
