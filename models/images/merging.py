"""Joining segments that one explains as well as two. None of this samples.

Neighbors hold each other in place, so Gibbs steps alone would keep two segments of one color.
"""

import numpy as np

from franchise.models.counts import log_rising
from franchise.models.gaussian.conjugate import Prior
from franchise.models.images.words import Vocabularies

PARTNERS = 3  # the nearest, with which each segment is tried


def merged(
    prior: Prior,
    vocabularies: Vocabularies,
    moments: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    mass: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments, (image, dish) counts and word counts, after joining pairs that gain by it.

    Words can only forbid a join: for small segments their prior alone would favor any. With them
    the seats' prior is left out too, since it would join segments that only place tells apart.
    """
    used = np.flatnonzero(counts.any(0))
    means = moments[used, 0, 1:] / moments[used, 0, :1]
    nearest = np.square(means[:, None] - means).sum(2).argsort(1)[:, 1 : PARTNERS + 1]
    first, second = used.repeat(nearest.shape[1]), used[nearest.ravel()]

    def score(*slots: np.ndarray) -> np.ndarray:
        own, seated, said, weight = (
            x[np.array(slots)].sum(0) for x in (moments, counts.T, words, mass[:, None])
        )
        by_means = prior.log_evidence(own)
        if not vocabularies.sizes:
            by_means += log_rising(weight, seated).sum(1)
        return np.array([by_means, vocabularies.log_evidence(said)])

    gain, by_words = score(first, second) - score(first) - score(second)
    gain, free = np.where(by_words < 0, 0, gain), counts.sum(0) > 0
    moments, counts, words = moments.copy(), counts.copy(), words.copy()
    for best in np.argsort(-gain)[: np.count_nonzero(gain > 0)]:
        if free[pair := [first[best], second[best]]].all():
            gone, kept = sorted(pair, key=lambda k: moments[k, 0, 0])
            for x in (moments, counts.T, words):
                x[kept], x[gone] = x[kept] + x[gone], 0
            free[pair] = False
    return moments, counts, words
