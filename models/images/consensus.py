"""The one partition of an image that best agrees with several."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from franchise.models.images.regions import largest_first


def consensus(pairs: np.ndarray, areas: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Connected regions, largest first, with a high expected adjusted Rand index with the votes.

    Neighbors are joined by average linkage, and the best stage is kept (Fritsch and Ickstadt 2009).
    """
    together = pairs[(votes[:, pairs[:, 0]] == votes[:, pairs[:, 1]]).all(0)]
    graph = sparse.coo_array((np.ones(len(together)), together.T), (len(areas),) * 2)
    piece = connected_components(graph, directed=False)[1]  # which no vote divides
    sizes, first = np.bincount(piece, areas) / areas.sum(), np.unique(piece, return_index=True)[1]
    voted = votes[:, first] + len(areas) * np.arange(len(votes))[:, None]  # numbered apart
    voted = np.unique(voted, return_inverse=True)[1].reshape(voted.shape)

    def overlaps(members: np.ndarray) -> np.ndarray:
        """For each piece: the chance that a pixel of it and one of `members` share a region."""
        shares = np.tile(sizes[members] / sizes[members].sum(), len(votes))
        return np.bincount(voted[:, members].ravel(), shares, voted.max() + 1)[voted].mean(0)

    links = np.unique(np.sort(piece[pairs]), axis=0)
    links = links[links[:, 0] != links[:, 1]]
    chances = (voted[:, links[:, 0]] == voted[:, links[:, 1]]).mean(0)
    # The chances that two pixels share one of our regions, one of a vote's, and both.
    ours = both = sizes @ sizes
    theirs = sizes @ overlaps(region := np.arange(len(sizes)))
    best, most, totals = region, _adjusted(ours, theirs, both), sizes
    while len(links):
        a, b = links[at := chances.argmax()]
        added = 2 * totals[a] * totals[b]
        ours, both = ours + added, both + added * chances[at]
        region, links = np.where(region == b, a, region), np.where(links == b, a, links)
        totals, apart = np.bincount(region, sizes), links[:, 0] != links[:, 1]
        links, chances = links[apart], chances[apart]
        others = links[touching := (links == a).any(1)].sum(1) - a
        chances[touching] = np.bincount(region, sizes * overlaps(region == a))[others]
        chances[touching] /= totals[others]
        if (index := _adjusted(ours, theirs, both)) > most:
            best, most = region, index
    return largest_first(best[piece], areas)


def _adjusted(ours: float, theirs: float, both: float) -> float:
    return (both - ours * theirs) / max((ours + theirs) / 2 - ours * theirs, 1e-12)
