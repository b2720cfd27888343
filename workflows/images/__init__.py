"""Segments that a collection of images shares, however many there are."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.images._job import Options, fit

if TYPE_CHECKING:
    from franchise.images._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")
