import itertools

import numpy as np
import pytest

from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes import panel
from franchise.models.haplotypes.copying import Rates, count_events
from franchise.models.haplotypes.model import Founders
from franchise.models.haplotypes.paths import draw_paths
from tests.exactness import LIMIT, frequency_error

EDGES = np.array([0, 3, 5])


@pytest.mark.parametrize("phased", [False, True])
def test_paths_and_their_likelihood_match_an_enumeration(phased):
    rng = np.random.default_rng(0)
    weights, mismatch, jump = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.2, 0.3]), 0.4
    founders = Founders(rng.random((5, 3)) < 0.5, mismatch, weights[None], np.array([1, jump]))
    called = np.array([[0, 1], [1, 0], [1, 1], [-1, 1], [-1, -1]], np.int8)

    def read(marker, allele, k):
        return 1 if allele < 0 else abs((founders.alleles[marker, k] == allele) - mismatch[k])

    exact = np.zeros((3, 3, 3, 3, 2, 2))  # founders in each block, and who jumped between them
    for *path, first, second in itertools.product(*map(range, exact.shape)):
        chance = weights[path[0]] * weights[path[1]]
        for side, jumped in enumerate([first, second]):
            before, after = path[side], path[2 + side]
            chance *= jump * weights[after] if jumped else (1 - jump) * (before == after)
        for marker, (a, b) in enumerate(called):
            i, j = path[:2] if marker < 3 else path[2:]
            orders = {(a, b)} if phased else {(a, b), (b, a)}
            chance *= sum(read(marker, x, i) * read(marker, y, j) for x, y in orders)
        exact[*path, first, second] = chance

    size = 40_000
    calls = c.Calls(np.tile(called, (size, 1, 1)), np.zeros(size, np.int64), np.full(size, phased))
    paths = draw_paths(rng.bit_generator.random_raw(size), calls, founders.copying(EDGES))
    drawn = np.hstack([paths.founder.reshape(size, 4), paths.jumped[:, 1]])
    assert frequency_error(np.ravel_multi_index(drawn.T, exact.shape), exact.ravel()) < LIMIT
    np.testing.assert_allclose(paths.log_likelihood, np.log(exact.sum()))


def test_a_tally_of_one_phase_gives_that_phase_back():
    rng = np.random.default_rng(1)
    haplotypes = rng.integers(0, 2, (30, 40, 2), np.int8)
    alleles = np.where(rng.random((30, 40, 1)) < 0.2, np.int8(c.MISSING), np.sort(haplotypes, 2))
    tally = c.empty_tally(alleles)
    c.add_to_tally(tally, alleles, haplotypes)
    found, confidence = c.decide(tally, alleles)
    assert all(
        (f == h).all() or (f == h[:, ::-1]).all() for f, h in zip(found, haplotypes, strict=True)
    )
    assert np.nanmin(confidence) == 1


def test_the_panel_holds_each_chromosomes_nearest_haplotypes():
    rng = np.random.default_rng(2)
    haplotypes = rng.integers(0, 2, (400, 9 * panel.WORD, 2), np.int8)
    words, rows = panel.pack(haplotypes), haplotypes.transpose(0, 2, 1).reshape(800, -1)
    chosen = panel.choose_panel(words[:, :2].copy(), words, np.arange(2, 800))
    for word, slots in enumerate(chosen):
        near = slice(
            max(word - panel.CONTEXT, 0) * panel.WORD, (word + panel.CONTEXT + 1) * panel.WORD
        )
        assert len(set(slots)) == panel.SLOTS
        for own in rows[:2]:
            distance = (rows[2:, near] != own[near]).sum(1)
            nearest = np.flatnonzero(distance < np.sort(distance)[panel.SLOTS // 2 - 1]) + 2
            assert set(nearest) <= set(slots)


def test_copying_counts_the_jumps_and_mismatches_of_plain_forward_backward():
    rng = np.random.default_rng(3)
    markers, slots, jump, mismatch = 20, 6, 0.1, 0.05
    own, others = rng.integers(0, 2, (1, markers, 2), np.int8), rng.integers(0, 2, (3, markers, 2))
    rates = Rates(*(np.full(markers, rate, np.float32) for rate in (jump, mismatch)))
    panels = np.arange(slots, dtype=np.int32).reshape(1, 1, slots)
    found = count_events(np.sort(own, 2), own, panel.pack(others), panels, rates)

    expected, move = np.zeros((2, markers)), (1 - jump) * np.eye(slots) + jump / slots
    for side in own[0].T:
        wrong = others.transpose(1, 0, 2).reshape(markers, slots) != side[:, None]
        emit, forward, later = np.where(wrong, mismatch, 1.0), np.full(slots, 1 / slots), [1.0]
        for row in emit[::-1]:
            later.insert(0, row * (move @ later[0] if len(later) > 1 else 1.0))
        for marker in range(markers):
            belief = forward @ move * later[marker]
            events = jump * forward.sum() * later[marker].mean(), belief @ wrong[marker]
            expected[:, marker] += np.array(events) / belief.sum() / 2
            forward = forward @ move * emit[marker]
    np.testing.assert_allclose(found, expected, rtol=1e-4)
