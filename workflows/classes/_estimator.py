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
    """`franchise.classes.fit` for dense or sparse arrays. A value above `binarize` is present.

    After `fit` it has `classes_`, and the whole `franchise.classes.Fit` as `result_`.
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
        values, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        options = self.get_params() | {"metadata": pd.DataFrame({"label": numbers})}
        del options["binarize"]
        with collected_warnings():  # that a row has no feature
            self.result_: Fit = fit_quietly("classes", self._present(values), **options)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        with collected_warnings():
            values = self._present(validate_data(self, X, accept_sparse="csr", reset=False))
            return (
                self.result_.probabilities(values).rename(columns=int).sort_index(axis=1).to_numpy()
            )

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self.predict_proba(X).argmax(1)
        return self.classes_[chosen]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True  # on values that are not 0/1
        return tags

    def _present(self, values: Any) -> sparse.csr_array:
        return sparse.csr_array(values > self.binarize, dtype=np.int32)
