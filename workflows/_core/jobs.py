"""The list of jobs: the one place that imports by name."""

import importlib
from pathlib import Path
from typing import Any

from franchise._core.job import Command, Job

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


def find_job(name: str) -> Job[Any]:
    return importlib.import_module(f"franchise.{name}").JOB


def extra_commands() -> dict[str, Command]:
    return {name: command for job in JOBS for name, command in find_job(job).commands.items()}


def ready_models() -> dict[str, Path]:
    return {name: path for job in JOBS for name, path in find_job(job).ready.items()}
