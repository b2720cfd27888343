"""Filling in the page."""

import json
from importlib import resources

import jinja2
import xarray as xr

from franchise._core import summary
from franchise._core.report.figures import data_address, trace_plots
from franchise._core.report.sections import Picture, Section
from franchise._core.verdict import Verdict
from franchise.pipeline.diagnostics import Diagnosis


def render(
    tree: xr.DataTree,
    findings: list[str],
    sections: list[Section],
    diagnoses: list[Diagnosis],
    verdict: Verdict,
) -> str:
    settings = json.loads(tree.attrs["settings"])
    return _template().render(
        attrs=tree.attrs,
        findings=findings,
        sections=sections,
        sampling=summary.sampling(tree),
        verdict=verdict,
        diagnostics=summary.diagnostic_rows(diagnoses, settings),
        traces=Picture("Traces", trace_plots(tree), "One line for each chain, after tuning."),
        settings={name: value for name, value in settings.items() if value is not None},
        checksums=json.loads(tree.attrs["input_checksums"]),
    )


def render_findings(title: str, findings: list[str], sections: list[Section]) -> str:
    """A page that is not about a fit."""
    return _template().render(
        attrs={"job": title}, findings=findings, sections=sections, verdict=None
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["data_address"] = data_address
    environment.tests["picture"] = lambda section: isinstance(section, Picture)
    text = resources.files("franchise._core.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(text)
