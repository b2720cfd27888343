"""Doing what is left of a job file."""

import concurrent.futures as futures
import contextlib
import graphlib
import os
import socket
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from franchise._batch.jobfile import JobFile, read_job_file
from franchise._batch.state import State, Status, inputs_stamp, read_json, write_json
from franchise._batch.steps import Step, perform
from franchise._core.options import Placement
from franchise._formats.settings import validate
from franchise.pipeline import stopping
from franchise.pipeline.errors import (
    ClusterError,
    InputError,
    NoClusterError,
    collected_warnings,
    warn,
)
from franchise.pipeline.files import replacing, stamp, writing
from franchise.pipeline.locks import locked
from franchise.pipeline.stderr import tell

if TYPE_CHECKING:
    from distributed import Client

    from franchise._core.progress import Headway
    from franchise.pipeline.cluster import ClusterShare

MOST_AT_ONCE = 8  # fits at once on a cluster; the driver holds the input of each
SUMMARIZED = "output", "state", "score", "error"
NOTE_SECONDS = 2  # between notes of a fit's progress


def run(
    job_file: str | os.PathLike[str],
    *,
    client: "Client | None" = None,
    overwrite: bool = False,
    quiet: bool = False,
    **placement: Unpack[Placement],
) -> Status:
    """Do a job file's unfinished steps here. One that fails does not stop the others.

    Args:
        job_file: The TOML file.
        client: A Dask client, whose cluster does the work.
        overwrite: Replace results that were made from other input or settings.
        quiet: Show no progress.
        **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

    Returns:
        How the job and each of its steps ended.

    Example:
        >>> franchise.run("compare.toml").state
        'done'
    """
    from franchise._core.placement import open_cluster

    file = read_checked(job_file)
    where = validate(Placement, file.placement | placement)
    run_options = where | {"cluster": None} | ({"overwrite": True} if overwrite else {})
    state = State(file.path)
    state.make()
    with locked(state.lock, file.path):
        write_json(state.driver, host=socket.gethostname(), pid=os.getpid(), ended=False)
        left = [path for path, step in state.steps(file, False).items() if step.state != "done"]
        for output in left:
            state.record_of(file, file.steps[output]).unlink(missing_ok=True)
            state.log_of(file, file.steps[output]).unlink(missing_ok=True)
        try:
            if left:
                with open_cluster(where, client) as share:
                    _Runner(file, state, share, run_options, quiet).finish(left)
        except BaseException as error:
            with contextlib.suppress(InputError):  # the disk may be the cause
                write_json(state.driver, **read_json(state.driver), error=_cause(error))
            raise
        finally:
            _summarize(file, state)
        write_json(state.driver, ended=True)
        return state.status(file, None)


def _cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "it was stopped by Ctrl-C"
    if isinstance(error, SystemExit):
        return "it was stopped by a signal, as when it is canceled or reaches its time limit"
    return str(error) if isinstance(error, InputError | ClusterError) else repr(error)


def read_checked(job_file: str | os.PathLike[str]) -> JobFile:
    """With all that can be found wrong before any work."""
    from franchise._formats.tables import check_table_name

    file = read_job_file(job_file)
    file.check_inputs()
    if file.summary:
        check_table_name(file.summary)
    return file


def describe(file: JobFile) -> str:
    """The plan: what a run would do, and what it would skip."""
    lines = []
    for output, found in State(file.path).steps(file, False).items():
        step = file.steps[output]
        paths = filter(None, [step.result, *step.input])
        words = [step.command, step.job or step.format, *map(file.name, paths)]
        words += [
            f"{k}={file.name(v) if isinstance(v, Path) else v}" for k, v in step.options.items()
        ]
        todo = "skip" if found.state == "done" else "do"
        lines.append(f"{todo:5}{' '.join(filter(None, words))} -> {found.output}")
    return "\n".join(
        lines + [f"do   summary -> {file.name(path)}" for path in [file.summary] if path]
    )


