"""Tables of angles whose components are known."""

import numpy as np
import pandas as pd

from franchise.models.ramachandran.joint import Joint
from franchise.models.ramachandran.model import Census, Ramachandran
from franchise.models.ramachandran.nested import Nested
from franchise.models.ramachandran.tiles import cut_tiles
from franchise.ramachandran._names import NEIGHBORS, RESIDUES
from franchise.ramachandran._read import read_rows
from tests.exactness import walk

NAMES = list("ACDEFGHIKLMNPQRSTVWY")


def planted_angles(count, rows, seed=0):
    """Von Mises bumps at least a radian apart, which each residue type uses in its own shares."""
    rng, centers = np.random.default_rng(seed), np.empty((0, 2))
    while len(centers) < count:
        trial = rng.uniform(-np.pi, np.pi, 2)
        if (np.hypot(*np.angle(np.exp(1j * (centers - trial))).T) > 1).all():
            centers = np.vstack([centers, trial])
    left, residue, right = rng.integers(len(NAMES), size=(3, rows))
    sums = rng.dirichlet(np.ones(count), len(NAMES)).cumsum(1)
    bump = (sums[residue, :-1] < rng.random((rows, 1))).sum(1)
    phi, psi = np.degrees(rng.vonmises(centers[bump], rng.uniform(15, 60, (count, 2))[bump])).T
    names = {"left": left, "residue": residue, "right": right}
    return pd.DataFrame({k: np.take(NAMES, v) for k, v in names.items()} | {"phi": phi, "psi": psi})


def sizes_from(table, neighbors, first, draws=40, tune=192):
    """(draw, slot): the dishes' sizes after tuning, from a start with `first` of 64 slots taken."""
    rows = read_rows(table, neighbors, None).usable_rows()
    shard = {int(c): cut_tiles(rows.take(rows.residue == c), 100) for c in np.unique(rows.residue)}
    census = Census.of(rows, len(RESIDUES), len(NEIGHBORS))
    hierarchy = Joint() if neighbors == "both" else Nested(neighbors)
    model = Ramachandran(census, [shard], hierarchy, 64, first=first)
    return np.array([model.sizes(state) for state, _ in walk(model, [shard], draws, tune=tune)])
