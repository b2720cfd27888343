"""Setting up a fit with `--from` or `--group`, and what it stores besides the usual."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from franchise.models.hierarchy import Concentration
from franchise.models.ramachandran.adapted import Adapted
from franchise.models.ramachandran.families import Families
from franchise.models.ramachandran.inheriting import Inheriting
from franchise.models.ramachandran.joint import Joint
from franchise.models.ramachandran.restaurants import ENTRIES, Restaurants
from franchise.pipeline.errors import InputError
from franchise.ramachandran._linking import RegionData
from franchise.ramachandran._prior import Prior
from franchise.ramachandran._shards import Sorted


def sampler(
    rows: Sorted, types: list[list[int]], prior: Prior | None, options: Mapping[str, Any]
) -> Families | Restaurants:
    joint = Joint(Concentration(fixed=options["alpha"]), Concentration(fixed=options["gamma"]))
    census, capacity = rows.census._replace(triplets=rows.by_group), options["capacity"]
    if prior is None:
        return Families(census, types, joint, capacity)
    if capacity <= prior.slots:
        raise InputError(
            f"option 'capacity' is {capacity:,}: it should be more than the prior's "
            f"{prior.slots:,} components, to leave room for new ones"
        )
    above = Families(census, types, Adapted(prior.draws, new=joint), capacity)
    return Inheriting(above, prior.linked) if prior.linked else Restaurants(above)


def stored_data(rows: Sorted, prior: Prior | None, options: Mapping[str, Any]) -> dict[str, Any]:
    data = dict(rows.blocks)
    if options["group"] is not None:
        data |= {"group": rows.groups, "group_count": rows.by_group.astype(np.int64)}
    if prior and prior.linked:
        data |= RegionData(prior.linked.regions, prior.linked.counts).stored()
    return data | ({"prior_count": prior.triplets} if prior else {})


def even_draws(draws: Sequence[Any], neighbors: str) -> None:
    """Give their entries one length, and factors of 1 to a side that the fit did not see."""
    longest = max(len(draw.get(ENTRIES[0], ())) for draw in draws)
    for draw in draws:
        for name in draw.keys() & set(ENTRIES):
            draw[name] = np.pad(draw[name], (0, longest - len(draw[name])))
        for side in ("left", "right"):
            if neighbors not in (side, "both"):
                for name in draw.keys() & {f"log_{side}", f"log_link_{side}"}:
                    draw[name] = np.zeros_like(draw[name])
