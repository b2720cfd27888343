"""An image as superpixels: their colors, and who borders on whom."""

import io
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from franchise._formats.checksums import checksum
from franchise.images._pixels import ImageSource, list_images, open_image
from franchise.models.gaussian.rows import Rows
from franchise.models.images.model import Scene
from franchise.models.images.neighbors import Graph
from franchise.pipeline.errors import extra
from franchise.pipeline.staging import Readers, Scratch

with extra("images"):
    from skimage import color, segmentation

WORKING_SIDE = 640  # pixels, or more for many superpixels; labels are enlarged from it
CENTER, SPREAD = np.array([50.0, 0, 0]), 20.0  # of CIELAB colors, the same for every collection
FAINTEST = (1 / SPREAD) ** 2  # squared contrast that can be seen


class Patches(NamedTuple):
    checksum: str  # of its pixels
    size: tuple[int, int]  # the image's own height and width
    picture: bytes  # a JPEG at the working size
    superpixel: np.ndarray  # (row, column), at the working size
    colors: np.ndarray  # (superpixel, 3), standardized
    pairs: np.ndarray  # (pair, 2)
    borders: np.ndarray  # (pair,): their lengths

    def scene(self, strength: float) -> Scene:
        """Neighbors pull by 2·strength if of one color, and by less the more they differ."""
        contrast = np.square(np.subtract(*self.colors[self.pairs.T]), dtype=float).sum(1)
        usual = max(np.median(contrast), FAINTEST) if len(contrast) else 1
        pulls = 2 * strength * np.exp(-contrast / usual)
        return Scene(Rows.of(self.colors), Graph.of(self.pairs, pulls, len(self.colors)))


def read_patches(data: Any, settings: Mapping[str, Any], readers: Readers) -> dict[str, Patches]:
    sources = list_images(data)
    paths = [source for source in sources.values() if not isinstance(source, np.ndarray)]
    readers = Readers(readers.pool).for_files(paths)
    spelled = (readers.spell([s])[0] if isinstance(s, Path) else s for s in sources.values())
    calls = zip(sources, spelled, itertools.repeat(settings["superpixels"]))
    return dict(zip(sources, readers.map(_cut, calls), strict=True))


def _cut(_: Scratch, name: str, source: ImageSource, count: int) -> Patches:
    image, picture = open_image(name, source), io.BytesIO()
    size, side = (image.height, image.width), max(WORKING_SIDE, round(12 * count**0.5))
    pixel_sum = checksum(np.asarray(image))
    image.thumbnail((side, side))
    image.save(picture, "JPEG", quality=80)
    pixels = np.float32(np.asarray(image) / 255)
    cut = segmentation.slic(pixels, count, compactness=20, start_label=0)
    superpixel = np.unique(cut, return_inverse=True)[1].reshape(cut.shape)
    flat, lab = superpixel.ravel(), color.rgb2lab(pixels).reshape(-1, 3)
    colors = (
        np.column_stack([np.bincount(flat, channel) for channel in lab.T])
        / np.bincount(flat)[:, None]
    )
    standard = ((colors - CENTER) / SPREAD).astype(np.float32)
    small = picture.getvalue(), superpixel.astype(np.uint16)
    return Patches(pixel_sum, size, *small, standard, *_borders(superpixel))


def _borders(superpixel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sides = [(grid[:-1].ravel(), grid[1:].ravel()) for grid in (superpixel, superpixel.T)]
    one, other = np.concatenate(sides, 1)
    codes = (np.minimum(one, other) << 16 | np.maximum(one, other))[one != other]
    codes, lengths = np.unique(codes, return_counts=True)
    return np.column_stack(np.divmod(codes, 1 << 16)), lengths
