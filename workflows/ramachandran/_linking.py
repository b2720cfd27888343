"""Setting up a fit with `--linked`, and opening what it stores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from franchise.models.ramachandran.conditional import Conditional, LinkDraw, Sites
from franchise.models.ramachandran.density import Predictive
from franchise.models.ramachandran.link import RegionCounts
from franchise.models.ramachandran.linked import LINK_TERMS
from franchise.models.ramachandran.regions import Regions
from franchise.models.ramachandran.tiles import Residues
from franchise.models.ramachandran.weights import Weights
from franchise.pipeline.pools import Pool, map_tasks
from franchise.ramachandran._evaluate import cis_share
from franchise.ramachandran._names import CIS_PROLINE, EITHER_PROLINE, PROLINE, RESIDUES

IMAGINED_PROLINES = 20  # draw a region's share of cis-proline toward that of all regions


class RegionData(NamedTuple):
    regions: Regions
    counts: np.ndarray  # (residue, region)

    @classmethod
    def of(cls, regions: Regions, contexts: Mapping[int, RegionCounts]) -> "RegionData":
        counts = np.zeros((len(RESIDUES), len(regions.zone)), np.int64)
        for c, own in contexts.items():
            np.add.at(counts[c], own.region, own.rows)
        return cls(regions, counts)

    def stored(self) -> dict[str, Any]:
        centers, zone, lag_weights = self.regions
        return {
            "region_center": centers,
            "region_zone": zone,
            "lag_weight": lag_weights,
            "region_count": self.counts,
        }


def open_conditional(
    unlinked: Predictive, components: Mapping[Any, Any], data: Mapping[Any, Any] | xr.Dataset
) -> Conditional | None:
    """None unless the fit is linked."""
    if "log_region" not in components:
        return None
    arrays = [np.asarray(components[name]) for name in (*LINK_TERMS, "log_zone", "log_region")]
    pooled = zip(*(array.reshape(-1, *array.shape[2:]) for array in arrays), strict=True)
    links = [LinkDraw(Weights(*draw[:3]), *draw[3:]) for draw in pooled]
    regions = Regions(*(np.array(data[n]) for n in ("region_center", "region_zone", "lag_weight")))
    return Conditional(unlinked, links, regions, np.asarray(data["region_count"]))


def some_draws(model: Conditional, numbers: Sequence[int]) -> Conditional:
    """Without their triplets' own customers."""
    draws = [model.unlinked.draws[d]._replace(customers=None) for d in numbers]
    unlinked, links = Predictive(draws, model.unlinked.triplets), [model.links[d] for d in numbers]
    return Conditional(unlinked, links, model.regions, model.counts)


def sites_of(model: Conditional, triplets: np.ndarray) -> Sites:
    """From (site, 3) residue types and neighbors, as `contexts_of` reads them."""
    forms, share = np.array([triplets, triplets], np.int64), cis_share(model.unlinked)
    forms[:, triplets[:, 0] == EITHER_PROLINE, 0] = [[PROLINE], [CIS_PROLINE]]
    if not share:
        forms[forms[..., 0] == CIS_PROLINE, 0] = PROLINE
    keys, which = np.unique(forms @ [1 << 16, 1 << 8, 1], return_inverse=True)
    trans, cis = model.counts[[PROLINE, CIS_PROLINE]]
    second = (cis + IMAGINED_PROLINES * share) / (trans + cis + IMAGINED_PROLINES)
    return Sites(keys[:, None] >> [16, 8, 0] & 255, which.reshape(2, -1).T.copy(), second)


def linked_log_density(
    model: Conditional, rows: Residues, history: np.ndarray, pool: Pool
) -> np.ndarray:
    """One task for each residue type."""
    order = np.lexsort((rows.right, rows.left, rows.residue))
    groups = np.split(order, np.unique(rows.residue[order], return_index=True)[1])[1:]
    logs, calls = np.empty(len(order)), [(rows.take(group), history[group]) for group in groups]
    for group, found in zip(groups, map_tasks(pool, at_rows, model, calls), strict=True):
        logs[group] = found
    return logs


def at_rows(model: Conditional, rows: Residues, history: np.ndarray) -> np.ndarray:
    sites = sites_of(model, np.column_stack([rows.residue, rows.left, rows.right]))
    return np.log(model.at_points(sites, history, rows.angles))
