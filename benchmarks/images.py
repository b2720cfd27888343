"""The images job beside Felzenszwalb and Huttenlocher's segmentation."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage.io import imread
from skimage.segmentation import felzenszwalb
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks import measure as m
from benchmarks.measure import Row

FILES = sorted((m.SHARED / "data" / "images").glob("*.jpg"))


def measure(scratch: Path) -> Iterator[Row]:
    result = scratch / "fit.nc"
    m.fit("images", FILES[0], result, "--tune", 1, "--draws", 1)  # compiles
    run = m.fit("images", FILES[0], result, *FILES[1:])
    m.franchise("export", result, "--format", "labels", "-o", scratch)
    ours = agreement([imread(scratch / f"{file.stem}.png") for file in FILES])
    began = time.perf_counter()
    regions = [felzenszwalb(imread(file), scale=600, min_size=500) for file in FILES]
    seconds = time.perf_counter() - began
    yield Row("ARI of the regions", f"{ours:.3f}", f"Felzenszwalb {agreement(regions):.3f}")
    yield m.time_row("Wall time", run.seconds, seconds, "Felzenszwalb")


def agreement(regions: list[np.ndarray]) -> float:
    scores = []
    for file, found in zip(FILES, regions, strict=True):
        truths = [imread(path) for path in file.parent.glob(f"{file.stem}_human*.png")]
        scores.append(np.mean([ari(x[::4, ::4].ravel(), found[::4, ::4].ravel()) for x in truths]))
    return float(np.mean(scores))
