"""A table that is written, or drawn if the output has a picture's name."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from franchise._core.report.figures import PICTURE_SUFFIXES, Figure, check_picture, save_figure
from franchise._formats.tables import check_table_output, write_table


def table_or_picture(
    find: Callable[[], pd.DataFrame],
    draw: Callable[[pd.DataFrame], Figure],
    output: str | os.PathLike[str] | None,
) -> pd.DataFrame:
    if output is None:
        return find()
    drawn = (path := Path(output)).suffix.lower() in PICTURE_SUFFIXES
    (check_picture if drawn else check_table_output)(path)
    table = find()
    if drawn:
        save_figure(draw(table), path)
    else:
        write_table(table, path)
    return table
