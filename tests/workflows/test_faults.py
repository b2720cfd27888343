"""Real processes, killed, frozen and starved. `make bench JOBS=cluster` kills 30 more."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from franchise.pipeline.checkpoints import Checkpoint
from tests import trials
from tests.trials import finish, identical, snapshots, start_fit, wait_until


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    finish(start_fit("ramachandran", path := tmp_path_factory.mktemp("undisturbed") / "fit.nc"))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("victim", trials.VICTIMS)
def test_a_killed_process_changes_nothing(undisturbed, tmp_path, victim):
    expected, output = undisturbed, tmp_path / "fit.nc"
    assert trials.kill_trial("ramachandran", output, victim, lambda: snapshots(output))
    assert identical(output, expected)


@pytest.mark.slow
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


@contextlib.contextmanager
def hung_up_fit(output, inherited):
    """An endless fit that has had a SIGHUP, for which it inherited that handler."""
    usual = signal.signal(signal.SIGHUP, inherited)
    driver = start_fit("ramachandran", output, "--draws=1000000")
    signal.signal(signal.SIGHUP, usual)
    try:
        driver.stderr.close()
        wait_until(Path(f"{output}.checkpoint", "fit.json").exists)
        wait_until(lambda: psutil.Process(driver.pid).num_threads() > 3)
        time.sleep(1)
        driver.send_signal(signal.SIGHUP)
        yield driver
    finally:
        driver.kill()
        driver.wait()


@pytest.mark.slow
def test_a_fit_saves_and_ends_on_hangup(tmp_path):
    with hung_up_fit(output := tmp_path / "fit.nc", signal.SIG_DFL) as driver:
        assert driver.wait(60) == 128 + signal.SIGHUP
    assert snapshots(output)


@pytest.mark.slow
def test_a_fit_under_nohup_outlasts_a_hangup(tmp_path):
    with (
        hung_up_fit(tmp_path / "fit.nc", signal.SIG_IGN) as driver,
        pytest.raises(subprocess.TimeoutExpired),
    ):
        driver.wait(10)


@pytest.mark.slow
def test_a_fit_outlasts_the_reader_of_its_messages(undisturbed, tmp_path):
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


@pytest.mark.slow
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


@contextlib.contextmanager
def running(*command, **how):
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, *map(str, command)], **silent, **how) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


def worker(address, *flags, before=""):
    code = f"{before}\nimport distributed.cli.dask_worker as w\nw.main()"
    where = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    return running("-c", code, address, "--nthreads=1", *where, *flags)


@pytest.fixture
def empty():
    """The address of a scheduler with no workers yet."""
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def apart(tmp_path):
    """A scheduler in a process of its own, and its address. It has one worker."""
    flags = "--host=127.0.0.1", "--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    file = tmp_path / "scheduler.json"
    with running(
        "-m", "distributed.cli.dask_scheduler", *flags, "--scheduler-file", file
    ) as process:
        wait_until(file.exists)
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            address = client.scheduler.address
        with worker(address, "--no-nanny"):
            yield process, address


def start_long_fit(output, *flags):
    """Return once it has a checkpoint."""
    driver = start_fit(
        "ramachandran", output, "--draws=1000000", "--checkpoint-seconds=0.1", *flags
    )
    wait_until(lambda: snapshots(output), 300)
    return driver


def ending(driver, seconds):
    """Its status and its standard error."""
    try:
        log = driver.communicate(timeout=seconds)[1]
    finally:
        driver.kill()
    assert "Traceback" not in log, log
    return driver.returncode, log


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "place"),
    [("ramachandran", trials.FIRST), ("ramachandran", trials.INNER), ("topics", trials.INNER)],
    ids=["first", "tree", "ring"],
)
def test_a_frozen_worker_is_named_within_a_minute_and_changes_nothing(tmp_path, job, place):
    finish(start_fit(job, expected := tmp_path / "expected.nc", *trials.SPREAD_FLAGS))
    with trials.local_workers(trials.SPREAD) as share:
        address, process = trials.processes_of(share)[place]
        driver = trials.start_spread(job, output := tmp_path / "fit.nc", share)
        process.suspend()
        began = time.monotonic()
        named = next(line for line in driver.stderr if "silent" in line)
        seconds = time.monotonic() - began
        log = finish(driver)
    assert not re.search("Redoing|Traceback", log), log
    print(f"named after {seconds:.1f} s")
    assert f"{address} has been silent" in named
    assert seconds < 60
    assert identical(output, expected)


@pytest.mark.slow
def test_the_only_local_worker_is_replaced_when_it_freezes(undisturbed, tmp_path):
    flags = "--cluster=local", "--workers=1", "--checkpoint-seconds=0.1"
    driver = start_fit("ramachandran", output := tmp_path / "fit.nc", *flags)
    wait_until(lambda: snapshots(output))
    [frozen] = psutil.Process(driver.pid).children()
    frozen.suspend()
    assert "has been silent" in finish(driver)
    assert not frozen.is_running()
    assert identical(output, undisturbed)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_wait_for_a_frozen_worker(undisturbed, tmp_path, number):
    flags = "--cluster=local", "--workers=1", "--checkpoint-seconds=0.1"
    driver = start_fit("ramachandran", output := tmp_path / "fit.nc", *flags)
    wait_until(lambda: snapshots(output))
    [frozen] = psutil.Process(driver.pid).children()
    frozen.suspend()
    time.sleep(1)
    driver.send_signal(number)
    assert ending(driver, 10)[0] == 128 + number
    assert not frozen.is_running()
    assert "from a checkpoint" in finish(start_fit("ramachandran", output))
    assert identical(output, undisturbed)


@pytest.mark.slow
def test_a_signal_ends_a_grid_whose_fits_wait_for_frozen_workers(tmp_path):
    (job := tmp_path / "job.toml").write_text(
        f'job = "ramachandran"\ninput = "{trials.FITS["ramachandran"][0]}"\n'
        'output = "{seed}.nc"\n'
        "options = {chains = 1, draws = 1000000, checkpoint_seconds = 0.1}\ngrid.seed = [1, 2]"
    )
    command = [*trials.FRANCHISE, "run", job, "--cluster=local", "--workers=2"]
    driver = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: snapshots(tmp_path / "1.nc") and snapshots(tmp_path / "2.nc"))
    for process in psutil.Process(driver.pid).children():
        process.suspend()
    time.sleep(1)
    driver.terminate()
    assert ending(driver, 10)[0] == 128 + signal.SIGTERM


@pytest.mark.slow
def test_a_signal_ends_the_wait_for_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.fspath(tmp_path / "kernels"))
    driver = start_fit("ramachandran", tmp_path / "fit.nc")
    assert any("Compiling" in line for line in driver.stderr)
    driver.terminate()
    assert ending(driver, 10)[0] == 128 + signal.SIGTERM


@pytest.mark.slow
def test_a_signal_ends_the_wait_for_a_frozen_scheduler(apart, tmp_path):
    scheduler, address = apart
    driver = start_long_fit(tmp_path / "fit.nc", f"--cluster={address}")
    scheduler.suspend()
    time.sleep(1)
    driver.terminate()
    assert ending(driver, 10)[0] == 128 + signal.SIGTERM


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_a_scheduler_that_is_gone_gives_one_message(apart, tmp_path, number):
    scheduler, address = apart
    driver = start_long_fit(tmp_path / "fit.nc", f"--cluster={address}", "--quiet")
    scheduler.send_signal(number)
    status, log = ending(driver, 70)
    assert (status, log.splitlines()) == (
        1,
        [
            f"Stopped. The same command goes on from {tmp_path}/fit.nc.checkpoint.",
            f"Error: the Dask scheduler at {address} has stopped answering",
        ],
    )


@pytest.mark.slow
@pytest.mark.parametrize("nanny", ["--nanny", "--no-nanny"])
def test_a_worker_short_of_memory_is_named_with_a_limit_that_does(
    empty, undisturbed, tmp_path, nanny
):
    output = tmp_path / "fit.nc"
    with worker(empty, "--memory-limit=200MB", nanny):
        status, log = ending(start_fit("ramachandran", output, f"--cluster={empty}"), 400)
    words = r"Error: .*worker at tcp://127.* limit is 200 MB; this fit needs .* about (\d+) MB"
    assert status == 1
    found = re.search(words, log)
    assert found, log
    with worker(empty, f"--memory-limit={found[1]}MB", nanny):
        finish(start_fit("ramachandran", output, f"--cluster={empty}"))
    assert identical(output, undisturbed)


@pytest.mark.slow
def test_a_worker_that_spills_its_states_is_named_too(empty, tmp_path):
    never_pause = "import dask; dask.config.set({'distributed.worker.memory.pause': False})"
    with worker(empty, "--memory-limit=400MB", "--no-nanny", before=never_pause):
        driver = start_fit("ramachandran", tmp_path / "fit.nc", f"--cluster={empty}")
        status, log = ending(driver, 400)
    assert status == 1
    assert re.search("Error: Dask moves states to disk on the worker at .* is 400 MB", log), log


@pytest.mark.slow
def test_a_paused_worker_is_left_out_while_another_has_room(empty, undisturbed, tmp_path):
    with (
        worker(empty, "--memory-limit=200MB", "--no-nanny"),
        worker(empty, "--no-nanny"),
        Client(empty, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        log = finish(start_fit("ramachandran", output := tmp_path / "fit.nc", f"--cluster={empty}"))
    assert "whose memory limit is 200 MB" in log
    assert identical(output, undisturbed)


@pytest.mark.slow
def test_a_worker_of_another_build_that_joins_is_left_out(empty, undisturbed, tmp_path):
    flags = f"--cluster={empty}", "--checkpoint-seconds=0.1"
    with worker(empty, "--no-nanny"), Client(empty, set_as_default=False) as client:
        driver = start_fit("ramachandran", output := tmp_path / "fit.nc", *flags)
        wait_until(lambda: snapshots(output))
        driver.send_signal(signal.SIGSTOP)  # so that the fit lasts until the other has joined
        with worker(empty, "--no-nanny", before="import franchise; franchise.__version__ = '9.9'"):
            client.wait_for_workers(2, timeout=120)
            driver.send_signal(signal.SIGCONT)
            log = finish(driver)
    [warning] = (line for line in log.splitlines() if "worker at" in line)
    assert re.match(r"Going on without a worker: the worker at tcp.* has franchise 9\.9", warning)
    assert identical(output, undisturbed)


@pytest.mark.slow
def test_haplotypes_resumes_within_its_copying_stage(tmp_path):
    finish(start_fit("haplotypes", expected := tmp_path / "expected.nc"))
    flags = "--workers=1", "--checkpoint-seconds=0.01"
    driver = start_fit("haplotypes", output := tmp_path / "fit.nc", *flags)
    stage = Checkpoint(Path(f"{output}.checkpoint") / "stage-copying")
    wait_until(stage.furthest, 600)
    driver.terminate()
    assert ending(driver, 10)[0] == 128 + signal.SIGTERM
    saved = stage.furthest()
    log = finish(start_fit("haplotypes", output))
    assert 0 < saved < stage.furthest()
    assert f"copying between samples, from a checkpoint at sweep {saved}." in log
    assert identical(output, expected)
