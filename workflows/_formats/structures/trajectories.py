"""XTC, TRR and DCD trajectories, read through MDTraj a few frames at a time."""

import ctypes
import itertools
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
X_SIZE = 52  # bytes into a TRR frame
PIECE = 200_000  # backbone atoms that are held at once, over all frames

_MUTING = threading.Lock()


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


def read_frames(
    path: Path, topology: Topology | None, stride: int
) -> Iterator[tuple[Atoms, Boxes]]:
    """Each frame is a model, with its number in the file, from 1."""
    if topology is None:
        raise InputError(
            f"{path}: a trajectory does not name its atoms; give --topology FILE, such as the PDB, "
            "GRO or PSF file of the same atoms, here or to `franchise angles`"
        )
    open_bytes(path).close()
    frames, size = _frames(path, topology, stride), len(topology.places)
    while piece := list(itertools.islice(frames, max(PIECE // size, 1))):
        models, positions, _ = zip(*piece, strict=True)
        atoms = topology.atoms.take(np.tile(np.arange(size), len(models)))
        yield (
            atoms._replace(model=np.repeat(models, size), position=np.concatenate(positions)),
            {model: box for model, _, box in piece if box is not None},
        )


def _frames(path: Path, topology: Topology, stride: int) -> Iterator[tuple[int, np.ndarray, Any]]:
    """Each one's number, its positions in ångströms, and its box or None.

    MDTraj's own `stride`, with a choice of atoms, can crash the process on a TRR file.
    """
    with extra("trajectories"):
        from mdtraj import formats

    kind = path.suffix[1:].upper()
    try:
        with _muted():
            file = getattr(formats, f"{kind}TrajectoryFile")(str(path))
        with file:
            numbers = _with_positions(path, file.offsets) if kind == "TRR" else range(len(file))
            if not numbers:
                raise InputError(f"{path}: has no frames")
            for number in numbers[::stride]:
                if file.tell() != number:
                    file.seek(number)
                positions, box = (_from_dcd if kind == "DCD" else _from_gromacs)(*file.read(1))
                if len(positions) != topology.size:
                    raise InputError(
                        f"{path}: has {len(positions):,} atoms, but its topology {topology.name} "
                        f"has {topology.size:,}"
                    )
                yield number + 1, positions[topology.places].astype(float), box
    except (OSError, RuntimeError, AssertionError, IndexError) as error:
        raise InputError(f"{path}: damaged, cut short or not a {kind} file ({error})") from error


@contextmanager
def _muted() -> Iterator[None]:
    """The C code that opens a DCD file describes it on standard output, where results go."""
    with _MUTING, Path(os.devnull).open("wb") as nowhere:
        usual = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(usual, 1)
            os.close(usual)


def _with_positions(path: Path, offsets: np.ndarray) -> list[int]:
    """A TRR frame may hold only velocities or forces. Then its header's `x_size` is 0."""
    with open_bytes(path) as file:
        sizes = [os.pread(file.fileno(), 4, int(offset) + X_SIZE) for offset in offsets]
    return [number for number, size in enumerate(sizes) if any(size)]


def _from_dcd(positions: np.ndarray, lengths: Any, angles: Any) -> tuple[np.ndarray, Any]:
    return positions[0], None if lengths is None else box_of(lengths[0], angles[0])


def _from_gromacs(positions: np.ndarray, *rest: Any) -> tuple[np.ndarray, Any]:
    """Its lengths are in nanometers, and a box of zeros is none."""
    boxes = rest[2]
    boxed = boxes is not None and boxes[0].diagonal().all()
    return 10 * positions[0], 10 * boxes[0].astype(float) if boxed else None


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
