"""The groups of a result."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from franchise._formats.prose import count, list_names, suggest
from franchise.models.ramachandran.conditional import Conditional
from franchise.models.ramachandran.density import Predictive
from franchise.pipeline.errors import InputError, first_true, warn
from franchise.pipeline.pools import Pool
from franchise.ramachandran._evaluate import evaluate
from franchise.ramachandran._linking import linked_log_density
from franchise.ramachandran._links import count_linked, read_history, warn_of_few_links
from franchise.ramachandran._read import Angles


class Fit(Protocol):
    """What this module needs of a fit."""

    tree: xr.DataTree

    @property
    def settings(self) -> dict[str, Any]: ...

    @property
    def _predictive(self) -> Predictive: ...

    @property
    def _conditional(self) -> Conditional | None: ...

    def group(self, name: str) -> "Fit": ...


def read_groups(angles: Angles, column: str | None) -> pd.Categorical:
    """The label of each usable row, which must have one."""
    if column is None:
        return pd.Categorical.from_codes(np.zeros(angles.usable.sum(), np.int8), pd.Index([""]))
    labels = angles.table.labels(column)
    if (row := first_true((labels == "") & angles.usable)) is not None:
        raise InputError(f"{angles.table.place(row)}: {column} is empty, so the row has no group")
    return labels[angles.usable].remove_unused_categories()


def group_names(tree: xr.DataTree) -> list[str]:
    data = tree["constant_data"]
    return data["group"].to_numpy().tolist() if "group" in data.coords else []


def find_group(tree: xr.DataTree, name: object) -> int:
    if not (names := group_names(tree)):
        raise InputError("the result has no groups: fit it with --group")
    if str(name) not in names:
        raise InputError(f"the result has no group '{name}'{suggest(str(name), names)}")
    return names.index(str(name))


def only_group(tree: xr.DataTree, number: int) -> xr.DataTree:
    """A result whose weights and counts are one group's."""
    groups = {name: node.to_dataset() for name, node in tree.children.items()}
    draws, data = groups["components"], groups["constant_data"]
    if "log_group" in draws:
        own = draws["log_residue"] + draws["log_group"].isel(group=number, drop=True)
        draws = draws.drop_dims("group").assign(log_residue=draws["log_residue"].copy(data=own))
    if "own_count" in draws:
        own = draws["own_count"].where(draws["own_group"] == number, 0)
        draws = draws.assign(own_count=own, own_group=xr.zeros_like(draws["own_group"]))
    data = data.isel(group=[number], block=data["block_group"].to_numpy() == number)
    data["block_group"] = xr.zeros_like(data["block_group"])
    data["count"] = data["count"].copy(data=data["group_count"][0])
    changed = {"/": tree.to_dataset(), "components": draws, "constant_data": data}
    return xr.DataTree.from_dict(groups | changed)


def evaluate_by_group(fit: "Fit", angles: Angles, pool: Pool, ranked: bool) -> np.ndarray:
    """As `evaluate`, for the usable rows, each by the density of its own group."""
    rows, history = angles.usable_rows(), history_for(fit, angles)
    values = np.full((2, len(rows.residue)), np.nan)
    for member, chosen in members(fit, angles):
        if ranked or not member._conditional:
            values[:, chosen] = evaluate(member._predictive, rows.take(chosen), pool, ranked)
        if linked := member._conditional:
            values[0, chosen] = linked_log_density(linked, rows.take(chosen), history[chosen], pool)
    return values


def history_for(fit: "Fit", angles: Angles) -> np.ndarray:
    """Of the usable rows, with no lags unless the fit is linked."""
    if not fit._conditional:
        return np.empty((angles.tally.usable, 0, 2), np.float32)
    history = read_history(angles, len(fit._conditional.regions.lag_weights))
    warn_of_few_links(count_linked(history), len(history))
    return history


def members(fit: "Fit", angles: Angles) -> Iterator[tuple["Fit", np.ndarray | slice]]:
    """Each group's fit, with its places among the usable rows."""
    names, column = group_names(fit.tree), fit.settings.get("group", "")
    if len(names) < 2 or column not in angles.table:
        yield fit, slice(None)
        return
    labels = angles.table.labels(column)[angles.usable]
    for name in filter(set(labels.unique()).__contains__, names):
        yield fit.group(name), np.flatnonzero(labels == name)
    if len(others := np.flatnonzero(~labels.isin(names))):
        unknown = list_names([repr(name) for name in labels[others].unique()], 3)
        warn(
            f"{count(len(others), 'row')} of no known {column} ({unknown}) got all groups' density"
        )
        yield fit, others


def describe_levels(fit: "Fit") -> list[str]:
    """What `--from`, `--group` and `--linked` add to the findings."""
    lines, traces = [], fit.tree["posterior"]
    if prior := fit.settings.get("from_"):
        new, alpha = (float(traces[name].mean()) for name in ("new_share", "triplet_alpha"))
        lines.append(
            f"The prior is {'another fit' if prior == '<Fit>' else prior}. New components hold "
            f"{new:.0%} of the residues. A triplet's own rows outweigh the shared "
            f"weights once they are more than {alpha:.2g}."
        )
    if linked := fit._conditional:
        lags, regions = len(linked.regions.lag_weights), len(linked.regions.centers)
        lines.append(
            f"Each residue is linked to the {lags} before it, whose angles are divided into "
            f"{regions} regions." + " The link is the prior's." * bool(prior)
        )
    if names := group_names(fit.tree):
        sizes = fit.tree["constant_data"]["group_count"].to_numpy().sum((1, 2, 3))
        listed = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
        lines.append(
            f"Groups by {fit.settings['group']}, with their residues: {list_names(listed, 10)}."
            + " `franchise compare` says where they differ." * (len(names) > 1)
        )
    return lines
