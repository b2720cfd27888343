"""Setting up the sampler for a table, and finding the consensus of its draws."""

from collections.abc import Iterator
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
from franchise._core.variables import GAUSSIANS
from franchise._formats.divided import DividedTable
from franchise._formats.measurements import FEW_ROWS, choose_columns, some_rows, steps_of
from franchise._formats.prose import count, list_names
from franchise.mixture._comparing import BASELINE_ROWS, Probe
from franchise.mixture._evaluate import Labeled, Predictor, label_rows
from franchise.models.consensus import most_typical
from franchise.models.hierarchy import Concentration, Hierarchy
from franchise.models.mixture.model import SMALL, Mixture, Shard
from franchise.models.mixture.predictive import Draw, match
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
        table = DividedTable(data, options["columns"], options["group"], readers)
        names = table.named or choose_columns(table.sample, [options["group"]])
        found = table.standardize(names, _content)
        self.names, self.units, self.labels, self.rows, self.checksum = found
        self.name, self.readers = table.name, table.readers
        rows, columns = len(self.rows), len(self.names)
        self.description = f"{count(rows, 'row')} of {list_names(self.names)}" + (
            f", in {count(len(self.labels), 'group')}" if options["group"] else ""
        )
        self.cost = cost = rows * (columns + 3) ** 2
        small = rows <= SMALL
        draws = 400 if small else int(np.clip(50 * round(4e7 / cost), 100, 200))
        tune = 100 if small else draws
        self.defaults = {
            "chains": 4 if cost < 1e7 else 2,
            "tune": tune,
            "most_tune": 2 * tune,
            "draws": draws if cost < 1e7 else 40,
            "shards": default_shards(cost, least=2e6),
            "capacity": int(np.clip(8 * round(rows**0.3), 32, 128)),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        columns, groups = len(self.names), len(self.labels)
        if options["capacity"] * max(columns**2, groups) > MOST_CELLS:
            raise InputError(
                f"{self.name}: {count(columns, 'column')} and {count(groups, 'group')} are too "
                f"many for a capacity of {options['capacity']:,}; lower --capacity"
            )
        return Setup([self._part(options)], kept=int(np.clip(5e7 / self.cost, 8, 160)))

    def _part(self, options: dict[str, Any]) -> Part:
        order, spans = self.readers.call(_arrange, self.rows, options["shards"])
        runs = enumerate(reorder(self.readers, self.rows, order))
        shards = list(self.readers.map(_shard, runs))
        alpha = Concentration(rate=0.1, fixed=options["alpha"]) if options["group"] else None
        hierarchy = Hierarchy(alpha, Concentration(rate=1.0, fixed=options["gamma"]))
        examples, groups = self._some(5 * EXAMPLES)
        model = Mixture(
            hierarchy,
            options["capacity"],
            spans,
            len(order),
            np.nan_to_num(examples).astype(float),
            thins=options["tune"] >= 5,
            passes=self._passes(),
            example_groups=groups,
        )
        return Part(model, shards)

    def _some(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' values and groups."""
        return self.rows.fetch(self.readers, some_rows(len(self.rows), most))

    def _passes(self) -> int:
        """In each sweep, so that the usual 500 sweeps make all of a chain's."""
        rows, columns = len(self.rows), len(self.names)
        seconds = 1e-6 * (80 + rows * (0.7 + columns**2 / 600) + columns**3 / 50)
        return max(round(min(PASSES * (columns**2 + 4), CHAIN_SECONDS / seconds) / 500), 1)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        draws = [Draw(**draw) for draw in kept_draws(records)]
        examples, groups = self._some(EXAMPLES)
        blur = np.maximum(steps_of(self._some(FEW_ROWS)[0]).clip(0, 0.6) / 2, FINEST) ** 2
        joined = [draw.clusters(blur) for draw in draws]
        probe = Probe.of(self._some(BASELINE_ROWS)[0], examples, groups, draws, joined)
        best = most_typical(probe.partitions)
        predictor, labeled = self._agree(draws, best, joined[best], pool)

        labels = {"column": self.names, "other_column": self.names, "group": self.labels}
        kept = {
            "example": some_rows(len(self.rows), EXAMPLES),
            "value": examples * self.units.spread + self.units.center,
        }
        pooled = pool_draws(GAUSSIANS, [draw._asdict() for draw in draws])
        pooled |= {"cluster": np.concatenate(predictor.clusters), "best": best}
        summary = self._summarize(predictor, labeled, [len(set(clusters)) for clusters in joined])
        data = labels | self.units._asdict() | kept
        return Contents(records, pooled, data, labels | summary, probe.compare(len(records)))

    def _agree(
        self, draws: list[Draw], best: int, own: np.ndarray, pool: Pool
    ) -> tuple[Predictor, Labeled]:
        """Number the best draw's clusters by size. One that wins no row goes to its nearest."""
        own, readers = np.unique(own, return_inverse=True)[1], self.readers._replace(pool=pool)
        while True:
            clusters = [match(draw, draws[best], own) for draw in draws]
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
        draw, own = (
            predictor.draws[predictor.consensus],
            predictor.clusters[predictor.consensus][:-1],
        )
        (center, spread), sizes = self.units, draw.count[:-1].sum(1)
        mean, members = draw.mean[:-1] * spread + center, np.eye(own.max() + 1)[own].T * sizes
        counts = labeled.counts
        seen, times = np.unique(numbers, return_counts=True)
        return {
            "component": range(len(own)),
            "cluster": range(len(members)),
            "weight": sizes / sizes.sum(),
            "mean": mean,
            "covariance": draw.covariance[:-1] * np.outer(spread, spread),
            "component_cluster": own,
            "size": counts.sum(0),
            "cluster_mean": members @ mean / members.sum(1, keepdims=True),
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


def _shard(scratch: Scratch, number: int, rows: Pieces) -> Deferred:
    return scratch.put(Shard.of(number, *rows.get()))
