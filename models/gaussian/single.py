"""One Gaussian for all rows, which a mixture should beat."""

import numpy as np

from franchise.models.gaussian.rows import Rows, log_densities


def log_density_of_one(examples: np.ndarray, rows: Rows) -> np.ndarray:
    """Under the examples' means and covariances. Empty cells only weaken the correlations."""
    seen = np.count_nonzero(~np.isnan(examples), 0).clip(1)
    mean = np.nansum(examples, 0, float) / seen
    gaps = np.nan_to_num(examples - mean) / np.sqrt(seen)
    return log_densities(rows, mean[None], (gaps.T @ gaps + 1e-6 * np.eye(len(mean)))[None])[:, 0]
