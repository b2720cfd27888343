"""Telling a table's header from the titles and comments above it."""

from collections import Counter
from collections.abc import Sequence

from franchise._formats.tables.cells import is_number, key
from franchise.pipeline.errors import InputError

Row = Sequence[str]

ROWS_SEARCHED = 1000


def find_header(rows: Sequence[Row], required: Sequence[str]) -> int:
    """The header's position among the first rows, none of which is empty."""
    candidates = [i for i, row in enumerate(rows) if not is_comment(row)] or [0]
    guess = candidates[_guess_header([rows[i] for i in candidates])]
    if guess and _is_commented_header(rows[guess - 1], rows[guess]):
        guess -= 1
    return next((i for i in [guess, *candidates] if names_all(rows[i], required)), guess)


def _guess_header(rows: Sequence[Row]) -> int:
    """The first row of the usual width, or the one above it if that row looks like data."""
    widths = [width(row) for row in rows]
    counts = Counter(widths)
    usual = max(counts, key=lambda size: (counts[size], size))
    first = next(i for i, size in enumerate(widths) if size >= usual)
    looks_like_data = has_number(rows[first]) or not any(map(has_number, rows[first:]))
    return first - 1 if first and widths[first - 1] > 1 and looks_like_data else first


def _is_commented_header(row: Row, below: Row) -> bool:
    """NumPy's savetxt writes `# phi,psi`."""
    return is_comment(row) and width(row) == width(below) > 1 and has_number(below)


def check_names(header: Row, required: Sequence[str], place: str) -> None:
    """Refuse to spend a row of data on names. Columns numbered from 0 are how pandas saves."""
    names = [name.strip() for name in header if name.strip()]
    numbered = len(names) > 1 and names == [str(i) for i in range(len(names))]
    if (
        all(map(is_number, names))
        and not numbered
        and not (required and names_all(names, required))
    ):
        raise InputError(f"{place}: holds numbers, not column names; add a header row above it")


def names_all(row: Row, required: Sequence[str]) -> bool:
    return not required or set(map(key, required)) <= set(map(key, row))


def width(row: Row) -> int:
    """The number of cells, up to the last that is filled."""
    size = len(row)
    while size and not row[size - 1].strip():
        size -= 1
    return size


def has_number(row: Row) -> bool:
    return any(map(is_number, row))


def is_comment(row: Row) -> bool:
    """`# note` and `## note` are comments, but `#` and `#id` can name a column."""
    return row[0].startswith(("# ", "##")) or (row[0].startswith("#") and width(row) == 1)
