"""Against the real Slurm that `make test-slurm` starts."""

import asyncio
import os
import ssl
import subprocess

import psutil
import pytest
from distributed import rpc

import franchise
from franchise._clusters.profile import read_profile
from franchise._clusters.starting import start
from tests.trials import identical, snapshots, wait_until

pytestmark = pytest.mark.skipif("TEST_SLURM" not in os.environ, reason="run `make test-slurm`")


def queue(*flags):
    return subprocess.check_output(["squeue", "-h", "-o", "%i", *flags], text=True).split()


def ask(address, context, seconds):
    """Not through a `Client`: one that failed to start blocks whichever thread collects it."""

    async def identity():
        arguments = {"ssl_context": context}
        async with rpc(address, connection_args=arguments, timeout=seconds) as scheduler:
            return await scheduler.identity()

    return asyncio.run(identity())


@pytest.fixture
def profile(tmp_path):
    def write(workers=2, more=""):
        (path := tmp_path / "slurm.toml").write_text(
            f'scheduler = "slurm"\nworkers = {workers}\ninterface = "lo"\n'
            f'shared_folder = "{tmp_path}/shared"\n{more}'
        )
        return path

    yield write
    wait_until(lambda: not queue(), 60)
    assert not list(tmp_path.glob("shared/*"))


def test_a_grid_that_is_cancelled_and_submitted_again_equals_local_runs(cli, job, profile):
    long = "draws = 4", "draws = 1500\nchains = 1\ncheckpoint_seconds = 0.3"
    folder = (path := job(*long)).parent
    first = cli("submit", path, "--cluster", profile()).out.strip()
    assert first in queue()
    assert cli("submit", path, "--cluster", profile()).refused("job.toml")
    wait_until(lambda: snapshots(folder / "fits/rama-1.nc"))
    assert cli("status", path).status == 3
    assert cli("cancel", path).status == 0
    assert cli("status", path).status == 1
    wait_until(lambda: not queue(), 60)

    second = franchise.submit(path, cluster=profile())
    local = job(*long, "fits/", "local/", name="local.toml")
    saved = set(snapshots(folder / "fits/rama-1.nc"))
    wait_until(lambda: set(snapshots(folder / "fits/rama-1.nc")) - saved)
    subprocess.run(["scancel", queue("-n", "franchise-worker", "-t", "R")[0]], check=True)
    franchise.submit(
        later := job("fits/", "later/", name="later.toml"), cluster=profile(0), after=second
    )
    assert franchise.status(later).state == "pending"
    assert franchise.run(local).state == franchise.status(later, wait=True).state == "done"
    assert cli("status", path).status == 0
    for name in ("rama-1.nc", "rama-2.nc"):
        assert identical(folder / "fits" / name, folder / "local" / name)


def test_the_driver_saves_and_requeues_itself_before_its_time_limit(job, profile):
    path = job("draws = 4", "draws = 1000000")
    driver = 'driver = {walltime = "00:01:00", grace_seconds = 50}'
    number = franchise.submit(path, cluster=profile(0, driver))
    log = path.with_name("job.toml.state") / "log"
    wait_until(lambda: log.exists() and "back into the queue" in log.read_text())
    wait_until(lambda: franchise.status(path).state == "pending")
    assert queue() == [number]
    wait_until(lambda: "from a checkpoint" in log.read_text(), 180)
    assert franchise.cancel(path)


def test_only_a_client_with_the_certificate_is_let_in(profile):
    with start(read_profile(profile(1))) as share:
        share.client.wait_for_workers(1, timeout=60)
        address = share.client.scheduler.address
        assert address.startswith("tls://")
        [worker] = share.client.run(os.getpid).values()
        family = psutil.Process(), psutil.Process(worker), psutil.Process(worker).parent()
        listening = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        own = share.client.security.get_connection_args("client")["ssl_context"]
        assert ask(address, own, 60)["type"] == "Scheduler"
        trusting = ssl.create_default_context(cafile=share.client.security.tls_ca_file)
        trusting.check_hostname = False
        for where in (address, address.replace("tls", "tcp")):
            with pytest.raises(OSError):  # noqa: PT011
                ask(where, trusting, 2)


def test_a_queue_that_does_not_exist_is_named(cli, job, profile):
    path, wrong = job(), profile(more='queue = "nowhere"')
    assert cli("submit", path, "--cluster", wrong).refused("nowhere")
    assert cli("run", path, "--cluster", wrong).refused("nowhere")
