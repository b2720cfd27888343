"""Saying in plain words how far a fit can be trusted."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import xarray as xr

from franchise._formats.prose import align, count
from franchise.pipeline.diagnostics import GOOD_ESS, GOOD_RHAT, Diagnosis

CLOSE_NATS = 0.25  # chains this close gain under 0.03 nats an item from being pooled


def describe(
    settings: Mapping[str, Any], findings: list[str], diagnoses: list[Diagnosis], advice: list[str]
) -> str:
    paragraphs = [*findings, sampling(settings), _table(diagnoses, settings), *advice]
    return "\n\n".join(
        text if "\n" in text else textwrap.fill(text, 88, break_on_hyphens=False)
        for text in paragraphs
    )


def sampling(settings: Mapping[str, Any]) -> str:
    return (
        f"Sampled with {count(settings['chains'], 'chain')} of {count(settings['draws'], 'draw')} "
        f"after {count(settings['tune'], 'tuning sweep')}, from seed {settings['seed']}."
    )


def diagnostic_rows(diagnoses: list[Diagnosis], settings: Mapping[str, Any]) -> list[list[str]]:
    """A table with its header. A concentration that the user fixed says so."""
    rows = [["trace", "mean", "sd", "R-hat", "ESS"]]
    for name, mean, sd, rhat, ess in diagnoses:
        deviation = "fixed" if settings.get(name) is not None else _number(sd)
        mixing = ["-" if math.isnan(x) else f"{x:.{d}f}" for x, d in ((rhat, 2), (ess, 0))]
        rows.append([name, _number(mean), deviation, *mixing])
    return rows


def advice(
    tree: xr.DataTree,
    settings: Mapping[str, Any],
    diagnoses: list[Diagnosis],
    item: str,
    limited: str,
) -> list[str]:
    spread = float(tree["sample_stats"].attrs.get("chain_spread", math.nan))
    paragraphs = [_on_predictions(spread, item)] if not math.isnan(spread) else []
    paragraphs.append(_on_mixing(settings, diagnoses, spread))
    if tree["posterior"][limited].mean() >= 0.9 * (settings["capacity"] or math.inf):
        paragraphs.append(
            f"The data fills the capacity of {count(settings['capacity'], 'component')}, so their "
            f"number is a limit, not a finding. --capacity {2 * settings['capacity']} would allow "
            "finer detail, and take longer."
        )
    return paragraphs


def _on_predictions(spread: float, item: str) -> str:
    return (
        f"Two chains' log densities for the same {item} differ by {spread:.3f} nats on average, "
        f"which is {'close' if spread < CLOSE_NATS else 'far'}. `score` pools all the chains."
    )


def _on_mixing(settings: Mapping[str, Any], diagnoses: list[Diagnosis], spread: float) -> str:
    tune, draws = max(4 * settings["tune"], 100), max(4 * settings["draws"], 100)
    longer = f"fit again with --tune {tune} --draws {draws} --overwrite"
    if settings["draws"] < 4:
        return f"There are too few draws to judge this fit: {longer}."
    if settings["chains"] == 1:
        return "One chain cannot show whether the sampler has settled: use --chains 4 to find out."
    unsettled = ", ".join(diagnosis.name for diagnosis in diagnoses if diagnosis.unsettled)
    if not unsettled:
        return "The chains agree on every trace. There is no need to run longer."
    doubt = (
        f"The chains have not settled on {unsettled} (R-hat above {GOOD_RHAT} or ESS below "
        f"{GOOD_ESS}), so take those values as rough."
    )
    if spread < CLOSE_NATS:
        return f"{doubt} Predictions can be used as they are. To report those values, {longer}."
    return f"{doubt} To run longer, {longer}."


def _table(diagnoses: list[Diagnosis], settings: Mapping[str, Any]) -> str:
    return align(diagnostic_rows(diagnoses, settings), "<>>>>")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
