"""A fit's hold on its output, and whether it goes on from the checkpoint that is there."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from franchise._core.progress import tell
from franchise._core.provenance import difference
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.errors import ClusterError, InputError
from franchise.pipeline.files import locked, writing
from franchise.pipeline.results import check_destination, check_version
from franchise.pipeline.staging import Scratch


@contextmanager
def hold(output: Path, seconds: float | None) -> Iterator[Checkpoint]:
    check_destination(output)
    folder = output.with_name(f"{output.name}.checkpoint")
    with writing(folder):
        folder.mkdir(exist_ok=True)
    checkpoint = Checkpoint(folder, seconds)
    with locked(folder / "lock", output):
        try:
            yield checkpoint
        except (KeyboardInterrupt, SystemExit, ClusterError):
            if checkpoint.furthest():
                tell(f"Stopped. The same command goes on from {folder}.")
            raise
        finally:
            if [path.name for path in folder.glob("*")] == ["lock"]:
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


def claim(checkpoint: Checkpoint, attrs: Mapping[str, Any], overwrite: bool) -> None:
    """Keep the snapshots if they lead to this fit. Unfinished work goes only with `overwrite`."""
    origin, fresh = checkpoint.origin(), True
    if origin and checkpoint.furthest():
        check_version(origin["format_version"], checkpoint.folder)
        change = difference(origin, attrs, but="draws") or _passed(checkpoint, attrs)
        if change and not (overwrite or origin["finished"]):
            raise InputError(
                f"{checkpoint.folder}: holds an unfinished fit that {change}; use --overwrite to "
                "start again"
            )
        fresh = bool(change) or (overwrite and origin["finished"])
    checkpoint.clear(drafts_only=not fresh)
    checkpoint.mark({**attrs, "finished": False})


def _passed(checkpoint: Checkpoint, attrs: Mapping[str, Any]) -> str | None:
    settings = json.loads(attrs["settings"])
    made = checkpoint.furthest() - settings["tune"]
    return f"has made {made:,} draws already" if made > settings["draws"] else None
