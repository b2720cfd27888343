"""Laying out what `show` prints."""

import json
import math
import textwrap
from collections.abc import Mapping
from typing import Any

import xarray as xr

from franchise._core.verdict import Verdict
from franchise._formats.prose import align, count
from franchise.pipeline.diagnostics import Diagnosis

WIDTH = 88


def describe(
    tree: xr.DataTree, findings: list[str], diagnoses: list[Diagnosis], verdict: Verdict
) -> str:
    lines = [textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in verdict.lines]
    table = align(diagnostic_rows(diagnoses, json.loads(tree.attrs["settings"])), "<>>>>")
    rest = (
        text if "\n" in text else textwrap.fill(text, WIDTH, break_on_hyphens=False)
        for text in [*findings, sampling(tree), table, *verdict.notes]
    )
    return "\n\n".join(["\n".join(lines), *rest])


def sampling(tree: xr.DataTree) -> str:
    settings = json.loads(tree.attrs["settings"])
    tune = int(tree["sample_stats"].attrs.get("longest_tune", settings["tune"]))
    return (
        f"Sampled with {count(settings['chains'], 'chain')} of {count(settings['draws'], 'draw')} "
        f"after {'up to ' * (tune > settings['tune'])}{count(tune, 'tuning sweep')}, from seed "
        f"{settings['seed']}."
    )


def diagnostic_rows(diagnoses: list[Diagnosis], settings: Mapping[str, Any]) -> list[list[str]]:
    """A table with its header. A concentration that the user fixed says so."""
    rows = [["trace", "mean", "sd", "R-hat", "ESS"]]
    for name, mean, sd, rhat, ess in diagnoses:
        deviation = "fixed" if settings.get(name) is not None else _number(sd)
        mixing = ["-" if math.isnan(x) else f"{x:.{d}f}" for x, d in ((rhat, 2), (ess, 0))]
        rows.append([name, _number(mean), deviation, *mixing])
    return rows


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
