import itertools

import numpy as np
import pytest

from franchise.models.images.consensus import consensus
from franchise.models.images.regions import BY_BORDERS, Rule, grow, vote

ROW = np.c_[0:59, 1:60], np.ones(59), np.ones(60)  # of 60 superpixels: pairs, borders and areas


def test_regions_are_connected_and_specks_are_absorbed():
    seats = np.array([[0, 0, 1, 1, 2, 1, 0]])
    areas = np.array([100, 100, 300, 300, 1, 1, 150])
    regions = grow(np.c_[0:6, 1:7], np.ones(6), areas, seats, BY_BORDERS)
    assert list(regions[:4]) == [1, 1, 0, 0]
    assert len(set(regions)) == 3


def test_regions_that_are_alike_as_wholes_are_joined_across_a_line():
    seats = np.repeat([0, 1, 0, 2], [20, 1, 20, 19])[None]
    assert np.bincount(grow(*ROW, seats, BY_BORDERS)).tolist() == [20, 20, 19, 1]
    assert np.bincount(grow(*ROW, seats, Rule(0.9, 0.5, 2.0))).tolist() == [41, 19]


def test_the_vote_keeps_the_border_of_most_draws_and_drops_that_of_one():
    usual, odd = np.repeat([0, 1], [40, 20]), np.repeat([0, 1], [20, 40])
    seats = np.array([usual] * 6 + [odd])[:, None]  # so few that each rule reads one draw
    votes = vote(*ROW, seats)
    assert {np.flatnonzero(np.diff(one))[0] for one in votes} == {19, 39}
    assert consensus(ROW[0], ROW[2], votes).tolist() == usual.tolist()


def plain_consensus(areas, votes):
    """Of superpixels in a row, by the chances of every pair of them."""
    pair, voted = (
        np.outer(areas, areas) / areas.sum() ** 2,
        (votes[:, None] == votes[..., None]).mean(0),
    )
    stages = [np.arange(len(areas))]
    while len(names := np.unique(now := stages[-1])) > 1:
        blocks = [np.ix_(now == a, now == b) for a, b in itertools.pairwise(names)]
        at = np.argmax([np.average(voted[block], weights=pair[block]) for block in blocks])
        stages.append(np.where(now == names[at + 1], names[at], now))

    def index(region):
        same = region[:, None] == region
        ours, theirs, both = ((pair * x).sum() for x in (same, voted, same * voted))
        return (both - ours * theirs) / ((ours + theirs) / 2 - ours * theirs)

    return max(stages, key=index)


@pytest.mark.parametrize("seed", range(5))
def test_the_consensus_is_the_best_stage_of_average_linkage(seed):
    rng = np.random.default_rng(seed)
    areas, chances = rng.uniform(1, 9, 20), rng.beta(0.3, 1, 20)
    votes = (rng.random((2_000, 20)) < chances).cumsum(1)
    found = consensus(np.c_[0:19, 1:20], areas, votes)
    assert (np.diff(found) == 0).tolist() == (np.diff(plain_consensus(areas, votes)) == 0).tolist()


@pytest.mark.parametrize("size", [1, 5])
def test_votes_for_one_region_give_one(size):
    pairs = np.c_[0 : size - 1, 1:size]
    assert not consensus(pairs, np.ones(size), np.zeros((3, size), int)).any()
