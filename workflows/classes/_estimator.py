"""The classifier as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from franchise._core.estimators import fit_quietly
from franchise.classes._result import Fit
from franchise.pipeline.errors import collected_warnings, extra

with extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data


class BetaProcessClassifier(ClassifierMixin, BaseEstimator):
    """`franchise.classes.fit` as a scikit-learn estimator, for dense or sparse arrays.

    After `fit` it has `classes_`, and the whole `franchise.classes.Fit` as `result_`.

    Args:
        alpha: Fix how closely each class follows the shared probabilities. By default it is
            learned.
        binarize: A feature is present where its value is above this.
        chains: Independent runs of the sampler.
        tune: Sweeps to discard first, in each chain.
        draws: Sweeps to learn from, in each chain.
        workers: Threads to use.
        random_state: The seed, or a NumPy random state.

    Example:
        >>> model = franchise.classes.BetaProcessClassifier()
    """

    def __init__(
        self,
        *,
        alpha: float | None = None,
        binarize: float = 0.0,
        chains: int | None = None,
        tune: int | None = None,
        draws: int | None = None,
        workers: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha, self.binarize, self.chains = alpha, binarize, chains
        self.tune, self.draws, self.workers = tune, draws, workers
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the classes.

        Args:
            X: (row, feature) values.
            y: Each row's class.

        Returns:
            The estimator itself.

        Example:
            >>> model.fit([[1, 0, 0], [0, 1, 1]], ["a", "b"]).classes_.tolist()
            ['a', 'b']
        """
        values, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        options = self.get_params() | {"metadata": pd.DataFrame({"label": numbers})}
        del options["binarize"]
        with collected_warnings():  # that a row has no feature
            self.result_: Fit = fit_quietly("classes", self._present(values), **options)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Find each row's probability of each class.

        Args:
            X: (row, feature) values.

        Returns:
            (row, class) probabilities, in the order of `classes_`.

        Example:
            >>> model.predict_proba([[0, 1, 1]]).shape
            (1, 2)
        """
        check_is_fitted(self)
        with collected_warnings():
            values = self._present(validate_data(self, X, accept_sparse="csr", reset=False))
            return (
                self.result_.probabilities(values).rename(columns=int).sort_index(axis=1).to_numpy()
            )

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Classify rows.

        Args:
            X: (row, feature) values.

        Returns:
            Each row's most probable class.

        Example:
            >>> model.predict([[0, 1, 1]]).tolist()
            ['b']
        """
        chosen = self.predict_proba(X).argmax(1)
        return self.classes_[chosen]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True  # on values that are not 0/1
        return tags

    def _present(self, values: Any) -> sparse.csr_array:
        return sparse.csr_array(values > self.binarize, dtype=np.int32)
