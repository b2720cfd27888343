"""Fitted segments."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from franchise._core import result
from franchise._core.placement import open_pool
from franchise._core.verdict import Terms
from franchise._formats.prose import align, count, list_names
from franchise.images._labels import Labels, check_labels, label_all, write_labels
from franchise.images._patches import SPREAD, read_patches
from franchise.images._pixels import list_images
from franchise.models.gaussian.rows import Rows
from franchise.models.mixture.predictive import Draw
from franchise.pipeline.errors import collected_warnings
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import unpool
from franchise.pipeline.staging import Readers


class Fit(result.Fit[dict[str, xr.Dataset]]):
    """Segments that images share, and each training image's regions.

    `predict` gives, by image's name, each pixel's connected `region` and shared `segment`. `score`
    is the mean log density of superpixels' CIELAB colors, without the neighbors' pull.
    """

    _terms = Terms("superpixel", "main segment")

    def _predict(self, data: Any, pool: Pool) -> dict[str, xr.Dataset]:
        sized = {name: labels.full_size() for name, labels in self._label(data, pool).items()}
        return {
            name: xr.Dataset({"region": (("y", "x"), region), "segment": (("y", "x"), segment)})
            for name, (region, segment) in sized.items()
        }

    def _score(self, data: Any, pool: Pool) -> float:
        densities = []
        for patches in read_patches(data, self.settings, Readers(pool)).values():
            rows, new = Rows.of(patches.colors), np.ones(len(patches.colors), int)
            each = [draw.explain(rows, new)[0] for draw in self._draws]
            densities.append(np.logaddexp.reduce(each))
        return float(np.concatenate(densities).mean() - np.log(len(self._draws) * SPREAD**3))

    @functools.cached_property
    def _draws(self) -> list[Draw]:
        return [Draw(**draw) for draw in unpool(self.tree["components"], Draw._fields)]

    def _label(self, data: Any, pool: Pool) -> dict[str, Labels]:
        images = read_patches(data, self.settings, Readers(pool))
        labeled = label_all(self._draws, self.settings["strength"], images.values(), pool)
        return dict(zip(images, labeled, strict=True))

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        with collected_warnings():  # the reading gives them again
            check_labels(list_images(inputs), output)
        client = options.pop("client", None)
        with open_pool(options, client) as pool:
            write_labels(self._label(inputs, pool), output)

    def _stored(self) -> dict[str, Labels]:
        data, summary = self.tree["constant_data"], self.tree["summary"]
        shapes = data["working_size"].to_numpy()

        def cut(flat: Any, lengths: Any) -> list[np.ndarray]:
            return np.split(flat.to_numpy(), np.cumsum(np.asarray(lengths))[:-1])

        regions = cut(summary["pixel_region"], shapes.prod(1))
        labels = map(
            Labels,
            map(tuple, data["size"].to_numpy()),
            map(bytes, cut(data["picture"], data["picture_bytes"])),
            map(np.reshape, regions, shapes),
            cut(summary["region_segment"], summary["n_regions"]),
        )
        return dict(zip(data["image"].to_numpy(), labels, strict=True))

    def _findings(self) -> list[str]:
        summary = self.tree["summary"]
        share, names = summary["proportion"].to_numpy(), summary["image"].to_numpy()
        users, lines = (share > 0).sum(0), []
        for k in np.argsort(-share.sum(0), kind="stable")[: min(np.count_nonzero(users), 10)]:
            most = names[np.argsort(-share[:, k], kind="stable")[: users[k]]].tolist()
            color = [f"{x:.0f}" for x in summary["color"].to_numpy()[k]]
            lines.append([str(k), f"{share[:, k].mean():.1%}", *color, list_names(most, 3)])
        return [
            f"{count(summary.sizes['region'], 'region')} in {count(len(names), 'image')}, "
            f"of {count(sum(users > 0), 'segment')}.",
            f"Two or more images share {np.count_nonzero(users > 1):,} of those. The largest:",
            align([["segment", "area", "L", "a", "b", "found in"], *lines], ">>>>><"),
        ]


def write_stored(fit: Fit, folder: Path) -> None:
    write_labels(fit._stored(), folder)
