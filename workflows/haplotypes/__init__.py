"""The phase of genotypes, and the founder haplotypes that populations share."""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise.haplotypes._job import Options, fit

if TYPE_CHECKING:
    from franchise.haplotypes._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")
