"""What Ramachandran densities add to a report."""

from typing import Any

from franchise._core.report.sections import Picture, Section
from franchise.pipeline.errors import InputError
from franchise.ramachandran._compare import compare
from franchise.ramachandran._groups import group_names
from franchise.ramachandran._link_plot import history_maps
from franchise.ramachandran._result import Fit


def sections(fit: Fit) -> list[Section]:
    seen = fit.tree["constant_data"]["count"].sum(["left", "right"]).to_series()
    types = [(None, str(residue), None) for residue in seen.index[seen > 0]]
    return [
        *_group_sections(fit),
        *_link_sections(fit),
        Picture("Some triplets", fit.plot(), "Contours enclose 50, 80 and 98% of the probability."),
        Picture("What neighbors change", fit.plot_difference(), "Against the residue alone."),
        Picture("Each residue type", fit.plot(types), "Averaged over both neighbors."),
    ]


def _group_sections(fit: Fit) -> list[Section]:
    if len(group_names(fit.tree)) < 2:
        return []
    try:
        found = compare(fit, None)
    except InputError:  # too few rows for any interval
        return []
    return [
        Picture("Where the groups differ", found.picture(), "`franchise compare` has the table.")
    ]


def _link_sections(fit: Fit) -> list[Section]:
    if not fit._conditional:
        return []
    caption = "The other pictures are averaged over the earlier angles."
    return [Picture("What the earlier angles change", history_maps(fit._conditional), caption)]


def sections_on(fit: Fit, data: Any) -> list[Section]:
    from franchise.ramachandran._plot import commonest_triplets, density_maps
    from franchise.ramachandran._residue_plot import CAPTION

    rows = (angles := fit._read(data)).usable_rows()
    return [
        Picture("The residues given", fit._residue_maps(angles), CAPTION),
        Picture(
            "Their commonest triplets",
            density_maps(fit._predictive, commonest_triplets(rows), rows),
        ),
    ]
