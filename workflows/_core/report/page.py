"""Filling in the page."""

import json
from importlib import resources
from typing import TYPE_CHECKING

import jinja2

from franchise._core import verdict
from franchise._core.report.figures import data_address, trace_plots
from franchise._core.report.sections import Picture, Section
from franchise.pipeline.diagnostics import diagnose

if TYPE_CHECKING:
    from franchise._core.result import Fit


def render(fit: "Fit", sections: list[Section]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["data_address"] = data_address
    environment.tests["picture"] = lambda section: isinstance(section, Picture)
    template = resources.files("franchise._core.report").joinpath("page.html").read_text("utf-8")
    tree, settings = fit.tree, fit.settings
    diagnoses = diagnose(tree)
    return environment.from_string(template).render(
        attrs=tree.attrs,
        findings=fit._findings(),
        sections=sections,
        sampling=verdict.sampling(settings),
        advice=fit._advice(diagnoses),
        diagnostics=verdict.diagnostic_rows(diagnoses, settings),
        traces=Picture("Traces", trace_plots(tree), "One line for each chain, after tuning."),
        settings={name: value for name, value in settings.items() if value is not None},
        checksums=json.loads(tree.attrs["input_checksums"]),
    )
