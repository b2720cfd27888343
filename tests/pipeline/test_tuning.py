import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from franchise.pipeline.comparison import Comparison, adjusted_rand
from franchise.pipeline.protocol import Part, Plan
from franchise.pipeline.sampling import sample


class Climbing:
    """Its `lp` rises for some sweeps, and then only wavers."""

    rounds = 1

    def __init__(self, sweeps):
        self.sweeps = sweeps

    def start(self, rng):
        return {"sweep": 0, "lp": 0.0, "tuned": 0.0}

    def share(self, shared, shard):
        return None

    def sweep(self, rng, data, local, view):
        return None, rng.normal()

    def update(self, rng, shared, noise, tuned):
        sweep = shared["sweep"] + 1
        return {"sweep": sweep, "lp": 3.0 * min(sweep, self.sweeps) + noise, "tuned": tuned}

    def sizes(self, shared):
        return np.ones(2)

    def trace(self, shared):
        return shared

    draw = trace


@pytest.mark.parametrize(
    ("climb", "most", "tuned", "drifting"),
    [(10, 320, 40, False), (70, 320, 160, False), (999, 300, 160, True), (999, 40, 40, True)],
)
def test_tuning_doubles_while_a_chain_drifts_within_its_budget(climb, most, tuned, drifting):
    plan = Plan(chains=1, tune=40, draws=3, most_tune=most)
    [[chain]] = sample([Part(Climbing(climb), [0, 1])], plan)
    assert (chain.tuning.end, chain.tuning.drifting) == (tuned, drifting)
    assert chain.record.traces["sweep"] == [tuned + 1, tuned + 2, tuned + 3]
    assert chain.record.traces["tuned"] == [1, 1, 1]


def test_the_adjusted_rand_index_is_scikit_learns():
    first, noise = np.random.default_rng(0).integers(4, size=(2, 200))
    for second in (first + 3, noise, np.where(noise, first, 0), 0 * first):
        assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_chains_are_compared_by_their_pooled_draws():
    densities = np.log([[1, 4], [3, 4], [4, 2], [4, 2]])  # two chains of two draws
    found = Comparison(densities, np.log([1, 1]), item_size=2).measures(2)
    assert found["chain_spread"] == pytest.approx(np.log(2) / 2)
    assert found["gain"] == pytest.approx(np.log(3) / 2)
