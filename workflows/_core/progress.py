"""Progress on standard error: live bars in a terminal, and a line now and then in a log."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from typing import NamedTuple, TextIO, cast

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from franchise.pipeline.chain import Status
from franchise.pipeline.protocol import Plan, Stream
from franchise.pipeline.sampling import Watcher
from franchise.pipeline.stderr import Stderr, tell

LOG_SECONDS = 30
PACE_SECONDS = 300


class Headway(NamedTuple):
    """Of all the chains of a fit's present stage."""

    doing: str
    share: float  # of their sweeps, which falls if tuning is lengthened
    seconds_left: float | None


_listener: ContextVar[Callable[[Headway], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting(listener: Callable[[Headway], None]) -> Iterator[None]:
    """Within, this thread's fits tell of their headway, even if they are quiet."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def watching(doing: str, plan: Plan, parts: int, quiet: bool) -> Iterator[Watcher]:
    sweeps, listener = _Sweeps(plan, parts), _listener.get()
    with nullcontext(None) if quiet else _displaying(sweeps) as display:

        def watch(stream: Stream, status: Status) -> None:
            sweeps.note(stream, status)
            if display:
                display(stream, status)
            if listener:
                listener(Headway(doing, *sweeps.overall()))

        yield watch


class _Sweeps:
    """The sweeps that each chain has made and will make, over all parts."""

    def __init__(self, plan: Plan, parts: int) -> None:
        self.plan, self.last = plan, dict[Stream, Status]()
        self.done, self.total = [0] * plan.chains, [(plan.tune + plan.draws) * parts] * plan.chains
        self.timed = deque[tuple[float, int]]()  # recent times, and the sweeps made by each

    def note(self, stream: Stream, status: Status) -> None:
        before = self.last.get(stream)
        self.last[stream] = status
        self.done[stream.chain] += status.sweeps - (before.sweeps if before else 0)
        self.total[stream.chain] += status.tune - (before or self.plan).tune

    def overall(self) -> tuple[float, float | None]:
        """The share that is done, and the seconds left at the pace of the last few minutes."""
        now, done, total = time.monotonic(), sum(self.done), sum(self.total)
        if len(self.last) >= self.plan.chains:  # until then, a resumed chain's sweeps are unknown
            self.timed.append((now, done))
        while len(self.timed) > 2 * self.plan.chains and self.timed[1][0] < now - PACE_SECONDS:
            self.timed.popleft()
        began, before = self.timed[0] if self.timed else (now, done)
        known = done > before and now > began + 1
        return done / total, (now - began) * (total - done) / (done - before) if known else None


@contextmanager
def _displaying(sweeps: _Sweeps) -> Iterator[Watcher]:
    console = Console(file=cast(TextIO, Stderr()))
    columns = TextColumn("{task.description}"), BarColumn(24), TextColumn("{task.fields[text]}")
    bars = Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stderr=False
    )
    with event.install_listener("numba:compile", _CompileNotice()):
        bars.start()
        try:
            yield _Display(bars, sweeps)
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
    def __init__(self, bars: Progress, sweeps: _Sweeps) -> None:
        self.bars, self.sweeps = bars, sweeps
        self.tasks = [
            bars.add_task(f"chain {chain}", total=total, text="starting")
            for chain, total in enumerate(sweeps.total)
        ]
        self.first: dict[int, tuple[float, int]] = {}  # time and sweeps at a chain's first report
        self.logged = [time.monotonic() - LOG_SECONDS + 3] * len(self.tasks)

    def __call__(self, stream: Stream, status: Status) -> None:
        chain, now = stream.chain, time.monotonic()
        done, total = self.sweeps.done[chain], self.sweeps.total[chain]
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
