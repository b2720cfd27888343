"""The images job beside Felzenszwalb and Huttenlocher's segmentation."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from skimage.io import imread
from skimage.segmentation import felzenszwalb
from sklearn.metrics import adjusted_rand_score as ari

import franchise
from benchmarks import measure as m
from benchmarks.measure import Row
from franchise.images import _words

FILES = sorted((m.SHARED / "data" / "images").glob("*.jpg"))
LENGTHS, STRENGTHS = [(1, 2), (2, 4), (4, 8)], [1.0, 2.0]


def measure(scratch: Path) -> Iterator[Row]:
    result = scratch / "fit.nc"
    m.fit("images", FILES[0], result, "--tune", 1, "--draws", 1)  # compiles
    run = m.fit("images", FILES[0], result, *FILES[1:])
    m.franchise("export", result, "--format", "labels", "-o", scratch)
    ours = agreement([imread(scratch / f"{file.stem}.png") for file in FILES])
    began = time.perf_counter()
    regions = [felzenszwalb(imread(file), scale=600, min_size=500) for file in FILES]
    seconds = time.perf_counter() - began
    peer = f"Felzenszwalb {agreement(regions).mean():.3f}"
    yield Row("ARI, with settings chosen on the other half", f"{cross_validated():.3f}")
    yield Row("ARI with the defaults", f"{ours.mean():.3f}", peer)
    yield Row("ARI with `--no-words`", f"{in_process(words=False).mean():.3f}")
    yield m.time_row("Wall time", run.seconds, seconds, "Felzenszwalb")


def cross_validated() -> float:
    """Every other image is a half. The fits never see the annotators' segments."""
    scores = []
    for lengths, strength in itertools.product(LENGTHS, STRENGTHS):
        with mock.patch.object(_words, "LENGTHS", lengths):
            scores.append(in_process(strength=strength))
    first, second = np.reshape(scores, (len(scores), -1, 2)).mean(1).T
    return (first[second.argmax()] + second[first.argmax()]) / 2


def in_process(**options: Any) -> np.ndarray:
    stored = franchise.images.fit(FILES, quiet=True, **options)._stored()
    return agreement([labels.full_size()[0] for labels in stored.values()])


def agreement(regions: list[np.ndarray]) -> np.ndarray:
    scores = []
    for file, found in zip(FILES, regions, strict=True):
        truths = [imread(path) for path in file.parent.glob(f"{file.stem}_human*.png")]
        scores.append(np.mean([ari(x[::4, ::4].ravel(), found[::4, ::4].ravel()) for x in truths]))
    return np.array(scores)
