"""The segments that a collection of images shares.

INPUT is image files, or folders of them.

Example: franchise fit images pictures/ -o segments.nc
"""

from typing import TYPE_CHECKING, Annotated

from franchise._core.job import Code, Job
from franchise._core.lazy import fit_function, lazy_names
from franchise._core.options import Alpha, Features, FitOptions, Gamma
from franchise._formats.settings import option

if TYPE_CHECKING:
    from franchise.images._result import Fit

__all__ = ["Fit", "Options", "fit"]

__getattr__, __dir__ = lazy_names(__name__, Fit="_result")


class Options(FitOptions, total=False):
    """The keywords of `fit`."""

    superpixels: Annotated[
        int, option("About how many pieces to cut an image into.", 600, ge=1, le=20_000)
    ]
    strength: Annotated[
        float, option("How strongly neighbors favor the same segment.", 1.0, ge=0, le=5)
    ]
    words: Annotated[
        bool | None, option("Also fit the pixels' colors and textures, as words. Default: yes.")
    ]
    features: Features
    alpha: Alpha
    gamma: Gamma


def _code() -> "Code[Fit]":
    from franchise.images import _problem, _result, _schema, _sections

    exports = {"labels": _result.write_stored}
    return Code(_problem.Problem, _schema, _result.Fit, exports, _sections.sections)


JOB = Job("images", __doc__, Options, _code)
fit = fit_function(
    JOB, Options, "a path, an array of pixels, or a list of them", '"pictures", superpixels=300'
)
