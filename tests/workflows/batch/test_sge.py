"""What only Grid Engine does, against the real one."""

import sys

import pytest

import franchise
from franchise._clusters.profile import read_profile
from franchise._clusters.starting import start
from tests.schedulers import ENDLESS, log_of, needs, output, queue
from tests.trials import snapshots, wait_until

pytestmark = needs("sge")
NO_INPUT = 'directives = ["-i /nowhere/input"]'  # which puts a job in the state Eqw


def test_a_driver_in_the_error_state_has_failed_and_is_taken_out_of_the_queue(cli, job, profile):
    first = franchise.submit(path := job(), cluster=profile(0, NO_INPUT), wait=True)
    assert "Eqw" in output("qstat")
    ran = cli("status", path)
    assert (ran.status, "/nowhere/input" in ran.out) == (1, True)
    franchise.submit(path, cluster=profile(0, NO_INPUT), wait=True)
    assert first not in queue()
    assert franchise.cancel(path)


def test_workers_in_the_error_state_end_the_run_with_its_reason(cli, job, profile):
    ran = cli("run", job(), "--cluster", profile(1, NO_INPUT))
    assert (ran.status, "Eqw" in ran.err, "/nowhere/input" in ran.err) == (1, True, True)


@pytest.mark.parametrize(("asked", "slots"), [("cores = 2", 2), ('directives = ["-pe smp 3"]', 3)])
def test_a_worker_has_a_thread_for_each_slot(profile, asked, slots):
    with start(read_profile(profile(1, asked))) as share:
        share.client.wait_for_workers(1, timeout=60)
        assert list(share.client.nthreads().values()) == [slots]
        assert output("qstat").split()[-1] == str(slots)


def test_a_driver_keeps_to_its_one_slot(job, profile):
    cores = "from franchise._clusters.schedulers import *; print(usable_cores(), 'of them')"
    prologue = f"prologue = ['''{sys.executable} -P -c \"{cores}\"''', 'exit']"
    franchise.submit(path := job(), cluster=profile(0, prologue), wait=True)
    assert "1 of them" in log_of(path)


def test_the_warning_before_a_suspension_does_not_end_the_driver(job, profile):
    path = job("draws = 4", ENDLESS[1].replace("3600", "0.3"))
    number = franchise.submit(path, cluster=profile(0))
    wait_until(lambda: snapshots(path.parent / "fits/rama-1.nc"))
    output("qmod", "-sj", number)
    for _ in range(2):
        saved = set(snapshots(path.parent / "fits/rama-1.nc"))
        wait_until(lambda: set(snapshots(path.parent / "fits/rama-1.nc")) - saved, 30)  # noqa: B023
    output("qmod", "-usj", number)
    assert franchise.cancel(path)
