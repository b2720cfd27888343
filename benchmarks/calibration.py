"""Simulation-based calibration (Talts et al. 2018) of every sampler, over one shard and several.

Parameters and data are drawn from a toy's prior. If the sampler is right, the rank of each true
quantity among its posterior draws is uniform.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.toys import TOYS
from franchise.models.hierarchy import Concentration
from franchise.pipeline.blas import one_blas_thread
from tests.exactness import walk

COLUMNS = "Sampler", "Quantities", "One shard", "Several", "With a planted bug"
FITS, BURN, THIN, DRAWS = 100, 30, 12, 4


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    trials = [(name, *setting) for name in TOYS for setting in ((1, False), (2, False), (2, True))]
    with ProcessPoolExecutor() as pool:
        found = pool.map(calibrate, *zip(*trials, strict=True))
        for name in TOYS:
            sizes, chances = zip(*itertools.islice(found, 3), strict=True)
            yield name, str(sizes[0]), *(f"{p:.2g}" for p in chances)


def calibrate(name: str, shards: int, broken: bool, fits: int = FITS) -> tuple[int, float]:
    """The number of quantities, and the least of their p-values times that number."""
    rng, ranks = np.random.default_rng(shards), []
    with pytest.MonkeyPatch.context() as patch, one_blas_thread():
        for seed in range(fits // 3 if broken else fits):
            truth, model, data, quantities = TOYS[name](rng, shards, patch)
            if broken:
                plant_bug(patch)
            chain = itertools.islice(
                walk(model, data, BURN + THIN * (DRAWS - 1) + 1, seed), BURN, None, THIN
            )
            drawn = np.array([truth, *(quantities(state) for state, _ in chain)], float)
            ranks.append([np.lexsort([rng.random(len(x)), x]).argmin() for x in drawn.T])
            patch.undo()
    chances = [
        stats.chisquare(np.bincount(x, minlength=DRAWS + 1)).pvalue for x in np.transpose(ranks)
    ]
    return len(chances), min(min(chances) * len(chances), 1.0)


def plant_bug(patch: pytest.MonkeyPatch) -> None:
    """Every learned concentration is drawn under a prior of three times its rate."""

    def tripled(right: Callable[..., float]) -> Callable[..., float]:
        return lambda self, *arguments: right(self._replace(rate=3 * self.rate), *arguments)

    for name in ("step", "given"):
        patch.setattr(Concentration, name, tripled(getattr(Concentration, name)))
