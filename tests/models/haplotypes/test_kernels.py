import itertools

import numpy as np
import pytest

from franchise.models.haplotypes import calls as c
from franchise.models.haplotypes.model import Founders
from franchise.models.haplotypes.mosaics import Chromosomes, draw_mosaics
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


def test_the_paths_of_phased_chromosomes_match_an_enumeration():
    rng = np.random.default_rng(2)
    weights, mismatch, jump = rng.dirichlet([3] * 3, 2), np.array([0.1, 0.2, 0.3]), [1, 0.4, 0.2]
    founders = Founders(rng.random((5, 3)) < 0.5, mismatch, weights, np.array(jump))
    rows, population = np.array([[0, 1, 1, 0, 1], [0, 1, 1, 1, -2], [0, 1, 1, 0, 1]]), [0, 0, 1]
    edges, size = np.array([0, 2, 3, 5]), 20_000
    data = Chromosomes.of(np.tile(rows, (size, 1)), np.tile(population, size), edges)
    founder, counts = draw_mosaics(np.uint64(1), data, founders.copying(edges))

    log_likelihood = jumps = 0
    for i, (row, own) in enumerate(zip(rows, weights[population], strict=True)):
        fits = np.where(row[:, None] < 0, 1, abs((founders.alleles == row[:, None]) - mismatch))
        a, b, c = np.multiply.reduceat(fits, edges[:-1])
        moves = [(1 - chance) * np.eye(3) + chance * own for chance in jump[1:]]
        exact = np.einsum("i,ij,j,jk,k->ijk", own * a, moves[0], b, moves[1], c)
        assert frequency_error(founder[i::3] @ [9, 3, 1], exact.ravel()) < LIMIT
        log_likelihood += size * np.log(exact.sum())
        jumps += size * (exact.sum(2) * jump[1] * own / moves[0]).sum() / exact.sum()
    assert counts.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    assert abs(counts.jumps[1] - jumps) < LIMIT * np.sqrt(jumps)
    copied = founder.repeat(np.diff(edges), 1)[..., None, None] == np.arange(3)[:, None]
    read = np.tile(rows, (size, 1))[..., None, None] == np.arange(2)
    np.testing.assert_array_equal(counts.reads[:, :3], (copied & read).sum(0))
