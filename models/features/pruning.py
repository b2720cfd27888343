"""Finding the features that the others make needless. None of this samples."""

import numpy as np

MARGIN = 1.5  # by which a feature must beat the best fit of its rows to noise
STAND_INS = 3  # other patterns that may add up to a needless one
MANY = 32  # features, and half the columns, beyond which some are near any pattern by chance


def beats_noise(patterns: np.ndarray, uses: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`uses` are the sums of the squared weights, over the noise's variance."""
    energy = uses * np.square(patterns).sum(-1)
    return energy > MARGIN * (sizes**0.5 + patterns.shape[-1] ** 0.5) ** 2


def needless(
    patterns: np.ndarray, uses: np.ndarray, sizes: np.ndarray, sparing: bool = False
) -> np.ndarray:
    """Those that add only noise to a few others: copies of one, or sums of two or three.

    Gibbs steps alone would share rows between such features for thousands of sweeps. `sparing`
    takes only close copies while there are many features, since the others help to predict.
    """
    kept = beats_noise(patterns, uses, sizes)
    directions = patterns / np.linalg.norm(patterns, axis=1, keepdims=True)
    for k in np.argsort(sizes, kind="stable"):
        if kept[k]:
            kept[k] = False
            spared = sparing and kept.sum() >= max(MANY, patterns.shape[1] / 2)
            stand_ins, benefit = (1, 2) if spared else (STAND_INS, 1)
            rest = _remainder(patterns[k], directions[kept], stand_ins)
            kept[k] = beats_noise(rest, benefit * uses[k], sizes[k])
    return ~kept


def _remainder(pattern: np.ndarray, directions: np.ndarray, most: int) -> np.ndarray:
    """What a few of the directions leave of a pattern, by orthogonal matching pursuit."""
    for _ in range(min(most, len(directions), len(pattern) // 4)):
        lengths = np.linalg.norm(directions, axis=1).clip(1e-3)
        best = np.argmax(np.abs(directions @ pattern) / lengths)
        axis = directions[best] / lengths[best]
        pattern, directions = (
            pattern - pattern @ axis * axis,
            directions - np.outer(directions @ axis, axis),
        )
    return pattern
