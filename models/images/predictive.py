"""What a kept draw says of an image's superpixels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from franchise.models.gaussian.rows import Rows
from franchise.models.images.words import Vocabularies
from franchise.models.mixture.predictive import Draw


class SegmentDraw(NamedTuple):
    """Its last segment stands for all those not seen."""

    means: Draw
    word_logs: np.ndarray  # (word, segment)

    @classmethod
    def of(cls, stored: Mapping[str, Any], vocabularies: Vocabularies) -> "SegmentDraw":
        means = Draw(*(stored[name] for name in Draw._fields))
        counts = stored.get("word_count", np.zeros((len(means.mass), 0)))
        return cls(means, np.ascontiguousarray(vocabularies.mean_logs(counts).T, np.float32))

    def log_fits(self, rows: Rows, words: sparse.csr_array) -> np.ndarray:
        """(superpixel, segment)"""
        return self.means.log_densities(rows) + words @ self.word_logs
