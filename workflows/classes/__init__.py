"""A classifier for binary features or words, whose classes share what they know."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.classes._job import Options, fit

if TYPE_CHECKING:
    from franchise.classes._estimator import BetaProcessClassifier
    from franchise.classes._result import Fit

__all__ = ["BetaProcessClassifier", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, BetaProcessClassifier="_estimator", Fit="_result")
