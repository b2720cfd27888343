"""The table of backbone angles of some structures."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from franchise._core.options import Placement
from franchise._formats.inputs import reading
from franchise._formats.settings import validate
from franchise._formats.structures.options import Filters

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

PROCESS_FILES = 2_000  # from which processes repay their start; gemmi holds the GIL


Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class AnglesOptions(Filters, Placement, total=False):
    """The keywords of `angles`."""


def angles(
    structures: Paths,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[AnglesOptions],
) -> "pd.DataFrame":
    """Measure the backbone angles of structures or trajectories.

    Args:
        structures: Files, or folders of them. One that cannot be read is skipped with a warning.
        output: Where to write the table as well.
        client: A Dask client, whose cluster does the work.
        **options: The flags of `angles`.

    Returns:
        A row for each residue, with its neighbors and its `phi`, `psi` and `omega` in degrees.

    Example:
        >>> len(franchise.angles("1ORC.pdb.gz"))
        64
    """
    from franchise._core.placement import open_pool
    from franchise._formats.structures.angles import list_structures, read_structures
    from franchise._formats.structures.selecting import prepare_filters
    from franchise._formats.tables import check_table_output, write_table

    given = validate(AnglesOptions, options)
    with reading(structures, given["cull"], given["topology"]):
        if output is not None:
            check_table_output(Path(output))
        paths, filters = list_structures(structures), prepare_filters(given)
        with open_pool(place_reading(given, len(paths)), client) as pool:
            frame = read_structures(paths, filters, pool)
        if output is not None:
            write_table(frame, Path(output))
    return frame


def place_reading(options: Mapping[str, Any], files: int) -> dict[str, Any]:
    from dask.system import CPU_COUNT

    placement = {name: options[name] for name in Placement.__annotations__}
    if files >= PROCESS_FILES and (options["workers"] or CPU_COUNT) > 1:
        placement["cluster"] = placement["cluster"] or "local"
    return placement
