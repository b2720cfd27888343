"""A fitted set of Ramachandran densities."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from franchise import _fit
from franchise._options import Placement
from franchise._placement import open_pool
from franchise._report.sections import Picture, Section
from franchise._verdict import align, count
from franchise.models.ramachandran import torus
from franchise.models.ramachandran.density import Predictive
from franchise.models.ramachandran.tiles import Residues
from franchise.pipeline.errors import InputError
from franchise.ramachandran import _schema
from franchise.ramachandran._evaluate import contexts_of, evaluate, log_density, open_predictive
from franchise.ramachandran._names import EITHER_PROLINE, PROLINE, encode_triplet
from franchise.ramachandran._read import Angles, read_angles

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

Triplet = tuple[str | None, str, str | None]


class Fit(_fit.Fit):
    """p(φ, ψ | left, residue, right), averaged over the kept draws of all chains."""

    _item = "residue"
    _needs: ClassVar = {
        "components": tuple(_schema.COMPONENTS),
        "constant_data": ("count",),
        "summary": ("weight", "residue_weight", "phi", "psi", "phi_sd", "psi_sd"),
    }

    def predict(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> pd.DataFrame:
        """The table, with `log_density` per square radian and `percentile` from 0 to 100.

        Rows that have no angle or an unknown residue are kept, with NaN in both.
        """
        angles = read_angles(data, self.settings["neighbors"], None, need_rows=False)
        values = np.full((2, len(angles.table)), np.nan)
        with open_pool(placement, client) as pool:
            values[:, angles.usable] = evaluate(self._predictive, _rows(angles), pool, ranked=True)
        return _fit.with_columns(angles.table.frame, log_density=values[0], percentile=values[1])

    def score(self, data: Any) -> float:
        """The mean log density, in nats per residue, of the rows in the fit's DSSP classes."""
        angles = read_angles(data, self.settings["neighbors"], self.settings["ss"], need_rows=True)
        with open_pool({}) as pool:
            return float(log_density(self._predictive, _rows(angles), pool).mean())

    def density(
        self, left: str | None, residue: str, right: str | None, *, step: float = 2.0
    ) -> xr.DataArray:
        """One triplet's density per square radian, at every `step` degrees from -180 on.

        A neighbor that is None is averaged over, and the residue "CPR" is cis-proline.
        """
        cells = round(360 / step) if 0.1 <= step <= 90 else 0
        if not np.isclose(cells * step, 360):
            raise InputError(f"a step must divide 360 and be from 0.1 to 90 degrees, not {step}")
        a, c, b = encode_triplet(left, residue, right)
        contexts = contexts_of(self._predictive, c, np.array([a]), np.array([b]))
        values = self._predictive.on_grid(contexts, torus.grid(cells)).reshape(cells, cells)
        axis = np.arange(cells) * step - 180
        return xr.DataArray(
            values,
            {name: (name, axis, {"units": "degree"}) for name in ("phi", "psi")},
            name="density",
            attrs={"long_name": "probability density", "units": "radian^-2"},
        )

    def plot(self, triplets: Sequence[Triplet] | None = None) -> "Figure":
        """Draw the densities of some (left, residue, right), by default of a telling few."""
        from franchise.ramachandran import _plot

        return _plot.density_maps(self, triplets or _plot.telling_triplets(self))

    @functools.cached_property
    def _predictive(self) -> Predictive:
        triplets = self.tree["constant_data"]["count"].to_numpy()
        return open_predictive(self.tree["components"].to_dataset(), triplets)

    def _sections(self) -> list[Section]:
        contours = "Contours enclose 50, 80 and 98% of the probability."
        seen = self.tree["constant_data"]["count"].sum(["left", "right"]).to_series()
        types = [(None, str(residue), None) for residue in seen.index[seen > 0]]
        return [
            Picture("What neighbors change", self.plot(), contours),
            Picture("Each residue type", self.plot(types), "Averaged over both neighbors."),
        ]

    def _findings(self) -> list[str]:
        counts, summary = self.tree["constant_data"]["count"], self.tree["summary"].to_dataset()
        sides, ss = self.settings["neighbors"], self.settings["ss"]
        given = "both neighbors" if sides == "both" else f"the {sides} neighbor"
        contexts = count(int((counts > 0).sum()), "triplet" if sides == "both" else "pair")
        covering = int(np.searchsorted(summary["weight"].cumsum(), 0.9)) + 1
        return [
            f"Densities of phi and psi given {given}, from {count(int(counts.sum()), 'residue')}"
            f"{f' of DSSP classes {ss}' if ss else ''}.",
            f"Their {contexts} share "
            f"about {count(float(self.tree['posterior']['n_components'].mean()), 'component')}, "
            f"of which {covering} cover 90% of the residues. The largest, in degrees:",
            align([["share", "phi", "psi", "most used by"], *_largest(summary)], ">>><"),
        ]


def _rows(angles: Angles) -> Residues:
    chosen = np.flatnonzero(angles.usable)
    rows = angles.rows.take(chosen)
    rows.residue[(rows.residue == PROLINE) & ~angles.has_omega[chosen]] = EITHER_PROLINE
    return rows


def _largest(summary: xr.Dataset) -> list[list[str]]:
    lines = []
    for k in range(min(summary.sizes["component"], 8)):
        one = summary.isel(component=k)
        users = one["residue_weight"].to_series().nlargest(3)
        where = [f"{one[a].item():.0f} ± {one[f'{a}_sd'].item():2.0f}" for a in ("phi", "psi")]
        lines.append([f"{one['weight'].item():.1%}", *where, " ".join(users.index[users > 0])])
    return lines
