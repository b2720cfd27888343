"""A finished fit, and what can be done with that of any job."""

import abc
import html
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import xarray as xr

from franchise._core import verdict
from franchise._core.jobs import JOBS, job_package
from franchise._core.options import ExportOptions, Placement
from franchise._core.report.sections import Section
from franchise._formats.prose import suggest
from franchise._formats.settings import validate
from franchise._formats.tables import check_table_output, write_table
from franchise.pipeline.diagnostics import Diagnosis, diagnose
from franchise.pipeline.errors import InputError
from franchise.pipeline.files import check_writable, replacing
from franchise.pipeline.results import read_result, write_result
from franchise.ramachandran._ready import ready_model

if TYPE_CHECKING:
    from distributed import Client


class Fit(abc.ABC):
    """A fitted model. `tree` holds all of it, and `print(fit)` says what was found."""

    _needs: ClassVar[dict[str, tuple[str, ...]]]  # the variables that each group must have
    _item: ClassVar[str]  # what a row of the input is called
    _formats: ClassVar[dict[str, tuple[str, ...]]]  # that `export` writes, with their options
    _takes_metadata: ClassVar = False  # in `predict` and `score`
    _limited: ClassVar = "n_components"  # the trace that the capacity limits

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree

    @abc.abstractmethod
    def predict(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> Any:
        """Apply the fit to data: one row for each item, in the order given."""

    @abc.abstractmethod
    def score(self, data: Any) -> float:
        """The job's measure on held-out data."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a path that ends in .nc or .zarr, replacing what is there."""
        write_result(self.tree, Path(path))

    def export(
        self, format: str, path: str | os.PathLike[str], **options: Unpack[ExportOptions]
    ) -> None:
        """Write the fit in another tool's format. Each job's page lists its formats."""
        if format.lower() not in self._formats:
            job = self.tree.attrs["job"]
            raise InputError(
                f"a {job} result has no format '{format}'{suggest(format, self._formats)}"
            )
        given = {k: v for k, v in validate(ExportOptions, options).items() if v is not None}
        for name in given.keys() - self._formats[format.lower()]:
            raise InputError(f"the format '{format}' takes no option '{name}'")
        check_writable(Path(path))
        self._export(format.lower(), Path(path), **given)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: findings, pictures, diagnostics and settings."""
        self._report(Path(path), None)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that made this fit, with defaults filled in."""
        return json.loads(self.tree.attrs["settings"])

    def __str__(self) -> str:
        diagnoses = diagnose(self.tree)
        return verdict.describe(self.settings, self._findings(), diagnoses, self._advice(diagnoses))

    def __repr__(self) -> str:
        return f"<franchise {self.tree.attrs['job']} fit: {self._findings()[0]}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>{self.tree._repr_html_()}"

    @abc.abstractmethod
    def _findings(self) -> list[str]:
        """What was found, as paragraphs. One with several lines is laid out already."""

    @abc.abstractmethod
    def _export(self, format: str, path: Path) -> None:
        """Write one of `_formats`."""

    def _report(self, path: Path, data: Any) -> None:
        from franchise._core.report.page import render

        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a report's name must end in .html")
        with replacing(path) as draft:
            sections = [] if data is None else self._sections_on(data)
            sections += job_package(f"{self.tree.attrs['job']}._sections").sections(self)
            draft.write_text(render(self, sections), encoding="utf-8")

    def _sections_on(self, data: Any) -> list[Section]:
        raise InputError(f"the report of a {self.tree.attrs['job']} result takes no input")

    def _accepted(self, options: dict[str, Any]) -> dict[str, Any]:
        """A command's options, as keywords for this job."""
        if options.get("metadata") is not None and not self._takes_metadata:
            raise InputError(f"a {self.tree.attrs['job']} result has no use for metadata")
        return {name: value for name, value in options.items() if value is not None}

    def _advice(self, diagnoses: list[Diagnosis]) -> list[str]:
        return verdict.advice(self.tree, self.settings, diagnoses, self._item, self._limited)

    def _predict_into(self, inputs: list[Path], output: Path, **options: Any) -> None:
        check_table_output(output)
        write_table(self.predict(inputs, **options), output)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a result, as the `Fit` of the job that made it. "pdb30" and "pdb30-loops" are ready."""
    tree = read_result((not Path(path).is_file() and ready_model(path)) or Path(path))
    if (job := tree.attrs["job"]) not in JOBS:
        raise InputError(f"{path}: made by the job '{job}', which only a newer franchise has")
    fit = job_package(job).Fit(tree)
    needed = [(group, name) for group, names in fit._needs.items() for name in names]
    for group, name in [("sample_stats", "lp"), ("posterior", "n_components"), *needed]:
        if group not in tree.children or name not in tree[group].variables:
            raise InputError(f"{path}: damaged: '{group}/{name}' is missing")
    return fit
