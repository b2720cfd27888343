"""Setting up the sampler for a collection of images, and labeling them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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
from franchise.images._labels import Labels, label_all
from franchise.images._patches import CENTER, SPREAD, read_patches
from franchise.models.consensus import by_chain
from franchise.models.gaussian.conjugate import Prior
from franchise.models.gaussian.rows import Rows
from franchise.models.gaussian.single import log_density_of_one
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.images.model import Segments
from franchise.models.mixture.predictive import Draw
from franchise.pipeline.results import pool_draws
from franchise.pipeline.shards import balance, default_shards

SCALE = 0.5  # of the covariances' prior


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        self.images = images = read_patches(data, options, readers)
        self.sizes = [len(patches.colors) for patches in images.values()]
        self.checksum = checksum({name: patches.checksum for name, patches in images.items()})
        size = sum(self.sizes)
        self.description = f"{count(len(images), 'image')}, in {count(size, 'superpixel')}"
        self.defaults = {
            "chains": 16,
            "tune": 60,
            "draws": 20,
            "shards": default_shards(size, least=3_000),
            "capacity": int(np.clip(8 * round(size**0.25 / 1.5), 24, 256)),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        images, self.strength = self.images.values(), options["strength"]
        self.examples = thin(np.concatenate([one.colors for one in images]), 10_000).astype(float)
        scenes = [patches.scene(self.strength) for patches in images]
        hierarchy = Hierarchy(
            Concentration(rate=0.1, fixed=options["alpha"]),
            Concentration(rate=1.0, fixed=options["gamma"]),
        )
        model = Segments(hierarchy, Prior.usual(3, SCALE), options["capacity"], self.examples)
        cuts = balance(self.sizes, options["shards"])
        return Setup([Part(model, [scenes[cut] for cut in cuts])], kept=32)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        draws = [Draw(**draw) for record in records for draw in reversed(record.draws.values())]
        labeled = label_all(draws, self.strength, self.images.values(), pool)
        names, rows = {"image": list(self.images)}, Rows.of(thin(self.examples, 500))
        densities, shares = zip(
            *(d.explain(rows, np.full(len(rows.order), -1)) for d in draws), strict=True
        )
        labels = by_chain(np.array([one.argmax(1) for one in shares]), len(records))
        return Contents(
            records,
            pool_draws(_schema.COMPONENTS, [draw._asdict() for draw in draws]),
            names | _pictures(labeled),
            names | _summarize(draws[0], labeled),
            Comparison(densities, log_density_of_one(self.examples, rows), *labels),
        )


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
        "color": draw.mean[:-1] * SPREAD + CENTER,
        "proportion": areas / np.sum(areas, 1, keepdims=True),
        "n_regions": [len(labels.segment) for labels in labeled],
        "region_segment": np.concatenate([labels.segment for labels in labeled]),
        "pixel_region": np.concatenate([labels.region.ravel() for labels in labeled]),
    }
