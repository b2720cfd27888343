"""Choosing one draw to stand for all, where components do not pair across draws."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse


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
