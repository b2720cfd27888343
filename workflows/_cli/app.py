"""The command line. It imports nothing heavy until a command runs."""

import io
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import franchise
from franchise._cli import batch
from franchise._cli.flags import Output, with_flags
from franchise._core.jobs import JOBS, job_package
from franchise._core.lazy import collect_seldom
from franchise._core.options import ExportOptions, PredictOptions, ScoreOptions
from franchise.pipeline import stopping
from franchise.pipeline.errors import ClusterError, InputError, InputWarning
from franchise.ramachandran import _commands

app = typer.Typer(
    help="Hierarchical Bayesian nonparametrics for grouped data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
fit_app = typer.Typer(help="Fit a model to data.", no_args_is_help=True)
app.add_typer(fit_app, name="fit")

Result = Annotated[
    Path, typer.Argument(metavar="RESULT", help="A file that `fit` wrote, pdb30 or pdb30-loops.")
]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="The data.")]


def _add_fit_command(job: str) -> None:
    package = job_package(job)

    @fit_app.command(job, help=package.__doc__)
    @with_flags(package.Options)
    def fit(inputs: Inputs, output: Output, **options: Any) -> None:
        package.fit(inputs, output=output, **options)
        if not options["quiet"]:
            typer.echo(f"Wrote {output}. `franchise show` says what was found.", err=True)


for _job in JOBS:
    _add_fit_command(_job)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(franchise.__version__)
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

    Example: franchise show fit.nc
    """
    typer.echo(franchise.load(result))


@app.command()
@with_flags(PredictOptions)
def predict(result: Result, inputs: Inputs, output: Output, **options: Any) -> None:
    """Apply a result to data: one row for each item, in the order given.

    Example: franchise predict fit.nc new.csv -o predictions.csv
    """
    fit = franchise.load(result)
    fit._predict_into(inputs, output, **fit._accepted(options))


@app.command()
@with_flags(ScoreOptions)
def score(result: Result, inputs: Inputs, **options: Any) -> None:
    """Print the job's measure on held-out data.

    Example: franchise score fit.nc test.csv
    """
    fit = franchise.load(result)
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

    Example: franchise export fit.nc --format csv -o tables
    """
    franchise.load(result).export(format, output, **options)


@app.command()
def report(
    result: Result,
    output: Output,
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="[INPUT...]", help="Residues to draw as well.")
    ] = None,
) -> None:
    """Write one self-contained HTML page: findings, pictures, diagnostics and settings.

    Example: franchise report fit.nc -o fit.html
    """
    franchise.load(result)._report(output, inputs or None)


app.add_typer(_commands.app)
app.add_typer(batch.app)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a word that the terminal lacks is no failure
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            with stopping.unwinding():
                app(arguments, prog_name="franchise")
        except (InputError, ClusterError) as error:
            typer.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except MemoryError:
            typer.echo("Error: out of memory; lower --chains, --workers or --capacity", err=True)
            sys.exit(1)
