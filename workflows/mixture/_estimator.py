"""The mixture as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from franchise._core.estimators import fit_quietly, seed_of
from franchise.mixture._evaluate import Predictions
from franchise.mixture._result import Fit
from franchise.pipeline.errors import extra
from franchise.pipeline.pools import Threads

with extra("sklearn"):
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils.validation import check_is_fitted, validate_data


class DirichletProcessMixture(DensityMixin, BaseEstimator):
    """`franchise.mixture.fit` for arrays, which may hold NaN. Its labels are clusters.

    After `fit` it has `labels_`, `n_clusters_`, and the whole `franchise.mixture.Fit` as `result_`.
    """

    def __init__(
        self,
        *,
        gamma: float | None = None,
        capacity: int | None = None,
        chains: int | None = None,
        tune: int | None = None,
        draws: int | None = None,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.gamma, self.capacity, self.chains = gamma, capacity, chains
        self.tune, self.draws, self.workers = tune, draws, workers
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        frame = self._frame(X, reset=True)
        self.result_: Fit = fit_quietly("mixture", frame, infer_kinds=False, **self.get_params())
        self.labels_ = self.result_.tree["summary"]["row_cluster"].to_numpy().astype(np.intp)
        self.n_clusters_ = self.result_.tree["summary"].sizes["cluster"]
        # Columns that the fit left out follow from the others.
        filled = frame.fillna(frame.mean()).fillna(0)
        self._expansion = np.linalg.lstsq(filled[self.result_._kinds.numbers].assign(one=1), filled)[0]
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> np.ndarray:
        return self.fit(X).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's most probable cluster."""
        return self._predictions(X).cluster

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(row, cluster) probabilities."""
        return self._predictions(X).chances

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each row's log density."""
        return self._predictions(X).log_density

    def score(self, X: ArrayLike, y: object = None) -> float:
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """New rows, and their clusters."""
        check_is_fitted(self)
        rows = self.result_.sample(n_samples, seed=seed_of(self.random_state))
        return rows.assign(cluster=1).to_numpy() @ self._expansion, rows["cluster"].to_numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        values = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        return pd.DataFrame(values).add_prefix("x")

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self)
        read = self.result_._read(self._frame(X, reset=False))
        return self.result_._evaluate(read, Threads(1), chances=True)
