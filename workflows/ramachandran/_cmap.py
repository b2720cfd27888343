"""A fit's energy as a force of OpenMM's."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from typing_extensions import TypedDict

from franchise._formats.prose import count, list_names
from franchise._formats.settings import option
from franchise._formats.structures.residues import CAPS
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Predictive
from franchise.pipeline.errors import InputError, extra, warn
from franchise.ramachandran._energy import Surroundings
from franchise.ramachandran._names import (
    ABSENT,
    CIS_PROLINE,
    EITHER_PROLINE,
    NEIGHBOR_CODES,
    PROLINE,
    RESIDUE_CODES,
    UNKNOWN,
    code_of,
)

with extra("openmm"):
    import openmm.app
    from openmm import unit


class ForceOptions(TypedDict, total=False):
    temperature: Annotated[float, option("In kelvins.", gt=0, allow_inf_nan=False)]
    scale: Annotated[float, option("Multiplies the energy.", allow_inf_nan=False)]


def make_force(
    predictive: Predictive, topology: Any, positions: Any, cells: int, per_nat: float
) -> Any:
    """OpenMM's maps start at 0, and have φ fastest."""
    if not isinstance(topology, openmm.app.Topology):
        raise InputError(f"the topology should be OpenMM's, not a {type(topology).__name__}")
    if not (found := list(_residues(topology, _in_nanometers(positions, topology)))):
        raise InputError("the topology has no amino acid with both φ and ψ; does it have bonds?")
    where = Surroundings.of(predictive, np.array([triplet for triplet, _ in found]))
    points, force = torus.grid(cells)[:, ::-1] + np.pi, openmm.CMAPTorsionForce()
    for group in where.groups:
        for density in predictive.on_grid(group, points):
            force.addMap(cells, (-per_nat * np.log(density, dtype=float)).tolist())
    for context, (_, atoms) in zip(where.context, found, strict=True):
        force.addTorsion(int(context), *atoms[:4], *atoms[1:])
    return force


def kelvins(temperature: Any) -> Any:
    return temperature.value_in_unit(unit.kelvin) if unit.is_quantity(temperature) else temperature


def energy_per_nat(temperature: float, scale: float) -> float:
    """In kJ/mol."""
    thermal = unit.MOLAR_GAS_CONSTANT_R * temperature * unit.kelvin
    return scale * thermal.value_in_unit(unit.kilojoule_per_mole)


def _in_nanometers(positions: Any, topology: Any) -> np.ndarray | None:
    if positions is None:
        return None
    plain = positions.value_in_unit(unit.nanometer) if unit.is_quantity(positions) else positions
    if (array := np.array(plain, float)).shape != (topology.getNumAtoms(), 3):
        raise InputError(f"the positions have shape {array.shape}, not a row for each atom")
    return array


def _residues(topology: Any, positions: np.ndarray | None) -> Iterator[tuple[list, list]]:
    """Each triplet, with its atoms from the C before to the N after. Bonds decide on neighbors."""
    pairs = [sorted(bond, key=lambda atom: atom.name) for bond in topology.bonds()]
    peptides = [
        (c, n) for c, n in pairs if (c.name, n.name) == ("C", "N") and c.residue != n.residue
    ]
    before, after = {n.residue: c for c, n in peptides}, {c.residue: n for c, n in peptides}
    skipped = []
    for residue in (one for one in topology.residues() if one in before and one in after):
        own, sides = _atoms(residue), (before[residue], after[residue])
        names = ["" if atom.residue.name in CAPS else atom.residue.name for atom in sides]
        triplet = [
            code_of(residue.name, RESIDUE_CODES),
            *(code_of(n, NEIGHBOR_CODES) for n in names),
        ]
        if triplet[0] == UNKNOWN or "CA" not in own:
            skipped.append(f"{residue.name} {residue.id}")
            continue
        atoms = [sides[0].index, own["N"], own["CA"], own["C"], sides[1].index]
        if triplet[0] == PROLINE:
            triplet[0] = _proline(positions, _atoms(sides[0].residue).get("CA"), atoms)
        yield [ABSENT if code == UNKNOWN else code for code in triplet], atoms
    if skipped:
        warn(f"left out {count(len(skipped), 'unknown residue')}: {list_names(skipped, 5)}")


def _atoms(residue: Any) -> dict[str, int]:
    return {atom.name: atom.index for atom in residue.atoms()}


def _proline(positions: np.ndarray | None, earlier: int | None, atoms: list[int]) -> int:
    if positions is None or earlier is None:
        return EITHER_PROLINE
    first, bond, last = np.diff(positions[[earlier, *atoms[:3]]], axis=0)
    return CIS_PROLINE if np.cross(first, bond) @ np.cross(bond, last) > 0 else PROLINE
