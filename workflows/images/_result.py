"""Fitted segments."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import xarray as xr

from franchise._core import result
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._core.verdict import Terms
from franchise._formats.prose import align, count, list_names
from franchise.images import _schema
from franchise.images._features import Projection
from franchise.images._labels import Labels, check_labels, label_all, write_labels
from franchise.images._patches import SPREAD, check_channels, projected, read_patches
from franchise.images._pixels import list_images
from franchise.images._words import vocabularies_of
from franchise.models.gaussian.rows import Rows
from franchise.models.images.predictive import SegmentDraw
from franchise.pipeline.errors import InputError, collected_warnings
from franchise.pipeline.pools import Pool
from franchise.pipeline.results import unpool
from franchise.pipeline.staging import Readers

if TYPE_CHECKING:
    from distributed import Client


class Fit(result.Fit[dict[str, xr.Dataset]]):
    """Segments that images share, and each training image's regions.

    `score` is the mean log density of superpixels' CIELAB colors, without the neighbors' pull.

    Example:
        >>> fit = franchise.images.fit("pictures")
    """

    _terms = Terms("superpixel", "main segment")
    _needs: ClassVar = {
        group: tuple(name for name in schema if name not in _schema.OPTIONAL)
        for group, schema in [("components", _schema.COMPONENTS), ("constant_data", _schema.DATA)]
    }

    def predict(
        self,
        data: Any,
        *,
        features: Any = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> dict[str, xr.Dataset]:
        """Segment images.

        Args:
            data: A path, an array of pixels, or a list of them.
            features: These images' own features, if the fit was made with `features`.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            By image's name, each pixel's connected `region` and shared `segment`.

        Example:
            >>> regions = fit.predict("pictures/rocket.jpg")["rocket"]["region"]
        """
        with open_pool(placement, client) as pool:
            return self._predict(data, pool, features)

    def _predict(self, data: Any, pool: Pool, features: Any = None) -> dict[str, xr.Dataset]:
        labeled = self._label(data, pool, features)
        sized = {name: labels.full_size() for name, labels in labeled.items()}
        return {
            name: xr.Dataset({"region": (("y", "x"), region), "segment": (("y", "x"), segment)})
            for name, (region, segment) in sized.items()
        }

    def _score(self, data: Any, pool: Pool) -> float:
        densities, width = [], self._draws[0].means.mean.shape[1]
        for patches in read_patches(data, None, self.settings, Readers(pool)).values():
            colors = np.pad(patches.colors, [(0, 0), (0, width - 3)], constant_values=np.nan)
            rows, new = Rows.of(colors), np.ones(len(colors), int)
            each = [draw.means.explain(rows, new)[0] for draw in self._draws]
            densities.append(np.logaddexp.reduce(each))
        return float(np.concatenate(densities).mean() - np.log(len(self._draws) * SPREAD**3))

    @functools.cached_property
    def _draws(self) -> list[SegmentDraw]:
        stored, vocabularies = self.tree["components"], vocabularies_of(self.settings)
        names = [name for name in _schema.COMPONENTS if name in stored and name != "n_pooled"]
        return [SegmentDraw.of(draw, vocabularies) for draw in unpool(stored, names)]

    def _label(self, data: Any, pool: Pool, features: Any) -> dict[str, Labels]:
        stored = self.tree["constant_data"]
        if ("feature_axes" in stored) != (features is not None):
            raise InputError(
                "the fit was made with --features, so these images need theirs too"
                if features is None
                else "the fit was made without --features, so it has no use for them"
            )
        images = read_patches(data, features, self.settings, Readers(pool))
        if features is not None:
            projection = Projection(
                *(np.asarray(stored[f"feature_{x}"]) for x in ("center", "axes"))
            )
            check_channels(images, len(projection.center), "the fit's have")
            images = projected(images, projection)
        labeled = label_all(self._draws, self.settings["strength"], images.values(), pool)
        return dict(zip(images, labeled, strict=True))

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        with collected_warnings():  # the reading gives them again
            check_labels(list_images(inputs), output)
        client, features = options.pop("client", None), options.pop("features", None)
        with open_pool(options, client) as pool:
            write_labels(self._label(inputs, pool, features), output)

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
        shared = f"Two or more images share {np.count_nonzero(users > 1):,} of those. "
        return [
            f"{count(summary.sizes['region'], 'region')} in {count(len(names), 'image')}, "
            f"of {count(sum(users > 0), 'segment')}.",
            f"{shared if len(names) > 1 else ''}The largest:",
            align([["segment", "area", "L", "a", "b", "found in"], *lines], ">>>>><"),
        ]


def write_stored(fit: Fit, folder: Path) -> None:
    write_labels(fit._stored(), folder)
