import numpy as np
import pytest

from franchise.models.ramachandran.basins import BASINS, from_blocks, locate


def test_textbook_angles_lie_in_their_basins_and_none_is_cut_at_180():
    points = np.array([[-60, -45], [-130, 140], [-65, 145], [60, 40], [80, 170], [-130, -170]])
    basin, angles = locate(points)
    assert [BASINS[b] for b in basin] == [*BASINS, "beta"]
    assert angles[-1].tolist() == [-130, 190]


def blocks_of(rng, sizes, sites=1500):
    """Each block has shares and mean angles of its own."""
    shares = rng.dirichlet([4, 3, 2, 0.5, 0.1], (len(sizes), sites))
    counts = rng.multinomial(np.array(sizes)[:, None], shares)[..., None]
    return np.concatenate([counts, counts * rng.normal(50, 3, (*shares.shape, 2))], -1)


@pytest.mark.parametrize("sizes", [[200] * 8, [200] * 4, [2000, 500, 100, 100, 50, 20]])
def test_intervals_allow_for_what_the_rows_of_a_block_share(sizes):
    rng = np.random.default_rng(0)
    change = from_blocks(blocks_of(rng, sizes)).minus(from_blocks(blocks_of(rng, sizes)))
    wrong = ((change.low > 0) | (change.high < 0)).sum(0)
    assert (wrong <= 0.07 * np.isfinite(change.low).sum(0) + 2).all()


def test_intervals_are_not_much_wider_than_they_need_be():
    rng = np.random.default_rng(0)
    first, second = (from_blocks(blocks_of(rng, [200] * 16)) for _ in range(2))
    value, low, high = (part[:, 0] for part in second.minus(first))
    assert (high - low).mean(0) == pytest.approx(2 * 1.96 * value.std(0), rel=0.15)


def test_a_site_that_never_leaves_its_basin_counts_each_block_as_one_row():
    sums = np.zeros((8, 1, 5, 3))
    sums[:, 0, 0] = 1000, -60_000, -45_000
    stuck, moved = from_blocks(sums), from_blocks(sums[:, :, ::-1])
    assert 0.5 < stuck.low[0, 0, 0] < 0.7
    assert moved.minus(stuck).high[0, 0, 0] < 0
