import gzip
import re

import pandas as pd
import pytest

from franchise._batch.estimate import Estimate
from franchise._clusters.profile import find_profile, read_profile
from franchise._core.costs import Costs, StageCosts
from franchise._formats import samples
from franchise._formats.samples import first_part
from franchise.pipeline.protocol import Plan


def estimate(fits=1, **changes):
    plan = Plan(chains=4, tune=100, draws=100, most_tune=400)
    stage = StageCosts(plan, 1, 64, 1, False, True, 10, 0.01, 1e6, 1e6, 1e6, 1e6)
    costs = Costs(0, [stage._replace(**changes)])
    return Estimate([(costs, fits)], read_profile(find_profile("slurm")))


def test_the_estimate_goes_to_standard_error_and_counts_each_fit(cli, job):
    ran = cli("submit", path := job(), "--cluster=local", "--workers=3", "--dry-run")
    assert ran.out.endswith("exit $status\n")
    assert ran.err.count("Timing") == 1  # seeds make no difference
    assert "for 2 fits" in ran.err
    assert re.search(r"--workers 3 \(as asked\): .* GB for each worker\n", ran.err)
    assert "--workers 0 (suggested)" in ran.err
    assert len(list(path.parent.iterdir())) == 3


def test_an_input_that_cannot_be_read_is_named_in_place_of_an_estimate(cli, job):
    (path := job()).with_name("train.csv").write_text("a,b\n1,2\n")
    ran = cli("submit", path, "--cluster=local", "--dry-run")
    assert re.search("No estimate for fits/rama-1.nc: .*no column named", ran.err)


def test_workers_are_suggested_only_while_they_can_be_used():
    one = estimate()
    cores = one.profile.worker.cores
    assert one.seconds(0) == pytest.approx(4 * 200 * 10.01 / one.profile.driver.cores, rel=0.01)
    assert one.seconds(0, longest=True) == pytest.approx(2.5 * one.seconds(0))
    assert 4 * 16 <= one.suggested() * cores <= 4 * 64
    assert estimate(shards=1).suggested() * cores == 4
    assert estimate(shards=1, fits=2).suggested() * cores == 8
    assert estimate(sweeping=0.01).suggested() == 0


def test_data_that_one_worker_cannot_hold_asks_for_more():
    large = estimate(sweeping=0.1, data=2e9, local=2e9)
    assert large.memory(large.suggested())[1] < large.memory(4)[1] / 4


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "folder"])
def test_a_large_input_is_cut_between_rows(tmp_path, monkeypatch, name):
    table = pd.DataFrame({"text": [f'{i**7}\n"and"\nmore' for i in range(30_000)]})
    (scratch := tmp_path / "scratch").mkdir()
    if name == "folder":
        (tmp_path / name).mkdir()
        for i in range(12):
            table[2500 * i : 2500 * (i + 1)].to_csv(tmp_path / name / f"{i}.csv", index=False)
    elif name.endswith(".parquet"):
        table.to_parquet(tmp_path / name)
    else:
        text = table.to_csv(index=False).encode()
        (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    assert first_part([tmp_path / name], scratch) == ([tmp_path / name], 1)
    monkeypatch.setattr(samples, "MOST_BYTES", 400_000)
    [start], share = first_part([tmp_path / name], scratch)
    files = sorted(start.rglob("*.csv")) if start.is_dir() else [start]
    found = pd.concat(map(pd.read_parquet if name.endswith(".parquet") else pd.read_csv, files))
    assert len(found) < len(table)
    assert list(found["text"]) == list(table["text"][: len(found)])
    assert share == pytest.approx(len(found) / len(table), rel=0.3)
