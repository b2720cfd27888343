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
from franchise._formats.structures.trajectories import is_trajectory, read_frames, read_topology
from franchise.pipeline.errors import InputError, warn

SUFFIX = re.compile(r"\.((pdb[0-9]*|ent|cif|mmcif)(\.gz)?|xtc|trr|dcd)$", re.IGNORECASE)
OF_ENTRIES = "max_resolution", "max_b_factor", "min_occupancy", "min_plddt"  # not of trajectories

_FIRST_ONLY = "has several models, and only the first was read; --all-models or --stride reads more"
_MAY_BE_PLDDT = (
    "has no header, and its B column may be a predicted model's pLDDT, of which "
    "--max-b-factor removes the best; if so, use --min-plddt"
)


class Account(NamedTuple):
    """Those of several batches add."""

    files: int
    rows: int
    failures: list[str]
    removed: Counter[str]  # files or rows, by filter
    exempt: Counter[str]  # files to which a filter does not apply
    notes: dict[str, list[str]]  # the files that each is about

    @classmethod
    def of(cls, files: int) -> "Account":
        return cls(files, 0, [], Counter(), Counter(), {_FIRST_ONLY: [], _MAY_BE_PLDDT: []})


def is_structure(source: object) -> bool:
    return isinstance(source, str | Path) and bool(SUFFIX.search(str(source)))


def name_of(path: Path) -> str:
    return SUFFIX.sub("", path.name)


def prepare_filters(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set, with the culling list and the topology read."""
    filters = {k: options[k] for k in Filters.__annotations__ if options.get(k) is not None}
    readers = {"cull": read_cull, "topology": read_topology}
    return filters | {
        name: read(filters[name]) for name, read in readers.items() if name in filters
    }


def read_batch(
    filters: Mapping[str, Any], paths: Sequence[Path], names: Sequence[str] = ()
) -> tuple[list[pd.DataFrame], Account]:
    """One table, or none if no row is left. The filter `plddt` adds a column of that name."""
    account, tables = Account.of(len(paths)), []
    for path, name in zip(paths, names or map(name_of, paths), strict=True):
        try:
            pieces = [piece for piece in _select(path, filters, account) if len(piece["phi"])]
        except InputError as error:
            account.failures.append(str(error))
        else:
            tables += [{"structure": np.full(len(p["phi"]), name, object)} | p for p in pieces]
    if not tables:
        return [], account
    frame = pd.DataFrame({key: np.concatenate([t[key] for t in tables]) for key in tables[0]})
    frame = frame if _stride(filters) or "topology" in filters else frame.drop(columns="model")
    return [frame], account._replace(rows=len(frame))


def report(account: Account, need_rows: bool = True) -> None:
    failures = account.failures
    if len(failures) == account.files == 1 and need_rows:
        raise InputError(failures[0])
    for failure in failures:
        warn(f"skipped {failure}")
    for note, files in account.notes.items():
        if files:
            others = f" (like {count(len(files) - 1, 'other file')})" * (len(files) > 1)
            warn(f"{files[0]}{others}: {note}")
    if need_rows and not account.rows:
        if not (removed := [_flag(name) for name in +account.removed]):
            raise InputError(f"none of the {account.files:,} structure files could be read")
        raise InputError(f"no residue is left after {' and '.join(removed)}")
    for name, exempt in account.exempt.items():
        kind = "predicted model" if name == "max_b_factor" else "experimental structure"
        warn(f"{_flag(name)} does not apply to {count(exempt, kind)}")
    if failures:
        warn(f"skipped {len(failures):,} of {count(account.files, 'structure file')}")


def _stride(filters: Mapping[str, Any]) -> int:
    """0 for only the first model."""
    return filters.get("stride", int(filters.get("all_models", False)))


def _entries(path: Path, filters: Mapping[str, Any], account: Account) -> Iterator[Entry]:
    """A file's chosen models, or a trajectory's in pieces."""
    stride = _stride(filters)
    if is_trajectory(path):
        if unfit := [name for name in OF_ENTRIES if name in filters]:
            raise InputError(f"{path}: a trajectory has nothing that {_flag(unfit[0])} could test")
        frames = read_frames(path, filters.get("topology"), stride or 1)
        yield from (Entry(atoms, boxes, predicted=False) for atoms, boxes in frames)
        return
    models = (entry := read_entry(path)).models()
    if len(models) > 1 and not stride:
        account.notes[_FIRST_ONLY].append(str(path))
    yield entry.only(models[:: stride or len(models)]) if len(models) > 1 else entry


def _select(
    path: Path, filters: Mapping[str, Any], account: Account
) -> Iterator[dict[str, np.ndarray]]:
    cull: Cull | None = filters.get("cull")
    chains = listed_chains(cull, name_of(path)) if cull else {""}
    if chains is None and is_entry_id(name_of(path)):  # so most of a mirror is never opened
        account.removed["cull"] += 1
        return
    for entry in _entries(path, filters, account):
        backbone = trace_backbone(entry, path)
        _require_angles(path, backbone)
        if cull and chains is None:
            chains = listed_chains(cull, entry.code)
        kept = np.ones(len(backbone.b_column), bool)
        for name, passes in _tests(path, entry, backbone, chains or set(), filters):
            if passes is None:
                account.exempt[name] += 1
            else:
                account.removed[name] += int((kept & ~passes).sum())
                kept &= passes
        if "max_b_factor" in filters and entry.predicted is None and _may_be_plddt(backbone):
            account.notes[_MAY_BE_PLDDT].append(str(path))
        if "plddt" in filters:
            known = _is_plddt(entry, backbone)
            backbone.columns["plddt"] = _plddt(backbone) if known else np.full(len(kept), np.nan)
        yield {key: column[kept] for key, column in backbone.columns.items()}


def _may_be_plddt(backbone: Backbone) -> bool:
    lowest = _plddt(backbone)
    in_range = 10 < lowest.min() < lowest.max() and np.nanmax(backbone.b_column) <= 100
    return bool(in_range and np.median(lowest) > 45)


def _is_plddt(entry: Entry, backbone: Backbone) -> bool:
    """Where the file does not say: pLDDT is high and trails off downward, and B-factors upward."""
    if entry.predicted is not None:
        return entry.predicted
    lowest = _plddt(backbone)
    return _may_be_plddt(backbone) and bool(np.median(lowest) > max(lowest.mean(), 70))


def _plddt(backbone: Backbone) -> np.ndarray:
    """The lowest of each residue's N, CA and C. ESMFold writes fractions."""
    scale = 100 if np.nanmax(backbone.b_column) <= 1 else 1
    return (np.nanmin(backbone.b_column, 1).astype(float) * scale).round(3)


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
        yield "max_resolution", np.bool_(0 < entry.resolution <= filters["max_resolution"])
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
        passes = _plddt(backbone) >= filters["min_plddt"]
        yield "min_plddt", None if entry.predicted is False else passes


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
