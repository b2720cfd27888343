import numpy as np

from franchise.models.images.regions import BY_BORDERS, BY_MAJORITY, VOTERS, Rule, grow, vote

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
    votes = vote(*ROW, seats, VOTERS * 2)
    assert {np.flatnonzero(np.diff(one))[0] for one in votes} == {19, 39}
    assert grow(*ROW, votes, BY_MAJORITY).tolist() == usual.tolist()
