"""The size and the title that a user can give to any figure."""

import re
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from franchise._formats.settings import option, validate
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INCHES = 2, 50


def _as_text(value: Any) -> Any:
    """Numbers, as a flag has them."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, int | float) else value


Numbers = Annotated[str | None, BeforeValidator(_as_text)]


class LayoutOptions(TypedDict, total=False):
    size: Annotated[Numbers, option("The width in inches, or width and height, as 7x5.")]
    title: Annotated[str | None, option("Written above the picture.")]


class Layout(NamedTuple):
    size: tuple[float, ...] = ()
    title: str | None = None

    @classmethod
    def of(cls, size: Any, title: str | None) -> "Layout":
        given = validate(LayoutOptions, {"size": size, "title": title})
        size = read_numbers(given, "size")
        if len(size) > 2 or not all(INCHES[0] <= inches <= INCHES[1] for inches in size):
            cause = "it should be inches from {} to {}, such as 7 or 7x5".format(*INCHES)
            raise InputError(f"option 'size' is {given['size']!r}: {cause}")
        return cls(size, given["title"])

    def finish(self, figure: "Figure") -> "Figure":
        from franchise._core.report.figures import literal

        if self.size:
            width, height = figure.get_size_inches()
            new_width, new_height, *_ = *self.size, self.size[0] * height / width
            figure.set_size_inches(new_width, new_height)
        if self.title:
            figure.suptitle(literal(self.title))
        return figure


def read_numbers(given: dict[str, Any], name: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.findall(r"[^\s,xX×%]+", given[name] or "")))
    except ValueError:
        raise InputError(f"option '{name}' is {given[name]!r}: it should be numbers") from None
