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
    """`franchise.mixture.fit` as a scikit-learn estimator, for arrays that may hold NaN.

    Every numeric column is fitted as numbers, and a DataFrame's other columns as categories. After
    `fit` it has `labels_`, `n_clusters_`, and the whole `franchise.mixture.Fit` as `result_`.

    Args:
        gamma: Fix how readily components are added. By default it is learned.
        capacity: The most components.
        chains: Independent runs of the sampler.
        tune: Sweeps to discard first, in each chain.
        draws: Sweeps to learn from, in each chain.
        workers: Threads to use.
        random_state: The seed, or a NumPy random state.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, model = load_iris().data, franchise.mixture.DirichletProcessMixture()
    """

    _text: np.ndarray  # (column,): whether it holds categories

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
        """Find the clusters.

        Args:
            X: (row, column) values.
            y: Ignored.

        Returns:
            The estimator itself.

        Example:
            >>> count = model.fit(X).n_clusters_
        """
        frame = self._frame(X, reset=True)
        kinds = {"infer_kinds": False, "categorical": list(frame.select_dtypes(object)) or None}
        self.result_: Fit = fit_quietly("mixture", frame, **kinds, **self.get_params())
        self.labels_ = self.result_.tree["summary"]["row_cluster"].to_numpy().astype(np.intp)
        self.n_clusters_ = self.result_.tree["summary"].sizes["cluster"]
        # Columns that the fit left out follow from the others.
        numbers = frame.select_dtypes(float)
        filled = numbers.fillna(numbers.mean()).fillna(0)
        self._expansion = np.linalg.lstsq(
            filled[self.result_._kinds.numbers].assign(one=1), filled
        )[0]
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> np.ndarray:
        """Find the clusters, and label the same rows.

        Args:
            X: (row, column) values.
            y: Ignored.

        Returns:
            Each row's cluster.

        Example:
            >>> model.fit_predict(X).shape
            (150,)
        """
        return self.fit(X).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label rows.

        Args:
            X: (row, column) values.

        Returns:
            Each row's most probable cluster.

        Example:
            >>> labels = model.predict(X)
        """
        return self._predictions(X).cluster

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Find each row's probability of each cluster.

        Args:
            X: (row, column) values.

        Returns:
            (row, cluster) probabilities.

        Example:
            >>> certainty = model.predict_proba(X).max(1)
        """
        return self._predictions(X).chances

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Find how usual each row is.

        Args:
            X: (row, column) values.

        Returns:
            Each row's log density.

        Example:
            >>> oddest = model.score_samples(X).argmin()
        """
        return self._predictions(X).log_density

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Measure how well the fit predicts some rows.

        Args:
            X: (row, column) values.
            y: Ignored.

        Returns:
            Their mean log density.

        Example:
            >>> nats = model.score(X)
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw new rows.

        Args:
            n_samples: How many.

        Returns:
            The (row, column) values, and each row's cluster.

        Example:
            >>> rows, clusters = model.sample(10)
        """
        check_is_fitted(self)
        rows = self.result_.sample(n_samples, seed=seed_of(self.random_state))
        values = np.empty((n_samples, self.n_features_in_), object if self._text.any() else float)
        values[:, ~self._text] = rows[self.result_._kinds.numbers].assign(one=1) @ self._expansion
        values[:, self._text] = rows.reindex(columns=[f"x{i}" for i in np.flatnonzero(self._text)])
        return values, rows["cluster"].to_numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        if (
            not isinstance(X, pd.DataFrame)
            or not (text := _text_in(X) if reset else self._text).any()
        ):
            values = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            self._text = np.zeros(values.shape[1], bool) if reset else self._text
            return pd.DataFrame(values).add_prefix("x")
        validate_data(self, X, reset=reset, skip_check_array=True)
        self._text, frame = text, X.set_axis(range(X.shape[1]), axis=1)
        return frame.astype({i: object if own else float for i, own in enumerate(text)}).add_prefix(
            "x"
        )

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self)
        read = self.result_._read(self._frame(X, reset=False))
        return self.result_._evaluate(read, Threads(1), chances=True)


def _text_in(frame: pd.DataFrame) -> np.ndarray:
    """(column,): whether it holds anything that is no number."""
    numbers = frame.astype(object).apply(pd.to_numeric, errors="coerce")
    return (numbers.isna() & frame.notna()).any().to_numpy()
