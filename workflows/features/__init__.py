"""The latent features of a table's rows, however many there are. A row may have any of them."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.features._job import Options, fit

if TYPE_CHECKING:
    from franchise.features._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")
