"""From backbone angles to atoms, with the ideal bonds of Engh and Huber (1991), in ångströms."""

import math

import numpy as np

from franchise.models.jit import inline, kernel

ATOMS = "N", "CA", "C", "O", "CB"
N, CA, C, OXYGEN, CB = range(len(ATOMS))

Vector = tuple[float, float, float]
Frame = tuple[Vector, Vector, Vector]  # along the last bond, toward the atom before it, and normal


def _circle(degrees: float) -> tuple[float, float]:
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


N_CA, CA_C, C_N, C_O, CA_CB = 1.458, 1.525, 1.329, 1.231, 1.530
N_CA_C, CA_C_N, C_N_CA, CA_C_O, C_CA_CB = map(_circle, (111.2, 116.2, 121.7, 120.8, 110.1))
CIS_CA_C_N, CIS_C_N_CA = _circle(118.5), _circle(127.0)  # wider, since the two CA are close
CB_TURN = _circle(-122.6)  # from N, about the bond from CA to C: an L-amino acid

# Atoms clash if they are nearer than this, and three or more residues apart.
CLASH, HYDROGEN_BOND, APART = 3.0, 2.5, 3  # the second is for N and O
FARTHEST = 2 * 2.5 + CLASH  # between the CA of two residues that may clash


def build(angles: np.ndarray) -> np.ndarray:
    """(chain, residue, atom, xyz) from (chain, residue, 3) φ, ψ and ω in radians.

    ω is of the bond before a residue. Every chain's first residue lies in the same place.
    """
    angles = np.ascontiguousarray(angles, np.float32)
    atoms = np.empty((*angles.shape[:2], len(ATOMS), 3), np.float32)
    _build(np.cos(angles), np.sin(angles), atoms)
    return atoms


@inline
def _mix(a: float, u: Vector, b: float, v: Vector) -> Vector:
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@inline
def _twist(frame: Frame, cos: float, sin: float) -> Frame:
    x, y, z = frame
    return x, _mix(cos, y, sin, z), _mix(-sin, y, cos, z)


@inline
def _bend(frame: Frame, angle: tuple[float, float]) -> Frame:
    (x, y, z), (cos, sin) = frame, angle
    return _mix(-cos, x, sin, y), _mix(-sin, x, -cos, y), z


@inline
def _put(atoms: np.ndarray, chain: int, residue: int, atom: int, place: Vector) -> None:
    for axis in range(3):
        atoms[chain, residue, atom, axis] = place[axis]


@kernel
def _build(cos: np.ndarray, sin: np.ndarray, atoms: np.ndarray) -> None:
    """A frame is carried along the chain, so no step needs a cross product or a square root."""
    for chain in range(len(atoms)):
        frame, at = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)), (0.0, 0.0, 0.0)
        for i in range(atoms.shape[1]):
            if i:
                cis = cos[chain, i, 2] > 0
                frame = _bend(frame, CIS_CA_C_N if cis else CA_C_N)
                at = _mix(1.0, at, C_N, frame[0])
                frame = _twist(frame, cos[chain, i, 2], sin[chain, i, 2])
                frame = _bend(frame, CIS_C_N_CA if cis else C_N_CA)
            _put(atoms, chain, i, N, at)
            at = _mix(1.0, at, N_CA, frame[0])
            _put(atoms, chain, i, CA, at)
            if i:
                frame = _twist(frame, cos[chain, i, 0], sin[chain, i, 0])
            frame = _bend(frame, N_CA_C)
            side = _mix(C_CA_CB[0], frame[0], C_CA_CB[1], _twist(frame, CB_TURN[0], CB_TURN[1])[1])
            _put(atoms, chain, i, CB, _mix(1.0, at, CA_CB, side))
            at = _mix(1.0, at, CA_C, frame[0])
            _put(atoms, chain, i, C, at)
            frame = _twist(frame, cos[chain, i, 1], sin[chain, i, 1])
            away = _mix(-CA_C_O[0], frame[0], -CA_C_O[1], frame[1])
            _put(atoms, chain, i, OXYGEN, _mix(1.0, at, C_O, away))


def superpose(atoms: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move (..., atom, xyz) so that one residue's N, CA and C go from `source` to `target`."""
    local = (atoms - source[..., [CA], :]) @ _axes(source).swapaxes(-1, -2)
    return local @ _axes(target) + target[..., [CA], :]


def _axes(residue: np.ndarray) -> np.ndarray:
    x, toward = (residue[..., atom, :] - residue[..., CA, :] for atom in (C, N))
    z = np.cross(x, toward)
    axes = np.stack([x, np.cross(z, x), z], -2)
    return axes / np.linalg.norm(axes, axis=-1, keepdims=True)


def complete(backbone: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """(residue, atom, xyz): the N, CA and C that are given, with ideal O and CB."""
    ideal = build(np.nan_to_num(psi, nan=np.pi)[:, None, None].repeat(3, 2))[:, 0]
    atoms = superpose(ideal, ideal, backbone).astype(np.float32)
    atoms[:, : C + 1] = backbone
    return atoms


@kernel
def clashes(atoms: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Whether each chain has a clash of a residue in that range. An atom that is NaN has none."""
    found = np.zeros(len(atoms), np.bool_)
    for chain in range(len(atoms)):
        found[chain] = _has_clash(atoms[chain], first, stop)
    return found


@inline
def _has_clash(atoms: np.ndarray, first: int, stop: int) -> bool:
    for i in range(first, stop):
        for j in range(len(atoms)):
            unchecked = j <= i - APART or j >= max(i + APART, stop)
            if unchecked and _square(atoms, i, CA, j, CA) < FARTHEST**2 and _touch(atoms, i, j):
                return True
    return False


@inline
def _touch(atoms: np.ndarray, i: int, j: int) -> bool:
    touching = False
    for a in range(len(ATOMS)):
        for b in range(len(ATOMS)):
            polar = min(a, b) == N and max(a, b) == OXYGEN
            touching |= _square(atoms, i, a, j, b) < (HYDROGEN_BOND if polar else CLASH) ** 2
    return touching


@inline
def _square(atoms: np.ndarray, i: int, a: int, j: int, b: int) -> float:
    total = 0.0
    for axis in range(3):
        total += (atoms[i, a, axis] - atoms[j, b, axis]) ** 2
    return total
