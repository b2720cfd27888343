"""The folder from which a fit resumes.

    fit.json                    what the fit was made from
    PART-CHAIN/SWEEPS/chain     the shared state and the record
    PART-CHAIN/SWEEPS/tune.N    an empty file that says where the chain's tuning ends
    PART-CHAIN/SWEEPS/FIRST-END the states of a run of shards
    stage-NAME/                 the same again, for chains that run before the fit's own
    unreadable/                 what could not be read, which is never deleted

A *snapshot* is one SWEEPS folder. It is written under another name, and renamed once whole. Each
chain keeps its last two.
"""

import itertools
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.files import replacing, synced, writing
from franchise.pipeline.packing import (
    DamagedError,
    Migrate,
    pack,
    read_packed,
    store,
    unpack,
)
from franchise.pipeline.pools import Handle, Pool
from franchise.pipeline.protocol import Sampler, Stream

LEAST_SECONDS = 10.0  # between snapshots, by default
WORK_PER_SAVE = 40  # and at least so many times what the last ones took

States = Mapping[range | None, tuple[int, Handle]]  # as `Run.states` gives them


class Snapshot(NamedTuple):
    sweeps: int
    folder: Path
    migrate: Migrate | None

    @property
    def tune(self) -> int | None:
        """None in format 1, whose chains all tuned as planned."""
        ends = (path.suffix[1:] for path in self.folder.glob("tune.*"))
        return next((int(end) for end in ends if end.isdecimal()), None)

    def load(self, pool: Pool, worker: int, model: Sampler, shards: range | None) -> list[Handle]:
        """The files that hold these shards' states, or for None the chain's."""
        paths = [self.folder / _file(None)] if shards is None else self._files(shards)
        direct = not pool.unseen([Checkpoint(self.folder.parents[1]).label])
        sent = (None if direct else pool.place(worker, read_packed(path)) for path in paths)
        return [
            pool.submit(worker, _load, model, path, packed, self.migrate)
            for path, packed in zip(paths, sent, strict=True)
        ]

    def _files(self, shards: range) -> list[Path]:
        """However the shards were divided then."""
        found, missing = [], set(shards)
        for path, ends in _numbered(self.folder):
            if held := missing.intersection(range(*ends)):
                found.append(path)
                missing -= held
        if missing:
            raise DamagedError(str(self.folder / f"{min(missing)}-…"))
        return found


