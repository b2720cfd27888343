"""Starting a cluster for as long as it is needed, or connecting to one."""

import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
import platformdirs
from dask.utils import key_split
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.utils import get_ip_interface

from franchise._clusters import kubernetes
from franchise._clusters.profile import DASHBOARD, LOOPBACK, WORKER_FLAGS, Profile
from franchise._clusters.schedulers import usable_cores
from franchise._clusters.workers import Jobs, Launcher, NoWorkerError, Processes, Workers
from franchise.pipeline.cluster import ClusterShare
from franchise.pipeline.errors import ClusterError, InputError, extra, located
from franchise.pipeline.files import writing
from franchise.pipeline.pools import log

CONNECT_SECONDS = 15
CERTIFICATE, KEY = "cert.pem", "key.pem"
# Dask's profiler takes time from short rounds. Its records, and those of messages, grow for hours.
LEAN = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.diagnostics.computations.max-history": 1,
}
# As `collect_seldom` does, without asking that the profile's Python have franchise.
WORKER = "import gc; gc.set_threshold(50_000); import distributed.cli.dask_worker as w; w.main()"
CONNECTING = ["--death-timeout", "60"]  # a worker that finds no scheduler must not hold its node


def borrow(client: Client | ClusterShare) -> ClusterShare:
    if isinstance(client, ClusterShare):
        return client
    if not isinstance(client, Client) or client.status != "running":
        raise InputError("client should be a distributed.Client that is open")
    return ClusterShare(client, len(client.nthreads()))


@contextmanager
def connect(address: str, security: Security | None = None) -> Iterator[ClusterShare]:
    try:
        with dask.config.set(LEAN):
            client = Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False, security=security
            )
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answered there within {CONNECT_SECONDS} s ({error})"
        ) from error
    level = (logger := logging.getLogger("distributed.client")).level
    logger.setLevel(logging.CRITICAL)  # it would note a lost scheduler with a traceback
    try:
        yield borrow(client)
    finally:
        with suppress(TimeoutError):  # the scheduler is frozen
            client.close(timeout=1)
        if client.status == "closed":
            logger.setLevel(level)


@contextmanager
def start(profile: Profile) -> Iterator[ClusterShare]:
    begin = {"local": _local, "kubernetes": _on_kubernetes}.get(profile.scheduler, _queued)
    # It notes a closed connection with a traceback, at times after `silence_logs` has ended.
    logging.getLogger("distributed.batched").setLevel(logging.WARNING)
    with dask.config.set(LEAN), begin(profile) as share:
        yield share


@contextmanager
def _local(profile: Profile) -> Iterator[ClusterShare]:
    """Not `LocalCluster`'s own workers, which import the user's script again and die of Ctrl-C."""
    size = profile.workers or max(usable_cores() // profile.worker.cores, 1)
    with _private_folder(Path(tempfile.gettempdir())) as folder, _scheduler(host=LOOPBACK) as own:
        flags = ["--host", LOOPBACK, "--nthreads", str(profile.worker.cores)]
        launcher = Processes(_worker_command(profile, own, flags))
        with _with_workers(own, launcher, profile._replace(workers=size), folder) as share:
            yield share


@contextmanager
def _queued(profile: Profile) -> Iterator[ClusterShare]:
    with extra("cluster"):
        import cryptography  # noqa: F401
    _check_interface(profile)
    with _private_folder(shared_folder(profile)) as folder:
        security = _new_keys(folder)
        cert, key = str(folder / CERTIFICATE), str(folder / KEY)
        flags = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
        flags += ["--interface", profile.interface] if profile.interface else []
        with _scheduler(protocol="tls://", interface=profile.interface, security=security) as own:
            launcher = Jobs(profile, _worker_command(profile, own, flags))
            with _with_workers(own, launcher, profile, folder) as share:
                yield share


def shared_folder(profile: Profile) -> Path:
    home = Path(profile.shared_folder or platformdirs.user_cache_path("franchise"))
    if re.search(r"[\r\n]", f"{home}{Path.cwd()}{profile.python}"):  # a directive could follow
        raise InputError(f"{profile.path}: a job cannot be given a path with a line break")
    return home.expanduser().absolute()


def _check_interface(profile: Profile) -> None:
    try:
        if profile.interface:
            get_ip_interface(profile.interface)
    except ValueError as error:  # which lists those that there are
        raise InputError(f"{profile.path}: interface: {error}") from error


def _scheduler(**options: Any) -> SpecCluster:
    """In this process, with no workers yet."""
    spec = {"cls": Scheduler, "options": options | {"port": 0, "dashboard_address": DASHBOARD}}
    security = options.get("security")
    return SpecCluster(scheduler=spec, security=security, silence_logs=logging.CRITICAL)


def _worker_command(profile: Profile, cluster: SpecCluster, flags: list[str]) -> list[str]:
    command = [profile.python, "-P", "-c", WORKER, cluster.scheduler_address, "--no-nanny"]
    return [*command, *WORKER_FLAGS, *CONNECTING, *flags]


@contextmanager
def _with_workers(
    cluster: SpecCluster, launcher: Launcher, profile: Profile, folder: Path
) -> Iterator[ClusterShare]:
    workers = Workers(launcher, cluster.scheduler, profile.workers or 1, folder)

    def tend() -> None:
        workers.tend()
        _forget_tasks(cluster.scheduler)

    try:
        with located(f"{profile.path}: a worker was refused"):
            workers.begin()
        with Client(cluster, set_as_default=False) as client:
            yield ClusterShare(client, workers.size, replace_lost=tend)
    finally:
        workers.end()


def _forget_tasks(scheduler: Scheduler) -> None:
    """It would keep a note of every task for good."""
    key_split.cache_clear()  # of 100,000 names
    for span in list(scheduler.extensions["spans"].spans.values()):
        if span.metadata:
            span.metadata["collections"].clear()


def _new_keys(folder: Path) -> Security:
    """A self-signed certificate, which every member presents and alone trusts."""
    made, cert, key = Security.temporary(), folder / CERTIFICATE, folder / KEY
    with writing(folder):
        cert.write_text(made.tls_ca_file)
        key.write_text(made.tls_worker_key)
    files = {
        f"tls_{role}_{kind}": str(path)
        for role in ("client", "scheduler", "worker")
        for kind, path in (("cert", cert), ("key", key))
    }
    return Security(require_encryption=True, tls_ca_file=str(cert), **files)


@contextmanager
def _private_folder(home: Path) -> Iterator[Path]:
    """For the workers' keys and logs. The logs are kept if the cluster fails."""
    with writing(home):
        home.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="franchise-workers-", dir=home))
    failed = False
    try:
        yield folder
    except ClusterError as error:
        failed = True
        (folder / KEY).unlink(missing_ok=True)
        if not isinstance(error, NoWorkerError):  # which quotes one
            log.warning(f"The workers' logs are in {folder}.")
        raise
    finally:
        if not failed:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _on_kubernetes(profile: Profile) -> Iterator[ClusterShare]:
    with kubernetes.cluster(profile) as pods, connect(pods.address, pods.security) as share:
        yield share._replace(size=profile.workers or 1, replace_lost=pods.check_workers)
