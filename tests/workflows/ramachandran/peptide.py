"""A made-up simulation, whose frames are correlated."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def trajectory(name, seed, frames=400, moved=False):
    """A peptide whose residues drift slowly. If `moved`, residue 4 is in another basin."""
    sequence = ["ALA", "GLY", "SER", "VAL", "ALA", "ASN", "LEU", "ALA"]
    rng, places = np.random.default_rng(seed), np.arange(1, 7)
    drift = lfilter([0.436], [1, -0.9], rng.standard_normal((2, 6, frames + 50)))[..., 50:]
    phi, psi = -70 + 8 * drift[0], np.where(drift[1] > 0, -40, 140) + 8 * drift[1]
    phi[2] += 130 * moved
    names = {
        column: np.tile(np.take(sequence, places + step), frames)
        for column, step in (("left", -1), ("residue", 0), ("right", 1))
    }
    where = {"model": np.repeat(np.arange(frames), 6), "resnum": np.tile(places + 1, frames)}
    return pd.DataFrame(
        {"field": name, **where, **names, "phi": phi.T.ravel(), "psi": psi.T.ravel()}
    )
