"""Progress on standard error: live bars in a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TextIO, cast

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from franchise.pipeline.chain import Status
from franchise.pipeline.protocol import Plan, Stream
from franchise.pipeline.sampling import Watcher
from franchise.pipeline.stderr import Stderr, tell

LOG_SECONDS = 30


@contextmanager
def watching(plan: Plan, parts: int, quiet: bool) -> Iterator[Watcher | None]:
    if quiet:
        yield None
        return
    console = Console(file=cast(TextIO, Stderr()))
    columns = TextColumn("{task.description}"), BarColumn(24), TextColumn("{task.fields[text]}")
    bars = Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stderr=False
    )
    with event.install_listener("numba:compile", _CompileNotice()):
        bars.start()
        try:
            yield _Display(bars, plan, parts)
        finally:
            if console.is_terminal:
                bars.stop()


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, event: object) -> None:
        if not self.told:
            self.told = True
            tell("Compiling the sampler, which only the first run has to do.")

    def on_end(self, event: object) -> None:
        pass


class _Display:
    def __init__(self, bars: Progress, plan: Plan, parts: int) -> None:
        self.bars, self.plan, self.parts = bars, plan, parts
        self.sweeps = plan.tune + plan.draws
        self.added: list[dict[int, int]] = [{} for _ in range(plan.chains)]  # to tuning, by part
        self.tasks = [
            bars.add_task(f"chain {chain}", total=self.sweeps * parts, text="starting")
            for chain in range(plan.chains)
        ]
        self.done: list[dict[int, int]] = [{} for _ in self.tasks]  # sweeps, by chain and part
        self.first: dict[int, tuple[float, int]] = {}  # time and sweeps at a chain's first report
        self.logged = [time.monotonic() - LOG_SECONDS + 3] * plan.chains

    def __call__(self, stream: Stream, status: Status) -> None:
        chain, now = stream.chain, time.monotonic()
        self.done[chain][stream.part] = status.sweeps
        self.added[chain][stream.part] = status.tune - self.plan.tune
        done = sum(self.done[chain].values())
        total = self.sweeps * self.parts + sum(self.added[chain].values())
        began, before = self.first.setdefault(chain, (now, done))
        stage = "tuning" if status.sweeps < status.tune else "drawing"
        text = f"{'done' if done == total else stage}, sweep {done:,} of {total:,}"
        text += f", {status.components:,} components" if status.components else ""
        if before < done < total:
            left = (now - began) * (total - done) / (done - before)
            text += f", {timedelta(seconds=round(left))} left"
        self.bars.update(self.tasks[chain], completed=done, total=total, text=text)
        if self.bars.disable and (done == total or now - self.logged[chain] > LOG_SECONDS):
            self.logged[chain] = now
            tell(f"chain {chain}: {text}")
