"""The commands for job files and profiles."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from franchise._cli.flags import given, with_flags
from franchise._core.options import Placement
from franchise.pipeline.errors import InputError
from franchise.pipeline.stderr import tell

app = typer.Typer()

JobPath = Annotated[Path, typer.Argument(metavar="JOB.toml", help="A job file.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace results made from other input or settings.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the file, and print the plan.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return when the job has ended.")]

EXIT_STATUS = {"done": 0, "failed": 1, "pending": 3, "running": 3}


@app.command()
@with_flags(Placement)
def run(
    job_file: JobPath,
    dry_run: DryRun = False,
    overwrite: Overwrite = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
    **placement: Any,
) -> None:
    """Run a job file's unfinished steps on this machine. Exits with 1 if a step fails.

    Example: franchise run compare.toml --dry-run
    """
    from franchise._batch import running

    if dry_run:
        return typer.echo(running.describe(running.read_checked(job_file)))
    found = running.run(job_file, overwrite=overwrite, quiet=quiet, **given(Placement, placement))
    if not quiet or found.state != "done":
        tell(found._replace(id=None))
    raise typer.Exit(EXIT_STATUS[found.state])


@app.command()
@with_flags(Placement)
def submit(
    job_file: JobPath,
    after: Annotated[str | None, typer.Option(metavar="ID", help="A job to succeed first.")] = None,
    wait: Wait = False,
    dry_run: DryRun = False,
    overwrite: Overwrite = False,
    **placement: Any,
) -> None:
    """Hand a job file to a scheduler, and print its id.

    With --dry-run, also time a few sweeps here, estimate time and memory, and suggest --workers.

    Example: franchise submit compare.toml --cluster slurm.toml
    """
    from franchise._batch import running, state, submitting

    placement = given(Placement, placement)
    if dry_run:
        from franchise._batch import estimate

        file, profile, script = submitting.prepare(job_file, after, overwrite, placement)
        typer.echo(f"{running.describe(file)}\n\n{script}", nl=False)
        for line in estimate.describe(file, profile):
            tell(line)
        return
    typer.echo(submitting.submit(job_file, after=after, overwrite=overwrite, **placement))
    if wait:
        tell(found := state.status(job_file, wait=True))
        raise typer.Exit(EXIT_STATUS[found.state])


@app.command()
def status(
    job_file: JobPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON.")] = False,
    wait: Wait = False,
) -> None:
    """Say how far a job file has got. Exits with 0 if done, 1 if failed, and 3 otherwise.

    Example: franchise status compare.toml
    """
    from franchise._batch import state

    found = state.status(job_file, wait=wait)
    steps = [step._asdict() for step in found.steps]
    typer.echo(json.dumps(found._asdict() | {"steps": steps}, indent=2) if as_json else found)
    raise typer.Exit(EXIT_STATUS[found.state])


@app.command()
def cancel(job_file: JobPath) -> None:
    """Have a job save its fits and end.

    Example: franchise cancel compare.toml
    """
    from franchise._batch import submitting

    stopped = submitting.cancel(job_file)
    tell("Canceled." if stopped else "It was neither queued nor running.")


@app.command()
def profile(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="local, slurm, pbs, sge, kubernetes or Dockerfile."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: NAME.toml.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Try the profile or file NAME with one small worker.")
    ] = False,
) -> None:
    """Copy out or check a cluster profile. Edit the copy, and give it as --cluster.

    Example: franchise profile slurm
    """
    from franchise._clusters.profile import copy_profile

    if check:
        raise typer.Exit(0 if _check_profile(name, output) else 1)
    tell(f"Wrote {copy_profile(name, output)}.")


def _check_profile(name: str, output: Path | None) -> bool:
    from franchise._clusters.checking import check_profile
    from franchise._clusters.profile import find_profile, read_profile

    if output:
        raise InputError("--check writes nothing, so it takes no --output")
    if not (path := find_profile(name)):
        raise InputError(f"{name}: --check needs a profile's name or file, not an address")
    if path.name != name and Path(path.name).is_file() and not name.endswith(".toml"):
        tell(f"This checks the profile as shipped. For your copy, give {path.name}.")
    right = True
    for finding in check_profile(read_profile(path)):
        print(finding, flush=True)
        right &= finding.right
    return right
