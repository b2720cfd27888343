"""The commands that every job has, and how any command ends."""

import io
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from franchise._cli import batch
from franchise._cli.flags import with_flags
from franchise._core import plotting
from franchise._core.job import Job, Output
from franchise._core.jobs import JOBS, extra_commands, find_job, ready_models
from franchise._core.lazy import collect_seldom
from franchise._core.options import CompareOptions, ExportOptions, PredictOptions, ScoreOptions
from franchise._core.version import __version__
from franchise.pipeline.errors import ClusterError, InputError, InputWarning
from franchise.pipeline.stderr import tell

if TYPE_CHECKING:
    from franchise._core.result import Fit


class _FitFirst(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(super().list_commands(ctx), key="fit".__ne__)


app = typer.Typer(
    cls=_FitFirst,
    help="Hierarchical Bayesian nonparametrics for grouped data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fit_app = typer.Typer(help="Fit a model to data.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

Result = Annotated[
    Path,
    typer.Argument(
        metavar="RESULT", help=f"A file that `fit` wrote, {' or '.join(ready_models())}."
    ),
]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="The data.")]


def _add_fit_command(job: Job[Any]) -> None:
    @fit_app.command(job.name, help=job.help)
    @with_flags(job.options)
    def fit(inputs: Inputs, output: Output, **options: Any) -> None:
        from franchise._core.fitting import make_result

        make_result(job, inputs, output, None, options)
        if not options["quiet"]:
            tell(f"Wrote {output}. `franchise show` says what was found.")


for _name in JOBS:
    _add_fit_command(find_job(_name))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def show(result: Result) -> None:
    """Say what was found, and whether to trust it.

    Example: franchise show clusters.nc
    """
    typer.echo(_load(result))


@app.command()
@with_flags(PredictOptions)
def predict(result: Result, inputs: Inputs, output: Output, **options: Any) -> None:
    """Apply a result to data.

    The output has a row for each item, in the order given. For topics, mixture and hmm, an output
    without a suffix is a folder of Parquet files, which the workers write. For mixture, one that
    ends in .nc holds the groups for ArviZ's checks.

    Example: franchise predict clusters.nc penguins.csv -o predictions.csv
    """
    _load(result).write_predictions(inputs, output, **options)


@app.command()
@with_flags(ScoreOptions)
def score(result: Result, inputs: Inputs, **options: Any) -> None:
    """Print the job's measure on held-out data.

    Example: franchise score clusters.nc penguins.csv
    """
    fit = _load(result)
    typer.echo(f"{fit.score(inputs, **fit._accepted(options)):.6f}")


@app.command()
@with_flags(ExportOptions)
def export(
    result: Result,
    format: Annotated[str, typer.Option(help="One of the job's formats, such as csv.")],
    output: Output,
    **options: Any,
) -> None:
    """Write a result in another tool's format.

    Example: franchise export clusters.nc --format csv -o tables
    """
    _load(result).export(format, output, **options)


@app.command()
def report(
    result: Result,
    output: Output,
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT...]", help="Data to draw as well.")
    ] = None,
) -> None:
    """Write an HTML page of findings, pictures and diagnostics.

    Example: franchise report clusters.nc -o clusters.html
    """
    _load(result)._report(output, inputs or None)


@app.command()
@with_flags(CompareOptions)
def compare(
    result: Result,
    output: Output,
    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="A second result.")
    ] = None,
    **options: Any,
) -> None:
    """Compare two results, or the groups of one.

    The output has the differences with 95% intervals. It is a table, or a picture if its name ends
    in .png, .svg or .pdf.

    Example: franchise compare topics.nc --by party -o differences.csv
    """
    from franchise._core.comparing import compare

    second = None if other is None else _load(other)
    typer.echo(compare(_load(result), second, output, options).summary)


app.add_typer(_extra := typer.Typer())
for _name, (_function, _options, *_) in (extra_commands() | plotting.COMMANDS).items():
    _extra.command(_name)(with_flags(_options)(_function) if _options else _function)
app.add_typer(batch.app)


def _load(result: Path) -> "Fit[Any]":
    from franchise._core.result import load

    return load(result)


def run(arguments: list[str] | None) -> None:
    if arguments is None:  # the process is ours
        collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a word that the terminal lacks is no failure
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            app(arguments, prog_name="franchise")
        except (InputError, ClusterError) as error:
            tell(f"Error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)
        except MemoryError:
            tell("Error: out of memory; lower --chains, --workers or --capacity")
            sys.exit(1)
