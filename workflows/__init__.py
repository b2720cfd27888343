"""Hierarchical Bayesian nonparametrics for grouped data, on Dask.

>>> fit = franchise.ramachandran.fit("angles.csv", seed=1)  # doctest: +SKIP
>>> fit.save("rama.nc")  # doctest: +SKIP
>>> franchise.load("rama.nc").predict("new.csv")  # doctest: +SKIP
"""

from typing import TYPE_CHECKING

from franchise._lazy import lazy_names
from franchise.pipeline.errors import ClusterError, InputError, InputWarning

if TYPE_CHECKING:
    from franchise import (
        classes,
        features,
        grammar,
        haplotypes,
        hmm,
        images,
        mixture,
        models,
        ramachandran,
        timeline,
        topics,
    )
    from franchise._batch.running import run
    from franchise._batch.state import Status, status
    from franchise._batch.submitting import cancel, submit
    from franchise._custom import sample
    from franchise._fit import Fit, load
    from franchise._structures.angles import angles
    from franchise.pipeline.protocol import Model

__version__ = "0.1.0"
__all__ = [
    "ClusterError",
    "Fit",
    "InputError",
    "InputWarning",
    "Model",
    "Status",
    "angles",
    "cancel",
    "classes",
    "features",
    "grammar",
    "haplotypes",
    "hmm",
    "images",
    "load",
    "mixture",
    "models",
    "ramachandran",
    "run",
    "sample",
    "status",
    "submit",
    "timeline",
    "topics",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    angles="_structures.angles",
    Model="pipeline.protocol",
    sample="_custom",
    Fit="_fit",
    load="_fit",
    run="_batch.running",
    Status="_batch.state",
    status="_batch.state",
    cancel="_batch.submitting",
    submit="_batch.submitting",
)
