"""Against Kubernetes' API server and controllers, and the Dask operator. Pods are processes."""

import json
import subprocess
import sys
import time

import pytest

import franchise
from tests.schedulers import ENDLESS, LONG, log_of, needs, output
from tests.trials import identical, snapshots, wait_until

pytestmark = needs("kubernetes")
KINDS = "jobs,daskjobs,daskclusters,daskworkergroups,deployments,replicasets,pods,services,secrets"


def objects(kinds=KINDS):
    time.sleep(0.5)
    return set(output("kubectl", "get", kinds, "-o", "name").split()) - {"service/kubernetes"}


@pytest.fixture
def profile(tmp_path):
    """Write a profile. No object may outlast the test, though nothing here deletes any."""

    def write(workers=1, image="franchise", python=sys.executable):
        (path := tmp_path / "pods.toml").write_text(
            f'scheduler = "kubernetes"\nworkers = {workers}\nimage = "{image}"\n'
            f'python = "{python}"\nclaim = "data"\nshared_folder = "{tmp_path}"\n'
        )
        return path

    yield write
    wait_until(lambda: not objects(), 90)


def test_a_job_waits_for_a_late_scheduler_and_equals_a_local_run(job, profile):
    franchise.submit(path := job(), cluster=profile(2, "slow"))
    assert franchise.status(path).state in ("pending", "running")
    assert franchise.run(job("fits/", "local/", name="local.toml")).state == "done"
    assert franchise.status(path, wait=True).state == "done", log_of(path)
    for name in ("rama-1.nc", "rama-2.nc"):
        assert identical(path.parent / "fits" / name, path.parent / "local" / name)


def test_a_cancel_saves(job, profile):
    fit = (path := job(*ENDLESS, "[1, 2]", "[1]")).parent / "fits/rama-1.nc"
    franchise.submit(path, cluster=profile())
    wait_until(lambda: "drawing" in log_of(path), 300)
    assert franchise.status(path).state == "running"
    before = set(snapshots(fit))
    assert franchise.cancel(path)
    assert set(snapshots(fit)) - before, log_of(path)
    assert franchise.status(path).state == "failed"


def test_an_evicted_driver_is_started_again(job, profile):
    path = job(LONG[0], LONG[1].replace("600", "1000000"))
    franchise.submit(path, cluster=profile(0))
    wait_until(lambda: snapshots(path.parent / "fits/rama-1.nc"))
    [name] = (pod.removeprefix("pod/") for pod in objects("pods"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    where = f"/api/v1/namespaces/default/pods/{name}/eviction"
    command = ["kubectl", "create", "--raw", where, "-f", "-"]
    subprocess.run(command, input=json.dumps(eviction), text=True, check=True)
    wait_until(lambda: "from a checkpoint" in log_of(path))
    assert franchise.cancel(path)


def test_a_job_that_fails_leaves_nothing(job, profile):
    (path := job()).with_name("train.csv").write_text("no,angles\n1,2\n")
    franchise.submit(path, cluster=profile())
    assert franchise.status(path, wait=True).state == "failed"


def test_a_run_from_outside_uses_pods_and_passes_the_check(cli, job, profile):
    assert cli("run", job(), "--cluster", profile()).status == 0
    wait_until(lambda: not objects())
    ran = cli("profile", profile(), "--check")
    assert (ran.status, [line[:2] for line in ran.out.splitlines()]) == (0, ["ok"] * 4)


def test_an_image_that_cannot_be_pulled_is_named(cli, job, profile):
    path, missing = job(), profile(image="missing:1")
    ran = cli("run", path, "--cluster", missing)
    assert (ran.status, "missing:1" in ran.err) == (1, True)
    assert cli("submit", path, "--cluster", missing, "--wait").status == 1
    assert "missing:1" in cli("status", path).out
    assert franchise.cancel(path)


def test_workers_that_never_connect_end_the_run_with_their_log(cli, job, profile, tmp_path):
    (python := tmp_path / "python").write_text(
        '#!/bin/sh\ncase "$*" in *dask_worker*) echo no libgomp here; exit 1;; esac\n'
        f'exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    ran = cli("run", job(), "--cluster", profile(python=python))
    assert (ran.status, "no libgomp here" in ran.err, "Traceback" in ran.err) == (1, True, False)
