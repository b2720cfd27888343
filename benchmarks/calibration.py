"""Simulation-based calibration (Talts et al. 2018) of every sampler, over one shard and several.

Parameters and data are drawn from a toy's prior, and a chain tunes and draws from its usual start.
If the sampler is right, the truth is one more draw. One quantity of each toy is a fit to the data,
without which a sampler that ignored the data would pass (Modrák et al. 2023).
"""

import itertools
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.toys import TOYS
from franchise.models.hierarchy import Concentration
from franchise.models.hmm.transitions import Sticky
from franchise.pipeline.blas import one_blas_thread
from tests.exactness import walk

COLUMNS = "Sampler", "Quantities", "One shard", "Several", "A bug in the prior", "In the likelihood"
FITS, TUNE, DRAWS, THIN = 100, 40, 20, 5
LONGER = {"`features`": 300}  # its default: 40 sweeps leave its mass near the start
SETTINGS = (1, None), (2, None), (2, "prior", 40), (2, "likelihood", 60)


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    with ProcessPoolExecutor() as pool:
        trials = {name: [pool.submit(calibrate, name, *one) for one in SETTINGS] for name in TOYS}
        for name, futures in trials.items():
            sizes, chances = zip(*(future.result() for future in futures), strict=True)
            yield name, str(sizes[0]), *(f"{p:.2g}" for p in chances)


def calibrate(name: str, shards: int, bug: str | None, fits: int = FITS) -> tuple[int, float]:
    """The number of quantities, and the least p-value of all tests times their number."""
    rng = np.random.default_rng(shards)
    with one_blas_thread():
        below = np.array([draws_below_truth(rng, name, shards, bug, seed) for seed in range(fits)])
    chances = [chance for one in below.transpose(2, 0, 1) for chance in p_values(one)]
    return below.shape[2], min(min(chances) * len(chances), 1.0)


def draws_below_truth(
    rng: np.random.Generator, name: str, shards: int, bug: str | None, seed: int
) -> np.ndarray:
    """(draw, quantity), with ties broken at random."""
    with pytest.MonkeyPatch.context() as patch:
        toy = TOYS[name](rng, shards, patch)
        if bug:
            (raise_rates if bug == "prior" else toy.plant_bug)(patch)
        chain = walk(toy.model, toy.shards, DRAWS * THIN, seed, LONGER.get(name, TUNE))
        draws = itertools.islice(chain, THIN - 1, None, THIN)
        gaps = np.array([toy.quantities(*draw) for draw in draws], float) - toy.truth
    ties = rng.random(gaps.shape) < rng.random(gaps.shape[1])
    return np.where(np.abs(gaps) < 1e-9, ties, gaps < 0)


def p_values(below: np.ndarray) -> tuple[float, float]:
    """For one quantity's (fit, draw) outcomes.

    Half of all draws are below the truth, however they are correlated. Among two draws that are far
    apart the truth has each of three ranks equally often, which tests the posterior's width too.
    """
    ranks = np.bincount(below[:, [DRAWS // 2 - 1, -1]].sum(1), minlength=3)
    shares = below.mean(1) - 0.5
    z = shares.sum() / np.sqrt(np.square(shares).sum() + 1e-9)
    return 2 * stats.norm.sf(abs(z)), stats.chisquare(ranks).pvalue


def raise_rates(patch: pytest.MonkeyPatch) -> None:
    """Every learned concentration is drawn under a prior of five times its rate."""
    for name in ("step", "given"):
        right = getattr(Concentration, name)

        def wrong(self: Concentration, *arguments: object, right: object = right) -> float:
            return right(self._replace(rate=5 * self.rate), *arguments)

        patch.setattr(Concentration, name, wrong)
    right = vars(Sticky)["hyperpriors"].fget  # `hmm` draws its own, in a kernel
    patch.setattr(Sticky, "hyperpriors", property(lambda x: right(x) * [[1, 5], [1, 5], [1, 1]]))
