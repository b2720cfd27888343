"""`sample`: from its options to a dataset of backbones, and from that to a file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from franchise._formats.outputs import check_output
from franchise._formats.structures.selecting import name_of
from franchise._formats.structures.writing import Atom, chain_name, ensemble_format, write_ensemble
from franchise._formats.tables import check_table_output, write_table
from franchise.models.ramachandran.geometry import ATOMS, CA
from franchise.pipeline.errors import InputError, first_true
from franchise.ramachandran._groups import Fit
from franchise.ramachandran._names import AMINO_ACIDS, plain_types
from franchise.ramachandran._sampling import Backbones, draw_chains, draw_loops
from franchise.ramachandran._sequences import read_sequences
from franchise.ramachandran._template import Template, read_template

MOST_RESIDUES = 50_000_000  # over all backbones
SPACING = 10.0  # ångströms between the chains of several sequences
ANGLES = "phi", "psi", "omega"
_NAMES = np.array([*AMINO_ACIDS, ""])


def sample_ensemble(fit: Fit, sequence: Any, options: dict[str, Any]) -> xr.Dataset:
    templates, size = _templates(sequence, options), options["size"]
    rng = np.random.default_rng(options["seed"])
    if (total := size * sum(len(one.triplets) for one in templates)) > MOST_RESIDUES:
        raise InputError(
            f"the backbones would have {total:,} residues, and {MOST_RESIDUES:,} is the most; "
            "draw them in several runs, each with its own seed"
        )
    apart, found, edge = options["no_clashes"], [], 0.0
    for template in templates:
        if options["loop"] is not None:
            loop = template.select(options["loop"], "loop")
            found.append(draw_loops(fit, rng, size, template, loop, apart))
        else:
            found.append(draw_chains(fit, rng, size, template, _held(template, options), apart))
            found[-1].angles[:, 0, 2] = np.nan
        if templates[1:]:
            x = found[-1].atoms[..., 0]
            x += edge - np.nanmin(x)
            edge = np.nanmax(x) + SPACING
    parts = [_dataset(*pair) for pair in zip(templates, found, strict=True)]
    return xr.concat(parts, "position") if parts[1:] else parts[0]


def _templates(sequence: Any, options: dict[str, Any]) -> list[Template]:
    path, chosen = options["structure"], [n for n in ("hold", "loop") if options[n] is not None]
    if path is None:
        if needy := chosen + ["chain"] * (options["chain"] is not None):
            raise InputError(f"option '{needy[0]}' needs a --structure")
        named = enumerate(read_sequences(sequence).items())
        return [Template.blank(name, chain_name(i), triplets) for i, (name, triplets) in named]
    if len(chosen) != 1:
        raise InputError("with --structure, give either --hold or --loop")
    if not isinstance(path, Path):
        raise InputError(f"a structure is a path, not {type(path).__name__}")
    sequences = [None] if sequence is None else list(read_sequences(sequence).values())
    if sequences[1:]:
        raise InputError(f"--structure goes with one sequence, but there are {len(sequences):,}")
    return [read_template(path, options["chain"], name_of(path), sequences[0], chosen == ["hold"])]


def _held(template: Template, options: dict[str, Any]) -> np.ndarray:
    if options["hold"] is None:
        return np.zeros(len(template.triplets), bool)
    held = template.select(options["hold"], "hold")
    if (row := first_true(held & np.isnan(template.angles).all(1))) is not None:
        raise InputError(f"option 'hold': the structure has no angles at {template.label(row)}")
    return held


def _dataset(template: Template, found: Backbones) -> xr.Dataset:
    size, (residue, left, right) = len(template.triplets), template.triplets.T
    labels = {
        "structure": np.full(size, template.name, object),
        "chain": np.full(size, template.chain, object),
        "resnum": template.resnum,
        "icode": template.icode,
        "left": _NAMES[left],
        "residue": _NAMES[plain_types(residue)],
        "right": _NAMES[right],
    }
    dims, degrees = ("model", "position"), np.degrees(found.angles, out=found.angles)
    whole = xr.Dataset(
        {name: (dims, degrees[..., i], {"units": "degree"}) for i, name in enumerate(ANGLES)}
        | {"coordinates": ((*dims, "atom", "axis"), found.atoms, {"units": "angstrom"})},
        {name: ("position", values) for name, values in labels.items()}
        | {"model": np.arange(1, len(degrees) + 1), "atom": list(ATOMS), "axis": list("xyz")},
    )
    placed = ~np.isnan(found.atoms[0, :, CA, 0])  # a gap outside a loop stays one
    return whole if placed.all() else whole.isel(position=placed)


def check_ensemble_output(path: Path) -> None:
    (check_output if ensemble_format(path) else check_table_output)(path)


def write_backbones(found: xr.Dataset, path: Path) -> None:
    labels = found.coords.to_dataset().drop_dims(["model", "atom", "axis"]).to_dataframe()
    if not ensemble_format(path):
        write_table(_table(found, labels), path)
        return
    positions = found["coordinates"].to_numpy()
    rows, kinds = np.nonzero(~np.isnan(positions[0, ..., 0]))
    residues = labels[["residue", "chain", "resnum", "icode"]].to_numpy()
    atoms = [Atom(ATOMS[kind], *residues[row]) for row, kind in zip(rows, kinds, strict=True)]
    titles = dict(zip(labels["chain"], labels["structure"], strict=True))
    write_ensemble(atoms, positions[:, rows, kinds], titles, path)


def _table(found: xr.Dataset, labels: pd.DataFrame) -> pd.DataFrame:
    """With the columns of `angles`, so that every command reads it."""
    models = found["model"].to_numpy()
    rows = labels.iloc[np.tile(np.arange(len(labels)), len(models))].reset_index(drop=True)
    rows.insert(1, "model", models.repeat(len(labels)))
    return rows.assign(**{name: found[name].to_numpy().ravel().round(2) for name in ANGLES})
