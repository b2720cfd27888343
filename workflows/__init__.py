"""Hierarchical Bayesian nonparametrics for grouped data, on Dask.

>>> fit = franchise.ramachandran.fit("angles.csv", seed=1)  # doctest: +SKIP
>>> fit.save("rama.nc")  # doctest: +SKIP
>>> franchise.load("rama.nc").predict("new.csv")  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from franchise._lazy import lazy_names
from franchise.pipeline.errors import InputError, InputWarning

if TYPE_CHECKING:
    from franchise import haplotypes, models, ramachandran, topics
    from franchise._fit import Fit, load

__version__ = "0.1.0"
__all__ = [
    "Fit",
    "InputError",
    "InputWarning",
    "haplotypes",
    "load",
    "models",
    "ramachandran",
    "topics",
]

__getattr__, __dir__ = lazy_names(__name__, Fit="_fit", load="_fit")
