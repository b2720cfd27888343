"""Working out, from its first lines, how a text file divides into cells."""

import csv
import re
from collections.abc import Sequence

from franchise._formats.tables.cells import is_number, proves_decimal_comma
from franchise._formats.tables.header import find_header, has_number, is_comment, names_all, width

ONE_COLUMN = "\0"  # no text file holds it


class Layout:
    """The first lines, as one separator would divide them."""

    def __init__(self, lines: Sequence[str], separator: str, required: Sequence[str]) -> None:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, spans, start = [], [], 0
        for row in reader:
            if width(row):
                rows.append(row[: width(row)] if separator == " " else row)
                spans.append(range(start, reader.line_num))
            start = reader.line_num
        at = find_header(rows, required)
        self.separator, self.header, self.body = separator, rows[at], rows[at + 1 :]
        self.header_lines = spans[at]  # counted from 0
        self.padded = separator == " " or f"{separator} " in lines[spans[at].start]
        self.under_title = not all(map(is_comment, rows[:at]))
        self.quoted = bool(self.body) and lines[spans[at + 1].start].startswith('"')

    @property
    def has_row_names(self) -> bool:
        """R's write.table starts each row with a distinct name, for which it writes no header."""
        return (
            {len(row) for row in self.body} == {len(self.header) + 1}
            and len({row[0] for row in self.body}) == len(self.body)
            and any(row[-1].strip() for row in self.body)
            and (self.quoted or self.separator != ",")  # or else a stray decimal comma would pass
        )

    @property
    def decimal_comma(self) -> bool:
        cells = [cell for row in self.body for cell in row]
        if self.separator == ";" and not any("." in cell and is_number(cell) for cell in cells):
            return any("," in cell and is_number(cell) for cell in cells)
        return any(map(proves_decimal_comma, cells))


def find_layout(lines: Sequence[str], required: Sequence[str]) -> Layout | None:
    """The likeliest layout, or None if the lines hold no cells."""
    separators = f"\t;,| {ONE_COLUMN}"
    if declared := re.match(r'"?sep=([^"\n])', "".join(lines[:1]), re.IGNORECASE):
        separators, lines = declared[1], ["\n", *lines[1:]]
    # A quote in a comment would open a cell.
    lines = ["\n" if line.startswith("# ") and '"' in line else line for line in lines]
    if not re.search(rf'[^\s"{re.escape(separators)}]', "".join(lines)):
        return None
    layouts = [Layout(lines, separator, required) for separator in separators]
    return max(layouts, key=lambda layout: _rank(layout, required))


def _rank(layout: Layout, required: Sequence[str]) -> tuple[float, ...]:
    """Finding the required columns counts most. Spaces and one column are the last resorts."""
    divided = _share([len(row) > 1 for row in layout.body])
    is_table = len(layout.header) > 1 and divided >= 0.5 and not _is_one_column(layout)
    in_sentence = layout.separator == " " and not is_table  # where a name is only a word
    return (
        names_all(layout.header, required) and not in_sentence,
        is_table,
        layout.separator != " " if is_table else layout.separator == ONE_COLUMN,
        divided,
        -layout.header_lines.start,
    )


def _is_one_column(layout: Layout) -> bool:
    """Whether the separator only happens to divide sentences, or numbers at their commas."""
    numeric = _share([has_number(row) for row in layout.body]) >= 0.5
    even = _share([len(row) == len(layout.header) for row in layout.body]) > 0.5
    if layout.under_title and (has_number(layout.header) or not layout.body):
        return True
    if layout.separator == " ":
        return not ((numeric or layout.quoted) and (even or layout.has_row_names))
    return layout.under_title and layout.padded and not (numeric and even)


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else 1.0
