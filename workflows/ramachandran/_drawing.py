"""The options of `plot`: what is drawn, and how."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from franchise._core.report.style import Layout, LayoutOptions, Numbers, read_numbers
from franchise._formats.settings import option, validate
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENCLOSED = 0.98, 0.8, 0.5  # the probability inside each contour


class StyleOptions(LayoutOptions, total=False):
    levels: Annotated[Numbers, option("The percentages that contours enclose. Default: 50,80,98.")]


class PlotOptions(StyleOptions, total=False):
    triplet: Annotated[
        list[str] | None,
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        option("A triplet to draw, as ALA-ASN-PRO or any-ALA-PRO. May be repeated."),
    ]
    difference: Annotated[bool, option("Draw what the neighbors change.", False)]


class Style(NamedTuple):
    layout: Layout
    enclosed: tuple[float, ...]

    @classmethod
    def of(cls, **options: Any) -> "Style":
        """Levels that are all under 1 are shares, not percentages."""
        given = validate(StyleOptions, options)
        layout, levels = Layout.of(given["size"], given["title"]), read_numbers(given, "levels")
        if not all(0 < level < 100 for level in levels):
            raise InputError(
                f"option 'levels' is {given['levels']!r}: each should be between 0 and 100"
            )
        scale = 1 if max(levels, default=0) < 1 else 100
        return cls(layout, tuple(level / scale for level in levels) or ENCLOSED)

    def finish(self, figure: "Figure") -> "Figure":
        return self.layout.finish(figure)
