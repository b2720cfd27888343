"""Whether structures are sound: the public function, and its options."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from franchise._formats import settings
from franchise._formats.settings import Source, option
from franchise.pipeline.errors import InputError
from franchise.ramachandran._angles import AnglesOptions, place_reading

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from franchise.ramachandran._validation import Validation

PAGES = ".html", ".htm"


class ValidateOptions(AnglesOptions, total=False):
    """The keywords of `validate`."""

    model: Annotated[Source, option("The result that gives the marks. Default: pdb30.")]
    by_residue: Annotated[bool, option("Give the table a row for each residue.", False)]


def validate(
    structures: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    client: "Client | None" = None,
    **options: Unpack[ValidateOptions],
) -> "pd.DataFrame":
    """Judge whether the backbone angles of structures are sound.

    Args:
        structures: Files, folders of them, or tables of angles.
        output: Where to write the table, or a page with the plot if the name ends in .html.
        client: A Dask client, whose cluster does the work.
        **options: The flags of `validate`. `model` may also be a fit.

    Returns:
        A row for each structure: its counts of each mark, ours and MolProbity's, its `z`, and its
        cis and twisted peptides.

    Example:
        >>> franchise.validate("1ORC.pdb.gz")["top8000_outliers"].tolist()
        [0]
    """
    return run_validation(structures, output, client, dict(options)).table


def run_validation(structures: Any, output: Any, client: Any, options: dict) -> "Validation":
    from franchise._core.placement import open_pool
    from franchise._formats.outputs import check_output
    from franchise._formats.tables import check_table_output, write_table
    from franchise.ramachandran._judging import reference_fit
    from franchise.ramachandran._result import open_model
    from franchise.ramachandran._sources import as_tables, list_input
    from franchise.ramachandran._validation import Validation

    given = settings.validate(ValidateOptions, options)
    fit = reference_fit() if given["model"] is None else open_model(given["model"])
    path = output and Path(output)
    as_page = bool(path) and path.suffix.lower() in PAGES
    if given["by_residue"] and as_page:
        raise InputError(f"{path}: --by-residue is for a table, not a page")
    with fit._reading(structures, given["cull"], given["topology"]):
        if path:
            (check_output if as_page else check_table_output)(path)
        sources = list_input(structures)
        with open_pool(place_reading(given, len(sources)), client) as pool:
            tables = as_tables(sources, pool, given, plddt=True)
            found = Validation(fit, tables, pool, given["by_residue"])
        if as_page:
            from franchise.ramachandran._validation_page import write_page

            write_page(found, path)
        elif path:
            write_table(found.table, path)
    return found
