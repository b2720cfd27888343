"""Real processes, killed. `make bench JOBS=cluster` does this 30 times, in three jobs."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests import trials
from tests.trials import finish, identical, snapshots, start_fit, wait_until


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    finish(start_fit("ramachandran", path := tmp_path_factory.mktemp("undisturbed") / "fit.nc"))
    return path


@pytest.mark.parametrize(
    "victim",
    [trials.VICTIMS[0], *(pytest.param(v, marks=pytest.mark.slow) for v in trials.VICTIMS[1:])],
)
def test_a_killed_process_changes_nothing(undisturbed, tmp_path, victim):
    expected, output = undisturbed, tmp_path / "fit.nc"
    assert trials.kill_trial("ramachandran", output, victim, lambda: snapshots(output))
    assert identical(output, expected)


def test_sigterm_saves_closes_the_cluster_and_says_how_to_go_on(undisturbed, tmp_path):
    expected, output = undisturbed, tmp_path / "fit.nc"
    flags = "--cluster=local", "--workers=1", "--checkpoint-seconds=0.1"
    driver = start_fit("ramachandran", output, *flags)
    wait_until(lambda: snapshots(output))
    family = [process := psutil.Process(driver.pid), *process.children()]
    listening = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
    driver.send_signal(signal.SIGTERM)
    log = driver.communicate(timeout=60)[1]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert driver.returncode == 128 + signal.SIGTERM
    assert "The same command goes on" in log
    assert "Traceback" not in log
    assert not any(process.is_running() for process in family)
    assert "from a checkpoint" in finish(start_fit("ramachandran", output))
    assert identical(output, expected)


@pytest.mark.slow
def test_two_runs_cannot_write_one_output(tmp_path):
    first = start_fit("ramachandran", output := tmp_path / "fit.nc", "--draws=1000000")
    try:
        wait_until((tmp_path / "fit.nc.checkpoint" / "fit.json").exists)
        second = start_fit("ramachandran", output, "--overwrite")
        assert "another run is at work" in second.communicate(timeout=60)[1]
        assert second.returncode == 2
    finally:
        first.kill()
        first.communicate()


@pytest.mark.slow
def test_python_needs_no_main_guard_for_a_local_cluster(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import franchise\n"
        f"print(repr(franchise.ramachandran.fit({str(trials.FITS['ramachandran'][0])!r},"
        " tune=1, draws=1, cluster='local', workers=1)))"
    )
    printed = subprocess.check_output([trials.FRANCHISE[0], script], text=True, timeout=120)
    assert printed.count("ramachandran fit") == 1


@pytest.mark.slow
def test_a_fit_outlasts_the_reader_of_its_messages_and_saves_on_hangup(undisturbed, tmp_path):
    driver = start_fit("ramachandran", output := tmp_path / "fit.nc", "--draws=1000000")
    driver.stderr.close()
    wait_until((tmp_path / "fit.nc.checkpoint" / "fit.json").exists)
    wait_until(lambda: psutil.Process(driver.pid).num_threads() > 3)
    time.sleep(1)
    driver.send_signal(signal.SIGHUP)
    assert driver.wait(60) == 128 + signal.SIGHUP
    assert snapshots(output)
    driver = start_fit("ramachandran", output := tmp_path / "other.nc")
    driver.stderr.close()
    assert driver.wait(120) == 0
    assert identical(output, undisturbed)


@pytest.mark.parametrize("module", ["typer", "pydantic_core", "numpy._core.multiarray", "numba"])
def test_ctrl_c_during_an_import_ends_quietly(module, tmp_path):
    code = (
        "import signal, sys\n"
        f"sys.addaudithook(lambda e, a: e == 'import' and a[0] == {module!r} and "
        "signal.raise_signal(signal.SIGINT))\n"
        "from franchise._cli import main; main()"
    )
    flags = [
        "fit",
        "ramachandran",
        *trials.FITS["ramachandran"],
        "--quiet",
        "-o",
        tmp_path / "a.nc",
    ]
    ran = subprocess.run([sys.executable, "-c", code, *flags], capture_output=True, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (130, False)


@pytest.mark.parametrize("cluster", [None, pytest.param("local", marks=pytest.mark.slow)])
def test_a_forked_child_can_fit_after_its_parent(cluster):
    data = str(trials.FITS["ramachandran"][0])
    code = (
        "import multiprocessing, franchise\n"
        "def fit():\n"
        f"    franchise.ramachandran.fit({data!r}, tune=1, draws=1, cluster={cluster!r})\n"
        "fit()\n"
        "child = multiprocessing.get_context('fork').Process(target=fit, daemon=True)\n"
        "child.start(), child.join(60), print(child.exitcode)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"
