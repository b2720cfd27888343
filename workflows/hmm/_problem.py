"""Setting up the sampler for sequences, and summarizing its best draw."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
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
from franchise._formats.measurements import some_rows
from franchise._formats.prose import count, list_names
from franchise.hmm import _schema
from franchise.hmm._labeling import Consensus, Totals, agree
from franchise.hmm._read import describe_emission, read_training, symbol_edges
from franchise.models.discrete.conjugate import Histogram, Prior
from franchise.models.hierarchy import Concentration
from franchise.models.hmm.counts import Counts
from franchise.models.hmm.dynamics import Dynamics
from franchise.models.hmm.emissions import Categorical, Emission, Gaussian, Steps
from franchise.models.hmm.model import Markov, Shard, cut_shards, one_state
from franchise.models.hmm.predictive import Machine
from franchise.models.hmm.transitions import Sticky
from franchise.pipeline.errors import InputError
from franchise.pipeline.pieces import Pieces, reorder
from franchise.pipeline.results import pool_draws
from franchise.pipeline.shards import default_shards
from franchise.pipeline.staging import Deferred, Scratch

SHOWN = 3_000  # steps that pictures show, and whose densities the chains compare
RUNS, RUN = 200, 100  # of steps, to start from
SMALL = 1e7  # a cost under which chains are longer
EFFORT = 130_000  # about the most microseconds of a round's repeats
VOTERS = 20  # the most draws that label the steps
MOST_CELLS = 2**26  # of all the states' parameters


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        self.read = read = read_training(data, options, readers)
        self.stored, self.steps, self.order = read.stored, read.steps, read.order
        length, columns, kind = len(read.steps), len(read.stored["column"]), options["emission"]
        self.checksum, self.description = (
            read.checksum,
            (
                f"{count(length, 'step')} of {list_names(self.stored['column'])}, in "
                f"{count(read.sequences, 'sequence')}, with {describe_emission(kind, self.stored)}"
            ),
        )
        symbolic = kind == "categorical"
        self.width = 1 if symbolic else columns * (1 + (kind != "gaussian"))
        self.cost = cost = length * (self.width + 6) ** 2
        tune = (200 if cost < SMALL else 100) * (4 if symbolic else 1)
        self.defaults = {
            "chains": 2,
            "tune": tune,
            "most_tune": 2 * tune,
            "draws": 500 if cost < SMALL else 40,
            "shards": default_shards(cost, least=1e6),
            "capacity": int(np.clip(8 * round(length**0.5 / 6), 16, 128 if symbolic else 64)),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        capacity, emission = options["capacity"], self._emission(options["emission"])
        if capacity * max(len(self.stored.get("symbol", [])), self.width**2, capacity) > MOST_CELLS:
            raise InputError(
                f"{self.read.name}: is too wide for a capacity of {capacity:,}; lower it"
            )
        cuts, seam = cut_shards(len(self.steps), options["shards"])
        shards = list(self.read.readers.map(_shard, enumerate(map(self.steps.only, cuts))))
        sticky = Sticky(
            Concentration(rate=0.01, fixed=options["alpha"]),
            Concentration(rate=0.1, fixed=options["gamma"]),
            options["stickiness"],
        )
        effort = EFFORT * (len(shards) == 1)
        model = Markov(emission, sticky, capacity, len(shards), seam, self._examples(), effort)
        self.model = model
        return Setup([Part(model, shards)], kept=int(np.clip(2e8 / self.cost, 8, 40)))

    def _emission(self, kind: str) -> Emission:
        if self.read.counts:
            return Counts(Prior.of([], histogram := Histogram.of(self.read.counts)), histogram)
        if kind != "categorical":
            return Gaussian() if kind == "gaussian" else Dynamics(noisy=kind == "state-space")
        edges = symbol_edges(self.stored)
        self.seen = sum(self.read.readers.apply(partial(_count, edges[-1]), zip(self.steps)))
        counts = self.seen + 0.5
        return Categorical(
            counts / np.repeat(np.add.reduceat(counts, edges[:-1]), np.diff(edges)), edges
        )

    def _examples(self) -> Steps:
        length = len(self.order)
        rows = (RUN * some_rows(-(-length // RUN), RUNS)[:, None] + np.arange(RUN)).ravel()
        values, begins = self.steps.fetch(self.read.readers, rows := rows[rows < length])
        return Steps(values, begins | (np.diff(rows, prepend=-2) > 1))

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        chains = [list(map(Machine, record.draws.values())) for record in records]
        every = -(-len(chains[0]) // self._voters(len(chains)))
        plain = [self._plain(float(np.mean(record.traces["lp"]))) for record in records]
        readers, stretches = self.read.readers._replace(pool=pool), self.read.stretches
        given = plain[0] if all(plain) else None
        found = agree(chains, every, list(map(self.steps.only, stretches)), given, readers)
        machines = [machine for chain in chains for machine in chain]
        shown = Steps(*self.steps.only(slice(SHOWN)).get())
        own = [
            agree([chain], every, [Pieces.held(tuple(self.model.examples))], single).labels.get()[0]
            for chain, single in zip(chains, plain, strict=True)
        ]
        comparison = Comparison(
            [machine.log_densities(shown) for machine in machines],
            Machine(one_state(self._of_examples())).log_densities(shown),
            own,
            [path.max() + 1 for path in own],
        )
        examples = {
            "example": self.order.only(slice(SHOWN)).get(),
            "value": self._in_units(shown.values),
            "begins": shown.begins,
        }
        rows = reorder(self.read.readers, found.labels, self.read.place)
        summary = self._summarize(found.machines[found.best], found.totals, rows)
        return Contents(records, _components(found), self.stored | examples, summary, comparison)

    def _of_examples(self) -> Markov:
        if not isinstance(emission := self.model.emission, Counts):
            return self.model
        return replace(self.model, emission=emission.of_only(self.model.examples))

    def _voters(self, chains: int) -> int:
        """Of each chain."""
        return max(int(min(VOTERS, 4 * SMALL / self.cost)) // chains, 1)

    def _plain(self, log_likelihood: float) -> Machine | None:
        """One state, for symbols that a chain explains no better than their overall shares do.

        A mixture of independent symbols is one again, so no amount of data merges such states.
        """
        if not isinstance(emission := self.model.emission, Categorical):
            return None
        alone = np.log(emission.shares) @ self.seen
        if log_likelihood > alone + np.log(len(self.order)):
            return None
        draw = {"probability": emission.shares[None], "log_evidence": alone}
        return Machine(draw | {"initial": np.ones(1), "transition": np.ones(1)})

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        return values * self.stored.get("spread", 1) + self.stored.get("center", 0)

    def _summarize(self, machine: Machine, totals: Totals, rows: Pieces) -> dict[str, Any]:
        states = range(machine.size)
        with np.errstate(divide="ignore", invalid="ignore"):
            dwell, means = 1 / (1 - machine.transition.diagonal()), totals.sums / totals.filled
        summary = {
            "state": states,
            "next_state": states,
            "size": totals.size,
            "visits": totals.visits,
            "dwell": dwell,
            "initial": machine.draw["initial"],
            "transition": machine.transition,
            "row_state": rows.then(itemgetter(0)),
            "row_certainty": rows.then(itemgetter(1)),
        }
        if machine.symbolic:
            return summary | {
                "symbol": self.stored["symbol"],
                "probability": machine.draw["probability"],
            }
        center, spread, names = (self.stored[name] for name in ("center", "spread", "column"))
        summary |= {
            "column": names,
            "other_column": names,
            "mean": self._in_units(means),
            "covariance": machine.covariance * np.outer(spread, spread),
        }
        if machine.dynamic:
            slope = machine.dishes.coefficients[:, 1:].mT * spread[:, None] / spread
            summary |= {
                "slope": slope,
                "offset": self._in_units(machine.dishes.mean) - slope @ center,
            }
        return summary | (
            {"noise": machine.draw["noise"] * spread**2} if "noise" in machine.draw else {}
        )


def _shard(scratch: Scratch, number: int, steps: Pieces) -> Deferred:
    return scratch.put(Shard(number, Steps(*steps.get())))


def _count(symbols: int, steps: Pieces) -> np.ndarray:
    values = steps.get()[0]
    return np.bincount(values[values >= 0], minlength=symbols)


def _components(found: Consensus) -> dict[str, Any]:
    pairs = zip(found.machines, found.matches, strict=True)
    draws = [{**machine.draw, "match": match} for machine, match in pairs]
    return pool_draws(_schema.COMPONENTS, draws) | {"best": found.best}
