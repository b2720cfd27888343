"""The options of `plot`: what is drawn, and how."""

import re
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from franchise._formats.settings import option, validate
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENCLOSED = 0.98, 0.8, 0.5  # the probability inside each contour
INCHES = 2, 50


def _as_text(value: Any) -> Any:
    """Numbers, as a flag has them."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, int | float) else value


Numbers = Annotated[str | None, BeforeValidator(_as_text)]


class StyleOptions(TypedDict, total=False):
    size: Annotated[Numbers, option("The width in inches, or width and height, as 7x5.")]
    levels: Annotated[Numbers, option("The percentages that contours enclose. Default: 50,80,98.")]
    title: Annotated[str | None, option("Written above the picture.")]


class PlotOptions(StyleOptions, total=False):
    triplet: Annotated[
        list[str] | None,
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        option("Such as ALA-ASN-PRO, or any-ALA-PRO. May be repeated."),
    ]
    difference: Annotated[bool, option("Draw what the neighbors change.", False)]


class Style(NamedTuple):
    size: tuple[float, ...] = ()
    enclosed: tuple[float, ...] = ENCLOSED
    title: str | None = None

    @classmethod
    def of(cls, **options: Any) -> "Style":
        """Levels that are all under 1 are shares, not percentages."""
        given = validate(StyleOptions, options)
        size, levels = _numbers(given, "size"), _numbers(given, "levels")
        if len(size) > 2 or not all(INCHES[0] <= inches <= INCHES[1] for inches in size):
            cause = "it should be inches from {} to {}, such as 7 or 7x5".format(*INCHES)
            raise InputError(f"option 'size' is {given['size']!r}: {cause}")
        if not all(0 < level < 100 for level in levels):
            raise InputError(
                f"option 'levels' is {given['levels']!r}: each should be between 0 and 100"
            )
        scale = 1 if max(levels, default=0) < 1 else 100
        return cls(size, tuple(level / scale for level in levels) or ENCLOSED, given["title"])

    def finish(self, figure: "Figure") -> "Figure":
        from franchise._core.report.figures import literal

        if self.size:
            width, height = figure.get_size_inches()
            new_width, new_height, *_ = *self.size, self.size[0] * height / width
            figure.set_size_inches(new_width, new_height)
        if self.title:
            figure.suptitle(literal(self.title))
        return figure


def _numbers(given: dict[str, Any], name: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.findall(r"[^\s,xX×%]+", given[name] or "")))
    except ValueError:
        raise InputError(f"option '{name}' is {given[name]!r}: it should be numbers") from None
