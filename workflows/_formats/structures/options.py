"""Which structures and residues to take."""

from typing import Annotated

from typing_extensions import TypedDict

from franchise._formats.settings import Source, option


class Frames(TypedDict, total=False):
    topology: Annotated[
        Source, option("A PDB, GRO, PSF or prmtop file that names a trajectory's atoms.", rare=True)
    ]
    stride: Annotated[
        int | None,
        option("Read one in so many frames or models of a structure.", ge=1, le=10**9, rare=True),
    ]


class Filters(Frames, total=False):
    max_resolution: Annotated[
        float | None,
        option("Use only structures that state this resolution or better.", gt=0, rare=True),
    ]
    max_b_factor: Annotated[
        float | None,
        option("Leave out residues whose N, CA or C has a higher B-factor.", ge=0, rare=True),
    ]
    min_occupancy: Annotated[
        float | None,
        option("Leave out residues whose N, CA or C has a lower occupancy.", ge=0, le=1, rare=True),
    ]
    min_plddt: Annotated[
        float | None,
        option(
            "Leave out residues of predicted models with a lower pLDDT.", ge=0, le=100, rare=True
        ),
    ]
    cull: Annotated[
        Source, option("Use only the entries or chains of this list, as from PISCES.", rare=True)
    ]
    all_models: Annotated[
        bool, option("Read every model of a file, not just the first.", False, rare=True)
    ]
