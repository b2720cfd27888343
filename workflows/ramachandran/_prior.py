"""The stored fit that `--from` names."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from franchise._core.jobs import ready_models
from franchise._core.result import load
from franchise._formats.checksums import checksum
from franchise._formats.inputs import note_inputs
from franchise.models.ramachandran.conditional import Conditional
from franchise.models.ramachandran.density import Draw
from franchise.pipeline.errors import InputError, warn
from franchise.ramachandran._linking import some_draws
from franchise.ramachandran._result import Fit

MOST_DRAWS = 16  # for chains to choose from. They travel with the model
IMAGINED_ROWS = 500  # the most that the prior's triplets count for, beside the new rows


class Prior(NamedTuple):
    draws: list[Draw]
    triplets: np.ndarray  # (residue, left, right): tells of cis-proline, and of usual neighbors
    checksum: str
    linked: Conditional | None  # of the same draws, if its link is to be passed on

    @property
    def slots(self) -> int:
        return len(self.draws[0].dishes.mean)


def open_prior(options: dict[str, Any]) -> Prior:
    """A ready model's name becomes its path, so that the result records which file that was."""
    fit = given = options["from_"]
    if isinstance(given, Path):
        fit = load(given)
        path = options["from_"] = ready_models()[str(given).lower()] if fit._ready else given
        note_inputs([file for file in (path, *path.rglob("*")) if file.is_file()])
    if not isinstance(fit, Fit):
        name = given if isinstance(given, Path) else f"a {type(given).__name__}"
        raise InputError(f"option 'from' is {name}, which is no ramachandran result")
    ours, theirs = options["neighbors"], fit.settings["neighbors"]
    if ours not in ("both", theirs):
        raise InputError(
            f"option 'neighbors' is {ours}, but the prior was fitted with neighbors = {theirs}"
        )
    draws, triplets = fit._predictive.draws, fit._predictive.triplets
    if draws[0].customers:
        warn(
            "the prior was itself fitted with --from: its components and shared weights are used, "
            "but not its triplets' own rows. To keep those, fit both sets of rows together"
        )
    if options["linked"] and not fit._conditional:
        raise InputError("with --linked, the prior must be linked too, as pdb30-linked is")
    numbers, linked = range(0, len(draws), -(-len(draws) // MOST_DRAWS)), None
    draws = [draws[number]._replace(customers=None) for number in numbers]
    values: list = [(draw.dishes, draw.log_weights) for draw in draws]
    if fit._conditional and options["linked"] is not False:
        linked = some_draws(fit._conditional, numbers)
        values += linked.links
    return Prior(draws, triplets * min(IMAGINED_ROWS / triplets.sum(), 1), checksum(values), linked)
