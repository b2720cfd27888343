import numpy as np

from franchise.models.features.pruning import needless


def test_among_many_features_a_copy_goes_and_the_weak_ones_are_spared():
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(55, 64))
    patterns[-1] = patterns[0] + rng.normal(0, 0.1, 64)
    sizes = np.arange(155, 100, -1)
    uses = 1.8 * (sizes**0.5 + 8) ** 2 / np.square(patterns).sum(1)  # just above the noise
    assert np.flatnonzero(needless(patterns, uses, sizes, sparing=True)).tolist() == [54]
    assert needless(patterns, uses, sizes).sum() > 10
