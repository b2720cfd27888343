"""XTC, TRR and DCD trajectories, read through MDTraj a few frames at a time."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from franchise._formats.structures.atoms import Atoms, Boxes, box_of
from franchise._formats.structures.entry import read_bytes
from franchise._formats.structures.pdb_atoms import places_in_first_model, read_atoms
from franchise._formats.structures.residues import ATOM_NAMES
from franchise._formats.text import open_bytes
from franchise.pipeline.errors import InputError, extra, located

SUFFIXES = ".xtc", ".trr", ".dcd"
PIECE = 200_000  # backbone atoms that are held at once, over all frames


class Topology(NamedTuple):
    name: str
    atoms: Atoms  # those of the backbone
    places: np.ndarray  # theirs among all atoms
    size: int


def is_trajectory(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_topology(path: Any) -> Topology:
    if not isinstance(path, Path):
        raise InputError(f"option 'topology' is a path, not {type(path).__name__}")
    text = read_bytes(path)
    with located(str(path)):
        if path.name.lower().removesuffix(".gz").endswith((".pdb", ".ent")):
            places, size = places_in_first_model(text)
            atoms = read_atoms(text)[0].take(np.arange(len(places)))
        else:
            atoms, places, size = _through_mdtraj(path)
    if not len(places):
        raise InputError(f"{path}: has no atoms of a protein")
    return Topology(str(path), atoms, places, size)


def read_frames(path: Path, topology: Topology | None, stride: int) -> Iterator[tuple[Atoms, Boxes]]:
    """Each frame is a model, with its number in the file, from 1."""
    if topology is None:
        raise InputError(
            f"{path}: a trajectory does not name its atoms; give --topology FILE, such as the PDB, "
            "GRO or PSF file of the same atoms, here or to `franchise angles`"
        )
    open_bytes(path).close()
    done, size = 0, len(topology.places)
    for positions, boxes in _pieces(path, topology, stride):
        models = 1 + stride * (done + np.arange(len(positions)))
        atoms = topology.atoms.take(np.tile(np.arange(size), len(models)))
        yield (
            atoms._replace(model=np.repeat(models, size), position=positions.reshape(-1, 3)),
            {m: box for m, box in zip(models.tolist(), boxes, strict=True) if box is not None},
        )
        done += len(models)
    if not done:
        raise InputError(f"{path}: has no frames")


def _pieces(path: Path, topology: Topology, stride: int) -> Iterator[tuple[np.ndarray, list]]:
    """Positions in ångströms, and each frame's box or None."""
    with extra("trajectories"):
        from mdtraj import formats

    kind, frames = path.suffix[1:].upper(), max(PIECE // len(topology.places), 1)
    try:
        with (opener := getattr(formats, f"{kind}TrajectoryFile"))(str(path)) as file:
            first = file.read(1)[0]
        if len(first) and first.shape[1] != topology.size:
            raise InputError(
                f"{path}: has {first.shape[1]:,} atoms, but its topology {topology.name} has "
                f"{topology.size:,}"
            )
        with opener(str(path)) as file:
            while len((piece := file.read(frames, stride, topology.places))[0]):
                yield _from_dcd(*piece) if kind == "DCD" else _from_gromacs(piece[0], piece[3])
    except (OSError, RuntimeError, AssertionError) as error:
        raise InputError(f"{path}: damaged, cut short or not a {kind} file ({error})") from error


def _from_dcd(positions: np.ndarray, lengths: Any, angles: Any) -> tuple[np.ndarray, list]:
    boxes = [None] * len(positions) if lengths is None else list(map(box_of, lengths, angles))
    return positions.astype(float), boxes


def _from_gromacs(positions: np.ndarray, boxes: Any) -> tuple[np.ndarray, list]:
    """Its lengths are in nanometers, and a box of zeros is none."""
    edges = np.zeros((len(positions), 3, 3)) if boxes is None else 10 * boxes.astype(float)
    return 10 * positions.astype(float), [box if box.diagonal().all() else None for box in edges]


def _through_mdtraj(path: Path) -> tuple[Atoms, np.ndarray, int]:
    with extra("trajectories"):
        import mdtraj

    try:
        with warnings.catch_warnings(action="ignore"):
            whole = mdtraj.load_topology(str(path))
    except Exception as error:  # its many readers raise whatever a bad line causes
        cause = " ".join(str(error).split())
        raise InputError(f"not a topology that MDTraj can read ({cause})") from error
    chosen = [atom for atom in whole.atoms if atom.name in ATOM_NAMES]
    residues, blank = [atom.residue for atom in chosen], np.zeros(len(chosen), "S1")
    atoms = Atoms(
        np.array([atom.name for atom in chosen], "S"),
        blank,
        np.array([one.name.encode() for one in residues], "S"),
        np.array([(one.chain.chain_id or one.segment_id or "").encode() for one in residues], "S"),
        np.array([one.resSeq for one in residues], int),
        blank,
        np.ones(len(chosen), int),
        np.array([one.index for one in residues], int),
        np.zeros(len(chosen), bool),
        np.zeros((len(chosen), 3)),
        np.zeros(len(chosen), np.float32),
        np.ones(len(chosen), np.float32),
    )
    return atoms, np.array([atom.index for atom in chosen], int), whole.n_atoms
