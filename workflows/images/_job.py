"""Segments that a collection of images shares, however many there are.

INPUT is image files, or folders of them.

Example: franchise fit images photos/ -o segments.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.job import Code, Job
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._core.report.sections import Section
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.images._result import Fit


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    superpixels: Annotated[
        int, option("About how many to cut an image into.", 600, ge=1, le=20_000)
    ]
    strength: Annotated[float, option("How much neighbors want to agree.", 1.0, ge=0, le=5)]
    alpha: Alpha
    gamma: Gamma


def fit(
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[Options],
) -> "Fit":
    """Fit to images: a path, an array of pixels, or a list of them.

    The result is also written to `output`, if given. With a `client`, its cluster does the work.
    """
    from franchise._core.fitting import run_fit

    return run_fit(JOB, data, output, client, options)


def _code() -> "Code[Fit]":
    from franchise.images import _problem, _result, _schema

    return Code(_problem.Problem, _schema, _result.Fit, {"labels": _result.write_stored})


def _sections(fit: "Fit") -> list[Section]:
    from franchise.images._sections import sections

    return sections(fit)


JOB = Job("images", __doc__, Options, _code, _sections)
