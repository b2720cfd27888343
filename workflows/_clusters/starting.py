"""Starting a cluster for as long as it is needed, or connecting to one."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
import platformdirs
import psutil
from dask.system import CPU_COUNT
from dask.utils import key_split
from distributed import Client, LocalCluster, Security

from franchise._clusters import kubernetes
from franchise._clusters.commands import call
from franchise._clusters.profile import DASHBOARD, LOOPBACK, WORKER_FLAGS, Profile
from franchise.pipeline.cluster import ClusterShare
from franchise.pipeline.errors import ClusterError, InputError, extra
from franchise.pipeline.files import writing
from franchise.pipeline.pools import log

CONNECT_SECONDS = 15
# Dask's profiler takes time from short rounds. Its records, and those of messages, grow for hours.
LEAN = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.diagnostics.computations.max-history": 1,
}
PROBES = {"slurm": ["sinfo"], "pbs": ["qstat", "-B"], "sge": ["qstat"]}  # whether it answers
# As `collect_seldom` does, without asking that the profile's Python have franchise.
WORKER = "import gc; gc.set_threshold(50_000); import distributed.cli.dask_worker as w; w.main()"
RESTART_SECONDS = 2  # at least, between starts of a local worker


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
    size = profile.workers or max(CPU_COUNT // profile.worker.cores, 1)
    quiet = {"dashboard_address": DASHBOARD, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=0, host=LOOPBACK, **quiet) as cluster:
        command = [profile.python, "-P", "-c", WORKER]
        command += [cluster.scheduler_address, "--host", LOOPBACK, "--no-nanny", *WORKER_FLAGS]
        command += ["--nthreads", str(profile.worker.cores), "--death-timeout", "60"]
        workers = _Processes(command, size)
        try:
            workers.replace_lost()
            with Client(cluster, set_as_default=False) as client:
                yield _own_cluster(client, size, workers.replace_lost)
        finally:
            workers.end()


def _own_cluster(client: Client, size: int, replace_lost: Callable[[], object]) -> ClusterShare:
    """Of a scheduler in this process, which would keep a note of every task for good."""
    scheduler = client.cluster.scheduler

    def tend() -> None:
        replace_lost()
        key_split.cache_clear()  # of 100,000 names
        for span in list(scheduler.extensions["spans"].spans.values()):
            if span.metadata:
                span.metadata["collections"].clear()

    return ClusterShare(client, size, replace_lost=tend)


class _Processes:
    def __init__(self, command: list[str], size: int) -> None:
        self.command, self.size = command, size
        self.living: list[subprocess.Popen] = []
        self.started, self.lock = -float("inf"), threading.Lock()

    def replace_lost(self) -> None:
        with self.lock:
            self.living = [process for process in self.living if process.poll() is None]
            awake = sum(psutil.Process(p.pid).status() != "stopped" for p in self.living)
            if awake < self.size and time.monotonic() > self.started + RESTART_SECONDS:
                self.started = time.monotonic()
                silent: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
                env = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
                for _ in range(self.size - awake):
                    self.living.append(
                        subprocess.Popen(self.command, env=env, start_new_session=True, **silent)
                    )

    def end(self) -> None:
        for process in self.living:
            process.kill()
        for process in self.living:
            process.wait()


@contextmanager
def _queued(profile: Profile) -> Iterator[ClusterShare]:
    with extra("cluster"):
        import cryptography  # noqa: F401
        import dask_jobqueue
    size = profile.workers or 1
    call(*PROBES[profile.scheduler])
    with (
        _private_folder(profile) as folder,
        getattr(dask_jobqueue, f"{profile.scheduler.upper()}Cluster")(
            **profile.worker._asdict(),
            **{"project" if profile.scheduler == "sge" else "account": profile.account},
            queue=profile.queue,
            interface=profile.interface,
            processes=1,
            job_name="franchise-worker",
            python=f"{shlex.quote(profile.python)} -P",
            job_extra_directives=profile.directives,
            job_script_prologue=profile.prologue,
            worker_extra_args=WORKER_FLAGS,
            scheduler_options={"dashboard_address": DASHBOARD},
            security=_new_keys(Path(folder)),
            shared_temp_directory=folder,
            log_directory=folder,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        cluster.worker_spec.update(cluster.new_worker_spec())
        try:
            cluster.sync(cluster.scale_down, [])  # submits it, and unlike `scale` reports a refusal
        except RuntimeError as error:
            cluster._created.clear()  # or closing fails, on a job that never started
            cause = " ".join(str(error).partition("stderr:")[2].split()) or error
            raise InputError(f"{profile.path}: a worker's job was refused: {cause}") from error
        cluster.scale(size)
        with Client(cluster, set_as_default=False) as client:
            yield _own_cluster(client, size, lambda: cluster.scale(size))


def _new_keys(folder: Path) -> Security:
    """dask-jobqueue's own key files would outlive the folder, and complain of that at exit."""
    made, cert, key = Security.temporary(), folder / "cert.pem", folder / "key.pem"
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
def _private_folder(profile: Profile) -> Iterator[str]:
    """For the workers' keys and logs. It is kept if they fail."""
    home = Path(profile.shared_folder or platformdirs.user_cache_path("franchise"))
    if not re.fullmatch(r"[\w./@+-]+", str(home := home.expanduser().absolute())):
        raise InputError(
            f"{home}: dask-jobqueue cannot quote this path; give the profile a plain shared_folder"
        )
    with writing(home):
        home.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="workers-", dir=home)
    failed = False
    try:
        yield folder
    except ClusterError:
        failed = True
        log.warning(f"The workers' logs are in {folder}.")
        raise
    finally:
        if not failed:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _on_kubernetes(profile: Profile) -> Iterator[ClusterShare]:
    with kubernetes.cluster(profile) as (address, security), connect(address, security) as share:
        yield share._replace(size=profile.workers or 1)
