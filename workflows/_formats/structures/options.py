"""Which structures and residues to take."""

from typing import Annotated

from typing_extensions import TypedDict

from franchise._formats.settings import Source, option


class Filters(TypedDict, total=False):
    max_resolution: Annotated[
        float | None, option("Use only structures that state this resolution or better.", gt=0)
    ]
    max_b_factor: Annotated[
        float | None, option("Leave out residues whose N, CA or C has a higher B-factor.", ge=0)
    ]
    min_occupancy: Annotated[
        float | None,
        option("Leave out residues whose N, CA or C has a lower occupancy.", ge=0, le=1),
    ]
    min_plddt: Annotated[
        float | None,
        option("Leave out residues of predicted models with a lower pLDDT.", ge=0, le=100),
    ]
    cull: Annotated[Source, option("Use only the entries or chains of this list, as from PISCES.")]
    all_models: Annotated[bool, option("Read every model of a file, not just the first.", False)]
