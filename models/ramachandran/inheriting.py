"""A fit whose prior is linked. It seats its rows without the link, and passes the prior's on.

An inherited dish keeps its link factors, scaled to average 1 over the regions in which its residue
type is found. A new dish takes those of the inherited one that is likeliest at its mean.
"""

import numpy as np

from franchise.models.ramachandran.conditional import Conditional
from franchise.models.ramachandran.density import dish_densities, on_square
from franchise.models.ramachandran.families import Families
from franchise.models.ramachandran.linked import LINK_TERMS
from franchise.models.ramachandran.model import rounded_log
from franchise.models.ramachandran.restaurants import Restaurants, State


class Inheriting(Restaurants):
    def __init__(self, above: Families, prior: Conditional) -> None:
        """The prior's draws are those of the hierarchy `above`."""
        super().__init__(above)
        self.prior = prior

    def draw(self, state: State) -> dict[str, np.ndarray]:
        draw, source = super().draw(state), state.above.hierarchy.old.source
        link, slots = self.prior.links[source], self._stand_ins(source, state, draw["mean"])
        residue = rounded_log(1 / self._mean_link(source))[:, slots]
        terms = residue, np.zeros_like(draw["log_left"]), np.zeros_like(draw["log_right"])
        factors = {"log_zone": link.zone[..., slots], "log_region": link.region[:, slots]}
        return draw | dict(zip(LINK_TERMS, terms, strict=True)) | factors

    def _stand_ins(self, source: int, state: State, means: np.ndarray) -> np.ndarray:
        stored, live = self.prior.unlinked.draws[source], state.above.view.live
        weights = np.exp(stored.log_weights.residue, dtype=float)
        shares = (weights / weights.sum(1, keepdims=True)).mean(0)
        likelihood = shares * dish_densities(stored.images, len(shares), on_square(means)).T
        return np.where(live < len(shares), live, likelihood.argmax(1))

    def _mean_link(self, source: int) -> np.ndarray:
        """(residue, dish)"""
        stored, link = self.prior.unlinked.draws[source], self.prior.links[source]
        factors = np.exp(link.zone[:, self.prior.regions.zone] + link.region, dtype=float)
        weights = np.exp(stored.log_weights.residue + link.weights.residue, dtype=float)
        rows = (self.prior.counts + 1) / np.einsum("csk,ck->cs", factors, weights)
        return np.einsum("cs,csk->ck", rows / rows.sum(1, keepdims=True), factors)
