"""Profiles: which scheduler to use, and what to ask it for."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from franchise._formats.prose import suggest
from franchise._formats.settings import read_toml, validate
from franchise.pipeline.errors import InputError, located
from franchise.pipeline.files import replacing

SHIPPED = Path(__file__).parents[1] / "_profiles"
ATTEMPTS = 3  # to start one worker
LOOPBACK = "127.0.0.1"
DASHBOARD = f"{LOOPBACK}:0"  # TLS does not cover dashboards
# Dask would spill or pause a full worker, which cannot help: every state is used every round.
WORKER_FLAGS = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", DASHBOARD]

Scheduler = Literal["local", "slurm", "pbs", "sge", "kubernetes"]
# These go into schedulers' directives, which have no way to quote.
Word = Annotated[str | None, Field(None, pattern=r"^[\w.,:@/+-]+$")]
Lines = Annotated[list[str], Field([])]


class _Resources(TypedDict, total=False):
    cores: Annotated[int, Field(1, ge=1, le=4_096)]
    memory: Annotated[str, Field("2GB", pattern=r"^[0-9]+(\.[0-9]+)? ?[kKMGT]i?B$")]
    walltime: Annotated[str, Field("04:00:00")]


class _Driver(_Resources, total=False):
    grace_seconds: Annotated[int, Field(120, ge=2)]
    requeues: Annotated[int, Field(50, ge=0)]


class _Keys(_Resources, total=False):
    scheduler: Annotated[Scheduler, Field(None)]
    workers: Annotated[int | None, Field(None, ge=0, le=10_000)]
    queue: Word
    account: Word
    interface: Word
    parallel_environment: Word
    directives: Lines
    prologue: Lines
    python: Annotated[str | None, Field(None)]
    shared_folder: Annotated[str | None, Field(None)]
    image: Word
    namespace: Word
    claim: Word
    driver: Annotated[dict[str, Any], Field({})]


class Resources(NamedTuple):
    cores: int
    memory: str
    walltime: str

    @property
    def seconds(self) -> int:
        """Of a time in any of Slurm's forms, which begin with minutes or with days and hours."""
        days, _, rest = self.walltime.rpartition("-")
        parts = [int(part) for part in rest.split(":")]
        hours, minutes, seconds, *_ = [*([] if days or len(parts) == 3 else [0]), *parts, 0, 0]
        return 86_400 * int(days or 0) + 3600 * hours + 60 * minutes + seconds

    @property
    def clock(self) -> str:
        """As HH:MM:SS, which every scheduler reads alike."""
        minutes, seconds = divmod(self.seconds, 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"

    @property
    def mebibytes(self) -> int:
        from dask.utils import parse_bytes

        return -(-parse_bytes(self.memory) // 2**20)


class Profile(NamedTuple):
    path: Path
    worker: Resources
    driver: Resources
    scheduler: Scheduler
    workers: int | None
    queue: str | None
    account: str | None
    interface: str | None
    parallel_environment: str | None
    directives: list[str]
    prologue: list[str]
    python: str
    shared_folder: str | None
    image: str | None
    namespace: str | None
    claim: str | None
    grace_seconds: int
    requeues: int


def find_profile(cluster: str, folder: Path = Path()) -> Path | None:
    """The file that a name or a path stands for, or None if it is a scheduler's address."""
    names = [path.stem for path in sorted(SHIPPED.glob("*.toml"))]
    if cluster.lower() in names:
        return SHIPPED / f"{cluster.lower()}.toml"
    if (folder / cluster).is_file() or cluster.endswith(".toml"):
        return folder / cluster
    if ":" not in cluster:
        raise InputError(
            f"cluster '{cluster}' is no profile, file or address{suggest(cluster, names)}"
        )
    return None


def read_profile(path: Path, workers: int | None = None) -> Profile:
    given = read_toml(path)
    with located(str(path)):
        keys = validate(_Keys, given, "key", strict=True)
        keys["workers"] = keys["workers"] if workers is None else workers
        driver = validate(_Driver, keys.pop("driver"), "key of [driver]", strict=True)
        on_pods = keys["scheduler"] == "kubernetes"
        keys["python"] = keys["python"] or ("python" if on_pods else sys.executable)
        one, own = (Resources(*map(table.pop, Resources._fields)) for table in (keys, driver))
        profile = Profile(path, one, own, **keys, **driver)
        if profile.workers is None and profile.scheduler != "local":
            raise InputError("needs the key 'workers'")
        if on_pods and not profile.image:
            raise InputError("needs the key 'image'")
        for size in (one, own):
            _check_walltime(size, profile.scheduler)
        if profile.grace_seconds >= profile.driver.seconds:
            raise InputError("the driver's grace_seconds must be less than its walltime")
    return profile


def _check_walltime(size: Resources, scheduler: Scheduler) -> None:
    """Slurm reads 90 as minutes and the others as seconds, so only Slurm's may be so short."""
    forms = "HH:MM:SS or DAYS-HH:MM:SS" + ", or minutes" * (scheduler == "slurm")
    plain = scheduler == "slurm" or size.walltime.count(":") == 2
    if not (plain and re.fullmatch(r"([0-9]+-)?[0-9]+(:[0-5]?[0-9]){0,2}", size.walltime)):
        raise InputError(f"walltime is {size.walltime!r}: it should be {forms}")
    if not size.seconds:
        raise InputError(f"walltime is {size.walltime!r}: it should be more than nothing")


def copy_profile(name: str, output: Path | None) -> Path:
    shipped = {path.stem.lower(): path for path in sorted(SHIPPED.iterdir()) if path.is_file()}
    if name.lower() not in shipped:
        raise InputError(f"no profile is named '{name}'{suggest(name, shipped)}")
    source = shipped[name.lower()]
    if (output := output or Path(source.name)).exists():
        raise InputError(f"{output}: exists already; choose another name with -o")
    with replacing(output) as draft:
        draft.write_bytes(source.read_bytes())
    return output
