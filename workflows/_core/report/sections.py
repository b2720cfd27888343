"""What a job can put in a report. All text is plain: the page escapes it."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Picture(NamedTuple):
    title: str
    figure: "Figure"
    caption: str = ""


class Card(NamedTuple):
    title: str
    note: str
    text: str
    examples: list[tuple[str, str]]  # a label and its text
    links: tuple[tuple[str, str], ...] = ()  # the title of another card, and what to say of it


class Cards(NamedTuple):
    """A list that the reader can search."""

    title: str
    cards: list[Card]


Section = Picture | Cards
