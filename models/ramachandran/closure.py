"""Closing loops: the least changes of φ and ψ that bring a fragment's end to a fixed residue.

A fragment is a loop with the fixed residue on each side, whose angles stay as they are.
"""

import numpy as np

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.geometry import CA, C, N, build, superpose

STEPS, LONGEST_STEP = 25, 0.35  # of Gauss and Newton's method; radians
DAMPING = 0.01
CLOSED = 0.003  # ångströms, for each of the last residue's N, CA and C


class Ends:
    def __init__(self, first: np.ndarray, last: np.ndarray) -> None:
        """Each is (3, xyz): the N, CA and C of a fixed residue."""
        self.first, self.ideal = first, build(np.zeros((1, 1, 3)))[0, 0, : C + 1].astype(float)
        end = superpose(self.ideal, self.ideal[::-1], last[::-1])  # along N–CA, which keeps its φ
        self.target = superpose(end, first, self.ideal)

    def gaps(self, angles: np.ndarray) -> np.ndarray:
        """How far the end of each of (fragment, residue, 3) is from its place."""
        return np.linalg.norm(self.target - build(angles)[:, -1, : C + 1], axis=2).max(1)

    def close(self, angles: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        """The fragments after some steps. `freedom` weighs the loop's (residue, 2) angles."""
        angles, moving = angles.copy(), np.arange(len(angles))
        for _ in range(STEPS):
            if not len(moving := moving[self.gaps(angles[moving]) > CLOSED]):
                break
            step = self._step(build(angles[moving]).astype(float), freedom.ravel())
            angles[moving, 1:-1, :2] += step.reshape(len(moving), -1, 2)
        return torus.wrap(angles)

    def _step(self, atoms: np.ndarray, freedom: np.ndarray) -> np.ndarray:
        end, loop, count = atoms[:, -1, : C + 1], atoms[:, 1:-1], len(atoms)
        start, stop = (loop[:, :, kinds].reshape(count, -1, 1, 3) for kinds in ([N, CA], [CA, C]))
        axis = (stop - start) / np.linalg.norm(stop - start, axis=3, keepdims=True)
        slopes = np.cross(axis, end[:, None] - stop).reshape(count, -1, 9) * freedom[:, None]
        normal = slopes.swapaxes(1, 2) @ slopes + DAMPING * np.eye(9)
        pull = np.linalg.solve(normal, (self.target - end).reshape(count, 9, 1))
        step = (slopes @ pull)[..., 0] * freedom
        return step * LONGEST_STEP / np.maximum(np.abs(step).max(1, keepdims=True), LONGEST_STEP)

    def place(self, angles: np.ndarray) -> np.ndarray:
        """(fragment, residue, atom, xyz) of the loop alone, in the fixed residues' space."""
        return superpose(build(angles)[:, 1:-1], self.ideal, self.first).astype(np.float32)