@dataclass
class _Runner:
    """On a cluster, several fits run at once, each with its share of the workers."""

    file: JobFile
    state: State
    share: "ClusterShare | None"
    run_options: Mapping[str, Any]
    quiet: bool
    failed: set[Path] = field(default_factory=set)
    busy: list[Path] = field(default_factory=list)  # the outputs of the fits that are running

    def finish(self, left: list[Path]) -> None:
        fits = sum(self.file.steps[output].command == "fit" for output in left)
        at_once = min(fits, MOST_AT_ONCE, self.share.size if self.share else 1)
        if at_once <= 1:
            for output in left:
                self._attempt(self.file.steps[output], self.share, self.quiet)
            return
        with stopping.deferred(), futures.ThreadPoolExecutor(at_once) as executor:
            self._together(left, executor, at_once)

    def _together(self, left: list[Path], executor: futures.Executor, at_once: int) -> None:
        """Other steps run in this thread, since they draw with Matplotlib."""
        todo = set(left)
        needs = {o: todo.intersection(self.file.producers(self.file.steps[o])) for o in left}
        order, waiting = graphlib.TopologicalSorter(needs), list[Path]()
        running: dict[futures.Future, Path] = {}
        order.prepare()
        while order.is_active():
            stopping.check()
            for output in order.get_ready():
                if self.file.steps[output].command == "fit":
                    waiting.append(output)
                else:
                    self._attempt(self.file.steps[output], self.share, quiet=True)
                    order.done(output)
            starting, waiting = waiting[: at_once - len(running)], waiting[at_once - len(running) :]
            self.busy = [*running.values(), *starting]
            running |= {executor.submit(self._on_share, output): output for output in starting}
            for future in futures.wait(running, 0.5, futures.FIRST_COMPLETED).done:
                future.result()
                order.done(running.pop(future))

    def _on_share(self, output: Path) -> None:
        def which() -> tuple[int, int]:
            busy = self.busy
            return busy.index(output), len(busy)

        assert self.share
        self._attempt(self.file.steps[output], self.share._replace(which=which), quiet=True)

    def _attempt(self, step: Step, share: "ClusterShare | None", quiet: bool) -> None:
        record, name = self.state.record_of(self.file, step), self.file.name(step.output)
        self._tell(f"{name}: started")
        write_json(record, state="running")
        warnings: list[str] = []
        try:
            before = inputs_stamp(self.file, step)
            score = self._perform(step, share, quiet, warnings)
        except NoClusterError:
            raise
        except Exception as error:
            if not isinstance(error, InputError | ClusterError):
                tell(traceback.format_exc().rstrip())
            self.failed.add(step.output)
            if not self.failed.intersection(self.file.producers(step)):
                lines = [*(f"Warning: {warning}" for warning in warnings), traceback.format_exc()]
                with replacing(self.state.log_of(self.file, step)) as draft:
                    draft.write_text("\n".join(lines), "utf-8", "backslashreplace")
            write_json(record, state="failed", error=_cause(error))
            self._tell(f"{name}: failed: {error}")
        else:
            write_json(record, state="done", score=score, stamp=[*before, stamp(step.output)])
            self._tell(f"{name}: done")

    def _perform(
        self, step: Step, share: "ClusterShare | None", quiet: bool, warnings: list[str]
    ) -> float | None:
        """Add the step's warnings to the list."""
        from franchise._core.progress import reporting

        if failed := self.failed.intersection(self.file.producers(step)):
            raise InputError(f"needs {self.file.name(min(failed))}, which failed")
        with writing(step.output):
            step.output.parent.mkdir(parents=True, exist_ok=True)
        messages: list[str] = []
        note = _noting_in(self.state.record_of(self.file, step))
        try:
            with collected_warnings() as messages, reporting(note):
                return perform(
                    step, share, {**self.run_options, **({"quiet": True} if quiet else {})}
                )
        finally:
            warnings += messages
            for message in messages:
                warn(f"{self.file.name(step.output)}: {message}")

    def _tell(self, message: str) -> None:
        if not self.quiet:
            tell(message)


def _noting_in(record: Path) -> Callable[["Headway"], None]:
    """The time left is kept as a time of day, so that it runs on between notes."""
    due = 0.0

    def note(headway: "Headway") -> None:
        nonlocal due
        doing, share, left = headway
        if time.monotonic() >= due or share == 1:
            due, ends = time.monotonic() + NOTE_SECONDS, left and time.time() + left
            with contextlib.suppress(InputError):  # no fit should fail for want of this
                write_json(record, state="running", doing=doing, progress=share, ends=ends)

    return note


def _summarize(file: JobFile, state: State) -> None:
    """A row for each fit: its place in the grid, how it ended, and its score."""
    import pandas as pd

    from franchise._formats.tables import write_table

    if not file.summary:
        return
    rows = []
    for output, found in state.steps(file, False).items():
        if found.command == "fit":
            point = file.points[output].items()
            row = {k: "+".join(map(str, v)) if isinstance(v, list) else v for k, v in point}
            rows.append(row | {k: v for k, v in found._asdict().items() if k in SUMMARIZED})
    with writing(file.summary):
        file.summary.parent.mkdir(parents=True, exist_ok=True)
    write_table(pd.DataFrame(rows), file.summary)
