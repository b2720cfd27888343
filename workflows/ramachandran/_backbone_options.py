"""The options of drawing backbones, which the command and the `Fit` both take."""

from typing import Annotated

from typing_extensions import TypedDict

from franchise._formats.settings import Source, option


class BackboneOptions(TypedDict, total=False):
    """The keywords of `Fit.sample_backbones`."""

    size: Annotated[int, option("How many backbones to draw.", 1, ge=1)]
    seed: Annotated[int, option("The same seed gives the same backbones.", 0, ge=0)]
    no_clashes: Annotated[bool, option("Draw again in the place of chains that clash.", False)]
    structure: Annotated[Source, option("A PDB or mmCIF file, for --hold or --loop.")]
    chain: Annotated[str | None, option("Which of the structure's chains.")]
    hold: Annotated[str | None, option("Residues that keep the structure's angles, as 1-20,35.")]
    loop: Annotated[str | None, option("Residues to rebuild between fixed ends, as 21-28.")]
