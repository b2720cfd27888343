"""The user's own features of each pixel or patch, from their arrays to a few axes."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise._formats.folders import files_in
from franchise._formats.prose import count, list_names
from franchise.images._pixels import ImageSource
from franchise.pipeline.errors import InputError

MOST_CHANNELS, PRINCIPAL_AXES, MOST_AXES = 4096, 32, 8
ROUGHEST = 1.0  # a correlation of 0.5 between neighbors. Axes of noise would favor large segments
NEIGHBOR_VARIANCE = 1.0  # of the difference between two neighbors, along each axis


class Projection(NamedTuple):
    center: np.ndarray  # (channel,)
    axes: np.ndarray  # (channel, axis)

    @classmethod
    def of(cls, one: np.ndarray, other: np.ndarray) -> "Projection":
        """From the (pair, channel) means of neighbors: the axes along which they differ least.

        Those are the maximum autocorrelation factors, among the first principal axes.
        """
        means = np.vstack([one, other])
        if not len(one) or not (varies := means.std(0) > 1e-6 * np.abs(means).max(0)).any():
            raise InputError("the features are the same in every superpixel")
        center, scale = means.mean(0), varies / np.where(varies, means.std(0), 1)
        standard = (means - center) * scale
        variances, axes = np.linalg.eigh(standard.T @ standard / len(means))
        kept = np.flatnonzero(variances > 1e-8 * variances[-1])[-PRINCIPAL_AXES:]
        whitening = scale[:, None] * axes[:, kept] / variances[kept] ** 0.5
        steps = (one - other) @ whitening
        roughness, turn = np.linalg.eigh(steps.T @ steps / len(steps))
        axes = whitening @ turn * (NEIGHBOR_VARIANCE / roughness.clip(1e-3)) ** 0.5
        axes = axes[:, : np.clip(np.count_nonzero(roughness < ROUGHEST), 1, MOST_AXES)]
        return cls(center, axes * np.sign(axes[np.abs(axes).argmax(0), range(axes.shape[1])]))

    def apply(self, means: np.ndarray) -> np.ndarray:
        return ((means - self.center) @ self.axes).astype(np.float32)


def list_features(given: Any, names: Sequence[str]) -> list[ImageSource]:
    """For each image, from a folder, a mapping by name, a list in order, or one for one image."""
    if isinstance(given, str | os.PathLike) and Path(given).is_dir():
        files = files_in(Path(given), ".npy files", lambda file: file.suffix.lower() == ".npy")
        if len(given := {file.stem: file for file in files}) < len(files):
            twice = next(file for file in files if given[file.stem] != file)
            raise InputError(f"{twice}: {given[twice.stem]} has the same name")
    if isinstance(given, Mapping):
        if missing := [name for name in names if name not in given]:
            raise InputError(f"option 'features' has none for {list_names(missing, 5)}")
        given = [given[name] for name in names]
    if len(given := given if isinstance(given, list | tuple) else [given]) != len(names):
        sizes = count(len(given), "array"), count(len(names), "image")
        raise InputError("option 'features' gives {} for {}".format(*sizes))
    return [Path(one) if isinstance(one, str | os.PathLike) else np.asarray(one) for one in given]


def open_features(name: str, source: ImageSource, size: tuple[int, int]) -> np.ndarray:
    """(row, column, channel), for the pixels of an image of this size or for square patches."""
    try:
        given = np.lib.format.open_memmap(source, "r") if isinstance(source, Path) else source
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: cannot be read as a NumPy array: {error}") from error
    values = given[..., None] if given.ndim == 2 else given
    if values.ndim != 3 or not values.size or not _covers(values.shape[:2], size):
        raise InputError(
            f"{name}: the image has the shape {size}, but its features {given.shape}; they should "
            "be by (row, column, channel), for each pixel or each square patch"
        )
    if values.shape[2] > MOST_CHANNELS:
        raise InputError(f"{name}: its features have over {MOST_CHANNELS:,} channels")
    if values.dtype.kind not in "biuf" or not all(np.isfinite(row).all() for row in values):
        raise InputError(f"{name}: its features should all be finite numbers")
    return values


def _covers(grid: tuple[int, ...], size: tuple[int, int]) -> bool:
    """Part of a patch at an edge may be counted or not."""
    sides = np.arange(1, max(size) + 1)[:, None]
    return bool((np.abs(np.divide(size, sides) - grid) < 1).all(1).any())


def superpixel_means(values: np.ndarray, superpixel: np.ndarray) -> np.ndarray:
    """(superpixel, channel). The grid of features is stretched over the image."""
    rows, columns = map(nearest_cells, superpixel.shape, values.shape[:2])
    areas = np.bincount(superpixel.ravel())
    means = np.zeros((len(areas), values.shape[2]))
    for row in np.unique(rows):  # so that a large file is never held whole
        owners = superpixel[rows == row]
        cells = owners.ravel(), np.tile(columns, len(owners))
        means += sparse.coo_array((1 / areas[cells[0]], cells), (len(areas), values.shape[1])) @ (
            values[row].astype(float)
        )
    return means.astype(np.float32)


def nearest_cells(size: int, cells: int) -> np.ndarray:
    """For each of so many places along a side, its cell of a grid that spans that side."""
    return ((np.arange(size) + 0.5) * cells / size).astype(int)
