"""A finished fit, and what can be done with that of any job."""

import abc
import html
import inspect
import json
import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, Unpack, cast

import pandas as pd
import xarray as xr

from franchise._core import comparing, summary
from franchise._core.job import Job
from franchise._core.jobs import JOBS, find_job, ready_models
from franchise._core.migrations.attributes import migrate_settings, was_input
from franchise._core.options import CompareOptions, ExportOptions, Placement, PredictOptions
from franchise._core.placement import open_pool
from franchise._core.predicting import is_folder, write_parts
from franchise._core.resuming import noted_inputs
from franchise._core.verdict import Terms, Verdict, judge
from franchise._formats.collections import computed
from franchise._formats.inputs import reading
from franchise._formats.outputs import check_output, open_output
from franchise._formats.prose import suggest
from franchise._formats.settings import validate
from franchise._formats.structures.options import Frames
from franchise._formats.tables import write_table
from franchise._formats.tables.writing import check_table_name
from franchise.pipeline.diagnostics import Diagnosis, diagnose
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, Threads
from franchise.pipeline.results import by_group
from franchise.pipeline.staging import Readers
from franchise.pipeline.stores import read_result, write_result

if TYPE_CHECKING:
    from distributed import Client


Prediction = TypeVar("Prediction")


class Fit(abc.ABC, Generic[Prediction]):
    """A fitted model. `tree` holds all of it, and `print(fit)` says what was found."""

    _needs: ClassVar[dict[str, tuple[str, ...]]] = {}  # where a group may lack some variables
    _terms: ClassVar[Terms]

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree
        self._inputs: list[Path] = []  # where the fit's were, as far as is known
        self._ready = False  # shipped with the package, so that its user cannot run it longer
        self._name = ""  # what it was loaded as

    def predict(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> Prediction:
        """Apply the fit to data, in the order given. The job's `Fit` says what comes back."""
        with open_pool(placement, client) as pool:
            return self._predict(computed(data, pool), pool)

    def write_predictions(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        client: "Client | None" = None,
        **options: Unpack[PredictOptions],
    ) -> None:
        """Do what the command `predict` does.

        For `topics`, `mixture` and `hmm`, a path without a suffix becomes a folder of Parquet
        files, which workers write from their own parts of the data.
        """
        with self._reading(data, *options.values()):
            check_output(Path(path))
            self._write_predictions(
                data, Path(path), **self._accepted({**options, "client": client})
            )

    def score(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> float:
        """The job's measure on held-out data. The job's `Fit` says which."""
        with open_pool(placement, client) as pool:
            return self._score(computed(data, pool), pool)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a path that ends in .nc or .zarr, replacing any result there."""
        with self._reading():
            check_output(Path(path), result=True)
            write_result(self.tree, Path(path))

    def export(
        self, format: str, path: str | os.PathLike[str], **options: Unpack[ExportOptions]
    ) -> None:
        """Write the fit in another tool's format. Each job's page lists its formats."""
        job, exports = self._job.name, self._job.code().exports
        if not (write := exports.get(format.lower())):
            raise InputError(f"a {job} result has no format '{format}'{suggest(format, exports)}")
        given = {k: v for k, v in validate(ExportOptions, options).items() if v is not None}
        if unknown := given.keys() - inspect.signature(write).parameters:
            raise InputError(f"the format '{format}' takes no option '{min(unknown)}'")
        with self._reading():
            check_output(Path(path))
            write(self, Path(path), **given)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: findings, pictures, diagnostics and settings."""
        self._report(Path(path), None)

    def compare(
        self,
        other: "Fit[Any] | str | os.PathLike[str] | None" = None,
        *,
        output: str | os.PathLike[str] | None = None,
        **options: Unpack[CompareOptions],
    ) -> pd.DataFrame:
        """Differences from this fit to `other`, or between its groups, with 95% intervals.

        `other` is a fit, a result's path or a ready model. The table is also written to `output`,
        or drawn there if that ends in .png, .svg or .pdf. The job's page lists the columns.
        """
        second = other if other is None or isinstance(other, Fit) else load(other)
        path = None if output is None else Path(output)
        return comparing.compare(self, second, path, dict(options)).table

    @property
    def settings(self) -> dict[str, Any]:
        """The options that made this fit, with defaults filled in."""
        return migrate_settings(json.loads(self.tree.attrs["settings"]))

    def __str__(self) -> str:
        diagnoses = diagnose(self.tree)
        return summary.describe(self.tree, self._findings(), diagnoses, self._verdict(diagnoses))

    def __repr__(self) -> str:
        return f"<franchise {self._job.name} fit: {self._findings()[0]}>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>{self.tree._repr_html_()}"

    @abc.abstractmethod
    def _predict(self, data: Any, pool: Pool) -> Prediction: ...

    @abc.abstractmethod
    def _score(self, data: Any, pool: Pool) -> float: ...

    @abc.abstractmethod
    def _findings(self) -> list[str]:
        """What was found, as paragraphs. One with several lines is laid out already."""

    @property
    def _job(self) -> Job[Any]:
        return find_job(self.tree.attrs["job"])

    def _reading(self, *sources: Any) -> AbstractContextManager[object]:
        """Around whatever writes an output, with the data that it is given."""
        return reading(*sources, *self._inputs, of_fit=partial(was_input, self.tree.attrs))

    def _report(self, path: Path, data: Any) -> None:
        from franchise._core.report.page import render

        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{path}: a report's name must end in .html")
        code = self._job.code()
        if data is not None and not code.sections_on:
            raise InputError(f"the report of a {self._job.name} result takes no input")
        with self._reading(data), open_output(path) as draft:
            sections = code.sections_on(self, data) if code.sections_on and data is not None else []
            sections += code.sections(self)
            diagnoses = diagnose(self.tree)
            page = render(
                self.tree, self._findings(), sections, diagnoses, self._verdict(diagnoses)
            )
            draft.write_text(page, encoding="utf-8")

    def _accepted(self, options: dict[str, Any]) -> dict[str, Any]:
        """A command's options, as keywords for this job."""
        if options.get("metadata") is not None and not isinstance(self, FitWithMetadata):
            raise InputError(f"a {self._job.name} result has no use for metadata")
        options = options | {"fill": options.get("fill") or None}
        taken = inspect.signature(self.predict).parameters
        for name in {*Frames.__annotations__, "fill", "features"}.difference(taken):
            if options.get(name) is not None:
                raise InputError(f"a {self._job.name} result has no use for --{name}")
        return {name: value for name, value in options.items() if value is not None}

    def _verdict(self, diagnoses: list[Diagnosis]) -> Verdict:
        return judge(self.tree, diagnoses, self._terms, advise=not self._ready)

    def _write_predictions(self, inputs: list[Path], output: Path, **options: Any) -> None:
        check_table_name(output)
        write_table(cast(Any, self.predict(inputs, **options)), output)


class FitInParts(Fit[pd.DataFrame]):
    """Of a job whose workers can predict the partitions of an input apart."""

    def _write_predictions(self, inputs: Any, output: Path, **options: Any) -> None:
        if not is_folder(output):
            return super()._write_predictions(inputs, output, **options)
        client = options.pop("client", None)
        own: dict[str, Any] = {"fill": True} if options.pop("fill", False) else {}
        with open_pool(options, client) as pool:
            readers, partitions = self._divide(inputs, Readers(pool))
            lean = self.tree.map_over_datasets(_without_rows)
            predict: Any = type(self)(lean)._predict_part
            write_parts(partial(predict, **own), readers, partitions, output)

    @abc.abstractmethod
    def _divide(self, data: Any, readers: Readers) -> tuple[Readers, list[Any]]: ...

    def _predict_part(self, partition: Any) -> tuple[pd.DataFrame, str | None]:
        return self._predict(partition, Threads(1)), None


def _without_rows(group: xr.Dataset) -> xr.Dataset:
    """What a result says of its training data is not sent to workers."""
    return group.drop_dims(["row", "document"], errors="ignore")


class FitWithMetadata(Fit[pd.DataFrame]):
    """Of a job whose corpus may have its times or labels in a table of their own."""

    def predict(
        self,
        data: Any,
        *,
        metadata: Any = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> pd.DataFrame:
        """As `Fit.predict`. `metadata` has a row for each document."""
        with open_pool(placement, client) as pool:
            return self._predict(computed(data, pool), pool, metadata)

    def score(
        self,
        data: Any,
        *,
        metadata: Any = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> float:
        """As `Fit.score`. `metadata` has a row for each document."""
        with open_pool(placement, client) as pool:
            return self._score(computed(data, pool), pool, metadata)

    @abc.abstractmethod
    def _predict(self, data: Any, pool: Pool, metadata: Any = None) -> pd.DataFrame: ...

    @abc.abstractmethod
    def _score(self, data: Any, pool: Pool, metadata: Any = None) -> float: ...


def load(path: str | os.PathLike[str]) -> Fit[Any]:
    """Open a result, as the `Fit` of the job that made it, or a ready model such as "pdb30"."""
    ready = None if Path(path).is_file() else ready_models().get(os.fspath(path).lower())
    tree = read_result(ready or Path(path))
    if (job := tree.attrs["job"]) not in JOBS:
        raise InputError(f"{path}: made by the job '{job}', which only a newer franchise has")
    fit = (code := find_job(job).code()).result(tree)
    fit._inputs, fit._ready = noted_inputs(Path(path).absolute()), ready is not None
    fit._name = Path(path).name
    needed = [
        (g, name) for g, names in (by_group(code.schema) | fit._needs).items() for name in names
    ]
    for group, name in [("sample_stats", "lp"), ("posterior", "n_components"), *needed]:
        if group not in tree.children or name not in tree[group].variables:
            raise InputError(f"{path}: damaged: '{group}/{name}' is missing")
    return fit
