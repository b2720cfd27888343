"""What a cell means: as a column's name, as text, and as a number."""

import re
import reprlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from franchise.pipeline.errors import InputError

NUMBER = r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+−]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
_MAYBE_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_GROUPED = r"[-+−]?[0-9]{1,3}([., '’\xa0\x{202f}][0-9]{3})+([.,][0-9]+)?"
_MISSING = ["", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", ".", "-", "–", "—", "?"]


def key(name: object) -> str:
    """What two spellings of one column's name have in common."""
    return " ".join(str(name).split()).removeprefix("# ").casefold()


def is_number(cell: str) -> bool:
    return len(cell) < 100 and _NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def proves_decimal_comma(cell: str) -> bool:
    return "," in cell and is_number(cell) and not re.fullmatch(_MAYBE_THOUSANDS, cell.strip())


def to_text(*columns: pd.Series, place: Callable[[int], str] | None = None) -> pa.ChunkedArray:
    """Any columns as text, end to end, where an empty cell is "" and 7.0 is "7"."""
    texts = map(_cast_to_text, columns)
    chunks = [chunk for text in texts for chunk in getattr(text, "chunks", [text])]
    text = pa.chunked_array(chunks, pa.large_string())
    if text.null_count:
        row = pc.index(text.is_null(), True).as_py()
        where = place(row) if place else f"column {columns[-1].name!r}"
        raise InputError(f"{where}: holds binary data, not UTF-8 text; decode or remove the column")
    return text


def _cast_to_text(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Null stands for bytes that are not UTF-8."""
    if cells.dtype.kind in "iuf" or isinstance(cells.dtype, pd.StringDtype | pd.CategoricalDtype):
        with suppress(pa.ArrowException):  # categories of mixed types
            return pa.array(cells, from_pandas=True).cast(pa.large_string()).fill_null("")
    values = cells.astype(object).where(cells.notna(), "")
    return pa.array(list(map(_spell, values)), pa.large_string())


def _spell(value: object) -> str | None:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def count_numbers(cells: pd.Series) -> tuple[int, int]:
    """How many cells look like numbers, and how many hold anything else."""
    if cells.dtype.kind in "iufbmM":
        filled = int(cells.notna().sum())
        return (filled, 0) if cells.dtype.kind in "iuf" else (0, filled)
    sample = _cast_to_text(cells.iloc[:: len(cells) // 50_000 + 1]).fill_null("binary")
    text = pc.utf8_lower(pc.utf8_trim_whitespace(sample))
    numbers = _matches(text, rf"^({NUMBER}|{_GROUPED})$").sum()
    return numbers, len(text) - numbers - np.asarray(pc.is_in(text, pa.array(_MISSING))).sum()


def to_numbers(
    cells: pd.Series, decimal_comma: bool, place: Callable[[int], str]
) -> NDArray[np.float64]:
    """One file's column as numbers. `decimal_comma` says that the file is known to use them."""

    def refuse(bad: NDArray[np.bool_], cause: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"{place(row)}: {reprlib.repr(_spell(cells.iloc[row]))} {cause}")

    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(np.float64, na_value=np.nan, copy=True)
    else:
        values = _parse(to_text(cells, place=place), decimal_comma, refuse)
    refuse(np.isinf(values), "is not a finite number")
    return values


def _parse(
    text: pa.ChunkedArray, decimal_comma: bool, refuse: Callable[[NDArray[np.bool_], str], None]
) -> NDArray[np.float64]:
    if not decimal_comma:
        with suppress(pa.ArrowInvalid):  # most columns are clean
            return np.array(text.cast(pa.float64()))
    text = pc.utf8_trim_whitespace(text)
    numeric = _matches(text, f"^{NUMBER}$")
    missing = np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(_MISSING)))
    refuse(~numeric & ~missing, "is not a finite number")
    text = pc.if_else(numeric, text, "nan")
    refuse(
        _ambiguous(text, decimal_comma),
        "may have a decimal mark or a thousands separator; write the column with decimal points "
        "and no thousands separators",
    )
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    return np.array(text.cast(pa.float64()))


def _ambiguous(text: pa.ChunkedArray, decimal_comma: bool) -> NDArray[np.bool_]:
    """Cells such as 1,234 and 1.234, unless the column or its file settles what they mean."""
    commas = _matches(text, ",")
    if not (decimal_comma or commas.any()):
        return commas
    points, doubtful = _matches(text, r"\."), _matches(text, f"^{_MAYBE_THOUSANDS}$")
    if commas.any() and points.any():
        return doubtful
    settled = ((commas | points) & ~doubtful).any() or (decimal_comma and commas.any())
    return doubtful & (not settled)


def _matches(text: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern))
