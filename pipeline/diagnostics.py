"""How well the chains agree, on quantities that ignore the components' labels."""

import warnings
from typing import NamedTuple

import numpy as np
import xarray as xr

GOOD_RHAT = 1.05
GOOD_ESS = 100


class Diagnosis(NamedTuple):
    """R-hat and ESS are NaN for a trace that is constant or too short, and R-hat for one chain."""

    name: str
    mean: float
    sd: float
    rhat: float
    ess: float

    @property
    def unsettled(self) -> bool:
        return self.rhat > GOOD_RHAT or self.ess < GOOD_ESS


def traces(tree: xr.DataTree) -> dict[str, xr.DataArray]:
    """Every (chain, draw) trace of a result, `lp` first."""
    groups = (tree[group].to_dataset() for group in ("sample_stats", "posterior"))
    return {
        str(name): trace
        for group in groups
        for name, trace in sorted(group.data_vars.items())  # Zarr keeps no order
        if trace.dims == ("chain", "draw")
    }


def diagnose(tree: xr.DataTree) -> list[Diagnosis]:
    """Rank-normalized split R-hat and bulk effective sample size, as ArviZ computes them."""
    from arviz_stats.base import array_stats  # slow to import

    found = []
    for name, trace in traces(tree).items():
        values = trace.to_numpy().astype(float)
        rhat = ess = np.nan
        if np.ptp(values) > 0 and values.shape[1] >= 4:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                ess = array_stats.ess(values)
                rhat = array_stats.rhat(values) if len(values) > 1 else np.nan
        found.append(Diagnosis(name, values.mean(), values.std(), float(rhat), float(ess)))
    return found
