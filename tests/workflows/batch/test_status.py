import json
import subprocess
from pathlib import Path

import pytest

import franchise
from franchise._batch.state import State
from franchise._core import progress
from franchise.pipeline.chain import Status
from franchise.pipeline.protocol import Plan, Stream
from tests.trials import FRANCHISE, wait_until


def test_the_time_left_goes_by_this_run_alone_and_grows_with_tuning(monkeypatch):
    heard, plan = [], Plan(chains=2, tune=100, draws=100)
    with progress.reporting(heard.append), progress.watching("Fitting", plan, 1, True) as watch:
        for now, chain, sweeps, tune in [
            (0, 0, 50, 100),
            (0, 1, 50, 100),
            (10, 0, 70, 100),
            (20, 1, 70, 200),
        ]:
            monkeypatch.setattr(progress.time, "monotonic", lambda now=now: now)
            watch(Stream(0, 0, chain), Status(sweeps, tune, 1, 0))
    assert [one[1:] for one in heard[1:]] == [(0.25, None), (0.3, 140), (0.28, 180)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "cause"), [("terminate", "by a signal"), ("kill", "without giving")]
)
def test_status_follows_a_quiet_fit_and_says_why_it_ended(cli, job, end, cause):
    path = job("draws = 4", "draws = 1000000")
    with subprocess.Popen([*FRANCHISE, "run", path, "--quiet"]) as driver:
        try:
            wait_until(lambda: franchise.status(path).steps[0].seconds_left)
            first, second = json.loads(cli("status", path, "--json").out)["steps"]
            assert "Fitting 2,000 residues: 0%, about " in cli("status", path).out
        finally:
            getattr(driver, end)()
    assert 0 < first["progress"] < 1
    assert (second["state"], second["progress"]) == ("pending", None)
    assert cause in franchise.status(path).error
    assert "stopped at 0%" in cli("status", path).out


def test_a_failed_step_has_its_cause_and_its_log(cli, job, monkeypatch):
    monkeypatch.setattr(franchise.ramachandran.Fit, "score", lambda *_, **__: 1 / 0)
    path = job("[1, 2]", "[1]")
    assert cli("run", path).status == 1
    [step] = franchise.status(path).steps
    assert "ZeroDivisionError" in step.error
    assert "in <lambda>" in Path(step.log).read_text()
    assert step.log in cli("status", path).out


def test_a_cluster_that_fails_is_the_cause_of_the_whole_job(cli, job):
    assert cli("run", path := job(), "--cluster=nonsense://").refused("no Dask scheduler")
    assert "Cause: nonsense://: no Dask scheduler" in cli("status", path).out


def test_a_killed_job_is_explained_by_the_end_of_its_log(job):
    (state := State(path := job())).make()
    state.driver.write_text('{"ended": false}')
    state.log.write_bytes(b"early\n" + b"line \xff\n" * 9 + b"error: Detected 1 oom-kill event\n\n")
    cause = franchise.status(path).error
    assert cause.endswith("oom-kill event")
    assert "early" not in cause


@pytest.mark.slow
def test_score_runs_where_it_is_told_and_is_the_same_there(cli, job, client, monkeypatch):
    step = '[[steps]]\ncommand = "score"\ninput = "test.csv"\noutput = "score.txt"'
    folder, pools = (path := job("[1, 2]", "[1]", more=step)).parent, []
    kind = franchise.ramachandran.Fit
    score = kind._score
    monkeypatch.setattr(kind, "_score", lambda *given: pools.append(given[2]) or score(*given))
    fit, scored = franchise.run(path, client=client).steps
    command = "score", folder / fit.output, folder / "test.csv"
    printed = [
        cli(*command, flag).out for flag in ("--workers=3", f"--cluster={client.scheduler.address}")
    ]
    assert {*printed, (folder / "score.txt").read_text()} == {f"{fit.score:.6f}\n"}
    assert scored.score == fit.score
    assert [(pool.pinned, pool.size) for pool in pools] == [
        (True, 2),
        (True, 2),
        (False, 3),
        (True, 2),
    ]
