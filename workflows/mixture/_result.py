"""A fitted mixture."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from franchise._core import result
from franchise._core.frames import led_by, row_table, with_columns, write_tables
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._core.predicting import keep_together
from franchise._core.variables import EXAMPLES, GAUSSIANS, GROUPS, UNITS
from franchise._core.verdict import Terms
from franchise._formats.collections import computed
from franchise._formats.kinds import Kinds
from franchise._formats.measurements import Measurements, number_groups
from franchise._formats.outputs import open_output
from franchise._formats.prose import align, count, list_names
from franchise._formats.tables.partitions import divide
from franchise.mixture._checking import checking_groups
from franchise.mixture._evaluate import Predictions, Predictor, evaluate
from franchise.mixture._filling import drawn_values, expected_values, with_cells
from franchise.mixture._profiles import profiles, proportions, telling
from franchise.models.discrete.conjugate import edges_of
from franchise.models.simulating import choose
from franchise.pipeline.errors import InputError
from franchise.pipeline.hdf5 import hdf5_file
from franchise.pipeline.pools import Pool, Threads
from franchise.pipeline.staging import Readers

if TYPE_CHECKING:
    from distributed import Client

SURE = 0.9
SHOWN_CLUSTERS, SHOWN_COLUMNS = 20, 5
MOST_PAIRED = 10_000  # rows, whose pairs then take 0.4 GB
MOST_LABELS = 2**28


class Fit(result.FitInParts):
    """Components, and the clusters that they make. Clusters are numbered from 0, largest first.

    `score` is the mean log density of the rows that have any filled cell, in the input's units.

    Example:
        >>> fit = franchise.mixture.fit("penguins.csv", group="island")
    """

    _terms = Terms("row", "cluster")
    _needs: ClassVar = {
        "components": (*GAUSSIANS, "cluster", "best"),
        "constant_data": (*UNITS, *GROUPS, *EXAMPLES),
    }

    def predict(
        self,
        data: Any,
        *,
        fill: bool = False,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> pd.DataFrame:
        """Assign rows to clusters.

        Args:
            data: A table with the fit's columns.
            fill: Also give an empty cell its mean, or its likeliest category.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The table, with each row's `component`, `cluster`, `certainty` and `log_density`.

        Example:
            >>> doubtful = fit.predict("penguins.csv").query("certainty < 0.9")
        """
        with open_pool(placement, client) as pool:
            return self._predict(computed(data, pool), pool, fill)

    def _predict(self, data: Any, pool: Pool, fill: bool = False) -> pd.DataFrame:
        found, values, groups = read = self._read(data)
        predictions, frame = self._evaluate(read, pool), found.table.frame
        if fill:
            filled = expected_values(self._predictor, self._kinds, values, groups, pool)
            frame = with_cells(found, self._kinds, filled)
        added = ("component", "cluster", "certainty", "log_density")
        return with_columns(frame, **{n: getattr(predictions, n) for n in added})

    def _predict_part(self, partition: Any, fill: bool = False) -> tuple[pd.DataFrame, None]:
        return self._predict(partition, Threads(1), fill), None

    def impute(self, data: Any, size: int = 5, *, seed: int | None = None) -> list[pd.DataFrame]:
        """Fill a table's empty cells several times over, with draws from the posterior.

        Args:
            data: A table with the fit's columns.
            size: How many copies to make.
            seed: The same seed gives the same draws.

        Returns:
            The filled copies of the table.

        Example:
            >>> len(fit.impute("penguins.csv", 3, seed=1))
            3
        """
        if size < 1:
            raise InputError(f"there must be at least one imputation, not {size}")
        (found, values, groups), rng = self._read(data), np.random.default_rng(seed)
        drawn = drawn_values(rng, self._predictor, values, groups, size)
        return [with_cells(found, self._kinds, filled) for filled in drawn]

    def profiles(self) -> pd.DataFrame:
        """Describe what sets each cluster apart.

        Returns:
            Each `cluster`'s `mean` and `sd` in each `column`, or its share of each `category`.
            `overall` is the same for all rows, and `difference` is the gap between the two in
            standard deviations of all rows.

        Example:
            >>> telling = fit.profiles().query("abs(difference) > 1")
        """
        return profiles(self._predictor, self._kinds)

    def proportions(self, level: float = 0.95) -> pd.DataFrame:
        """Estimate each group's share of each cluster.

        Args:
            level: The probability of each interval.

        Returns:
            Each `group`'s `proportion` of each `cluster`, in an interval from `low` to `high`.

        Example:
            >>> table = fit.proportions(level=0.9)
        """
        if not 0 < level < 1:
            raise InputError(f"the level should be between 0 and 1, not {level}")
        return proportions(self._predictor, list(self._groups), level)

    def labels(self, data: Any, *, seed: int | None = None) -> pd.DataFrame:
        """Draw each row's cluster under each kept draw, to carry the doubt into a later analysis.

        Args:
            data: A table with the fit's columns.
            seed: The same seed gives the same draws.

        Returns:
            A row for each row, with the columns `draw_0` and on, chain after chain.

        Example:
            >>> first = fit.labels("penguins.csv", seed=1)["draw_0"]
        """
        (found, values, groups), rng = self._read(data), np.random.default_rng(seed)
        _check_rows(found, MOST_LABELS // len(self._predictor.draws), "labels by draw")
        each = self._predictor.chances_by_draw(values, groups)
        labels = np.column_stack([choose(rng, chances).astype(np.int16) for chances in each])
        return pd.DataFrame(labels, found.table.frame.index).add_prefix("draw_")

    def together(self, data: Any) -> pd.DataFrame:
        """Find which rows belong together.

        Args:
            data: A table of up to 10,000 rows with the fit's columns.

        Returns:
            (row, row) probabilities that two rows are in one cluster.

        Example:
            >>> fit.together("penguins.csv").shape
            (342, 342)
        """
        found, values, groups = self._read(data)
        _check_rows(found, MOST_PAIRED, "pairs")
        chances = np.hstack(list(self._predictor.chances_by_draw(values, groups)))
        pairs = (chances @ (chances.T / len(self._predictor.draws))).clip(0, 1)
        np.fill_diagonal(pairs, 1)
        return pd.DataFrame(pairs, found.table.frame.index, found.table.frame.index, copy=False)

    def to_arviz(self, data: Any, *, seed: int | None = 0) -> xr.DataTree:
        """Prepare the groups that ArviZ's checks need.

        Args:
            data: A table with the fit's columns. For `loo`, give the rows that were fitted.
            seed: The same seed gives the same draws.

        Returns:
            The traces, with `log_likelihood`, `posterior_predictive` and `observed_data`.

        Example:
            >>> "log_likelihood" in fit.to_arviz("penguins.csv")
            True
        """
        (found, _, groups), rng = self._read(data), np.random.default_rng(seed)
        given = self._predictor, self._kinds, found, groups, self.settings["chains"]
        traces = {name: self.tree[name].to_dataset() for name in ("posterior", "sample_stats")}
        return xr.DataTree.from_dict(traces | checking_groups(rng, *given))

    def _write_predictions(self, inputs: Any, output: Path, **options: Any) -> None:
        if output.suffix.lower() != ".nc":
            return super()._write_predictions(inputs, output, **options)
        if options.get("fill"):
            raise InputError(
                f"{output}: --fill writes a table, and this name is for ArviZ's groups"
            )
        tree = self.to_arviz(inputs)
        with open_output(output) as draft, hdf5_file(draft) as file:
            tree.to_netcdf(file, engine="h5netcdf")

    def probabilities(self, data: Any) -> pd.DataFrame:
        """Find each row's probability of each cluster.

        Args:
            data: A table with the fit's columns.

        Returns:
            A row for each row, with the columns `cluster_0` and on.

        Example:
            >>> largest = fit.probabilities("penguins.csv")["cluster_0"]
        """
        with open_pool({}) as pool:
            predictions = self._evaluate(read := self._read(data), pool, chances=True)
        return pd.DataFrame(predictions.chances, read.found.table.frame.index).add_prefix(
            "cluster_"
        )

    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
        """A new group's rows tell of each other."""
        readers, partitions = divide(data, readers)
        if column := self.settings["group"]:
            partitions = keep_together(readers, partitions, column, ["", *self._groups])
        return readers, partitions

    def _score(self, data: Any, pool: Pool) -> float:
        predictions = self._evaluate(read := self._read(data), pool)
        return float(predictions.log_density[read.found.rows_to_score()].mean())

    def sample(
        self, size: int = 1, *, group: str | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Draw new rows.

        Args:
            size: How many rows.
            group: The group to draw them from. By default they come from the shared weights.
            seed: The same seed gives the same draws.

        Returns:
            The rows, with their `cluster`.

        Example:
            >>> len(fit.sample(100, group="Dream", seed=1))
            100
        """
        if group is not None and str(group) not in self._groups:
            raise InputError(f"the fit has no group '{group}'")
        number = -1 if group is None else self._groups.get_loc(str(group))
        rng, predictor = np.random.default_rng(seed), self._predictor
        chosen, cluster = rng.integers(len(predictor.draws), size=size), np.empty(size, int)
        values = np.empty((size, len(self._kinds.names)))
        for i in np.unique(chosen):
            values[chosen == i], component = predictor.draws[i].sample(
                rng, number, (chosen == i).sum()
            )
            cluster[chosen == i] = predictor.clusters[i][component]
        return with_columns(self._kinds.frame(values), cluster=cluster)

    @functools.cached_property
    def _predictor(self) -> Predictor:
        edges = edges_of(list(map(len, self._kinds.levels.values())), len(self._kinds.counts))
        return Predictor.open(self.tree["components"].to_dataset(), edges)

    @functools.cached_property
    def _kinds(self) -> Kinds:
        return Kinds.open(self.tree["constant_data"])

    @property
    def _groups(self) -> pd.Index:
        return self.tree["constant_data"]["group"].to_index()

    def _read(self, data: Any) -> "_Read":
        found = self._kinds.read(data)
        groups = number_groups(found.table, self.settings["group"], self._groups)
        return _Read(found, self._kinds.all_units.standardize(found.values), groups)

    def _evaluate(self, read: "_Read", pool: Pool, chances: bool = False) -> Predictions:
        predictions = evaluate(self._predictor, read.standard, read.groups, pool, chances)
        log_jacobian = self._kinds.all_units.log_jacobian(read.found.values)
        return predictions._replace(log_density=predictions.log_density + log_jacobian)

    def _findings(self) -> list[str]:
        summary, kinds = self.tree["summary"], self._kinds
        sizes, certainty = summary["size"].to_numpy(), summary["row_certainty"].to_numpy()
        chances = summary["n_clusters_probability"].to_series().nlargest(4).sort_index()
        grouped = f", in {count(len(self._groups), 'group')}" if self.settings["group"] else ""
        noun = "Gaussian component" if kinds.names == kinds.numbers else "component"
        shown, names = sizes[:SHOWN_CLUSTERS], kinds.numeric[:SHOWN_COLUMNS]
        header, means = ["cluster", "rows", "share", *names], summary["cluster_mean"].to_numpy()
        lines = [
            [
                str(k),
                f"{size:,}",
                f"{size / sizes.sum():.1%}",
                *(f"{x:.4g}" for x in means[k, : len(names)]),
            ]
            for k, size in enumerate(shown)
        ]
        found = [
            f"{count(len(sizes), 'cluster')} among {count(sizes.sum(), 'row')} "
            f"of {kinds}{grouped}.",
            f"They are made of {count(summary.sizes['component'], noun)}, and "
            f"{(certainty >= SURE).mean():.0%} of the rows have a certainty of {SURE} or more. "
            f"Their number's posterior: {', '.join(f'{n} ({p:.0%})' for n, p in chances.items())}. "
            f"The {'largest ones' if len(shown) < len(sizes) else 'clusters'}"
            f"{', with their means' if names else ''}:",
            align([header, *lines], ">" * len(header)),
        ]
        if others := [name for name in kinds.order if name not in names]:
            found.append(
                f"This table leaves out {list_names(others)}. `export --format csv` writes the "
                "profiles in all columns."
            )
        if len(sizes) > 1:
            each = self.profiles().groupby("cluster")
            apart = [
                [str(k), telling(each.get_group(k)) or "nothing much"] for k in range(len(shown))
            ]
            found += [
                align([["cluster", "what sets it apart (and all rows' value)"], *apart], "><")
            ]
        return found


class _Read(NamedTuple):
    found: Measurements
    standard: np.ndarray
    groups: np.ndarray


def _check_rows(found: Measurements, most: int, what: str) -> None:
    if (rows := len(found.values)) > most:
        raise InputError(
            f"{found.table.name}: has {rows:,} rows; {what} are given for up to {most:,}"
        )


def write_csv(fit: Fit, path: Path) -> None:
    summary = fit.tree["summary"].to_dataset()
    centers, means = (pd.DataFrame(summary[n].to_pandas()) for n in ("cluster_mean", "mean"))
    tables = {
        "clusters": led_by(centers, cluster=summary["cluster"], rows=summary["size"]),
        "components": led_by(
            means,
            component=summary["component"],
            cluster=summary["component_cluster"],
            weight=summary["weight"],
        ),
        "rows": row_table(summary, "cluster", "certainty"),
        "groups": summary["proportion"].to_pandas().add_prefix("cluster_").reset_index(),
        "profiles": fit.profiles(),
        "proportions": fit.proportions(),
    }
    write_tables(tables, path)
