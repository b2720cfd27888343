import json

import pandas as pd
import pytest

import franchise
from tests.trials import identical

STEPS = """
[[steps]]
command = "predict"
input = "test.csv"
output = "scored-{seed}.csv"

[[steps]]
command = "report"
result = "fits/rama-1.nc"
output = "first.html"
"""


def started(ran):
    return {line.split(":")[0] for line in ran.err.splitlines() if line.endswith(": started")}


@pytest.mark.slow
def test_a_grid_gives_the_fits_and_scores_of_single_commands_here_and_on_a_cluster(
    cli, job, client
):
    folder = (path := job()).parent
    assert cli("run", path).status == 0
    flags = "--tune", 2, "--draws", 4, "--capacity", 16, "--seed", 2
    cli("fit", "ramachandran", folder / "train.csv", "-o", "alone.nc", *flags)
    assert identical("alone.nc", folder / "fits/rama-2.nc")
    summary = pd.read_csv(folder / "job.summary.csv")
    assert list(summary["seed"]) == [1, 2]
    assert cli("score", "alone.nc", folder / "test.csv").out == f"{summary['score'][1]:.6f}\n"
    found = franchise.run(job("fits/", "together/", name="other.toml"), client=client)
    assert [step.score for step in found.steps] == pytest.approx(list(summary["score"]), abs=1e-12)
    assert identical("alone.nc", folder / "together/rama-2.nc")


@pytest.mark.slow
def test_a_rerun_does_only_the_steps_whose_files_or_settings_changed(cli, job):
    folder = (path := job(more=STEPS)).parent
    assert cli("status", path).status == 3
    assert len(started(cli("run", path))) == 5
    assert cli("status", path).status == 0
    assert not started(cli("run", path))
    (folder / "scored-2.csv").unlink()
    assert started(cli("run", path)) == {"scored-2.csv"}
    assert cli("status", job("[1, 2]", "[1, 2, 3]", more=STEPS)).status == 3
    plan = cli("run", path, "--dry-run").out
    assert [line.split()[-1] for line in plan.splitlines() if line.startswith("do")] == [
        "fits/rama-3.nc",
        "scored-3.csv",
        "job.summary.csv",
    ]
    assert len(started(cli("run", job("draws = 4", "draws = 6", more=STEPS)))) == 5
    assert "--overwrite" in cli("run", job("tune = 2", "tune = 3")).err
    assert cli("run", path, "--overwrite").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_failed_fit_stops_only_what_needs_it(cli, job, client, on_cluster):
    grid = "seed = [1, 2]", 'input = ["=bad.csv", "train.csv"]', "{seed}", "{input}"
    steps = '[[steps]]\ncommand = "predict"\ninput = "test.csv"\noutput = "{input}.tsv"'
    folder = (path := job('input = "train.csv"\n', "", *grid, more=steps)).parent
    (folder / "=bad.csv").write_text("a,b\n1,2\n")
    flags = ["--cluster", client.scheduler.address] * on_cluster
    assert cli("run", path, *flags).status == 1
    ran = cli("status", path, "--json")
    assert ran.status == 1
    steps = {step["output"]: step for step in json.loads(ran.out)["steps"]}
    assert "no column named" in steps["fits/rama-=bad.nc"]["error"]
    assert steps["=bad.tsv"]["error"] == "needs fits/rama-=bad.nc, which failed"
    assert steps["train.tsv"]["state"] == "done"
    assert (folder / "job.summary.csv").read_text().splitlines()[1].startswith("'=bad.csv,")
    (folder / "=bad.csv").write_bytes((folder / "test.csv").read_bytes())
    assert started(cli("run", path, *flags)) == {"fits/rama-=bad.nc", "=bad.tsv"}
    assert franchise.status(path).state == "done"


def test_other_jobs_take_their_files_relative_to_the_job_file(cli, job):
    path = job().with_name("topics.toml")
    path.with_name("words.txt").write_text("wave\nsand\n")
    path.with_name("fold1.csv").write_text("text\nwave wave sand\nsand gull\n")
    text = """job = "topics"
        input = ["fold{fold}.csv"]
        output = "t{fold}.zarr"
        options = {vocabulary = "words.txt", stop_words = "none", tune = 1, draws = 2, alpha = 1}
        grid.fold = [1]
        steps = [{command = "export", format = "csv", output = "tables"}]"""
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert cli("run", path).status == 0
    assert franchise.load(path.with_name("t1.zarr")).tree["summary"].sizes["word"] == 2
    assert cli("status", path).status == 0


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("output", "ouptut", "did you mean 'output'"),
        ("tune", "tuen", "did you mean 'tune'"),
        ("seed = [", "sed = [", "did you mean 'seed'"),
        ("[options]\n", "", "belongs under [options]"),
        ('"ramachandran"', '"rama chandran"', "did you mean 'ramachandran'"),
        ("tune = 2", 'tune = "2"', "'tune' is '2'"),
        ("tune = 2", "tune = true", "'tune' is True"),
        ("[1, 2]", "[1, -2]", "'seed' is -2"),
        ("[1, 2]", "1", "a list of values"),
        ("[1, 2]", "[1, 1]", "two fits write"),
        ("[1, 2]", "[" * 2000 + "]" * 2000, "nested too deeply"),
        ("[1, 2]", f"{list(range(200))}\nchains = {list(range(1, 200))}", "the most is 20,000"),
        ("-{seed}", "", "two fits write fits/rama.nc"),
        ("{seed}", "{sead}", "{sead}"),
        (".nc", ".csv", ".nc or .zarr"),
        ('"train.csv"', "3", "'input' is 3"),
        ('"train.csv"', '"fits/rama-1.nc"', "needed to make itself"),
        ("train.csv", "gone.csv", "gone.csv does not exist"),
        ("test.csv", "gone.csv", "gone.csv does not exist"),
        ("tune = 2", "seed = 2", "both [options] and [grid]"),
        ("tune = 2", "tune = ", "line 7"),
        ("[grid]", '[[steps]]\ncommand = "reprot"\n[grid]', "step 1: unknown command"),
        ("[grid]", '[[steps]]\ncommand = "export"\noutput = "x"\n[grid]', "needs the key 'format'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_the_file_is_named_before_anything_is_queued(cli, job, old, new, words):
    path = job(old, new)
    assert cli("run", path).refused("job.toml", words)
    assert cli("submit", path, "--cluster", "slurm").refused("job.toml", words)
    assert len(list(path.parent.iterdir())) == 3
