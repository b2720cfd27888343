"""What must hold on every batch scheduler, against the real ones."""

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
from tests.schedulers import ENDLESS, LONG, SCHEDULER, log_of, needs, queue
from tests.trials import identical, snapshots, wait_until

pytestmark = needs("slurm", "sge")


def ask(address, context, seconds):
    """Not through a `Client`: one that failed to start blocks whichever thread collects it."""

    async def identity():
        arguments = {"ssl_context": context}
        async with rpc(address, connection_args=arguments, timeout=seconds) as scheduler:
            return await scheduler.identity()

    return asyncio.run(identity())


def test_a_grid_that_is_cancelled_and_submitted_again_equals_local_runs(cli, job, profile):
    folder = (path := job(*LONG)).parent
    first = cli("submit", path, "--cluster", profile()).out.strip()
    assert first in queue()
    assert cli("submit", path, "--cluster", profile()).refused("job.toml")
    wait_until(lambda: snapshots(folder / "fits/rama-1.nc"))
    assert cli("status", path).status == 3
    assert cli("cancel", path).status == 0
    assert cli("status", path).status == 1
    wait_until(lambda: not queue(), 60)

    second = franchise.submit(path, cluster=profile())
    local = job(*LONG, "fits/", "local/", name="local.toml")
    saved = set(snapshots(folder / "fits/rama-1.nc"))
    wait_until(lambda: set(snapshots(folder / "fits/rama-1.nc")) - saved)
    newest = wait_until(lambda: queue(running=True)[2:])[-1]
    subprocess.run([{"slurm": "scancel", "sge": "qdel"}[SCHEDULER], newest], check=True)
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
    driver = 'driver = {walltime = "00:02:00", grace_seconds = 85}'
    number = franchise.submit(path, cluster=profile(0, driver))
    wait_until(lambda: "back into the queue" in log_of(path))
    assert franchise.status(path).state in ("pending", "running")
    assert queue() == [number]
    wait_until(lambda: "from a checkpoint" in log_of(path), 180)
    assert franchise.cancel(path)


def test_only_a_client_with_the_certificate_is_let_in(profile):
    with start(read_profile(profile(1))) as share:
        share.client.wait_for_workers(1, timeout=60)
        address = share.client.scheduler.address
        assert address.startswith("tls://")
        [worker] = share.client.run(os.getpid).values()
        family = psutil.Process(), psutil.Process(worker)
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


def test_a_cancel_saves_and_leaves_no_worker_behind(job, profile):
    fit = (path := job(*ENDLESS, "[1, 2]", "[1]")).parent / "fits/rama-1.nc"
    franchise.submit(path, cluster=profile())
    wait_until(lambda: len(queue(running=True)) == 3)
    wait_until(lambda: "drawing" in log_of(path), 300)
    before = set(snapshots(fit))
    assert franchise.cancel(path)
    assert set(snapshots(fit)) - before, log_of(path)
    assert "Traceback" not in log_of(path)
    wait_until(lambda: not queue(), 15)


def test_a_worker_that_dies_before_it_connects_is_replaced(cli, job, profile, tmp_path):
    once = f'prologue = ["mkdir {tmp_path}/tried && exit 1"]'
    assert cli("run", job(), "--cluster", profile(1, once)).status == 0
    assert (tmp_path / "tried").is_dir()


def test_workers_that_never_connect_end_the_run_with_their_log(cli, job, profile, tmp_path):
    always = f'prologue = ["echo >>{tmp_path}/tries", "echo no module named gcc", "exit 1"]'
    ran = cli("run", job(), "--cluster", profile(2, always))
    assert (ran.status, ran.err.count("Error: "), "Traceback" in ran.err) == (1, 1, False)
    assert "no module named gcc" in ran.err
    assert (tmp_path / "tries").read_text() == "\n" * 6


def test_a_check_passes_a_sound_profile_and_names_what_is_wrong_with_others(cli, profile):
    ran = cli("profile", profile(), "--check")
    assert (ran.status, [line[:2] for line in ran.out.splitlines()]) == (0, ["ok"] * 4)
    for line, subject in [
        ('queue = "nowhere"', "queue"),
        ('interface = "nowhere"', "network"),
        ('python = "/nowhere/python"', "versions"),
    ]:
        ran = cli("profile", profile(more=line), "--check")
        assert (ran.status, ran.out.split()[:2]) == (1, ["FAILED", subject])
        assert "nowhere" in ran.out
