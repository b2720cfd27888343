"""The images job beside Felzenszwalb and Huttenlocher's segmentation."""

import functools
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
from franchise.images._patches import Patches, read_patches
from franchise.models.images.consensus import consensus
from franchise.models.images.regions import VOTERS, seatings, vote
from franchise.pipeline.staging import Readers

FILES = sorted((m.SHARED / "data" / "images").glob("*.jpg"))
LENGTHS = (2, 4), (4, 8)
LARGEST_BONUSES = 2, 3  # for small regions, among the rules that vote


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
    scores, rng = by_setting(), np.random.default_rng(0)
    shuffled = [cross_validated(rng.permutation(scores, axis=1)) for _ in range(500)]
    yield Row("ARI, with settings chosen on the other half", f"{cross_validated(scores):.3f}")
    yield Row(
        "The same over 500 random halves", f"{np.mean(shuffled):.3f} ± {np.std(shuffled):.3f}"
    )
    yield Row("ARI with the defaults", f"{ours.mean():.3f}", peer)
    yield Row("ARI with `--no-words`", f"{in_process(words=False).mean():.3f}")
    yield m.time_row("Wall time", run.seconds, seconds, "Felzenszwalb")


def cross_validated(scores: np.ndarray) -> float:
    """Every other image is a half."""
    first, second = scores.reshape(len(scores), -1, 2).mean(1).T
    return (first[second.argmax()] + second[first.argmax()]) / 2


def by_setting() -> np.ndarray:
    """The ARI by (setting, image). The fits never see the annotators' segments."""
    scores = []
    for lengths in LENGTHS:
        with mock.patch.object(_words, "LENGTHS", lengths):
            fit = franchise.images.fit(FILES, quiet=True)
            images = read_patches(FILES, None, fit.settings, Readers()).values()
        cuts = [list(partitions(one, seatings(fit._draws, one.scene(1.0)))) for one in images]
        scores += [
            agreement([region[one.superpixel] for region, one in zip(own, images, strict=True)])
            for own in zip(*cuts, strict=True)
        ]
    return np.array(scores)


def partitions(image: Patches, seats: np.ndarray) -> Iterator[np.ndarray]:
    areas = np.bincount(image.superpixel.ravel())
    votes = vote(image.pairs, image.borders, areas, seats)
    for most in LARGEST_BONUSES:
        yield consensus(image.pairs, areas, votes[[rule.smallness <= most for rule in VOTERS]])


def in_process(**options: Any) -> np.ndarray:
    stored = franchise.images.fit(FILES, quiet=True, **options)._stored()
    return agreement([labels.full_size()[0] for labels in stored.values()])


def agreement(regions: list[np.ndarray]) -> np.ndarray:
    scores = []
    for file, found in zip(FILES, regions, strict=True):
        scores.append(np.mean([ari(x, found[::4, ::4].ravel()) for x in truths(file)]))
    return np.array(scores)


@functools.cache
def truths(file: Path) -> list[np.ndarray]:
    return [imread(path)[::4, ::4].ravel() for path in file.parent.glob(f"{file.stem}_human*.png")]
