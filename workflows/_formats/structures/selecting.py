"""The rows of some files that pass the filters, and an account of the others."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from franchise._formats.prose import count
from franchise._formats.structures.backbone import Backbone, trace_backbone
from franchise._formats.structures.culling import Cull, is_entry_id, listed_chains, read_cull
from franchise._formats.structures.entry import Entry, read_entry
from franchise._formats.structures.options import Filters
from franchise.pipeline.errors import InputError, warn

SUFFIX = re.compile(r"\.(pdb[0-9]*|ent|cif|mmcif)(\.gz)?$", re.IGNORECASE)


class Account(NamedTuple):
    """Those of several batches add."""

    files: int
    rows: int
    failures: list[str]
    removed: Counter[str]  # files or rows, by filter
    exempt: Counter[str]  # files to which a filter does not apply


def is_structure(source: object) -> bool:
    return isinstance(source, str | Path) and bool(SUFFIX.search(str(source)))


def name_of(path: Path) -> str:
    return SUFFIX.sub("", path.name)


def prepare_filters(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set, with the culling list read."""
    filters = {name: options[name] for name in Filters.__annotations__ if options[name] is not None}
    return filters | ({"cull": read_cull(filters["cull"])} if "cull" in filters else {})


def read_batch(
    filters: Mapping[str, Any], paths: Sequence[Path], names: Sequence[str] = ()
) -> tuple[list[pd.DataFrame], Account]:
    """One table, or none if no row is left."""
    account, tables = Account(len(paths), 0, [], Counter(), Counter()), []
    for path, name in zip(paths, names or map(name_of, paths), strict=True):
        try:
            if columns := _select(path, filters, account):
                tables.append({"structure": np.full(len(columns["phi"]), name, object)} | columns)
        except InputError as error:
            account.failures.append(str(error))
    if not tables:
        return [], account
    frame = pd.DataFrame({key: np.concatenate([t[key] for t in tables]) for key in tables[0]})
    frame = frame if filters.get("all_models") else frame.drop(columns="model")
    return [frame], account._replace(rows=len(frame))


def report(account: Account, need_rows: bool = True) -> None:
    failures = account.failures
    if len(failures) == account.files == 1 and need_rows:
        raise InputError(failures[0])
    for failure in failures:
        warn(f"skipped {failure}")
    if need_rows and not account.rows:
        if not (removed := [_flag(name) for name in +account.removed]):
            raise InputError(f"none of the {account.files:,} structure files could be read")
        raise InputError(f"no residue is left after {' and '.join(removed)}")
    for name, files in account.exempt.items():
        kind = "predicted model" if name == "max_b_factor" else "experimental structure"
        warn(f"{_flag(name)} does not apply to {count(files, kind)}")
    if failures:
        warn(f"skipped {len(failures):,} of {count(account.files, 'structure file')}")


def _select(path: Path, filters: Mapping[str, Any], account: Account) -> dict[str, np.ndarray]:
    cull: Cull | None = filters.get("cull")
    chains = listed_chains(cull, name_of(path)) if cull else {""}
    if chains is None and is_entry_id(name_of(path)):  # so most of a mirror is never opened
        account.removed["cull"] += 1
        return {}
    entry = read_entry(path)
    backbone = trace_backbone(entry, filters.get("all_models", False), path)
    _require_angles(path, backbone)
    if cull and chains is None:
        chains = listed_chains(cull, dict(entry.structure.info.items()).get("_entry.id", ""))
    kept = np.ones(len(backbone.b_column), bool)
    for name, passes in _tests(path, entry, backbone, chains or set(), filters):
        if passes is None:
            account.exempt[name] += 1
        else:
            account.removed[name] += int((kept & ~passes).sum())
            kept &= passes
    return {key: column[kept] for key, column in backbone.columns.items()} if kept.any() else {}


def _require_angles(path: Path, backbone: Backbone) -> None:
    present = ~np.isnan(backbone.b_column)
    if not len(present):
        raise InputError(f"{path}: has no atoms of a protein")
    if not present[:, ::2].any():
        raise InputError(f"{path}: has only CA atoms, and the angles need N and C too")


def _tests(
    path: Path, entry: Entry, backbone: Backbone, chains: set[str], filters: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    """Which rows pass each filter, or None where it does not apply."""
    if "" not in chains:
        found = backbone.columns["chain"]
        if unmatched := chains - set(found):  # as when a list is typed in lower case
            chains = chains | {chain.upper() for chain in unmatched}
        yield "cull", np.isin(found, list(chains))
    if "max_resolution" in filters:
        resolution = entry.structure.resolution
        yield "max_resolution", np.bool_(0 < resolution <= filters["max_resolution"])
    if "min_occupancy" in filters:
        lowest = np.nanmin(backbone.occupancy, 1)
        yield "min_occupancy", lowest >= np.float32(filters["min_occupancy"])
    if entry.predicted is None and {"max_b_factor", "min_plddt"} <= filters.keys():
        raise InputError(
            f"{path}: does not say whether it holds B-factors or pLDDT; give only one of "
            "--max-b-factor and --min-plddt"
        )
    if "max_b_factor" in filters:
        passes = np.nanmax(backbone.b_column, 1) <= np.float32(filters["max_b_factor"])
        yield "max_b_factor", None if entry.predicted else passes
    if "min_plddt" in filters:
        scale = 100 if np.nanmax(backbone.b_column) <= 1 else 1  # ESMFold writes fractions
        passes = np.nanmin(backbone.b_column, 1) >= np.float32(filters["min_plddt"] / scale)
        yield "min_plddt", None if entry.predicted is False else passes


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
