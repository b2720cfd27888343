import json
import os
import subprocess
import sys

import pytest

import franchise
from franchise._clusters.profile import read_profile
from franchise._clusters.schedulers import SCHEDULERS, Queued
from tests.trials import FRANCHISE, snapshots, wait_until


@pytest.fixture
def alone(tmp_path):
    (path := tmp_path / "alone.toml").write_text('scheduler = "local"\nworkers = 0')
    return path


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Put a program on the path that notes how it was called, and prints what it is told to."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, prints="", fails=""):
        note = folder / f"{name}.json"
        (folder / name).write_text(
            f"#!{sys.executable}\nimport json, sys\n"
            f"print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=open({str(note)!r}, 'a'))\n"
            f"print({prints!r})\nsys.exit({fails or 0!r})"
        )
        (folder / name).chmod(0o755)
        return lambda call=-1: json.loads(note.read_text().splitlines()[call])

    return install


@pytest.mark.slow
def test_a_local_job_is_cancelled_and_then_finished_before_the_one_after_it(cli, job, alone):
    path = job("draws = 4", "draws = 1000000\ncheckpoint_seconds = 0.1")
    assert cli("submit", path, "--cluster", alone).out.strip().isdecimal()
    try:
        wait_until(lambda: snapshots(path.parent / "fits/rama-1.nc"))
        assert cli("status", path).status == 3
        assert cli("submit", path, "--cluster", alone).refused("another run")
    finally:
        assert franchise.cancel(path)
    assert (cli("status", path).status, franchise.cancel(path)) == (1, False)
    first = franchise.submit(job(), cluster=alone, overwrite=True)
    later = job("fits/", "later/", name="later.toml")
    assert cli("submit", later, "--cluster", alone, "--after", first, "--wait").status == 0
    assert franchise.status(path).state == "done"
    made = [(path.parent / name).stat().st_mtime for name in ("fits/rama-2.nc", "later/rama-1.nc")]
    assert made == sorted(made)


@pytest.mark.slow
def test_cancel_stops_a_run_in_the_foreground(job):
    path = job("draws = 4", "draws = 1000000")
    with subprocess.Popen([*FRANCHISE, "run", path, "--quiet"]) as driver:
        try:
            wait_until((path.parent / "fits/rama-1.nc.checkpoint/fit.json").exists)
            assert franchise.cancel(path)
            assert driver.wait(60) == 143
        finally:
            driver.kill()


@pytest.mark.parametrize("name", ["local", "slurm", "pbs", "sge", "kubernetes"])
def test_each_profile_is_copied_out_and_its_comments_are_valid_settings(cli, job, tmp_path, name):
    assert cli("profile", name).status == 0
    assert cli("profile", name).refused("exists already")
    lines = (copy := tmp_path / f"{name}.toml").read_text().splitlines()
    copy.write_text("\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    assert read_profile(copy).scheduler == name
    plan, script = cli("submit", path := job(), "--cluster", copy, "--dry-run").out.split("\n\n")
    assert "fits/rama-2.nc" in plan
    assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
    assert len(list(path.parent.iterdir())) == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('walltime = "4h"', "walltime"),
        ('walltime = "0"', "walltime"),
        ('qeue = "a"', "did you mean 'queue'"),
        ('queue = "a\\nb"', "queue"),
        ("driver.grace_seconds = 99999", "less than its walltime"),
    ],
)
def test_a_fault_in_a_profile_is_named(cli, job, tmp_path, line, words):
    (tmp_path / "p.toml").write_text(f'scheduler = "slurm"\nworkers = 1\n{line}')
    assert cli("submit", job(), "--cluster", "p.toml").refused("p.toml", words)


@pytest.mark.parametrize(
    ("scheduler", "walltime", "clock"),
    [
        ("slurm", "90", "01:30:00"),
        ("slurm", "90:30", "01:30:30"),
        ("slurm", "1-2", "26:00:00"),
        ("slurm", "1-2:30", "26:30:00"),
        ("pbs", "2-00:00:05", "48:00:05"),
        ("sge", "100:00:00", "100:00:00"),
    ],
)
def test_a_walltime_is_read_in_each_form(tmp_path, scheduler, walltime, clock):
    keys = f'scheduler = "{scheduler}"\nworkers = 1\nwalltime = "{walltime}"'
    (tmp_path / "p.toml").write_text(keys)
    assert read_profile(tmp_path / "p.toml").worker.clock == clock


@pytest.mark.parametrize("command", ["fit", "run"])
def test_an_unknown_interface_is_one_message(cli, job, tmp_path, command):
    (tmp_path / "p.toml").write_text('scheduler = "slurm"\nworkers = 1\ninterface = "ib9"')
    fit = ["ramachandran", (path := job()).with_name("train.csv"), "-o", "fit.nc"]
    ran = cli(command, *(fit if command == "fit" else [path]), "--cluster", "p.toml")
    assert ran.refused("p.toml", "ib9", "'lo'")


