"""The topics of a corpus, however many it has."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.topics._job import Options, fit

if TYPE_CHECKING:
    from franchise.topics._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")
