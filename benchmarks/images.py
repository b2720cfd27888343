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
from franchise.models.images.regions import BY_MAJORITY, VOTERS, grow, seatings, vote
from franchise.pipeline.staging import Readers

FILES = sorted((m.SHARED / "data" / "images").glob("*.jpg"))
LENGTHS = (2, 4), (4, 8)
BONUSES = (1, 2), (1, 2, 3)  # for small regions, among the rules that vote
MAJORITIES = 0.35, 0.5, 0.65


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
    for lengths in LENGTHS:
        with mock.patch.object(_words, "LENGTHS", lengths):
            fit = franchise.images.fit(FILES, quiet=True)
            images = read_patches(FILES, None, fit.settings, Readers()).values()
        cuts = [list(partitions(one, seatings(fit._draws, one.scene(1.0)))) for one in images]
        scores += [
            agreement([region[one.superpixel] for region, one in zip(own, images, strict=True)])
            for own in zip(*cuts, strict=True)
        ]
    first, second = np.reshape(scores, (len(scores), -1, 2)).mean(1).T
    return (first[second.argmax()] + second[first.argmax()]) / 2


def partitions(image: Patches, seats: np.ndarray) -> Iterator[np.ndarray]:
    shape = image.pairs, image.borders, np.bincount(image.superpixel.ravel())
    for bonuses in BONUSES:
        rules = [rule._replace(smallness=bonus) for bonus in bonuses for rule in VOTERS[:4]]
        votes = vote(*shape, seats, rules)
        for least in MAJORITIES:
            yield grow(*shape, votes, BY_MAJORITY._replace(least=least))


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
