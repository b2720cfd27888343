"""Trying a profile with one small worker, before a long run depends on it."""

import importlib.metadata
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from franchise._clusters.profile import Profile, Resources
from franchise._clusters.starting import shared_folder, start
from franchise.pipeline import stopping
from franchise.pipeline.cluster import ClusterShare, build_identifier
from franchise.pipeline.errors import ClusterError, InputError
from franchise.pipeline.files import writing
from franchise.pipeline.pools import log

SMALL = Resources(cores=1, memory="1GB", walltime="00:10:00")
WAIT_SECONDS = 600  # for the worker to leave the queue
ANSWER_SECONDS = 120  # for it to load its libraries
LIBRARIES = ("dask", "distributed", "numba", "numpy", "scipy")
# What the failure of a worker that never connected says of its cause. The first match counts.
SYMPTOMS = {
    "shared folder": ("wrote no log", "can't open output file", "can't chdir", "cert.pem"),
    "versions": ("No module named", "python: No such file", "ImportError", "same Python"),
    "network": ("interface", "timed out", "Timed out", "Waiting to connect", "forward a port"),
}


class Finding(NamedTuple):
    subject: str
    right: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.right else 'FAILED':7}{self.subject:15}{self.detail}"


def check_profile(profile: Profile) -> Iterator[Finding]:
    """Findings on the queue, the network, the shared folder and the versions, as they come."""
    short = min(profile.worker, SMALL, key=lambda size: size.seconds).walltime
    began = time.monotonic()
    try:
        with start(profile._replace(workers=1, worker=SMALL._replace(walltime=short))) as share:
            worker = _wait_for_worker(share)
            yield Finding("queue", True, f"a worker started in {time.monotonic() - began:.0f} s")
            yield _network(share, worker)
            yield _folder(share, profile)
            yield _versions(share)
    except (ClusterError, InputError) as error:
        cause = str(error).replace(str(profile.path), profile.path.name)
        subjects = (name for name, signs in SYMPTOMS.items() if any(s in cause for s in signs))
        yield Finding(next(subjects, "queue"), False, cause)


def _wait_for_worker(share: ClusterShare) -> str:
    began, told = time.monotonic(), False
    while not (workers := share.client.nthreads()):
        share.replace_lost()
        if (waited := time.monotonic() - began) > WAIT_SECONDS:
            raise ClusterError(f"the worker was accepted, but had not started in {WAIT_SECONDS} s")
        if waited > 10 and not told:
            told = True
            log.warning(f"Waiting for the worker, for up to {WAIT_SECONDS} s.")
        stopping.check()
        time.sleep(0.2)
    return next(iter(workers))


def _network(share: ClusterShare, worker: str) -> Finding:
    """Scattering has the scheduler connect to the worker, as other workers will."""
    try:
        share.client.scatter([b"trial"], workers=[worker])
    except (OSError, KeyError):
        raise ClusterError(f"{worker} takes no connections; try another interface") from None
    return Finding("network", True, f"the scheduler and {worker} reach each other")


def _folder(share: ClusterShare, profile: Profile) -> Finding:
    def answer(path: str) -> str | None:
        try:
            with open(path, "r+") as file:  # noqa: PTH123
                file.write("seen")
        except OSError as error:
            return error.strerror
        return None

    if profile.scheduler == "kubernetes" and not (profile.claim and profile.shared_folder):
        return Finding("shared folder", True, "none is set: fit works without one, but not submit")
    with writing(home := shared_folder(profile)):
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=home, prefix="check-") as trial:
            problem = _on_worker(share, answer, trial.name)
            if problem or Path(trial.name).read_text() != "seen":
                why = problem or "the change did not show here"
                return Finding("shared folder", False, f"the worker cannot write to {home}: {why}")
    return Finding("shared folder", True, f"the worker reads and writes {home}")


def _versions(share: ClusterShare) -> Finding:
    identify, libraries = build_identifier(), LIBRARIES

    def versions() -> list[str]:
        found = [identify(), "Python " + ".".join(platform.python_version_tuple()[:2])]
        for name in libraries:
            try:
                found.append(f"{name} {importlib.metadata.version(name)}")
            except ImportError:
                found.append(f"no {name}")
        return found

    here, there = versions(), _on_worker(share, versions)
    pairs = [f"{b} there, but {a} here" for a, b in zip(here, there, strict=True) if a != b]
    return Finding("versions", not pairs, "; ".join(pairs) or f"both have {', '.join(here)}")


def _on_worker(share: ClusterShare, function: Callable[..., Any], *arguments: Any) -> Any:
    """Nested functions are sent whole, so they run on a worker that has no franchise."""
    try:
        return share.client.submit(function, *arguments).result(ANSWER_SECONDS)
    except Exception as error:
        raise ClusterError(
            f"the worker could not run a task ({error!r}); has it the same Python and Dask?"
        ) from error
