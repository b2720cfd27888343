"""A fit's hold on its checkpoint, and what that says of the fit that made it."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from franchise._core.migrations.states import migrate_state
from franchise._core.provenance import Attributes
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.errors import ClusterError, InputError
from franchise.pipeline.files import writing
from franchise.pipeline.locks import locked
from franchise.pipeline.staging import Scratch
from franchise.pipeline.stderr import tell
from franchise.pipeline.stores import check_destination, check_version

_ORIGIN = {
    "format_version": int,
    "job": str,
    "settings": str,
    "input_checksums": str,
    "data_checksum": str,
    "finished": bool,
}


def folder_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


@contextmanager
def hold(output: Path, seconds: float | None) -> Iterator[Checkpoint]:
    check_destination(output)
    folder = folder_of(output)
    with writing(folder):
        folder.mkdir(exist_ok=True)
    checkpoint = Checkpoint(folder, seconds, migrate_state)
    with locked(folder / "lock", output):
        try:
            yield checkpoint
        except (KeyboardInterrupt, SystemExit, ClusterError):
            if checkpoint.holds_work():
                tell(f"Stopped. The same command goes on from {folder}.")
            raise
        finally:
            if all(path.name in ("lock", "lock.soft") for path in folder.glob("*")):
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary(seconds: float | None) -> Iterator[Checkpoint]:
    """For a fit on a cluster with no output, which must outlive its workers all the same."""
    with tempfile.TemporaryDirectory(prefix="franchise-", ignore_cleanup_errors=True) as folder:
        yield Checkpoint(Path(folder), seconds)


@contextmanager
def open_scratch(checkpoint: Checkpoint) -> Iterator[Scratch]:
    """A folder for the shards that workers prepare. A killed run's is removed."""
    with writing(checkpoint.folder):
        for stale in checkpoint.folder.glob("input-*"):
            shutil.rmtree(stale, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix="input-", dir=checkpoint.folder))
        folder.chmod(checkpoint.folder.stat().st_mode)
    try:
        yield Scratch(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def read_origin(checkpoint: Checkpoint) -> Attributes | None:
    """What the checkpoint was made from, or None if its `fit.json` does not tell."""
    if not isinstance(origin := checkpoint.origin(), dict):
        return None
    if isinstance(origin.get("format_version"), int):
        check_version(origin["format_version"], checkpoint.folder)
    shaped = all(isinstance(origin.get(name), kind) for name, kind in _ORIGIN.items())
    with suppress(ValueError, TypeError, KeyError):
        names = [*origin.get("defaults", []), *origin.get("inputs", [])]
        shaped &= all(isinstance(name, str) for name in names)
        if shaped and json.loads(origin["settings"])["draws"] > 0:
            return origin
    return None


def noted_inputs(output: Path) -> list[Path]:
    """Where a result's inputs were, if its checkpoint is still there to tell."""
    with suppress(InputError):
        if origin := read_origin(Checkpoint(folder_of(output))):
            return [output.parent / path for path in origin.get("inputs", [])]
    return []
