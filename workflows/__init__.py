"""Hierarchical Bayesian nonparametrics for grouped data, on Dask.

Each job has a function `fit`, and `load` opens what it wrote. The examples in these docstrings run
in the source's folder `examples`, after `import franchise`. A method's example goes on from that of
its class.

>>> fit = franchise.mixture.fit("penguins.csv", output="clusters.nc")
>>> table = franchise.load("clusters.nc").predict("penguins.csv")
"""

from typing import TYPE_CHECKING

from franchise._core.lazy import lazy_names
from franchise._core.version import __version__ as __version__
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
    from franchise._core.custom import sample
    from franchise._core.result import Fit, load
    from franchise.pipeline.protocol import Model
    from franchise.ramachandran._angles import angles
    from franchise.ramachandran._validate import validate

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
    "validate",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    angles="ramachandran._angles",
    validate="ramachandran._validate",
    Model="pipeline.protocol",
    sample="_core.custom",
    Fit="_core.result",
    load="_core.result",
    run="_batch.running",
    Status="_batch.state",
    status="_batch.state",
    cancel="_batch.submitting",
    submit="_batch.submitting",
)
