import numpy as np
import openmm.app
import pytest
from openmm import unit

import franchise
from franchise import InputError

SEQUENCE = "GSPEDVAG"


@pytest.fixture(scope="module")
def ready():
    return franchise.load("pdb30")


@pytest.fixture(scope="module")
def chains(ready, tmp_path_factory):
    path = tmp_path_factory.mktemp("openmm") / "chains.pdb"
    return ready.sample_backbones(SEQUENCE, size=60, output=path), openmm.app.PDBFile(str(path))


def energy_in_kt(force, *frames):
    system = openmm.System()
    for _ in frames[0]:
        system.addParticle(1.0)
    system.addForce(force)
    platform = openmm.Platform.getPlatformByName("Reference")
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), platform)
    thermal, found = unit.MOLAR_GAS_CONSTANT_R * 300 * unit.kelvin, []
    for positions in frames:
        context.setPositions(positions)
        found.append(context.getState(getEnergy=True).getPotentialEnergy() / thermal)
    return np.array(found)


def test_openmms_energy_is_ours_with_cis_and_trans_prolines(ready, chains):
    drawn, pdb = chains
    cis = drawn["omega"].values == 0
    assert cis.any()
    for frame in (cis.any(1).argmax(), cis.any(1).argmin()):
        positions, angles = pdb.getPositions(frame=frame), drawn[["phi", "psi"]].to_array()
        ours = ready.energy(SEQUENCE, cis[frame])(angles[:, frame].T)[0][1:-1].sum()
        force = ready.cmap_force(pdb.topology, positions)
        assert force.getNumTorsions() == len(SEQUENCE) - 2
        assert energy_in_kt(force, positions) == pytest.approx(ours, abs=0.1)


def test_the_force_grows_with_the_temperature_and_the_scale(ready, chains):
    pdb = chains[1]
    usual = energy_in_kt(ready.cmap_force(pdb.topology, step=15), pdb.positions)
    force = ready.cmap_force(pdb.topology, temperature=600 * unit.kelvin, scale=0.25, step=15)
    assert energy_in_kt(force, pdb.positions) == pytest.approx(usual / 2)


def test_what_can_make_no_force_is_refused(ready, chains):
    topology = chains[1].topology
    for make, words in [
        (lambda: franchise.load("pdb30-linked").cmap_force(topology), "not linked"),
        (lambda: ready.cmap_force(topology, temperature=-1), "temperature"),
        (lambda: ready.cmap_force(topology, np.zeros((2, 3))), "a row for each atom"),
        (lambda: ready.cmap_force("my.pdb"), "should be OpenMM's"),
        (lambda: ready.cmap_force(openmm.app.Topology()), "no amino acid"),
    ]:
        with pytest.raises(InputError, match=words):
            make()
