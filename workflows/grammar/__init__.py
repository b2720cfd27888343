"""A refined grammar from a treebank, and a parser for it."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.grammar._job import Options, fit

if TYPE_CHECKING:
    from franchise.grammar._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")
