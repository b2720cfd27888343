"""Each sample's population, from a table or a mapping."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from franchise._formats.prose import count
from franchise._formats.tables import read_table
from franchise.pipeline.errors import InputError

SAMPLE_HEADERS = "sample", "sample name", "sample_id", "sampleid", "iid", "id"
POPULATION_HEADERS = "population", "pop", "population code", "group"


def read_populations(source: Any, samples: Sequence[str], panel: Sequence[str] = ()) -> list[str]:
    """Those of the samples, and then of the panel's, which are "reference" unless listed."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["sample", "population"])
    table = read_table(source)
    headers = [str(name) for name in table.frame.columns]
    rows = [headers, *map(list, zip(*map(table.texts, headers), strict=True))]
    rows = [row[0].split() if len(row) == 1 else [cell.strip() for cell in row] for row in rows]
    first = _column(rows[0], SAMPLE_HEADERS, 0)
    second = _column(rows[0], POPULATION_HEADERS, int(first == 0))
    wanted, found = {*samples, *panel}, dict[str, str]()
    for row in rows:  # the header too, since many such files have none
        if len(row) > max(first, second) and row[first] in wanted and row[second]:
            sample, population = row[first], row[second]
            if found.setdefault(sample, population) != population:
                raise InputError(
                    f"{table.name}: sample {sample} is in both {found[sample]} and {population}"
                )
    if lacking := [sample for sample in samples if sample not in found]:
        listed = ", ".join(lacking[:5]) + (", …" if lacking[5:] else "")
        raise InputError(
            f"{table.name}: gives no population for {count(len(lacking), 'sample')}: {listed}; "
            "it needs the columns sample and population"
        )
    return [found.get(sample, "reference") for sample in [*samples, *panel]]


def _column(headers: list[str], names: Sequence[str], otherwise: int) -> int:
    keys = [header.lower().lstrip("#") for header in headers]
    return next((keys.index(name) for name in names if name in keys), otherwise)
