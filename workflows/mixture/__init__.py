"""The clusters of a table's rows, however many there are."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.mixture._job import Options, fit

if TYPE_CHECKING:
    from franchise.mixture._estimator import DirichletProcessMixture
    from franchise.mixture._result import Fit

__all__ = ["DirichletProcessMixture", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, DirichletProcessMixture="_estimator", Fit="_result")
