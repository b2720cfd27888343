"""Each pixel as a color word and a texture word. Stored results depend on these vocabularies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import ndimage, sparse

from franchise.models.images.words import Vocabularies

# The edges of the classes, in CIELAB units. Gray lies inside a class of a and b.
LIGHTNESS, CHROMA = [17, 33, 50, 67, 83], [-29, -15, -5, 1, 7, 17, 31]
SLOPE, SPOT, DIRECTIONS = [0.3, 0.7, 1.6, 3.6], [-6, -1.5, 1.5, 6], 4
COLOR = len(LIGHTNESS) + 1, len(CHROMA) + 1, len(CHROMA) + 1
TEXTURE = len(SLOPE) + 1, DIRECTIONS, len(SPOT) + 1
VOCABULARIES = Vocabularies((int(np.prod(COLOR)), int(np.prod(TEXTURE))))

# The color and texture words that a superpixel counts as. Its pixels are far from independent.
LENGTHS = 2, 4


def vocabularies_of(settings: Mapping[str, Any]) -> Vocabularies:
    return VOCABULARIES if settings.get("words") else Vocabularies()


def count_words(lab: np.ndarray, superpixel: np.ndarray) -> sparse.csr_array:
    """(superpixel, word), from (row, column, 3) CIELAB colors."""
    owner, parts = superpixel.ravel(), []
    share, each = 1 / np.bincount(owner), (_color_words(lab), _texture_words(lab[..., 0]))
    for words, size, length in zip(each, VOCABULARIES.sizes, LENGTHS, strict=True):
        cells = owner, words.ravel()
        parts.append(sparse.coo_array((length * share[owner], cells), (len(share), size)).tocsr())
    return sparse.hstack(parts, "csr", np.float32)


def _color_words(lab: np.ndarray) -> np.ndarray:
    classes = map(np.digitize, np.moveaxis(lab, 2, 0), (LIGHTNESS, CHROMA, CHROMA))
    return np.ravel_multi_index(tuple(classes), COLOR)


def _texture_words(light: np.ndarray) -> np.ndarray:
    """How steeply the lightness changes, in which direction, and how it stands out from around."""
    down, across = (ndimage.gaussian_filter(light, 1, order) for order in ((1, 0), (0, 1)))
    slope = np.digitize(np.hypot(down, across), SLOPE)
    direction = np.rint(np.arctan2(down, across) * DIRECTIONS / np.pi).astype(int) % DIRECTIONS
    spot = np.digitize(light - ndimage.gaussian_filter(light, 2), SPOT)
    return np.ravel_multi_index((slope, direction * (slope > 0), spot), TEXTURE)
