"""Which of the workers that a scheduler lists cannot work: the frozen, and those short of memory.

A worker's heartbeat comes from its event loop, which goes on beside any round, however slow. So
silence marks a frozen worker, and the time that a task takes marks nothing.
"""

import math
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

SILENT_SECONDS = 40.0  # without a heartbeat
PAUSED_SECONDS = 10.0  # paused with no task under way, so that no memory is about to be freed
LOOK_SECONDS = 2.0  # between looks, for each hundred workers
LONGEST_STEP = 3  # looks' time. In a longer gap, this process may have been suspended too
LIBRARY_BYTES = 400e6  # of a process that has loaded the libraries and compiled a sampler
SPILL_SHARE = 0.6  # of its limit, above which Dask may move a worker's values to disk
SAFE_SHARE = 0.5


@dataclass
class _Worker:
    patience: float
    heartbeat: float = 0.0  # by the scheduler's clock, which need not agree with ours
    silent: float = 0.0
    paused: float = 0.0
    limit: float = 0.0  # bytes, or 0 for none
    held: float = 0.0

    def note(self, identity: Mapping[str, Any], seconds: float) -> None:
        metrics = identity["metrics"]
        if identity["last_seen"] == self.heartbeat:
            self.silent += seconds
            return
        if self.silent > self.patience:  # so that a long call which holds the GIL ends some time
            self.patience *= 2
        idle = not metrics.get("task_counts", {}).get("executing")
        stuck = identity["status"] == "paused" and idle
        self.paused = self.paused + self.silent + seconds if stuck else 0.0
        self.heartbeat, self.silent = identity["last_seen"], 0.0
        self.limit = identity["memory_limit"] or 0
        self.held = metrics.get("memory", 0) + metrics.get("spilled_bytes", {}).get("memory", 0)


class Health:
    """What is known of one cluster's workers. All fits on that cluster share it."""

    def __init__(self) -> None:
        self._workers: dict[str, _Worker] = {}
        self._looked, self._lock = -math.inf, threading.Lock()

    @property
    def _interval(self) -> float:
        return LOOK_SECONDS * max(len(self._workers) / 100, 1)

    def due(self, listed: Iterable[str]) -> bool:
        new = not self._workers.keys() >= set(listed)
        return new or time.monotonic() - self._looked >= self._interval

    def note(self, identities: Mapping[str, Mapping[str, Any]]) -> None:
        """Take in the `workers` of the scheduler's `identity`."""
        with self._lock:
            now = time.monotonic()
            seconds, self._looked = min(now - self._looked, LONGEST_STEP * self._interval), now
            workers = {a: self._workers.get(a) or _Worker(SILENT_SECONDS) for a in identities}
            for address, worker in workers.items():
                worker.note(identities[address], seconds if address in self._workers else 0)
            self._workers = workers

    def frozen(self) -> dict[str, str]:
        """A clause on each. One that is heard from again is no longer among them."""
        return {
            address: f"the worker at {address} has been silent for {worker.patience:g} s, "
            "so it is left behind"
            for address, worker in self._workers.items()
            if worker.silent > worker.patience
        }

    def late(self) -> set[str]:
        """Those that may prove frozen. Dask gives up on a connection to one sooner than that."""
        return {a for a, worker in self._workers.items() if worker.silent > SILENT_SECONDS / 4}

    def paused(self) -> dict[str, str]:
        return {
            address: f"Dask has paused the worker at {address}, "
            + shortage(worker.limit, worker.held)
            for address, worker in self._workers.items()
            if worker.paused > PAUSED_SECONDS
        }

    def spilling(self) -> dict[str, str]:
        return {
            address: f"Dask moves states to disk on the worker at {address}, "
            + shortage(worker.limit, worker.held)
            for address, worker in self._workers.items()
            if worker.held > SPILL_SHARE * worker.limit > 0
        }

    def limits(self) -> dict[str, float]:
        return {address: worker.limit for address, worker in self._workers.items() if worker.limit}


def shortage(limit: float, held: float = 0.0) -> str:
    """The fit may not yet have taken all that it would, so it may need more."""
    need = math.ceil(max(held, limit, LIBRARY_BYTES) / SAFE_SHARE / 1e8) * 100
    return (
        f"whose memory limit is {limit / 1e6:,.0f} MB; this fit needs a limit of about "
        f"{need:,} MB or more, or none (--memory-limit 0)"
    )
