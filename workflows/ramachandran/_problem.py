"""Setting up the sampler for a table of angles, and labeling what it returns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from franchise._core.problem import (
    Comparison,
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.checksums import checksum
from franchise._formats.prose import count
from franchise.models.hierarchy import Concentration
from franchise.models.ramachandran.baseline import one_component
from franchise.models.ramachandran.density import Predictive
from franchise.models.ramachandran.joint import Joint
from franchise.models.ramachandran.link import Link
from franchise.models.ramachandran.linked import Linked
from franchise.models.ramachandran.model import SCALE, Ramachandran, ample_dishes, widen
from franchise.models.ramachandran.nested import Nested
from franchise.pipeline.errors import InputError
from franchise.pipeline.record import Record
from franchise.pipeline.results import kept_draws, stack_draws
from franchise.pipeline.shards import default_shards
from franchise.ramachandran import _levels
from franchise.ramachandran._evaluate import log_density, open_predictive
from franchise.ramachandran._linking import RegionData, at_rows, open_conditional, some_draws
from franchise.ramachandran._names import NEIGHBORS, RESIDUES
from franchise.ramachandran._prior import open_prior
from franchise.ramachandran._read import parse_classes
from franchise.ramachandran._shards import (
    cut_shards,
    has_levels,
    learns_link,
    regions_of,
    sort_rows,
    survey,
)

MOST_COMPONENTS = 4096
LARGE = 100_000  # rows, above which tuning is kept short


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        options["ss"] = options["ss"] if options["ss"] is None else parse_classes(options["ss"])
        self.prior = None if options["from_"] is None else open_prior(options)
        if learns_link(options) and options["group"] is not None:
            raise InputError("--linked with --group needs a linked prior: add --from pdb30-linked")
        self.rows = sort_rows(data, options, readers)
        self.checksum, self.probes = survey(self.rows)
        self.census, self.neighbors = self.rows.census, options["neighbors"]
        self.more = _levels.stored_data(self.rows, self.prior, options)
        if has_levels(options):
            self.checksum = checksum([self.checksum, self.more, self.prior and self.prior.checksum])
        size = int(self.rows.census.triplets.sum())
        self.description = count(size, "residue")
        most = 256 if learns_link(options) else 512  # a link fills any capacity, and is slow
        self.defaults = {
            "chains": 4,
            "tune": 144 if size > LARGE else 192,
            "most_tune": 144 if size > LARGE else 384,
            "draws": 120,
            "shards": default_shards(size, least=25_000),
            "capacity": int(np.clip(8 * round(1.5 * ample_dishes(size) / 8), 64, most)),
        }
        if self.prior:
            self.defaults["capacity"] += self.prior.slots
            self.defaults |= {"tune": 96, "most_tune": 96, "shards": default_shards(size, 5_000)}

    def set_up(self, options: dict[str, Any]) -> Setup:
        if (capacity := options["capacity"]) > MOST_COMPONENTS:
            raise InputError(f"option 'capacity' can be at most {MOST_COMPONENTS} for this job")
        regions = regions_of(self.rows) if learns_link(options) else None
        shards, types, contexts = cut_shards(
            self.rows, options["shards"], self.prior is not None, regions
        )
        if has_levels(options):
            model: Any = _levels.sampler(self.rows, types, self.prior, options)
        else:
            model = Ramachandran(self.census, types, _hierarchy(options), capacity)
        if regions:
            model = Linked(model, Joint(*_concentrations(options)), Link(regions, contexts))
            self.more = RegionData.of(regions, contexts).stored()
        del self.rows  # the shards have them now
        return Setup([Part(model, shards)], options["keep"])

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        labels = {"residue": RESIDUES, "left": NEIGHBORS, "right": NEIGHBORS}
        axes = {"angle": ["phi", "psi"], "other_angle": ["phi", "psi"]}
        even = _of_one_width(records)
        if self.more:
            _levels.even_draws(kept_draws(even), self.neighbors)
        components = stack_draws(even)
        if "log_group" in components:
            components["group"] = self.more["group"]
        return Contents(
            records,
            labels | axes | components,
            labels | {"count": self.census.triplets.astype(np.int64)} | self.more,
            _summarize(records[0]),
            self._compare(components),
        )

    def _compare(self, components: dict[str, Any]) -> Comparison:
        """The probes are training rows, so each is lowered to its leave-one-out density.

        That is the harmonic mean over the draws (importance sampling), not the plain one. A
        triplet's own customers, among which a probe is, are left out.
        """
        whole, rows = open_predictive(components, self.census.triplets), self.probes.rows
        if self.probes.history.size and (linked := open_conditional(whole, components, self.more)):
            each = (some_draws(linked, [number]) for number in range(len(whole.draws)))
            logs = np.array([at_rows(single, *self.probes) for single in each])
        else:
            draws = (draw._replace(customers=None) for draw in whole.draws)
            logs = np.array([log_density(Predictive([one], whole.triplets), rows) for one in draws])
        optimism = np.logaddexp.reduce([logs, -logs], 1).sum(0) - 2 * np.log(len(logs))
        baseline = one_component(self.census.histogram, SCALE, rows.angles)
        return Comparison(logs - optimism, baseline)


def _of_one_width(records: Sequence[Record]) -> list[Record]:
    slots = max(len(draw["mean"]) for draw in kept_draws(records))
    return [
        replace(record, draws={at: widen(draw, slots) for at, draw in record.draws.items()})
        for record in records
    ]


def _concentrations(options: dict[str, Any]) -> tuple[Concentration, Concentration]:
    return Concentration(fixed=options["alpha"]), Concentration(fixed=options["gamma"])


def _hierarchy(options: dict[str, Any]) -> Joint | Nested:
    priors = _concentrations(options)
    return (
        Joint(*priors) if options["neighbors"] == "both" else Nested(options["neighbors"], *priors)
    )


def _summarize(record: Record) -> dict[str, Any]:
    slots, means = record.means()
    slots = slots[np.argsort(-means["seated"][slots].sum(1), kind="stable")]
    direction, covariance, seated = (means[k][slots] for k in ("direction", "covariance", "seated"))
    phi, psi = np.degrees(np.arctan2(direction[:, 1], direction[:, 0])).T
    deviation = np.sqrt(covariance.diagonal(0, 1, 2))
    return {
        "component": range(len(slots)),
        "residue": RESIDUES,
        "weight": seated.sum(1) / seated.sum(),
        "residue_weight": (seated / np.maximum(seated.sum(0), 1e-300)).T,
        "phi": phi,
        "psi": psi,
        "phi_sd": np.degrees(deviation[:, 0]),
        "psi_sd": np.degrees(deviation[:, 1]),
        "correlation": covariance[:, 0, 1] / deviation.prod(1),
    }
