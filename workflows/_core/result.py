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
    """A fitted model, from a job's `fit` or from `load`.

    `print(fit)` says what was found, and `tree` holds the whole result as an `xarray.DataTree`.

    Example:
        >>> fit = franchise.mixture.fit("penguins.csv", group="island")
        >>> fit.tree.attrs["job"]
        'mixture'
    """

    _needs: ClassVar[dict[str, tuple[str, ...]]] = {}  # where a group may lack some variables
    _terms: ClassVar[Terms]
    _always_fills: ClassVar[bool] = False  # so that --fill changes nothing

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree
        self._inputs: list[Path] = []  # where the fit's were, as far as is known
        self._ready = False  # shipped with the package, so that its user cannot run it longer
        self._name = ""  # what it was loaded as

    def predict(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> Prediction:
        """Apply the fit to data.

        Args:
            data: Input in any form that the job's `fit` takes.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The predictions, in the order of the input. The job's `Fit` says what they are.

        Example:
            >>> clusters = fit.predict("penguins.csv")["cluster"]
        """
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
        """Write the predictions, as the command `predict` does.

        Args:
            data: Input in any form that the job's `fit` takes.
            path: Where to write. For `topics`, `mixture` and `hmm`, a path without a suffix becomes
                a folder of Parquet files, which workers write from their own parts of the data.
            client: A Dask client, whose cluster does the work.
            **options: The flags of `predict`.

        Example:
            >>> fit.write_predictions("penguins.csv", "clustered.csv")
        """
        with self._reading(data, *options.values()):
            check_output(Path(path))
            self._write_predictions(
                data, Path(path), **self._accepted({**options, "client": client})
            )

    def score(
        self, data: Any, *, client: "Client | None" = None, **placement: Unpack[Placement]
    ) -> float:
        """Measure how well the fit predicts some data, which should be held out.

        Args:
            data: Input in any form that the job's `fit` takes.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The job's measure. The job's `Fit` says which that is.

        Example:
            >>> nats = fit.score("penguins.csv")
        """
        with open_pool(placement, client) as pool:
            return self._score(computed(data, pool), pool)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result, replacing any result that is there.

        Args:
            path: A name that ends in .nc or .zarr.

        Example:
            >>> fit.save("clusters.zarr")
        """
        with self._reading():
            check_output(Path(path), result=True)
            write_result(self.tree, Path(path))

    def export(
        self, format: str, path: str | os.PathLike[str], **options: Unpack[ExportOptions]
    ) -> None:
        """Write the fit in another tool's format.

        Args:
            format: One of the formats that the job's page lists.
            path: The file or folder to write.
            **options: The flags of `export`.

        Example:
            >>> fit.export("csv", "tables")
        """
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
        """Write one self-contained HTML page: findings, pictures, diagnostics and settings.

        Args:
            path: A name that ends in .html.

        Example:
            >>> fit.report("clusters.html")
        """
        self._report(Path(path), None)

    def compare(
        self,
        other: "Fit[Any] | str | os.PathLike[str] | None" = None,
        *,
        output: str | os.PathLike[str] | None = None,
        **options: Unpack[CompareOptions],
    ) -> pd.DataFrame:
        """Find the differences between this fit's groups, or from this fit to another.

        Results of `ramachandran` and `topics` can be compared.

        Args:
            other: A fit, a result's path or a ready model. Without it, groups are compared.
            output: Where to write the table, or to draw it if the name ends in .png, .svg or .pdf.
            **options: The flags of `compare`.

        Returns:
            A row for each `difference`, with its 95% interval from `low` to `high`. The job's page
            lists the other columns.

        Example:
            >>> table = franchise.load("pdb30").compare("pdb30-loops")
        """
        second = other if other is None or isinstance(other, Fit) else load(other)
        path = None if output is None else Path(output)
        return comparing.compare(self, second, path, dict(options)).table

    @property
    def settings(self) -> dict[str, Any]:
        """The options that made this fit, by name, with defaults filled in.

        Example:
            >>> fit.settings["group"]
            'island'
        """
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
        options = options | {"fill": (options.get("fill") and not self._always_fills) or None}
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
        """Apply the fit to documents or rows.

        Args:
            data: Input in any form that the job's `fit` takes.
            metadata: A table with a row for each document, which has its group, time or label.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            A row for each document or row, in the order of the input.

        Example:
            >>> table = franchise.topics.fit("speeches.csv.gz").predict(["Oil is scarce."])
        """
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
        """Measure how well the fit predicts some documents or rows, which should be held out.

        Args:
            data: Input in any form that the job's `fit` takes.
            metadata: A table with a row for each document, which has its group, time or label.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The job's measure. The job's `Fit` says which that is.

        Example:
            >>> perplexity = franchise.topics.fit("speeches.csv.gz").score("speeches.csv.gz")
        """
        with open_pool(placement, client) as pool:
            return self._score(computed(data, pool), pool, metadata)

    @abc.abstractmethod
    def _predict(self, data: Any, pool: Pool, metadata: Any = None) -> pd.DataFrame: ...

    @abc.abstractmethod
    def _score(self, data: Any, pool: Pool, metadata: Any = None) -> float: ...


def load(path: str | os.PathLike[str]) -> Fit[Any]:
    """Open a result or a ready model.

    Args:
        path: A .nc or .zarr result, or the name "pdb30", "pdb30-loops" or "pdb30-linked".

    Returns:
        The `Fit` of the job that made it.

    Example:
        >>> franchise.load("pdb30").settings["neighbors"]
        'both'
    """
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
