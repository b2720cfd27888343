"""A fitted hidden Markov model."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from franchise._core import result
from franchise._core.forecasting import Forecasting, Outlook
from franchise._core.frames import led_by, row_table, with_columns, write_tables
from franchise._core.predicting import keep_together
from franchise._core.verdict import Terms
from franchise._formats.prose import count, list_names, tabulate
from franchise._formats.tables.partitions import divide
from franchise.hmm._forecast import forecast
from franchise.hmm._read import Sequences, describe_emission, read_new, symbol_edges
from franchise.models.hmm.emissions import Steps
from franchise.models.hmm.pooling import Panel
from franchise.models.hmm.predictive import CHUNK, Machine
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, map_tasks
from franchise.pipeline.results import unpool
from franchise.pipeline.shards import balance
from franchise.pipeline.staging import Readers


class Fit(result.FitInParts, Forecasting):
    """States, numbered from 0 by falling number of steps.

    `predict` gives the table, with each row's likeliest `state` given its sequence, and its
    `certainty` over all chains. `score` is the log of each sequence's likelihood averaged over the
    kept draws, per step.

    Example:
        >>> fit = franchise.hmm.fit("seattle_weather.csv", columns="temp_max,temp_min,wind")
        >>> states = fit.predict("seattle_weather.csv")["state"]
    """

    _terms = Terms("step", "state")
    _needs: ClassVar = {
        "components": ("initial", "transition", "n_pooled", "n_pair", "best"),
        "constant_data": ("column", "value"),
        "summary": ("size", "visits", "dwell", "transition", "row_state", "row_certainty"),
    }

    def _predict(self, data: Any, pool: Pool) -> pd.DataFrame:
        table, steps, order, *_ = self._read(data)
        edges = np.append(np.flatnonzero(steps.begins), len(order))
        cuts = balance(np.diff(edges), -(-len(order) // CHUNK))
        calls = [(steps.part(slice(edges[cut.start], edges[cut.stop])),) for cut in cuts]
        pieces = zip(*map_tasks(pool, Panel.decode, self._panel, calls), strict=True)
        state, certainty = (np.concatenate(piece)[np.argsort(order)] for piece in pieces)
        return with_columns(table.frame, state=state, certainty=certainty)

    def probabilities(self, data: Any) -> pd.DataFrame:
        """Find each row's probability of each state, given its whole sequence.

        Args:
            data: A table with the fit's columns.

        Returns:
            A row for each row, with the columns `state_0` and on.

        Example:
            >>> commonest = fit.probabilities("seattle_weather.csv")["state_0"]
        """
        table, steps, order, *_ = self._read(data)
        found = np.empty((len(order), self._best.size), np.float32)
        for cut, chances in self._panel.posteriors(steps):
            found[order[cut]] = chances
        return pd.DataFrame(found, table.frame.index, copy=False).add_prefix("state_")

    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]:
        readers, partitions = divide(data, readers)
        return readers, keep_together(readers, partitions, self.settings["sequence"])

    def _score(self, data: Any, pool: Pool) -> float:
        _, steps, order, log_jacobian, _ = self._read(data)
        totals = map_tasks(pool, _by_sequence, steps, [(one,) for one in self._machines])
        return float((logsumexp(totals, 0, 1 / len(totals)).sum() + log_jacobian) / len(order))

    def _forecast(self, data: Any, rng: np.random.Generator, steps: int, level: float) -> Outlook:
        return forecast(rng, self._panel, self._stored, self._read(data), steps, level)

    def sample(self, size: int = 1, *, seed: int | None = None) -> pd.DataFrame:
        """Draw one new sequence.

        Args:
            size: Its number of steps.
            seed: The same seed gives the same draws.

        Returns:
            A row for each step, with its `state`.

        Example:
            >>> len(fit.sample(365, seed=1))
            365
        """
        if size < 1:
            raise InputError(f"a sequence needs at least one step, not {size}")
        stored, rng = self._stored, np.random.default_rng(seed)
        path, values = self._best.simulate(rng, size, symbol_edges(stored))
        values = (
            stored["symbol"][values]
            if "symbol" in stored
            else values * stored["spread"] + stored["center"]
        )
        frame = pd.DataFrame(values, columns=stored["column"])
        return with_columns(
            frame.astype(dict.fromkeys(stored.get("count_column", ()), int)), state=path
        )

    @functools.cached_property
    def _machines(self) -> list[Machine]:
        group = self.tree["components"]
        return list(map(Machine, unpool(group, [str(n) for n in group.data_vars if n != "best"])))

    @property
    def _best(self) -> Machine:
        return self._machines[self.tree["components"]["best"].item()]

    @property
    def _panel(self) -> Panel:
        if "match" not in self._best.draw:  # an earlier release's
            return Panel.of([self._best], [np.arange(self._best.size)])
        return Panel.of(self._machines, [machine.draw["match"] for machine in self._machines])

    @property
    def _stored(self) -> dict[str, np.ndarray]:
        return {str(k): v.to_numpy() for k, v in self.tree["constant_data"].variables.items()}

    def _read(self, data: Any) -> Sequences:
        return read_new(data, self._stored, self.settings["sequence"])

    def _states(self) -> pd.DataFrame:
        summary = self.tree["summary"].to_dataset()
        own = {"state": summary["state"], "steps": summary["size"]}
        own |= {name: summary[name] for name in ("visits", "dwell")}
        if "mean" in summary:
            return led_by(pd.DataFrame(summary["mean"].to_pandas()), **own)
        chances, symbols = summary["probability"].to_numpy(), summary["symbol"].to_numpy()
        likeliest = np.argsort(-chances, 1, kind="stable")[:, :6]
        common = np.take_along_axis(chances, likeliest, 1) > 0.03
        spelled = [
            " ".join(symbols[row[kept]]) for row, kept in zip(likeliest, common, strict=True)
        ]
        return led_by(pd.DataFrame({"symbols": spelled}), **own)

    def _findings(self) -> list[str]:
        states, certainty = self._states(), self.tree["summary"]["row_certainty"]
        steps, visits = states[["steps", "visits"]].sum()
        return [
            f"{count(len(states), 'state')} in {count(steps, 'step')} of "
            f"{list_names(self._stored['column'].tolist())}, "
            f"with {describe_emission(self.settings['emission'], self._stored)}.",
            f"A visit lasts {steps / visits:.3g} steps on average, and a step's state has a mean "
            f"certainty of {float(certainty.mean()):.2f}. The most visited:",
            tabulate(states),
        ]


def _by_sequence(steps: Steps, machine: Machine) -> np.ndarray:
    return np.add.reduceat(machine.log_densities(steps), np.flatnonzero(steps.begins))


def write_csv(fit: Fit, path: Path) -> None:
    summary = fit.tree["summary"].to_dataset()
    tables = {
        "states": fit._states(),
        "transitions": summary["transition"].to_pandas().add_prefix("to_").reset_index(),
        "rows": row_table(summary, "state", "certainty"),
    }
    write_tables(tables, path)
