"""`compare`, for any job whose record has a way to."""

import inspect
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from franchise._core.job import Differences, Job
from franchise._core.options import CompareOptions
from franchise._core.report.figures import PICTURE_SUFFIXES, save_figure
from franchise._formats.outputs import check_output
from franchise._formats.settings import validate
from franchise._formats.tables import write_table
from franchise._formats.tables.writing import check_table_name
from franchise.pipeline.errors import InputError


class Fit(Protocol):
    """What this module needs of a fit."""

    @property
    def _job(self) -> Job[Any]: ...

    def _reading(self) -> AbstractContextManager[object]: ...


def compare(
    fit: Fit, other: Fit | None, output: Path | None, options: dict[str, Any]
) -> Differences:
    """The output is a picture or a table, as its name says."""
    job = fit._job
    if not (find := job.code().compare):
        raise InputError(f"{job.name} results cannot be compared")
    if other is not None and other._job is not job:
        raise InputError(f"a {job.name} result cannot be compared with a {other._job.name} result")
    given = {k: v for k, v in validate(CompareOptions, options).items() if v is not None}
    if unknown := given.keys() - inspect.signature(find).parameters:
        raise InputError(f"comparing {job.name} results takes no option '{min(unknown)}'")
    if output is None:
        return find(fit, other, **given)
    for one in filter(None, (fit, other)):
        with one._reading():
            check_output(output)
    if not (drawn := output.suffix.lower() in PICTURE_SUFFIXES):
        check_table_name(output)
    found = find(fit, other, **given)
    if drawn:
        save_figure(found.picture(), output)
    else:
        write_table(found.table, output)
    return found