def test_a_refused_worker_is_one_message(cli, job, tmp_path, pretend):
    keys = f'interface = "lo"\nshared_folder = "{tmp_path}/shared"'
    (tmp_path / "p.toml").write_text(f'scheduler = "pbs"\nworkers = 2\n{keys}')
    pretend("qsub", fails="qsub: Unknown queue")
    assert cli("run", job(), "--cluster", "p.toml").refused("p.toml", "Unknown queue")
    assert not list((tmp_path / "shared").iterdir())


def test_a_slurm_job_is_followed_on_the_cluster_that_took_it(cli, job, pretend):
    pretend("sbatch", "Your balance is 5 hours\n7;far")
    assert cli("submit", path := job(), "--cluster", "slurm").out == "7\n"
    asked = pretend("squeue", "CLUSTER: far\n7 RUNNING None")
    assert franchise.status(path)[:2] == ("running", "7")
    assert asked()[0][:2] == ["-M", "far"]


def pbs_listing(state, *more):
    return "\n    ".join(["Job Id: 7.server.example", f"job_state = {state}", *more])


@pytest.mark.parametrize(
    ("listing", "found"),
    [
        *((pbs_listing(state), Queued(running=False)) for state in "HMQSTUW"),
        *((pbs_listing(state), Queued(running=True)) for state in "ER"),
        (pbs_listing("F"), None),
        (
            pbs_listing("H", "comment = too many fai\n\tled attempts", "run_count = 21"),
            Queued(False, "PBS holds it: too many failed attempts"),
        ),
    ],
)
def test_each_state_in_the_manual_of_pbs_is_understood(pretend, listing, found):
    pretend("qstat", listing)
    assert SCHEDULERS["pbs"].look(["7.server"]).get("7.server") == found


@pytest.mark.parametrize(
    ("name", "after", "waiting", "running"),
    [
        ("pbs", ["-W", "depend=afterok:6"], pbs_listing("H"), pbs_listing("R")),
        ("sge", ["-terse", "-hold_jid", "6"], " 7 0.5 job me hqw 01/02", " 7 0.5 job me Rr 01/02"),
    ],
)
def test_pbs_and_grid_engine_are_asked_in_their_own_words(
    cli, job, pretend, name, after, waiting, running
):
    submitted, path = pretend("qsub", "7"), job()
    assert cli("submit", path, "--cluster", name, "--after", 6).out == "7\n"
    assert submitted()[0][: len(after)] == after
    for listing, state in [(waiting, "pending"), (running, "running"), ("", "failed")]:
        pretend("qstat", listing)
        assert franchise.status(path).state == state
    pretend("qsub", fails="no such queue")
    assert cli("submit", path, "--cluster", name).refused("qsub failed: no such queue")


@pytest.mark.slow
def test_near_its_time_limit_a_script_saves_and_asks_to_be_requeued(cli, job, tmp_path, pretend):
    driver = 'driver = {walltime = "00:00:21", grace_seconds = 20, requeues = 1}'
    (tmp_path / "p.toml").write_text(f'scheduler = "sge"\nworkers = 0\n{driver}')
    pretend("qsub", "7")
    cli("submit", path := job("draws = 4", "draws = 1000000"), "--cluster", "p.toml")
    script = path.with_name("job.toml.state") / "driver.sh"
    assert [subprocess.run(["bash", script]).returncode for _ in range(2)] == [99, 124]


def test_every_kubernetes_pod_requires_tls_and_goes_with_its_job(cli, job, tmp_path, pretend):
    keys = f'image = "f:1"\nclaim = "data"\nshared_folder = "{tmp_path}"'
    (tmp_path / "p.toml").write_text(f'scheduler = "kubernetes"\nworkers = 3\n{keys}')
    called, path = pretend("kubectl", "its-uid"), job()
    assert cli("submit", path, "--cluster", "kubernetes").refused("needs a claim")
    name = cli("submit", path, "--cluster", "p.toml").out.strip()
    driver, cluster, secret = (json.loads(called(number)[1]) for number in range(3))
    owners = [resource["metadata"]["ownerReferences"][0] for resource in (cluster, secret)]
    assert {(owner["kind"], owner["name"]) for owner in owners} == {("Job", name)}
    pods = [driver["spec"]["template"], *cluster["spec"].values()]
    assert {pod["spec"]["securityContext"]["runAsUser"] for pod in pods} == {os.getuid()}
    containers = [pod["spec"]["containers"][0] for pod in pods]
    required = {"name": "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "value": "True"}
    assert [required in container["env"] for container in containers] == [True] * 3
    assert "$$(touch harm)" in containers[0]["command"][1]
