"""The energy of one sequence's backbone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from franchise.models.ramachandran import energy as kernels
from franchise.models.ramachandran.conditional import Chain
from franchise.models.ramachandran.density import Contexts, Predictive
from franchise.pipeline.errors import InputError
from franchise.ramachandran._evaluate import contexts_of


class Surroundings(NamedTuple):
    """A sequence's distinct triplets, by residue type, and which of them each residue has."""

    groups: list[Contexts]
    context: np.ndarray

    @classmethod
    def of(cls, predictive: Predictive, sequence: np.ndarray) -> "Surroundings":
        """From `encode_sequence`."""
        triplets, context = np.unique(sequence, axis=0, return_inverse=True)
        types = np.split(triplets, np.flatnonzero(np.diff(triplets[:, 0])) + 1)
        groups = [contexts_of(predictive, rows[0, 0], rows[:, 1], rows[:, 2]) for rows in types]
        return cls(groups, context.ravel())

    def sample(self, predictive: Predictive, rng: np.random.Generator, size: int) -> np.ndarray:
        angles, first = np.empty((size, len(self.context), 2)), 0
        for group in self.groups:
            places = np.flatnonzero(
                (first <= self.context) & (self.context < first + len(group.left))
            )
            which = np.tile(self.context[places] - first, size)
            angles[:, places] = predictive.sample(rng, group, which).reshape(size, len(places), 2)
            first += len(group.left)
        return angles


class Energy:
    """The energy of a sequence as a function of its angles. `Fit.energy` makes it.

    A residue's energy is -log p(φ, ψ | left, residue, right). With a linked fit it is also given
    the angles before it, and the gradient is that of the sum over the chain.

    Example:
        >>> energy = franchise.load("pdb30").energy("GDP")
    """

    def __init__(
        self,
        predictive: Predictive,
        where: Surroundings,
        cells: int | None,
        radians: bool,
        chain: Chain | None = None,
    ) -> None:
        self._context, self._unit = where.context, 1.0 if radians else math.pi / 180
        self._chain = chain
        self._tables = kernels.tabulate(predictive, where.groups, cells) if cells else None
        self._mixtures = None if cells or chain else kernels.pool_draws(predictive, where.groups)

    def __call__(self, angles: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate the energy and its gradient.

        Args:
            angles: (..., residue, 2) values of φ and ψ.

        Returns:
            The (..., residue) energies in nats, and their (..., residue, 2) gradient. A residue
            with a NaN angle, as at a chain's end, has zeros in both.

        Example:
            >>> nats, gradient = energy([[80, 10], [-90, 120], [-60, 145]])
        """
        given, size = np.require(angles, float, ["C", "W"]), len(self._context)
        if given.shape[-2:] != (size, 2):
            raise InputError(f"the angles have shape {given.shape}; it should end in ({size}, 2)")
        flat = given.reshape(-1, size, 2)
        energy, gradient = np.zeros(flat.shape[:2]), np.zeros(flat.shape)
        if self._chain:
            energy, gradient = self._chain.energy(flat * self._unit)
            gradient *= self._unit
        elif self._mixtures:
            kernels.exact(self._mixtures, self._context, self._unit, flat, energy, gradient)
        elif self._tables is not None:
            kernels.interpolated(self._tables, self._context, self._unit, flat, energy, gradient)
        return energy.reshape(given.shape[:-1]), gradient.reshape(given.shape)
