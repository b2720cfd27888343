"""The list of jobs. Each is a subpackage with `Options`, `fit`, `Fit` and `_problem.Problem`."""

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
    from franchise._fitting import run_fit

    return job_package(name).Fit(run_fit(name, *arguments))
