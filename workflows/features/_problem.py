"""Setting up the sampler for a table, and summarizing its best draw."""

from collections.abc import Iterator, Mapping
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
from franchise._formats.measurements import Units, read_groups, read_measurements, thin
from franchise._formats.prose import count, list_names
from franchise.features import _schema
from franchise.features._evaluate import evaluate, weights_of
from franchise.models.beta import MASS
from franchise.models.consensus import membership
from franchise.models.features.model import Features, Shard
from franchise.models.features.starting import LEAST_NOISE, unexplained
from franchise.models.hierarchy import Concentration
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.results import kept_draws, pool_draws
from franchise.pipeline.shards import default_shards, even_cuts

EXAMPLES, COMPARED = 5_000, 100  # rows to start from, and on which chains are compared
ALIKE = 0.8  # the cosine of two patterns that are one feature's
FLOOR = 0.7  # of the variance that least squares leaves in a column, given the others
MOST_CAPACITY, MOST_CELLS = 2_048, 2**29  # the second of rows' or groups' features


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        if options["alpha"] is not None and not options["group"]:
            raise InputError("--alpha ties groups, so it needs --group")
        table, self.names, values = read_measurements(data, options["columns"], [options["group"]])
        if np.isnan(values).all():
            raise InputError(f"{table.name}: {list_names(self.names, 5)} has no numbers")
        for i in np.flatnonzero(np.isnan(values).all(0)):
            warn(
                f"{table.name}: the column '{self.names[i]}' is empty, so it will be filled with 0"
            )
        self.units = _units(values)
        self.labels, self.groups = read_groups(table, options["group"])
        self.name, self.values = table.name, self.units.standardize(values)
        self.checksum = checksum((values.T, self.names, self.groups, self.labels))
        (rows, columns), cost = values.shape, values.size
        self.description = f"{count(rows, 'row')} of {list_names(self.names)}"
        self.defaults = {
            "chains": 4 if cost < 1e6 else 2,
            "tune": 300 if cost < 1e6 else 150,
            "most_tune": 1_200 if cost < 1e5 else 600 if cost < 1e6 else 300,
            "draws": 100 if cost < 1e6 else 40,
            "shards": default_shards(cost, least=5e4),
            "capacity": int(np.clip(8 * round(min(columns, rows / 8) / 4), 16, 128)),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        values, capacity = self.values, options["capacity"]
        if capacity > MOST_CAPACITY or capacity * len(values) > MOST_CELLS:
            raise InputError(f"{self.name}: a capacity of {capacity:,} is too much; lower it")
        examples = thin(values, EXAMPLES).astype(float)
        model = Features(
            capacity,
            np.bincount(self.groups),
            int(np.count_nonzero(~np.isnan(values))),
            max(FLOOR * unexplained(examples), LEAST_NOISE),
            Concentration(rate=0.1, fixed=options["alpha"]) if options["group"] else None,
            MASS._replace(fixed=options["mass"]),
            examples,
        )
        cuts = even_cuts(len(values), options["shards"])
        return Setup([Part(model, [Shard(values[cut], self.groups[cut]) for cut in cuts])], kept=32)

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        chains = [list(record.draws.values()) for record in records]
        draws, rows = kept_draws(records), thin(np.arange(len(self.values)), COMPARED)
        densities = np.array(
            [evaluate(c, self.values[rows], self.groups[rows], pool)[1] for c in chains]
        )
        sizes = np.array([draw["strong"].sum() for draw in draws])
        fits = densities.sum(1).repeat(len(chains[0]))
        best = int(np.lexsort([-fits, np.abs(sizes - np.median(sizes))])[0])
        labels = {"column": self.names, "group": self.labels}
        return Contents(
            records,
            pool_draws(_schema.COMPONENTS, draws) | {"best": best},
            labels | self.units._asdict(),
            labels | self._summarize(draws[best], draws, pool),
            Comparison(
                densities,
                self._without_features(rows),
                counts=sizes.reshape(len(chains), -1).mean(1),
                item_size=len(self.names),
            ),
        )

    def _without_features(self, rows: np.ndarray) -> np.ndarray:
        """Some rows' log densities, if all are one row plus noise."""
        seen = ~np.isnan(values := thin(self.values, EXAMPLES))
        mean = np.nansum(values, 0) / seen.sum(0).clip(1)
        noise = max(np.nansum(np.square(values - mean)) / seen.sum().clip(1), LEAST_NOISE)
        return (
            np.nansum(np.log(2 * np.pi * noise) + np.square(self.values[rows] - mean) / noise, 1)
            / -2
        )

    def _summarize(self, draw: Mapping[str, Any], draws: list[Any], pool: Pool) -> dict[str, Any]:
        """A feature's weights are scaled to a root mean square of 1, and a sum above 0."""
        weights = weights_of(draw, self.values, self.groups, pool)
        sizes, squares = np.count_nonzero(weights, 0), np.square(weights).sum(0, float)
        energy = squares * np.square(draw["patterns"]).sum(1) * draw["strong"]
        slots = np.argsort(-energy, kind="stable")[: np.count_nonzero(energy)]
        unit = np.copysign(np.sqrt(squares[slots] / sizes[slots]), weights.sum(0)[slots])
        counts = membership(self.groups) @ (weights[:, slots] != 0)
        patterns = _averaged(draw["patterns"][slots], draws)
        return {
            "feature": range(len(slots)),
            "slot": slots,
            "unit": unit,
            "pattern": patterns * unit[:, None] * self.units.spread,
            "size": sizes[slots],
            "proportion": counts / np.bincount(self.groups)[:, None],
            "noise_sd": draw["noise"] ** 0.5 * self.units.spread,
            "row_weight": (weights[:, slots] / unit).astype(np.float32) + 0,
        }


def _averaged(patterns: np.ndarray, draws: list[Any]) -> np.ndarray:
    """Each pattern's direction, averaged over the draws that have one like it."""

    def directions(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    total = np.zeros(patterns.shape)
    for others in (directions(draw["patterns"]) for draw in draws if len(draw["patterns"])):
        nearest = others[np.abs(patterns @ others.T).argmax(1)]
        cosine = (directions(patterns) * nearest).sum(1, keepdims=True)
        total += nearest * np.sign(cosine) * (np.abs(cosine) > ALIKE)
    return directions(total) * np.linalg.norm(patterns, axis=1, keepdims=True)


def _units(values: np.ndarray) -> Units:
    """Features add to 0, or in a column that never comes near 0, to its median.

    Columns share one scale if most have about the same range, as pixels do.
    """
    values = np.where(np.isnan(values).all(0), 0, values)
    low, high = np.nanmin(values, 0), np.nanmax(values, 0)
    far = np.maximum(low, -high) > (high - low) / 4
    spread = Units.of(values).spread
    if np.median(high - low) > (high - low).max() / 3:
        spread[:] = np.sqrt(np.mean((spread * (high > low) / spread.max()) ** 2)) * spread.max()
    return Units(np.where(far, np.nanmedian(values, 0), 0), spread)
