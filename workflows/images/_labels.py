"""An image's regions and shared segments, and the files that show them."""

import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from franchise._core.report.figures import colors
from franchise._formats.outputs import check_outputs, open_output
from franchise.images._features import nearest_cells
from franchise.images._patches import Patches
from franchise.images._pixels import output_names
from franchise.models.images import regions
from franchise.models.images.consensus import consensus
from franchise.models.images.predictive import SegmentDraw
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, iterate_tasks


class Labels(NamedTuple):
    size: tuple[int, int]  # the image's own height and width
    picture: bytes
    region: np.ndarray  # (row, column), at the picture's size
    segment: np.ndarray  # (region,)

    def full_size(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's region, and its shared segment."""
        rows, columns = map(nearest_cells, self.size, self.region.shape)
        region = self.region[np.ix_(rows, columns)]
        return region, self.segment[region]

    def overlay(self) -> np.ndarray:
        """The picture, tinted by segment, with the regions outlined."""
        pixels = np.asarray(Image.open(io.BytesIO(self.picture)))
        tinted = 0.6 * pixels + 0.4 * 255 * colors(self.segment)[self.region, :3]
        for axis in (0, 1):
            tinted[np.diff(self.region, axis=axis, prepend=self.region.take([0], axis)) != 0] = 255
        return tinted.astype(np.uint8)


def label_all(
    draws: Sequence[SegmentDraw], strength: float, images: Iterable[Patches], pool: Pool
) -> list[Labels]:
    """The first draw's components are the shared segments."""
    return list(iterate_tasks(pool, _label, draws, ((one, strength) for one in images)))


def _label(draws: Sequence[SegmentDraw], patches: Patches, strength: float) -> Labels:
    seats = regions.seatings(draws, patches.scene(strength))
    areas = np.bincount(patches.superpixel.ravel())
    shape = patches.pairs, patches.borders, areas
    if patches.words.shape[1]:
        region = consensus(patches.pairs, areas, regions.vote(*shape, seats))
    else:
        region = regions.grow(*shape, seats.reshape(-1, len(areas)), regions.BY_BORDERS)
    votes = np.zeros((region.max() + 1, len(draws[0].means.mass)))
    np.add.at(votes, (np.broadcast_to(region, seats[0].shape), seats[0]), areas)
    segment = votes.argmax(1).astype(np.uint16)
    return Labels(
        patches.size, patches.picture, region.astype(np.uint16)[patches.superpixel], segment
    )


def check_labels(names: Iterable[str], folder: Path) -> None:
    """Labels are named as their image is, so a picture without its overlay is the user's own."""
    files = [output_names(Path(name).name) for name in names]
    check_outputs(folder, itertools.chain(*files))
    for regions_file, _, overlay in files:
        if (folder / regions_file).exists() and not (folder / overlay).exists():
            raise InputError(
                f"{folder / regions_file}: labels would replace this picture; choose another output"
            )


def write_labels(labeled: dict[str, Labels], folder: Path) -> None:
    check_labels(labeled, folder)
    for name, labels in labeled.items():
        arrays = (*labels.full_size(), labels.overlay())
        for file, array in zip(output_names(Path(name).name), arrays, strict=True):
            with open_output(folder / file) as draft:
                Image.fromarray(array.astype(np.uint8) if array.max() < 256 else array).save(draft)
