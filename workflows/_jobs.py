"""The list of jobs. Each is a subpackage with `Options`, `fit` and `Fit`."""

import importlib
from types import ModuleType

JOBS = ("ramachandran", "topics", "haplotypes", "mixture", "images")


def job_package(name: str) -> ModuleType:
    return importlib.import_module(f"franchise.{name}")