class Checkpoint:
    def __init__(
        self, folder: Path, seconds: float | None = None, migrate: Migrate | None = None
    ) -> None:
        self.folder, self._seconds, self._migrate = folder.absolute(), seconds, migrate
        self._saved, self._cost = time.monotonic(), 0.0

    @property
    def label(self) -> Path:
        return self.folder / "fit.json"

    def origin(self) -> Any:
        """What `mark` was last given, or None if that cannot be read."""
        try:
            return json.loads(self.label.read_bytes())
        except (OSError, ValueError, RecursionError):
            return None

    def mark(self, origin: Mapping[str, Any]) -> None:
        with replacing(self.label) as draft:
            draft.write_text(json.dumps(origin, indent=1))
        self._saved = time.monotonic()

    def chains(self) -> list[Path]:
        return [path for path, _ in _numbered(self.folder)]

    def stage(self, name: str) -> "Checkpoint":
        inner = Checkpoint(self.folder / f"stage-{name}", self._seconds, self._migrate)
        with writing(self.folder):
            inner.folder.mkdir(exist_ok=True)
        inner.mark({"stage": name})
        return inner

    def stages(self) -> list[Path]:
        return sorted(self.folder.glob("stage-*"))

    def holds_work(self) -> bool:
        return any(Checkpoint(folder).furthest() for folder in [self.folder, *self.stages()])

    def clear(self, drafts_only: bool = False) -> None:
        with writing(self.folder):
            for stage in self.stages():
                Checkpoint(stage).clear(True) if drafts_only else shutil.rmtree(stage)
            for chain in self.chains():
                for stale in chain.glob("draft-*") if drafts_only else [chain]:
                    shutil.rmtree(stale)

    def set_aside(self, paths: Sequence[Path]) -> Path:
        """Move some of the folder's contents out of the way, and say where to."""
        with writing(self.folder):
            taken = {path.name for path in (self.folder / "unreadable").glob("*")}
            number = next(str(n) for n in itertools.count(1) if str(n) not in taken)
            for path in paths:
                moved = self.folder / "unreadable" / number / path.relative_to(self.folder)
                moved.parent.mkdir(parents=True, exist_ok=True)
                path.rename(moved)
        return self.folder / "unreadable" / number

    def furthest(self) -> int:
        """The most sweeps that any chain has saved."""
        return max((s.sweeps for chain in self.chains() for s in self._snapshots(chain)), default=0)

    def most_draws(self, planned_tune: int) -> int:
        snapshots = (found for chain in self.chains() for found in self._snapshots(chain))
        return max((s.sweeps - (s.tune or planned_tune) for s in snapshots), default=0)

    def newest(self, stream: Stream) -> Snapshot | None:
        return max(self._snapshots(self.folder / _name(stream)), default=None)

    def step_back(self, error: DamagedError) -> None:
        """Set aside the snapshot that cannot be read, so that the one before it is the newest."""
        folder = Path(error.args[0]).parent
        if folder.parent.parent != self.folder:
            raise InputError(f"{error.args[0]}: was changed during the fit; run it again")
        warn(
            f"{error.args[0]}: damaged, so its chain goes back to an earlier state; the snapshot "
            f"is kept in {self.set_aside([folder])}"
        )

    @property
    def interval(self) -> float:
        return self._seconds or max(LEAST_SECONDS, WORK_PER_SAVE * self._cost)

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self.interval

    def save(self, pool: Pool, states: Mapping[tuple[Stream, int, int], States]) -> None:
        """Write a snapshot for each (stream, sweeps, end of tuning).

        Workers that cannot reach the folder send their bytes here.
        """
        began, direct = time.monotonic(), not pool.unseen([self.label])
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
    def _drafts(self, chains: list[tuple[Stream, int, int]]) -> Iterator[list[Path]]:
        """Their names are new each time, since a lost worker may still write into an old one."""
        drafts: list[Path] = []
        try:
            with writing(self.folder):
                for stream, _, tune in chains:
                    (home := self.folder / _name(stream)).mkdir(exist_ok=True)
                    drafts.append(Path(tempfile.mkdtemp(prefix="draft-", dir=home)))
                    drafts[-1].chmod(home.stat().st_mode)
                    (drafts[-1] / f"tune.{tune}").touch()
            yield drafts
            with writing(self.folder):
                for draft, (_, sweeps, _) in zip(drafts, chains, strict=True):
                    draft.rename(draft.with_name(str(sweeps)))
                    for old in self._snapshots(draft.parent)[:-2]:
                        shutil.rmtree(old.folder)
        finally:
            for draft in drafts:
                shutil.rmtree(draft, ignore_errors=True)

    def _snapshots(self, chain: Path) -> list[Snapshot]:
        folders = (folder for folder in chain.glob("*") if folder.name.isdecimal())
        return sorted(Snapshot(int(folder.name), folder, self._migrate) for folder in folders)


def _load(_model: Sampler, path: Path, packed: bytes | None, migrate: Migrate | None) -> Any:
    """On a new worker, receiving the model and its parts has imported their states' classes."""
    return unpack(read_packed(path) if packed is None else packed, str(path), migrate)


def _numbered(folder: Path) -> list[tuple[Path, tuple[int, int]]]:
    """What is named by two numbers, as chains and runs of shards are."""
    names = ((path, re.fullmatch(r"(\d+)-(\d+)", path.name)) for path in folder.glob("*"))
    return [(path, (int(name[1]), int(name[2]))) for path, name in names if name]


def _name(stream: Stream) -> str:
    return f"{stream.part}-{stream.chain}"


def _file(shards: range | None) -> str:
    return "chain" if shards is None else f"{shards.start}-{shards.stop}"
