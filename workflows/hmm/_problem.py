"""Setting up the sampler for sequences, and summarizing its best draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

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
from franchise._formats.measurements import thin
from franchise._formats.prose import count, list_names
from franchise.hmm import _schema
from franchise.hmm._read import read_training, symbol_edges
from franchise.models.hierarchy import Concentration
from franchise.models.hmm.dynamics import Dynamics
from franchise.models.hmm.emissions import Categorical, Emission, Gaussian, Steps
from franchise.models.hmm.model import Markov, cut_shards, one_state
from franchise.models.hmm.pooling import Consensus, agree
from franchise.models.hmm.predictive import Machine
from franchise.models.hmm.transitions import Sticky
from franchise.pipeline.errors import InputError
from franchise.pipeline.results import pool_draws
from franchise.pipeline.shards import default_shards

SHOWN = 3_000  # steps that pictures show, and whose densities the chains compare
RUNS, RUN = 200, 100  # of steps, to start from
SMALL = 1e7  # a cost under which chains are longer
EFFORT = 130_000  # about the most microseconds of a round's repeats
VOTERS = 20  # the most draws that label the steps
MOST_CELLS = 2**26  # of all the states' parameters


class Problem:
    def __init__(self, data: Any, options: dict[str, Any], readers: Readers) -> None:
        found, self.stored, self.checksum = read_training(data, options)
        self.name, self.steps, self.order = found.table.name, found.steps, found.order
        (length, columns), kind = self.steps.values.shape, options["emission"]
        self.description = (
            f"{count(length, 'step')} of {list_names(self.stored['column'])}, in "
            f"{count(self.steps.begins.sum(), 'sequence')}, as {kind}"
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
            "shards": default_shards(cost, least=1e6, most=4_096),
            "capacity": int(np.clip(8 * round(length**0.5 / 6), 16, 128 if symbolic else 64)),
        }

    def set_up(self, options: dict[str, Any]) -> Setup:
        capacity, emission = options["capacity"], self._emission(options["emission"])
        if capacity * max(len(self.stored.get("symbol", [])), self.width**2, capacity) > MOST_CELLS:
            raise InputError(f"{self.name}: is too wide for a capacity of {capacity:,}; lower it")
        shards, seam = cut_shards(self.steps, options["shards"])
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
        if kind != "categorical":
            return Gaussian() if kind == "gaussian" else Dynamics(noisy=kind == "state-space")
        values, edges = self.steps.values, symbol_edges(self.stored)
        counts = np.bincount(values[values >= 0], minlength=edges[-1]) + 0.5
        return Categorical(
            counts / np.repeat(np.add.reduceat(counts, edges[:-1]), np.diff(edges)), edges
        )

    def _examples(self) -> Steps:
        length = len(self.order)
        rows = (thin(np.arange(0, length, RUN), RUNS)[:, None] + np.arange(RUN)).ravel()
        values, begins = self.steps.part(rows := rows[rows < length])
        return Steps(values, begins | (np.diff(rows, prepend=-2) > 1))

    def assemble(self, outcomes: Iterator[list[Outcome]], pool: Pool) -> Contents:
        records = records_of(next(outcomes))
        chains = [list(map(Machine, record.draws.values())) for record in records]
        every = -(-len(chains[0]) // self._voters(len(chains)))
        plain = [self._plain(float(np.mean(record.traces["lp"]))) for record in records]
        found = agree(chains, every, self.steps, plain[0] if all(plain) else None)
        machines = [machine for chain in chains for machine in chain]
        shown = self.steps.part(slice(SHOWN))
        own = [
            agree([chain], every, self.model.examples, single).path
            for chain, single in zip(chains, plain, strict=True)
        ]
        comparison = Comparison(
            [machine.log_densities(shown) for machine in machines],
            Machine(one_state(self.model)).log_densities(shown),
            own,
            [path.max() + 1 for path in own],
        )
        examples = {
            "example": self.order[:SHOWN],
            "value": self._in_units(shown.values),
            "begins": shown.begins,
        }
        summary = self._summarize(found.machines[found.best], found.path, found.certainty)
        return Contents(records, _components(found), self.stored | examples, summary, comparison)

    def _voters(self, chains: int) -> int:
        """Of each chain."""
        return max(int(min(VOTERS, 4 * SMALL / self.cost)) // chains, 1)

    def _plain(self, log_likelihood: float) -> Machine | None:
        """One state, for symbols that a chain explains no better than their overall shares do.

        A mixture of independent symbols is one again, so no amount of data merges such states.
        """
        if not isinstance(emission := self.model.emission, Categorical):
            return None
        seen = self.steps.values[self.steps.values >= 0]
        alone = np.log(emission.shares)[seen].sum()
        if log_likelihood > alone + np.log(len(self.order)):
            return None
        draw = {"probability": emission.shares[None], "log_evidence": alone}
        return Machine(draw | {"initial": np.ones(1), "transition": np.ones(1)})

    def _in_units(self, values: np.ndarray) -> np.ndarray:
        return values * self.stored.get("spread", 1) + self.stored.get("center", 0)

    def _summarize(
        self, machine: Machine, path: np.ndarray, certainty: np.ndarray
    ) -> dict[str, Any]:
        rows, states = np.argsort(self.order), range(machine.size)
        with np.errstate(divide="ignore"):
            dwell = 1 / (1 - machine.transition.diagonal())
        summary = {
            "state": states,
            "next_state": states,
            "size": np.bincount(path),
            "visits": np.bincount(path[self.steps.begins | (path != np.roll(path, 1))]),
            "dwell": dwell,
            "initial": machine.draw["initial"],
            "transition": machine.transition,
            "row_state": path[rows].astype(np.int16),
            "row_certainty": certainty[rows],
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
            "mean": self._in_units(pd.DataFrame(self.steps.values).groupby(path).mean().to_numpy()),
            "covariance": machine.dishes.covariance * np.outer(spread, spread),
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


def _components(found: Consensus) -> dict[str, Any]:
    pairs = zip(found.machines, found.matches, strict=True)
    draws = [{**machine.draw, "match": match} for machine, match in pairs]
    return pool_draws(_schema.COMPONENTS, draws) | {"best": found.best}
