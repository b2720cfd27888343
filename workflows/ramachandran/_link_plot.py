"""A picture of what the earlier angles of a chain do to a residue's density."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from franchise.models.ramachandran import torus
from franchise.models.ramachandran.conditional import Conditional
from franchise.ramachandran._linking import sites_of
from franchise.ramachandran._names import encode_triplet
from franchise.ramachandran._plot import draw_density, panel_grid

CELLS = 72
HELIX, STRAND, POLYPROLINE, LEFT = (-63, -43), (-120, 135), (-65, 145), (60, 35)
HISTORIES = {  # nearest residue first
    "a helix": [HELIX] * 4,
    "a strand": [STRAND] * 4,
    "polyproline": [POLYPROLINE] * 4,
    "a strand, then left": [LEFT, *[STRAND] * 3],
}


def history_maps(model: Conditional, residue: str = "ALA") -> Figure:
    figure, panels = panel_grid(len(HISTORIES))
    points = torus.grid(CELLS)
    sites = sites_of(model, np.array([encode_triplet(None, residue, None)])[:, [1, 0, 2]])
    sites = sites._replace(forms=sites.forms.repeat(len(points), 0))
    for axes, (name, earlier) in zip(panels, HISTORIES.items(), strict=True):
        values = model.at_points(sites, np.radians([earlier]).repeat(len(points), 0), points)
        image = draw_density(axes, xr.DataArray(values.reshape(CELLS, CELLS)))
        axes.set_title(f"{residue} after {name}", fontsize=11)
    figure.colorbar(image, ax=panels, label="density per square radian", aspect=30)
    return figure
