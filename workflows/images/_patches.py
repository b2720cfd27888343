"""An image as superpixels: their colors, words and features, and who borders on whom."""

import io
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, sparse

from franchise._formats.checksums import checksum
from franchise.images._features import Projection, list_features, open_features, superpixel_means
from franchise.images._pixels import ImageSource, list_images, open_image
from franchise.images._words import count_words
from franchise.models.gaussian.rows import Rows
from franchise.models.images.model import Scene
from franchise.models.images.neighbors import Graph
from franchise.pipeline.errors import InputError, extra
from franchise.pipeline.staging import Readers, Scratch

with extra("images"):
    from skimage import color, segmentation

WORKING_SIDE = 640  # pixels, or more for many superpixels; labels are enlarged from it
CENTER, SPREAD = np.array([50.0, 0, 0]), 20.0  # of CIELAB colors, the same for every collection
COMPACTNESS = 15.0  # the difference of color that weighs as much as a superpixel's width
FAINTEST = (1 / SPREAD) ** 2  # squared contrast that can be seen


class Patches(NamedTuple):
    checksum: str  # of its pixels and features
    size: tuple[int, int]  # the image's own height and width
    picture: bytes  # a JPEG at the working size
    superpixel: np.ndarray  # (row, column), at the working size
    colors: np.ndarray  # (superpixel, 3), standardized
    words: sparse.csr_array  # (superpixel, word)
    features: np.ndarray  # (superpixel, channel): the means of the user's own
    pairs: np.ndarray  # (pair, 2)
    borders: np.ndarray  # (pair,): their lengths

    def means(self) -> np.ndarray:
        return np.hstack([self.colors, self.features])

    def scene(self, strength: float) -> Scene:
        """Neighbors pull by 2·strength if their means agree, and by less the more they differ."""
        contrast = np.square(np.subtract(*self.means()[self.pairs.T]), dtype=float).sum(1)
        usual = max(np.median(contrast), FAINTEST) if len(contrast) else 1
        pulls = 2 * strength * np.exp(-contrast / usual)
        graph = Graph.of(self.pairs, pulls, len(self.colors))
        return Scene(Rows.of(self.means()), graph, self.words)


def read_patches(
    data: Any, features: Any, settings: Mapping[str, Any], readers: Readers
) -> dict[str, Patches]:
    images = list_images(data)
    own = [None] * len(images) if features is None else list_features(features, list(images))
    sources = [*images.values(), *own]
    readers = Readers(readers.pool).for_files([s for s in sources if isinstance(s, Path)])
    spelled = [readers.spell([s])[0] if isinstance(s, Path) else s for s in sources]
    options = itertools.repeat((settings["superpixels"], bool(settings.get("words"))))
    calls = zip(images, spelled, spelled[len(images) :], options, strict=False)
    return dict(zip(images, readers.map(_cut, calls), strict=True))


def check_channels(images: Mapping[str, Patches], channels: int, whose: str) -> None:
    for name, patches in images.items():
        if (found := patches.features.shape[1]) != channels:
            raise InputError(f"{name}: its features have {found} channels, but {whose} {channels}")


def projected(images: Mapping[str, Patches], projection: Projection) -> dict[str, Patches]:
    return {
        name: one._replace(features=projection.apply(one.features)) for name, one in images.items()
    }


def _cut(
    _: Scratch, name: str, source: ImageSource, own: ImageSource | None, options: tuple[int, bool]
) -> Patches:
    count, with_words = options
    image, picture = open_image(name, source), io.BytesIO()
    size, side = (image.height, image.width), max(WORKING_SIDE, round(12 * count**0.5))
    values = None if own is None else open_features(name, own, size)
    pixel_sum = checksum(np.asarray(image) if values is None else [np.asarray(image), values])
    image.thumbnail((side, side))
    image.save(picture, "JPEG", quality=80)
    pixels = np.float32(np.asarray(image) / 255)
    lab = color.rgb2lab(pixels)
    cut = (
        _slic(lab, count)
        if with_words
        else segmentation.slic(pixels, count, compactness=20, start_label=0)
    )
    superpixel = np.unique(cut, return_inverse=True)[1].reshape(cut.shape)
    flat = superpixel.ravel()
    sums = np.column_stack([np.bincount(flat, channel) for channel in lab.reshape(-1, 3).T])
    colors = ((sums / np.bincount(flat)[:, None] - CENTER) / SPREAD).astype(np.float32)
    words = count_words(lab, superpixel) if with_words else sparse.csr_array(colors[:, :0])
    features = colors[:, :0] if values is None else superpixel_means(values, superpixel)
    small = picture.getvalue(), superpixel.astype(np.uint16)
    return Patches(pixel_sum, size, *small, colors, words, features, *_borders(superpixel))


def _slic(lab: np.ndarray, count: int) -> np.ndarray:
    """SLIC joins the crumbs of a fine pattern into a few huge pieces, unless it is more compact."""
    smooth = _blur(lab)
    for factor in (1, 4, 16):
        compactness = factor * COMPACTNESS / max(np.ptp(smooth), 1)  # undoes SLIC's own rescaling
        cut = segmentation.slic(smooth, count, compactness, convert2lab=False, start_label=0)
        if cut.max() >= count // 2:
            break
    return cut


def _blur(lab: np.ndarray) -> np.ndarray:
    """A blurred edge becomes a row of thin superpixels, which helps to part a photograph's regions.

    In a drawing their color is in no pixel. So edges stay sharp if that is closer to the picture.
    """
    blurred = ndimage.gaussian_filter(lab, (1, 1, 0))
    slopes = [ndimage.correlate1d(blurred, [-0.5, 0, 0.5], axis) for axis in (0, 1)]
    steep = np.linalg.norm(slopes, axis=(0, 3)) > COMPACTNESS
    distance, nearest = ndimage.distance_transform_edt(steep, return_indices=True)
    sharp = np.where(distance[..., None] <= 2, blurred[tuple(nearest)], blurred)
    return min(blurred, sharp, key=lambda one: np.square(one - lab)[steep].sum())


def _borders(superpixel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sides = [(grid[:-1].ravel(), grid[1:].ravel()) for grid in (superpixel, superpixel.T)]
    one, other = np.concatenate(sides, 1)
    codes = (np.minimum(one, other) << 16 | np.maximum(one, other))[one != other]
    codes, lengths = np.unique(codes, return_counts=True)
    return np.column_stack(np.divmod(codes, 1 << 16)), lengths
