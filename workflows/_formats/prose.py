"""Numbers, names and small tables, as text for people to read."""

import difflib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


def count(number: "float | np.integer", noun: str) -> str:
    return f"{round(number):,} {noun}{'' if round(number) == 1 else 's'}"


def list_names(names: list[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def suggest(word: str, known: Any) -> str:
    """The end of a message about a word that is not among those known."""
    nearest = difflib.get_close_matches(word, list(known), 1)
    return f"; did you mean '{nearest[0]}'?" if nearest else f"; choose from {', '.join(known)}"


def align(rows: list[list[str]], sides: str) -> str:
    """Lay out a table. `sides` has < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return "\n".join(("  " + "  ".join(map(format, row, formats))).rstrip() for row in rows)


def tabulate(frame: "pd.DataFrame", rows: int = 15, columns: int = 9) -> str:
    """Lay out a table's first cells, with text to the left."""
    shown = [cells for _, cells in frame.iloc[:rows, :columns].items()]
    text = [
        [str(c.name), *(f"{x:.4g}" if c.dtype.kind == "f" else str(x) for x in c)] for c in shown
    ]
    sides = "".join(">" if cells.dtype.kind in "iuf" else "<" for cells in shown)
    return align(list(map(list, zip(*text, strict=True))), sides)
