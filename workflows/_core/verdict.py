"""Saying in plain words how far a fit can be trusted, and what would help."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from franchise._formats.prose import count
from franchise.pipeline.diagnostics import GOOD_ESS, GOOD_RHAT, Diagnosis

CLOSE_NATS = 0.25  # chains this close gain under 0.03 nats an item from being pooled
LEAST_GAIN = 0.01  # nats an item over one component, below which no structure shows
CLOSE_COUNT = 0.1  # of the count; or half a component, if that is more
FIRM, ROUGH = 0.9, 0.5  # adjusted Rand indexes
FULL = 0.9  # of the capacity
FEWEST_DRAWS = 4
MIXING_RHAT = 1.2  # under this, chains are in one place and only need more draws


class Terms(NamedTuple):
    """A job's words, and what its count is."""

    item: str  # what a log density is of
    counted: str | None = "component"  # None if the job learns no count
    limited: str = "n_components"  # the trace that the capacity limits
    simplest: str = "one component"  # the model that the predictions should beat
    least: int = 1  # its count


class Verdict(NamedTuple):
    lines: list[str]  # one for each thing that a user takes away
    notes: list[str]  # on the traces, and then any advice


def judge(tree: xr.DataTree, diagnoses: list[Diagnosis], terms: Terms, advise: bool) -> Verdict:
    facts = _Facts(tree, terms)
    lines = {"Predictions": facts.on_predictions(), "Count": facts.on_count(diagnoses)}
    lines["Assignments"] = facts.on_assignments()
    said = [f"{name}: {text}" for name, text in lines.items() if text]
    return Verdict(
        said, [*facts.on_traces(diagnoses), *(facts.advice(diagnoses) if advise else [])]
    )


class _Facts:
    def __init__(self, tree: xr.DataTree, terms: Terms) -> None:
        self.terms, self.settings = terms, json.loads(tree.attrs["settings"])
        self.stats = defaultdict(lambda: math.nan, tree["sample_stats"].attrs)
        posterior = tree["posterior"]
        self.counts = posterior["n_components"].mean("draw").to_numpy()
        if "count_by_chain" in self.stats:
            self.counts = np.array(json.loads(str(self.stats["count_by_chain"])))
        capacity = self.settings["capacity"] or math.inf
        self.full = bool(posterior[terms.limited].mean() >= FULL * capacity)
        self.single = bool(
            terms.counted and self.counts.mean() < terms.least + 0.5 and not self.full
        )
        self.comparable = self.settings["chains"] > 1 and self.settings["draws"] >= FEWEST_DRAWS
        self.drifting = self.stats["drifting_chains"] > self.settings["chains"] / 2
        self.brief = self.stats["longest_tune"] < self.stats["usual_tune"] / 2
        gain, error = self.stats["gain"], self.stats["gain_error"]
        self.collapsed = not self.single and gain < max(LEAST_GAIN, 2 * error)

    def on_predictions(self) -> str:
        spread, gain = self.stats["chain_spread"], self.stats["gain"]
        item, simplest = self.terms.item, self.terms.simplest
        if self.collapsed:
            return (
                f"no better than {simplest} ({gain:+.3f} nats a {item}). Either the data has no "
                "structure of this kind, or the fit has collapsed."
            )
        if not self.comparable:
            return "not judged, since that takes several chains of several draws."
        if math.isnan(spread):
            return "not compared between chains."
        differ = f"Two chains differ by {spread:.3f} nats a {item} on average"
        if spread >= CLOSE_NATS:
            return f"they vary by chain, so `score` and `predict` pool the chains. {differ}."
        if math.isnan(gain):
            return f"consistent, though not compared with {simplest}. {differ}."
        better = "" if self.single else f", and beat {simplest} by {gain:.2f}"
        return f"reliable. {differ}{better}."

    def on_count(self, diagnoses: list[Diagnosis]) -> str | None:
        if not (noun := self.terms.counted):
            return None
        low, high, mean = self.counts.min(), self.counts.max(), self.counts.mean()
        if self.collapsed:
            return f"not a finding, since the {noun}s add nothing to the predictions."
        if self.full:
            capacity = self.settings["capacity"]
            return f"a limit, not a finding. The data fills the capacity of {capacity:,}."
        if not self.comparable:
            return "not judged."
        if high - low > max(CLOSE_COUNT * mean, 0.5):
            return f"uncertain. The chains find from {low:,.3g} to {high:,.3g} {noun}s on average."
        if self.brief and any(one.unsettled for one in diagnoses):
            return f"uncertain. The chains are near {count(mean, noun)}, but were tuned briefly."
        if self.single:
            return f"reliable. No structure was found: the chains agree on {count(mean, noun)}."
        if self.drifting:
            return f"uncertain. The chains are near {count(mean, noun)}, but were still drifting."
        return f"reliable. The chains agree on about {count(mean, noun)}."

    def on_assignments(self) -> str | None:
        if math.isnan(index := self.stats["agreement"]) or not self.comparable or self.single:
            return None
        word = "reliable" if index >= FIRM else "rough" if index >= ROUGH else "unreliable"
        word = "unreliable" if self.collapsed else word
        return f"{word}. Two chains agree with an adjusted Rand index of {index:.2f}."

    def on_traces(self, diagnoses: list[Diagnosis]) -> Iterator[str]:
        if not self.comparable:
            return
        if not (unsettled := [one.name for one in diagnoses if one.unsettled]):
            yield "The chains agree on every trace. There is no need to run longer."
            return
        limits = f"R-hat above {GOOD_RHAT} or ESS below {GOOD_ESS}"
        yield f"The chains have not settled on {', '.join(unsettled)} ({limits}): those are rough."

    def advice(self, diagnoses: list[Diagnosis]) -> Iterator[str]:
        """Only what cures its cause. Chains that sit in different modes stay there."""
        short, settings = [one for one in diagnoses if one.unsettled], self.settings
        if flags := self._other_settings(bool(short)):
            given = " ".join(f"--{name} {value}" for name, value in flags.items())
            yield f"For a better verdict, fit again with {given} --overwrite."
        elif short and not self.drifting and not any(one.rhat > MIXING_RHAT for one in short):
            times = math.ceil(4 * GOOD_ESS / min(GOOD_ESS, *(one.ess for one in short)))
            yield f"To settle them, run the same command with --draws {times * settings['draws']}."

    def _other_settings(self, unsettled: bool) -> dict[str, int]:
        flags, settings, stats = dict[str, int](), self.settings, self.stats
        if settings["chains"] == 1:
            flags["chains"] = 4
        if settings["draws"] < FEWEST_DRAWS:
            flags["draws"] = 100
        if (unsettled or self.drifting or self.collapsed) and self.brief:
            flags["tune"] = 2 * int(stats["usual_tune"])
        if self.full and settings["capacity"] < stats["usual_capacity"]:
            flags["capacity"] = int(stats["usual_capacity"])
        elif self.full and stats["agreement"] >= FIRM:  # distinct groups, of which more wait
            flags["capacity"] = 4 * settings["capacity"]
        return flags
