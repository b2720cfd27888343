"""What only Slurm does, against the real one."""

import subprocess

import pytest

import franchise
from tests.schedulers import ENDLESS, needs, output, queue
from tests.trials import FRANCHISE, wait_until

pytestmark = needs("slurm")


@pytest.fixture
def one_job_each():
    limit = "sacctmgr", "-i", "modify", "user", "root", "set"
    output(*limit, "MaxSubmitJobs=1")
    yield
    output(*limit, "MaxSubmitJobs=-1")


@pytest.mark.parametrize("walltime", ["90", "90:00", "1-2", "1-2:30", "2-00:00:00", "36:00:00"])
def test_a_walltime_means_what_it_does_to_slurm(job, profile, walltime):
    held = f'directives = ["--hold"]\ndriver.walltime = "{walltime}"'
    ours = franchise.submit(path := job(), cluster=profile(0, held))
    own = output("sbatch", "--parsable", "--hold", "-t", walltime, "--wrap", "true").strip()
    first, second = output("squeue", "-h", "-j", f"{ours},{own}", "-o", "%l").split()
    output("scancel", own)
    assert franchise.cancel(path)
    assert first == second


def test_a_job_of_a_named_cluster_is_followed_and_cancelled_there(job, profile):
    path, named = job(*ENDLESS), profile(1, 'directives = ["--clusters=test"]')
    number = franchise.submit(path, cluster=named)
    assert (path.with_name("job.toml.state") / "id").read_text() == f"{number};test"
    wait_until(lambda: len(queue(running=True)) == 2)
    assert franchise.status(path)[:2] == ("running", number)
    assert franchise.cancel(path)


def test_a_run_goes_on_with_the_workers_that_the_site_allows(job, profile, one_job_each):
    command = [*FRANCHISE, "run", job(), "--cluster", profile(3)]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert said.count("Only 1 of 3 workers") == said.count("MaxSubmitJobLimit") == 1


def test_a_submission_beyond_the_limit_is_one_message(cli, job, profile, one_job_each):
    other = output("sbatch", "--parsable", "--hold", "--wrap", "true").strip()
    ran = [cli(command, job(), "--cluster", profile()) for command in ("submit", "run")]
    output("scancel", other)
    assert all(each.refused("MaxSubmitJobLimit") for each in ran)


def test_jobs_that_are_too_long_for_their_partition_do_not_wait_for_ever(cli, job, profile):
    path, short = job(), profile(1, 'queue = "short"')
    held = "holds it back for Partition"  # Slurm says PartitionConfig, and then PartitionTimeLimit
    ran = cli("run", path, "--cluster", short)
    assert (ran.status, held in ran.err) == (1, True)
    ran = cli("submit", path, "--cluster", short, "--wait")
    assert (ran.status, held in cli("status", path).out) == (1, True)
    assert franchise.cancel(path)
