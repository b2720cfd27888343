"""Segments that a collection of images shares, however many there are.

INPUT is image files, or folders of them.

Example: franchise fit images photos/ -o segments.nc
"""

import os
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._core.jobs import fit_job
from franchise._core.lazy import lazy_names
from franchise._core.options import Alpha, FitOptions, Gamma
from franchise._formats.settings import option

if TYPE_CHECKING:
    from distributed import Client

    from franchise.images._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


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
    return fit_job("images", data, output, client, options)
