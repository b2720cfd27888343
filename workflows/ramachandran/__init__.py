"""Densities of a residue's backbone angles, given its type and its neighbors'."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.ramachandran._job import Options, fit

if TYPE_CHECKING:
    from franchise.ramachandran._energy import Energy
    from franchise.ramachandran._result import Fit

__all__ = ["Energy", "Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Energy="_energy", Fit="_result")
