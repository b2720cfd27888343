"""Joining segments that one explains as well as two. None of this samples.

Neighbors hold each other in place, so Gibbs steps alone would keep two segments of one color.
"""

from collections.abc import Callable

import numpy as np

from franchise.models.counts import log_rising

PARTNERS = 3  # the nearest, with which each segment is tried


def merged(
    log_evidence: Callable[[np.ndarray, np.ndarray], np.ndarray],
    moments: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    mass: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments, (image, dish) counts and word counts, after joining pairs that gain by it."""
    used = np.flatnonzero(counts.any(0))
    means = moments[used, 0, 1:] / moments[used, 0, :1]
    nearest = np.square(means[:, None] - means).sum(2).argsort(1)[:, 1 : PARTNERS + 1]
    first, second = used.repeat(nearest.shape[1]), used[nearest.ravel()]

    def score(*slots: np.ndarray) -> np.ndarray:
        own, seated, said, weight = (
            x[np.array(slots)].sum(0) for x in (moments, counts.T, words, mass[:, None])
        )
        return log_evidence(own, said) + log_rising(weight, seated).sum(1)

    gain, free = score(first, second) - score(first) - score(second), counts.sum(0) > 0
    moments, counts, words = moments.copy(), counts.copy(), words.copy()
    for best in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        if free[pair := [first[best], second[best]]].all():
            gone, kept = sorted(pair, key=lambda k: moments[k, 0, 0])
            for x in (moments, counts.T, words):
                x[kept], x[gone] = x[kept] + x[gone], 0
            free[pair] = False
    return moments, counts, words
