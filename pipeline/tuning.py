"""How long a chain tunes. It depends on that chain's own states alone, and so on no worker."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from franchise.pipeline.protocol import Sampler

DEVIATIONS = 2.0  # a steady trend moves 3.5 of its own standard deviations between two windows
COUNT_CHANGE = 0.03  # a smaller change in a number of components changes no finding
SHORTEST = 16  # sweeps of tuning in which a drift can be told


@dataclass
class Tuning:
    end: int  # the sweep at which draws begin, unless it is doubled
    findings: list[list[float]] = field(default_factory=list)  # of the second half so far
    drifting: bool = False  # when it last came to its end

    def observe(self, model: Sampler, shared: Any, sweep: int, most: int) -> None:
        """After each sweep of tuning. At its end, double it if the findings have not settled."""
        if self.end < SHORTEST or 2 * sweep < self.end:
            return
        sizes = np.asarray(model.sizes(shared), float)
        shares = sizes[sizes > 0] / sizes.sum()
        effective = np.exp(-shares @ np.log(shares))
        self.findings.append([float(model.trace(shared)["lp"]), len(shares), float(effective)])
        if sweep + 1 == self.end:
            self.drifting, self.findings = drifts(np.array(self.findings)), []
            self.end *= 2 if self.drifting and 2 * self.end <= most else 1


def drifts(findings: np.ndarray) -> bool:
    """Whether the later half of (sweep, 3) findings has left the earlier: `lp`, and two counts."""
    if len(findings) < SHORTEST / 2:  # as in a chain that an earlier release began
        return False
    early, late = np.array_split(findings, 2)
    change = np.abs(late.mean(0) - early.mean(0))
    matters = change > np.array([0, COUNT_CHANGE, COUNT_CHANGE]) * late.mean(0)
    return bool((matters & (change > DEVIATIONS * np.sqrt((early.var(0) + late.var(0)) / 2))).any())
