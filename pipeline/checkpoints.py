"""The folder from which a fit resumes.

    fit.json                    what the fit was made from
    PART-CHAIN/SWEEPS/chain     the shared state and the record
    PART-CHAIN/SWEEPS/FIRST-END the states of a run of shards

A *snapshot* is one SWEEPS folder. It is written under another name, and renamed once whole. Each
chain keeps its last two.
"""

import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from franchise.pipeline.chain import Stream
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.files import replacing, synced, writing
from franchise.pipeline.packing import DamagedError, pack, read_packed, retrieve, store, unpack
from franchise.pipeline.pools import Handle, Pool

LEAST_SECONDS = 10.0  # between snapshots, by default
WORK_PER_SAVE = 40  # and at least so many times what the last ones took

_CHAINS = "[0-9]*-[0-9]*"

States = Mapping[range | None, tuple[int, Handle]]  # as `Run.states` gives them


class Snapshot(NamedTuple):
    sweeps: int
    folder: Path

    def load_chain(self, pool: Pool, worker: int) -> Handle:
        return self._load(pool, worker, self.folder / _file(None))

    def load_shards(self, pool: Pool, worker: int, shards: range) -> list[Handle]:
        """The files that hold these shards' states, however the shards were divided then."""
        found, missing = [], set(shards)
        for path in self.folder.glob("*-*"):
            if ends := re.fullmatch(r"(\d+)-(\d+)", path.name):
                held = missing.intersection(range(int(ends[1]), int(ends[2])))
                found += [path] * bool(held)
                missing -= held
        if missing:
            raise DamagedError(str(self.folder / f"{min(missing)}-…"))
        return [self._load(pool, worker, path) for path in found]

    def _load(self, pool: Pool, worker: int, path: Path) -> Handle:
        if pool.sees([Checkpoint(self.folder.parents[1]).label]):
            return pool.submit(worker, retrieve, path)
        return pool.submit(worker, unpack, pool.place(worker, read_packed(path)), str(path))


class Checkpoint:
    def __init__(self, folder: Path, seconds: float | None = None) -> None:
        self.folder, self._seconds = folder.absolute(), seconds
        self._saved, self._cost = time.monotonic(), 0.0

    @property
    def label(self) -> Path:
        return self.folder / "fit.json"

    def origin(self) -> dict[str, Any] | None:
        """What `mark` was last given, if anything."""
        if not self.label.exists():
            return None
        try:
            return json.loads(self.label.read_bytes())
        except (OSError, ValueError):
            warn(f"{self.label}: damaged, so the fit starts again")
            return None

    def mark(self, origin: Mapping[str, Any]) -> None:
        with replacing(self.label) as draft:
            draft.write_text(json.dumps(origin, indent=1))
        self._saved = time.monotonic()

    def clear(self, drafts_only: bool = False) -> None:
        with writing(self.folder):
            for stale in self.folder.glob(_CHAINS + "/draft-*" * drafts_only):
                shutil.rmtree(stale)

    def furthest(self) -> int:
        """The most sweeps that any chain has saved."""
        return max((found.sweeps for found in self._snapshots(_CHAINS)), default=0)

    def newest(self, stream: Stream) -> Snapshot | None:
        return max(self._snapshots(_name(stream)), default=None)

    def discard(self, error: DamagedError) -> None:
        """Give up the snapshot that cannot be read, so that the one before it is the newest."""
        folder = Path(error.args[0]).parent
        if folder.parent.parent != self.folder:
            raise InputError(f"{error.args[0]}: was changed during the fit; run it again")
        warn(f"{error.args[0]}: damaged, so its chain goes back to an earlier state")
        with writing(folder):
            shutil.rmtree(folder)

    @property
    def interval(self) -> float:
        return self._seconds or max(LEAST_SECONDS, WORK_PER_SAVE * self._cost)

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self.interval

    def save(self, pool: Pool, states: Mapping[tuple[Stream, int], States]) -> None:
        """Write a snapshot for each (stream, sweeps).

        Workers that cannot reach the folder send their bytes here.
        """
        began, direct = time.monotonic(), pool.sees([self.label])
        with self._drafts(list(states)) as drafts:
            files = {
                draft / _file(shards): held
                for draft, chain in zip(drafts, states.values(), strict=True)
                for shards, held in chain.items()
            }
            if direct:
                pool.gather([pool.submit(w, store, h, path) for path, (w, h) in files.items()])
            else:
                for path, (worker, handle) in files.items():
                    [packed] = pool.gather([pool.submit(worker, pack, handle)])
                    with synced(path) as file:
                        file.write(packed)
        self._saved = time.monotonic()
        self._cost = self._saved - began

    @contextmanager
    def _drafts(self, chains: list[tuple[Stream, int]]) -> Iterator[list[Path]]:
        """Their names are new each time, since a lost worker may still write into an old one."""
        drafts: list[Path] = []
        try:
            with writing(self.folder):
                for stream, _ in chains:
                    (home := self.folder / _name(stream)).mkdir(exist_ok=True)
                    drafts.append(Path(tempfile.mkdtemp(prefix="draft-", dir=home)))
                    drafts[-1].chmod(home.stat().st_mode)
            yield drafts
            with writing(self.folder):
                for draft, (stream, sweeps) in zip(drafts, chains, strict=True):
                    draft.rename(draft.with_name(str(sweeps)))
                    for old in sorted(self._snapshots(_name(stream)))[:-2]:
                        shutil.rmtree(old.folder)
        finally:
            for draft in drafts:
                shutil.rmtree(draft, ignore_errors=True)

    def _snapshots(self, chains: str) -> list[Snapshot]:
        folders = self.folder.glob(f"{chains}/*")
        return [Snapshot(int(folder.name), folder) for folder in folders if folder.name.isdecimal()]


def _name(stream: Stream) -> str:
    return f"{stream.part}-{stream.chain}"


def _file(shards: range | None) -> str:
    return "chain" if shards is None else f"{shards.start}-{shards.stop}"
