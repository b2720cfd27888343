import numba
import numpy as np

from franchise.models import choice, lanes
from franchise.models.draws import uniform
from franchise.models.jit import inline


@inline
def _powers(values, out):
    for first in range(0, len(values), lanes.WIDTH):
        lanes.store(out, (first,), lanes.exp2(lanes.load(values, (first,))))


@numba.njit
def _uniforms(key, size):
    return np.array([uniform(key, index) for index in range(size)])


def test_exp2_matches_numpy_under_the_kernels_own_compiler_flags():
    values = np.linspace(-99, 120, 80_000, dtype=np.float32)
    out = np.empty_like(values)
    _powers(values, out)
    np.testing.assert_allclose(out, np.exp2(values.astype(float)), rtol=4e-6)


def test_find_gives_each_option_a_stretch_as_long_as_its_weight():
    weights = np.random.default_rng(0).integers(0, 4, 40)
    sums = np.cumsum(weights.reshape(-1, lanes.WIDTH), 0).reshape(1, -1).astype(np.float32)
    assert choice.mass(sums, 0, 40) == weights.sum()
    found = [choice.find(sums, 0, 40, target + 0.5) for target in range(weights.sum())]
    np.testing.assert_array_equal(np.bincount(found, minlength=40), weights)


def test_keyed_uniforms_are_even_and_unrelated():
    first, second = _uniforms(np.uint64(1), 100_000), _uniforms(np.uint64(2), 100_000)
    for a, b in ((first[:-1], first[1:]), (first, second)):
        cells = np.histogram2d(a, b, 10, [[0, 1], [0, 1]])[0]
        assert ((cells - 1000) ** 2 / 1000).sum() < 160  # chi-squared with 99 degrees
