"""Where two results, or the groups of one, differ: by residue type or position, and by basin."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core.job import Differences
from franchise._formats.prose import align, suggest
from franchise.models.ramachandran import basins, torus
from franchise.models.ramachandran.basins import BASINS, MEASURES, Estimates
from franchise.models.ramachandran.density import Contexts
from franchise.pipeline.errors import InputError, warn
from franchise.ramachandran._compare_plot import difference_plot
from franchise.ramachandran._groups import find_group, group_names
from franchise.ramachandran._names import ABSENT, RESIDUES
from franchise.ramachandran._result import Fit

SITES = "residue", "position"
CELLS = 72  # the basins' edges are edges of these
# For a result without blocks, about what holds in pdb30: the length of a residue's chain, and the
# correlation of two of its residues of one type, in each basin's share and in its angles.
CHAIN_LENGTH = 350
SHARE_CORRELATION, ANGLE_CORRELATION = (0.09, 0.06, 0.03, 0.01, 0.01), 0.03


class Sample(NamedTuple):
    name: str
    sites: pd.DataFrame  # by type or position: `residue` and `rows`
    estimates: Estimates


def compare(
    fit: Fit, other: Fit | None, by: str | None = None, reference: str | None = None
) -> Differences:
    if (by := (by or SITES[0]).lower()) not in SITES:
        raise InputError(f"option 'by' is '{by}'{suggest(by, SITES)}")
    first, *rest = _groups(fit, by, reference) if other is None else _results(fit, other, by)
    if other is not None and reference is not None:
        raise InputError("option 'reference' names a group, so it is not for two results")
    table = pd.concat([_subtract(first, second, by) for second in rest], ignore_index=True)
    if table.empty:
        raise InputError(f"there is nothing to compare: they have no {by} in common")
    return Differences(table, _describe(table, by), functools.partial(difference_plot, table, by))


def _groups(fit: Fit, by: str, reference: str | None) -> list[Sample]:
    if len(names := group_names(fit.tree)) < 2:
        raise InputError("the result has no groups to compare: name another, or fit with --group")
    data = fit.tree["constant_data"].to_dataset()
    samples = [
        _from_blocks(name, data.isel(block=data["block_group"].to_numpy() == number), by)
        for number, name in enumerate(names)
    ]
    return [samples.pop(0 if reference is None else find_group(fit.tree, reference)), *samples]


def _results(fit: Fit, other: Fit, by: str) -> list[Sample]:
    names = [fit._name or "first", other._name or "second"]
    if len(classes := {one.settings["ss"] or "all" for one in (fit, other)}) > 1:
        warn(f"the results were fitted to different DSSP classes: {' and '.join(sorted(classes))}")
    samples, plain = [], []
    for name, one in zip(names, (fit, other), strict=True):
        if "block_sum" in (data := one.tree["constant_data"].to_dataset()) or by == "position":
            samples.append(_from_blocks(name, data, by))
        else:
            samples.append(_from_density(name, one))
            plain.append(name)
    if plain:
        warn(
            f"{' and '.join(plain)}: fitted without --group or --from, so intervals assume chains "
            "like the PDB's, and count repeats of a sequence, such as frames, as one. A fit with "
            "--group measures the correlation"
        )
    return samples


def _from_blocks(name: str, data: xr.Dataset, by: str) -> Sample:
    if by == "residue":
        sums = _with_total(data["block_sum"].to_numpy(), 1)
        sites = pd.DataFrame({"residue": [*RESIDUES, "ALL"]}, [*RESIDUES, "ALL"])
    elif "position" in data.coords:
        sums, commonest = data["position_sum"].to_numpy(), data["position_count"].sum("block")
        types = np.array(RESIDUES)[commonest.to_numpy().argmax(1)]
        sites = pd.DataFrame({"residue": types}, data["position"].to_numpy())
    else:
        raise InputError(
            f"{name}: has no positions. They need a fit with --group or --from, to structures or "
            "a table with the column resnum, of at most 5,000 positions"
        )
    sites["rows"] = sums[..., 0].sum((0, 2)).astype(int)
    return Sample(name, sites, basins.from_blocks(sums))


def _from_density(name: str, fit: Fit) -> Sample:
    counts = fit.tree["constant_data"]["count"].to_numpy()
    points, unknown = torus.grid(CELLS, 0.5), np.array([ABSENT])
    basin, degrees = basins.locate(np.degrees(points))
    powers = np.column_stack([np.ones(len(points)), degrees, degrees**2])
    each = (Contexts({c: 1.0}, unknown, unknown) for c in range(len(RESIDUES)))
    maps = np.vstack([fit._predictive.on_grid(one, points) for one in each]).astype(float) + 1e-300
    maps = _with_total(maps * (counts.sum((1, 2)) / maps.sum(1) + 1e-9)[:, None], 0)
    moments = np.stack([maps[:, basin == b] @ powers[basin == b] for b in range(len(BASINS))], 1)
    moments /= maps.sum(1)[:, None, None]

    rows = _with_total(counts.sum((1, 2)), 0)
    in_chain = CHAIN_LENGTH * rows[:, None] / rows[-1]
    angles = ANGLE_CORRELATION * in_chain * moments[..., 0]
    alike = np.stack([in_chain * SHARE_CORRELATION, angles, angles], -1)
    sites = pd.DataFrame({"residue": [*RESIDUES, "ALL"], "rows": rows}, [*RESIDUES, "ALL"])
    return Sample(name, sites, basins.from_moments(moments, rows, _repeats(counts) * (1 + alike)))


def _repeats(counts: np.ndarray) -> float:
    """About how often a sequence recurs: triplets then vary more than independent ones would."""
    total = counts.sum()
    residue, left, right = (counts.sum(axes) / total for axes in ((1, 2), (0, 2), (0, 1)))
    expected = total * residue[:, None, None] * left[:, None] * right
    dispersion = ((counts - expected)[expected > 0] ** 2 / expected[expected > 0]).mean()
    return float(max(dispersion, np.gcd.reduce(counts.ravel())))


def _with_total(values: np.ndarray, axis: int) -> np.ndarray:
    return np.concatenate([values, values.sum(axis, keepdims=True)], axis)


def _subtract(first: Sample, second: Sample, by: str) -> pd.DataFrame:
    common = first.sites.index.intersection(second.sites.index, sort=False)
    (ours, before), (theirs, after) = (_at(sample, common) for sample in (first, second))
    index = pd.MultiIndex.from_product([common, BASINS, MEASURES], names=[by, "basin", "measure"])
    change, each = after.minus(before), len(BASINS) * len(MEASURES)
    columns = {"first_value": before.value, "second_value": after.value}
    columns |= dict(zip(("difference", "low", "high"), change, strict=True))
    table = pd.DataFrame({name: v.ravel() for name, v in columns.items()}, index).reset_index()
    values = table["first_value"], table["second_value"]
    table["first_value"], table["second_value"] = (v.where(v < 180, v - 360) for v in values)
    table["differs"] = (table["low"] > 0) | (table["high"] < 0)
    table["first_rows"], table["second_rows"] = (
        np.repeat(s["rows"].values, each) for s in (ours, theirs)
    )
    if by == "position":
        a, b = ours["residue"], theirs["residue"]
        table.insert(1, "residue", np.repeat(a.where(a == b, a + "/" + b).to_numpy(), each))
    table.insert(0, "first", first.name)
    table.insert(1, "second", second.name)
    return table.dropna(subset=["low", "high"]).round(5)


def _at(sample: Sample, sites: pd.Index) -> tuple[pd.DataFrame, Estimates]:
    places = sample.sites.index.get_indexer(sites)
    return sample.sites.iloc[places], Estimates(*(part[places] for part in sample.estimates))


def _describe(table: pd.DataFrame, by: str) -> str:
    found = table[table["differs"]]
    text = (
        f"{len(found):,} of {len(table):,} 95% intervals exclude 0. "
        f"By chance alone up to about {0.05 * len(table):,.0f} would."
    )
    clearest = (found["difference"].abs() / (found["high"] - found["low"])).nlargest(8).index
    lines = [["second", by, "basin", "measure", "difference", "interval"]]
    for _, row in found.loc[clearest].iterrows():
        spell = ("{:+.1%}" if row["measure"] == "share" else "{:+.1f}°").format
        interval = f"{spell(row['low'])} to {spell(row['high'])}"
        lines.append([*row[["second", by, "basin", "measure"]], spell(row["difference"]), interval])
    against = f" The clearest, against {table['first'].iloc[0]}:\n{align(lines, '<<<<>>')}"
    return text + against * (len(found) > 0)
