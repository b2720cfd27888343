import numpy as np

from franchise.models.discrete.conjugate import NO_COLUMNS
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import moments_of
from franchise.models.mixture import searching
from franchise.models.mixture.collapsed import Parcel
from franchise.models.mixture.parcels import Moves, Seating

CAPACITY, HOW = 8, ((0.0, 1.0), 2000)


def seated(values, seats):
    counts, nothing = np.bincount(seats, minlength=CAPACITY)[None], np.zeros(len(seats), int)
    moments, sticks = moments_of(values, seats, CAPACITY), np.full(CAPACITY, 1 / CAPACITY)
    prior = Prior.usual(values.shape[1])
    seating = Seating(prior, moments, counts, sticks, np.zeros((CAPACITY, 0)), NO_COLUMNS)
    return seating, Parcel(values, seats, nothing, nothing, values[:, :0])


def two_clusters(gap):
    truth = np.repeat([0, 1], 60)
    values = np.random.default_rng(0).normal(size=(120, 6)) + gap * (truth[:, None] - 0.5)
    return (values / values.std(0)).astype(np.float32), truth


def test_the_mass_of_sure_seats_differs_as_their_log_joint_does():
    values, truth = two_clusters(30)
    (apart, _), (together, _) = both = seated(values, truth), seated(values, 0 * truth)
    evidence = [one.prior.log_evidence(one.moments).sum() for one in (apart, together)]
    seats = 2 * np.log(np.arange(1, 60)).sum() - np.log(np.arange(1, 120)).sum()
    masses = [searching._log_mass(Moves(*one, *HOW)) for one in both]
    np.testing.assert_allclose(np.diff(masses), np.diff(evidence) - seats, rtol=1e-4)


def test_a_rival_is_taken_only_if_it_is_better(monkeypatch):
    monkeypatch.setattr(Moves, "make_passes", lambda *_: None)
    (values, truth), rng = two_clusters(8), np.random.default_rng(0)
    for present, rival in ((0 * truth, truth), (truth, 0 * truth)):
        monkeypatch.setattr(searching, "_shaken", lambda *_, seats=rival: seats)
        found = searching.search(rng, *seated(values, present), *HOW)
        assert sorted(found.counts[0])[-2:] == [60, 60]
