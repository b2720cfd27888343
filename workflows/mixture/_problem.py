"""Setting up the sampler for a table, and finding the consensus of its draws."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from franchise._core.problem import (
    Contents,
    Outcome,
    Part,
    Pool,
    Readers,
    Setup,
    records_of,
)
from franchise._formats.measurements import FEW_ROWS, some_rows, steps_of
from franchise._formats.mixed import Mixed, open_table, read_mixed
from franchise._formats.prose import count
from franchise.mixture import _schema
from franchise.mixture._comparing import BASELINE_ROWS, Probe
from franchise.mixture._evaluate import Labeled, Predictor, label_rows
from franchise.mixture._profiles import component_moments, numeric_units
from franchise.models.consensus import most_typical
from franchise.models.discrete import conjugate as discrete
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.mixture.mixed import MixedDraw
from franchise.models.mixture.model import SMALL, Mixture, Shard
from franchise.pipeline.errors import InputError
from franchise.pipeline.pieces import Pieces, put, reorder
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import default_shards, even_cuts
from franchise.pipeline.staging import Deferred, Scratch

EXAMPLES = 2_000  # rows on which draws are compared, and that pictures show
MOST_CELLS = 2**27  # of the dishes' covariances, or of the groups' weights
FINEST = 0.1  # standard deviations: a narrower valley, as beside tied values, parts no clusters
PASSES = 300  # of a chain over a small table, for each squared column: modes grow with the columns
CHAIN_SECONDS = 15  # the most for those passes, by `_passes`'s estimate and never by a clock


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["alpha"] is not None and not options["group"]:
            raise InputError("--alpha ties groups, so it needs --group; without them, fix --gamma")
        self.table, self.options = open_table(data, options, options["group"], readers), options
        self.name, self.readers = self.table.name, self.table.readers
        self.inferred = (
            not options["columns"] if options["infer_kinds"] is None else options["infer_kinds"]
        )
        self.checksum = self._take(self.read(self.inferred))
        rows, cost = len(self.rows), self.cost
        small = rows <= SMALL
        draws = 400 if small else int(np.clip(50 * round(4e7 / cost), 100, 200))
        tune = 100 if small else draws
        self.defaults = {
            "infer_kinds": self.inferred,
            "chains": 4 if cost < 1e7 else 2,
            "tune": tune,
            "most_tune": 2 * tune,
            "draws": draws if cost < 1e7 else 40,
            "shards": default_shards(cost, least=2e6),
            "capacity": int(np.clip(8 * round(rows**0.3), 32, 128)),
        }

    def read(self, infer: bool) -> Mixed:
        return read_mixed(self.table, self.options, infer, _content)

    def _take(self, found: Mixed) -> str:
        self.kinds, self.labels, self.rows = found[:3]
        self.histogram = discrete.Histogram.of(found.counts)
        self.others = discrete.Prior.of(found.categories, self.histogram)
        rows, numbers = len(self.rows), len(self.kinds.numbers)
        self.cost = rows * ((numbers + 3) ** 2 + 6 * self.others.columns)
        groups = f", in {count(len(self.labels), 'group')}" if self.options["group"] else ""
        self.description = f"{count(rows, 'row')} of {self.kinds}{groups}"
        return found.checksum

    def set_up(self, options: dict[str, Any]) -> Setup:
        if options["infer_kinds"] != self.inferred:  # a fit that began in an earlier release
            self._take(self.read(options["infer_kinds"]))
        columns, groups = len(self.kinds.names), len(self.labels)
        width = max(len(self.kinds.numbers) ** 2, self.others.edges[-1], groups)
        if options["capacity"] * width > MOST_CELLS:
            raise InputError(
                f"{self.name}: {count(columns, 'column')} and {count(groups, 'group')} are too "
                f"many for a capacity of {options['capacity']:,}; lower --capacity"
            )
        return Setup([self._part(options)], kept=int(np.clip(5e7 / self.cost, 8, 160)))

    def _part(self, options: dict[str, Any]) -> Part:
        order, spans = self.readers.call(_arrange, self.rows, options["shards"])
        runs = enumerate(reorder(self.readers, self.rows, order))
        shards = list(self.readers.map(partial(_shard, self.others), runs))
        alpha = Concentration(rate=0.1, fixed=options["alpha"]) if options["group"] else None
        hierarchy = Hierarchy(alpha, Concentration(rate=1.0, fixed=options["gamma"]))
        examples, groups = self._some(5 * EXAMPLES)
        numbers, codes = _parted(self.others, examples)
        model = Mixture(
            hierarchy,
            options["capacity"],
            spans,
            len(order),
            np.nan_to_num(numbers).astype(float),
            thins=options["tune"] >= 5,
            passes=self._passes(),
            example_groups=groups,
            example_codes=codes,
            others=self.others,
            histogram=self.histogram,
        )
        return Part(model, shards)

    def _some(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' values and groups."""
        return self.rows.fetch(self.readers, some_rows(len(self.rows), most))

    def _passes(self) -> int:
        """In each sweep, so that the usual 500 sweeps make all of a chain's."""
        rows, columns, others = len(self.rows), len(self.kinds.numbers), self.others
        seconds = 1e-6 * (80 + rows * (0.7 + columns**2 / 600) + columns**3 / 50)
        seconds += 1e-6 * rows * (0.1 * others.categories + 0.6 * len(others.means))
        wanted = PASSES * (columns**2 + others.columns / 2 + 4)
        return max(round(min(wanted, CHAIN_SECONDS / seconds) / 500), 1)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        draws = [MixedDraw.open(draw, self.others.edges) for draw in kept_draws(records)]
        examples, groups = self._some(EXAMPLES)
        numbers = len(self.kinds.numbers)
        steps = steps_of(self._some(FEW_ROWS)[0][:, :numbers])
        blur = np.maximum(steps.clip(0, 0.6) / 2, FINEST) ** 2
        joined = [draw.clusters(blur) for draw in draws]
        probe = Probe.of(self._some(BASELINE_ROWS)[0], examples, groups, draws, joined)
        best = most_typical(probe.partitions)
        predictor, labeled = self._agree(draws, best, joined[best], pool)

        labels, units = {"group": self.labels}, self.kinds.units
        kept = {
            "example": some_rows(len(self.rows), EXAMPLES),
            "value": examples[:, :numbers] * units.spread + units.center,
        } | ({"discrete_value": examples[:, numbers:]} if self.others.columns else {})
        pooled = pool_draws(_schema.COMPONENTS, [draw.stored() for draw in draws])
        pooled |= {"cluster": np.concatenate(predictor.clusters), "best": best}
        summary = self._summarize(predictor, labeled, [len(set(clusters)) for clusters in joined])
        data = labels | self.kinds.stored() | kept
        comparison = probe.compare(len(records), self.others)
        return Contents(records, pooled, data, labels | summary, comparison)

    def _agree(
        self, draws: list[MixedDraw], best: int, own: np.ndarray, pool: Pool
    ) -> tuple[Predictor, Labeled]:
        """Number the best draw's clusters by size. One that wins no row goes to its nearest."""
        own, readers = np.unique(own, return_inverse=True)[1], self.readers._replace(pool=pool)
        while True:
            clusters = [draw.match(draws[best], own) for draw in draws]
            clusters[best][:-1] = np.where(own >= 0, own, clusters[best][:-1])
            labeled = label_rows(Predictor(draws, clusters, best), self.rows, readers)
            sizes = labeled.counts.sum(0)
            rank = np.argsort(np.argsort(-sizes, kind="stable"))
            if sizes.all():
                predictor = Predictor(draws, [rank[one] for one in clusters], best)
                return predictor, labeled.renumbered(rank)
            own = np.where((own >= 0) & (sizes[own] > 0), rank[own], -1)

    def _summarize(
        self, predictor: Predictor, labeled: Labeled, numbers: list[int]
    ) -> dict[str, Any]:
        draw = predictor.draws[predictor.consensus]
        own, sizes = predictor.clusters[predictor.consensus][:-1], draw.sizes
        mean, covariance = component_moments(draw, self.kinds)
        center, spread = numeric_units(self.kinds)
        mean = mean * spread + center
        with np.errstate(over="ignore"):  # a spread past 1e154 has no variance in float64
            covariance = covariance * spread * spread[:, None]
        members, names = np.eye(own.max() + 1)[own].T * sizes, np.array(self.kinds.numeric, str)
        counts = labeled.counts
        seen, times = np.unique(numbers, return_counts=True)
        return {
            "column": names,
            "other_column": names,
            "component": range(len(own)),
            "cluster": range(len(members)),
            "weight": sizes / sizes.sum(),
            "mean": mean,
            "covariance": covariance,
            "component_cluster": own,
            "size": counts.sum(0),
            "cluster_mean": members / members.sum(1, keepdims=True) @ mean,
            "proportion": counts / counts.sum(1, keepdims=True),
            "row_cluster": labeled.cluster,
            "row_certainty": labeled.certainty,
            "n_clusters": seen,
            "n_clusters_probability": times / times.sum(),
        }


def _content(names: list[str], labels: list[str], values: np.ndarray, groups: np.ndarray) -> Any:
    return values.T, names, groups, labels


def _arrange(scratch: Scratch, rows: Pieces, shards: int) -> tuple[Pieces, list[range]]:
    """Each shard's row numbers, and its groups.

    Rows are shuffled within groups, so that no shard's quota holds back a small cluster.
    """
    groups = np.concatenate([piece.get()[1] for piece in rows])
    order = np.random.default_rng(0).permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    runs = [order[cut] for cut in even_cuts(len(order), shards)]
    spans = [range(groups[run[0]], groups[run[-1]] + 1) for run in runs]
    return Pieces.of(put(scratch, run) for run in runs), spans


def _parted(others: discrete.Prior, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, and the codes of the other columns."""
    numbers, rest = np.hsplit(values, [values.shape[1] - others.columns])
    return numbers, discrete.codes_of(rest, others.edges, len(others.means))


def _shard(others: discrete.Prior, scratch: Scratch, number: int, rows: Pieces) -> Deferred:
    values, groups = rows.get()
    numbers, codes = _parted(others, values)
    return scratch.put(Shard.of(number, numbers, groups, codes))
