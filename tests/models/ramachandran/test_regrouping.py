import itertools

import numpy as np
import pytest

from franchise.models.ramachandran import regrouping, torus
from franchise.models.ramachandran.baseline import one_component
from franchise.models.ramachandran.merging import Margins, choose_merges, merge
from franchise.models.ramachandran.torus import Dishes
from tests.models.ramachandran import reference
from tests.models.ramachandran.planted import planted_angles, sizes_from
from tests.models.ramachandran.test_sampler import HIERARCHIES


@pytest.mark.parametrize("first", [1, 64])
@pytest.mark.parametrize("neighbors", ["both", "left"])
@pytest.mark.parametrize(
    ("count", "rows"), [(6, 2000), pytest.param(20, 20_000, marks=pytest.mark.slow)]
)
def test_the_planted_count_is_found_from_one_dish_and_from_a_full_capacity(
    count, rows, neighbors, first
):
    sizes = sizes_from(planted_angles(count, rows), neighbors, first, draws=20)
    assert np.median((sizes > rows / 200).sum(1)) == count
    assert (sizes > 0).sum(1).mean() < 1.25 * count + 1


@pytest.mark.parametrize("told_by", [None, "residue", "neighbor"])
def test_overlapping_dishes_are_merged_unless_some_context_tells_them_apart(told_by):
    means = np.array([[3.1, 0], [-3.1, 0], [0, 1]])  # the first two meet across the seam
    dishes = Dishes(means, np.tile(0.01 * np.eye(2), (3, 1, 1)))
    even, apart = np.full((2, 2, 3), 250), np.array([[490, 10, 250], [10, 490, 250]])
    left = {None: even, "residue": even * 0 + apart[:, None], "neighbor": even * 0 + apart}[told_by]
    margins = Margins.of(left, left if told_by == "residue" else even)
    branches = choose_merges(np.random.default_rng(0), dishes, margins)
    assert sorted(map(sorted, branches)) == ([[0], [1], [2]] if told_by else [[0, 1], [2]])


def test_merging_the_halves_of_a_split_gives_back_the_dish():
    dishes = Dishes(np.array([[3.1, -3.1], [0, 0]]), np.tile([[0.2, 0.1], [0.1, 0.3]], (2, 1, 1)))
    halves, shares = regrouping._split(np.random.default_rng(0), dishes, np.array([50, 0]), 2)
    assert np.abs(torus.wrap(halves.mean[0] - halves.mean[1])).max() > 0.1
    for found, whole in zip(merge(halves, shares[0]), dishes.take([0]), strict=True):
        np.testing.assert_allclose(found, whole)


@pytest.mark.parametrize("name", HIERARCHIES)
def test_a_merged_dish_has_the_weight_of_its_members_beside_each_neighbor(name):
    sampler, prior = HIERARCHIES[name]
    state, shares = prior(np.random.default_rng(0)), np.eye(3)[[0, 1, 0]]
    before, after = state.weights, sampler.regroup(state, shares).weights
    np.testing.assert_allclose(
        after.residue[:, None] * after.right,
        before.residue[:, None] * before.right @ shares,
        atol=1e-9,
    )


@pytest.mark.parametrize(("tune", "stages"), [(40, 0), (72, 14), (192, 14), (1500, 14)])
def test_any_long_tuning_regroups_equally_often_and_never_near_or_past_its_end(tune, stages):
    tuned = np.minimum(np.arange(tune + 5) / tune, 1)
    when = [b for a, b in itertools.pairwise(tuned) if regrouping.stage_begun(a, b)]
    assert len(when) == stages
    assert max(when, default=0) < 0.75


def test_the_baseline_finds_one_wrapped_normal():
    rng = np.random.default_rng(0)
    dish = Dishes(np.array([[3.0, -2.0]]), np.array([[[1.0, -0.5], [-0.5, 0.6]]]))
    angles = reference.simulate_angles(rng, dish, np.ones((20_000, 1)))
    histogram = np.bincount(torus.cell_of(angles, 36), minlength=36**2)
    truth = np.log(reference.wrapped_density(angles[:200], dish)[:, 0])
    assert np.abs(one_component(histogram, 0.04, angles[:200]) - truth).mean() < 0.03
