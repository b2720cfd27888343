"""The list of jobs. Each is a subpackage in one shape:

__init__    its `Options`, and `fit`
_problem    a `Problem`, which reads the input, sets up the sampler and collects what it returns
_schema     every variable that it stores
_result     its `Fit`, which predicts, scores, exports and says what was found
_sections   the pictures of its report
"""

import importlib
from types import ModuleType
from typing import Any

JOBS = (
    "ramachandran",
    "topics",
    "haplotypes",
    "mixture",
    "images",
    "timeline",
    "hmm",
    "grammar",
    "features",
    "classes",
)


def job_package(name: str) -> ModuleType:
    return importlib.import_module(f"franchise.{name}")


def fit_job(name: str, *arguments: Any) -> Any:
    """A job's `fit`, whose libraries are imported only now."""
    from franchise._core.fitting import run_fit

    return job_package(name).Fit(run_fit(name, *arguments))
