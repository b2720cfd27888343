"""Whether words occur in the same documents."""

import numpy as np
from scipy import sparse


def coherence(counts: sparse.csr_array, lists: list[np.ndarray]) -> np.ndarray:
    """For each list of words, the mean normalized pointwise mutual information of its pairs.

    It is -1 for two words that no document has together, and 1 for two that are never apart.
    """
    words, documents = np.unique(np.concatenate(lists)), counts.shape[0]
    present = counts[:, words].tocsc()
    bits = np.zeros((len(words), -(-documents // 8)), np.uint8)
    rows, columns = np.repeat(np.arange(len(words)), np.diff(present.indptr)), present.indices
    np.bitwise_or.at(bits, (rows, columns // 8), (1 << columns % 8).astype(np.uint8))
    found = np.full(len(lists), np.nan)
    for i, own in enumerate(bits[np.searchsorted(words, one)] for one in lists):
        first, second = np.triu_indices(len(own), 1)
        if len(first):
            both, alone = (np.bitwise_count(x).sum(1) for x in (own[first] & own[second], own))
            found[i] = _npmi(*(x / documents for x in (both, alone[first], alone[second]))).mean()
    return found


def _npmi(both: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(both / first / second) / -np.log(both)
    return np.select([both == 0, both == 1], [-1, 1], scores)
