"""Setting up the sampler for a collection of images, and labeling them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from franchise._core.problem import (
    Comparison,
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.checksums import checksum
from franchise._formats.measurements import thin
from franchise._formats.prose import count
from franchise.images import _schema
from franchise.images._features import Projection
from franchise.images._labels import Labels, label_all
from franchise.images._patches import (
    CENTER,
    SPREAD,
    Patches,
    check_channels,
    projected,
    read_patches,
)
from franchise.images._words import vocabularies_of
from franchise.models.consensus import by_chain
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows
from franchise.models.gaussian.single import log_density_of_one
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.images.model import Segments
from franchise.models.images.predictive import SegmentDraw
from franchise.models.mixture.predictive import Draw
from franchise.pipeline.results import pool_draws
from franchise.pipeline.shards import balance, default_shards

SCALE = 0.5  # of the covariances' prior


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        self.source, self.with_words = (data, readers), options["words"] is not False
        images = self._read(options | {"words": self.with_words})
        self.checksum = checksum({name: patches.checksum for name, patches in images.items()})
        size = sum(self.sizes)
        self.description = f"{count(len(images), 'image')}, in {count(size, 'superpixel')}"
        self.defaults = {
            "words": True,
            "chains": 16,
            "tune": 60,
            "draws": 20,
            "shards": default_shards(size, least=3_000),
            "capacity": int(np.clip(8 * round(size**0.25 / 1.5), 24, 256)),
        }

    def _read(self, options: dict[str, Any]) -> dict[str, Patches]:
        (data, readers), features = self.source, options["features"]
        images, self.more = read_patches(data, features, options, readers), {}
        if features is not None:
            name, first = next(iter(images.items()))
            check_channels(images, first.features.shape[1], f"those of {name} have")
            each = max(10_000 // len(images), 1)
            pairs = np.concatenate([x.features[thin(x.pairs, each)] for x in images.values()])
            projection = Projection.of(*pairs.astype(float).swapaxes(0, 1))
            images = projected(images, projection)
            self.more = {"feature_center": projection.center, "feature_axes": projection.axes}
        self.images, self.sizes = images, [len(patches.colors) for patches in images.values()]
        return images

    def set_up(self, options: dict[str, Any]) -> Setup:
        self.vocabularies, self.strength = vocabularies_of(options), options["strength"]
        if options["words"] != self.with_words:  # a stored fit goes on as it began
            self._read(options)
        images = self.images.values()
        self.examples = thin(np.concatenate([one.means() for one in images]), 10_000).astype(float)
        scenes = [patches.scene(self.strength) for patches in images]
        hierarchy = Hierarchy(
            Concentration(rate=0.1, fixed=options["alpha"]),
            Concentration(rate=1.0, fixed=options["gamma"]),
        )
        prior = Prior.usual(self.examples.shape[1], SCALE)
        every = sparse.vstack([one.words for one in images], "csr")
        self.words = every[thin(np.arange(every.shape[0]), 10_000)]
        examples = self.examples, self.words
        model = Segments(hierarchy, prior, options["capacity"], *examples, self.vocabularies)
        cuts = balance(self.sizes, options["shards"])
        return Setup([Part(model, [scenes[cut] for cut in cuts])], kept=32)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        kept = [draw for record in records for draw in reversed(record.draws.values())]
        draws = [SegmentDraw.of(draw, self.vocabularies) for draw in kept]
        labeled = label_all(draws, self.strength, self.images.values(), pool)
        names = {"image": list(self.images)}
        return Contents(
            records,
            pool_draws(_schema.COMPONENTS, kept),
            names | _pictures(labeled) | self.more,
            names | _summarize(draws[0].means, labeled),
            self._compare(draws, len(records)),
        )

    def _compare(self, draws: list[SegmentDraw], chains: int) -> Comparison:
        words = self.words[thin(np.arange(len(self.examples)), 500)]
        rows, no_group = Rows.of(thin(self.examples, 500)), np.full(words.shape[0], -1)
        densities, shares = zip(
            *(draw.means.weigh(draw.log_fits(rows, words), no_group) for draw in draws), strict=True
        )
        labels = by_chain(np.array([one.argmax(1) for one in shares]), chains)
        pooled = words @ self.vocabularies.mean_logs(self.words.sum(0))
        return Comparison(densities, log_density_of_one(self.examples, rows) + pooled, *labels)


def _pictures(labeled: list[Labels]) -> dict[str, Any]:
    return {
        "size": [labels.size for labels in labeled],
        "working_size": [labels.region.shape for labels in labeled],
        "picture_bytes": [len(labels.picture) for labels in labeled],
        "picture": np.frombuffer(b"".join(labels.picture for labels in labeled), np.uint8),
    }


def _summarize(draw: Draw, labeled: list[Labels]) -> dict[str, Any]:
    segments = len(draw.mass) - 1
    areas = [np.bincount(x.segment, np.bincount(x.region.ravel()), segments) for x in labeled]
    return {
        "segment": range(segments),
        "channel": ["L", "a", "b"],
        "color": draw.mean[:-1, :3] * SPREAD + CENTER,
        "proportion": areas / np.sum(areas, 1, keepdims=True),
        "n_regions": [len(labels.segment) for labels in labeled],
        "region_segment": np.concatenate([labels.segment for labels in labeled]),
        "pixel_region": np.concatenate([labels.region.ravel() for labels in labeled]),
    }
