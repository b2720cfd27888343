import itertools

import numpy as np
import pytest

from franchise.models.haplotypes.ancestry import Chromosome, Sources, local_ancestry
from franchise.models.haplotypes.bits import WORD, pack, pack_pairs
from franchise.models.haplotypes.calls import Calls
from franchise.models.haplotypes.copying import Pass, Rates, redraw
from franchise.models.haplotypes.imputing import impute
from franchise.models.haplotypes.neighbors import FORWARD, sort_haplotypes
from franchise.models.haplotypes.panel import Choice, Donors
from franchise.models.haplotypes.phasing import Shard, first_phase
from franchise.models.haplotypes.unknowns import ACROSS, Unknowns

MARKERS, MISMATCH = 12, 0.05
RATES = Rates(np.full(MARKERS, 0.2), MISMATCH)
JUMP = 0.2 / 1.14  # the chance that copying makes of that rate


def smooth(own, donors, jump=JUMP):
    """Plain forward-backward: the likelihood, (marker, donor) chances, and each marker's jumps."""
    size = len(donors)
    move = (1 - jump) * np.eye(size) + jump / size
    emit = np.where(own[:, None] != donors.T, MISMATCH, 1.0)
    forward, later = [emit[0] / size], [np.ones(size)]
    for ahead, behind in zip(emit[1:], emit[:0:-1], strict=True):
        forward.append(forward[-1] @ move * ahead)
        later.insert(0, move @ (behind * later[0]))
    forward, later, whole = np.array(forward), np.array(later), forward[-1].sum()
    jumps = jump * forward[:-1].sum(1) * (emit * later)[1:].mean(1) / whole
    return whole, forward * later / whole, jumps


def one_pass(donors, alleles, copies, passes, measured=0.0):
    calls = Calls(np.tile(alleles, (copies, 1, 1)), np.zeros(copies, int), np.zeros(copies, bool))
    unknowns, rng = Unknowns.of(calls, np.zeros(MARKERS, bool)), np.random.default_rng(0)
    phase = first_phase(rng.random(len(unknowns.kind)), Shard(unknowns, 0), np.full(MARKERS, 0.5))
    words, population = np.vstack([pack(donors), phase.words]), np.zeros(4 + copies, np.int32)
    ties, seen = np.arange(len(words), dtype=np.int32), pack(np.ones((2, MARKERS)))
    order = sort_haplotypes(words, ties, 8, seen)
    given = Donors(words, population, np.ones((1, 1), "f4"), order._replace(place=order.place[8:]))
    for number in range(passes):
        how = Pass(Choice(8, 0, 1), 1, 1.0, pack(np.zeros(MARKERS)), number == passes - 1, measured)
        events = redraw(rng.bit_generator.random_raw(copies), unknowns, 4, phase, given, RATES, how)
    return phase, events


@pytest.fixture
def donors():
    return np.random.default_rng(3).integers(0, 2, (8, MARKERS))


def test_passes_draw_the_phase_that_an_enumeration_gives(donors):
    alleles, mixed = np.repeat(donors[0, :, None], 2, 1).astype(np.int8), [1, 4, 5, 9]
    alleles[mixed] = 0, 1
    chance, orders = [], np.array(list(itertools.product([0], *[(0, 1)] * 3)))
    for order in orders:
        pair = alleles.copy()
        pair[mixed] = np.c_[order, 1 - order]
        chance.append(smooth(pair[:, 0], donors)[0] * smooth(pair[:, 1], donors)[0])
    across = chance @ (np.diff(orders) != 0) / sum(chance)
    votes = one_pass(donors, alleles, 4_000, 12)[0].votes.reshape(-1, 4, 5)
    assert 0.1 < across.min() < across.max() < 0.9
    np.testing.assert_allclose(votes[:, 1:, ACROSS].mean(0), across, atol=0.02)


def test_jumps_and_mismatches_are_those_of_plain_forward_backward(donors):
    own = donors[0] ^ (np.arange(MARKERS) % 5 == 0)
    events = one_pass(donors, np.c_[own, own].astype(np.int8), 1, 1, measured=1.0)[1]
    _, copied, jumps = smooth(own, donors)
    np.testing.assert_allclose(events.jumps[1:] / 2, jumps, rtol=1e-4)
    wrong = (copied * (own[:, None] != donors.T)).sum(1)
    np.testing.assert_allclose(events.mismatches / 2, wrong, rtol=1e-4)


def test_haplotypes_are_sorted_by_their_reversed_prefixes():
    rows = (np.random.default_rng(2).random((60, 3 * WORD)) < 0.03).astype(int)
    ties, seen = np.arange(60, dtype=np.int32), pack(np.ones((2, 3 * WORD)))
    order = sort_haplotypes(pack(rows), ties, 50, seen)
    for word in range(3):
        everyone = np.lexsort(rows[:, : (word + 1) * WORD].T)
        np.testing.assert_array_equal(order.donors[word, FORWARD], everyone[everyone < 50])
        before = np.cumsum(everyone < 50) - (everyone < 50)
        np.testing.assert_array_equal(order.place[everyone, word, FORWARD], before)


@pytest.mark.slow
def test_imputed_chances_are_interpolated_from_plain_forward_backward(donors):
    rng = np.random.default_rng(4)
    own, other = rng.integers(0, 2, (2, MARKERS)), rng.integers(0, 2, (8, 70))
    places = np.arange(MARKERS, dtype=float), np.sort(rng.uniform(-2, MARKERS + 1, 70))
    typed, panel = (
        rows.reshape(-1, 2, rows.shape[1]).transpose(0, 2, 1).astype(np.int8)
        for rows in (np.vstack([donors, own]), other)
    )
    found = impute(typed, panel, np.zeros(5, np.int32), np.ones((1, 1), "f4"), RATES, places)
    for side in range(2):
        copied = smooth(own[side], donors, -np.expm1(-0.2))[1]
        between = np.array([np.interp(places[1], places[0], column) for column in copied.T])
        np.testing.assert_allclose(found[:, 0, side], (between * other).sum(0), atol=1e-4)


@pytest.mark.slow
def test_ancestry_follows_a_planted_change_of_source():
    rng = np.random.default_rng(5)
    founders = rng.integers(0, 2, (2, 3, 640))
    rows = np.vstack([founders[source, rng.integers(3, size=20)] for source in (0, 1)])
    mixed = np.r_[founders[0, 0, :320], founders[1, 2, 320:]]
    words = pack_pairs(np.vstack([rows, mixed, mixed]).reshape(-1, 2, 640).transpose(0, 2, 1))
    sources = Sources.of(words, np.repeat([0, 1, -1], [20, 20, 2]))
    chromosome = Chromosome.of(np.arange(640) / 100, np.full(640, 1e-3), np.arange(16, 640, 32))
    [chance] = local_ancestry(words, np.array([40]), sources, chromosome)
    np.testing.assert_allclose(chance[:, 1], np.arange(20) >= 10, atol=0.01)
