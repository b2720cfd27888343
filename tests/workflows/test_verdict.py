"""What `show` approves, and that following each piece of advice removes its warning."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import franchise
from tests.models.ramachandran.planted import planted_angles


def write_clusters(number, rows=40):
    centers = 12 * np.column_stack(np.divmod(np.arange(number), 4)).repeat(rows, 0)
    pd.DataFrame(np.random.default_rng(0).normal(centers), columns=["x", "y"]).to_csv(
        "t.csv", index=False
    )


def shown(cli, *flags):
    assert cli("fit", "mixture", "t.csv", "-o", "fit.nc", "--quiet", *flags).status == 0
    return " ".join(cli("show", "fit.nc").out.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "warning", "cure"),
    [
        ("--chains 1 --draws 300", "not judged", "--chains"),
        ("--chains 2 --draws 2", "not judged", "--draws"),
        ("--chains 2 --draws 300 --capacity 3", "a limit, not a finding", "--capacity"),
        ("--chains 2 --draws 50", "have not settled", "--draws"),
        ("--chains 2 --draws 10 --tune 1", "Count: uncertain", "--tune"),
    ],
    ids=["one chain", "two draws", "capacity", "draws", "tune"],
)
def test_following_the_advice_removes_its_warning(cli, flags, warning, cure):
    write_clusters(5)
    before = shown(cli, *flags.split())
    assert warning in before
    advice = re.search(r"(?:again|command) with (--.*)\.$", before)[1].split()
    assert cure in advice
    after = shown(cli, *flags.split(), *advice)
    assert warning not in after
    assert "Count: reliable. The chains agree on about 5 clusters" in after


def test_chains_that_agree_only_because_they_start_alike_are_not_approved():
    fit = franchise.ramachandran.fit(planted_angles(3, 1_000), tune=2, draws=20, quiet=True)
    assert "Count: uncertain" in str(fit)


def test_chains_that_agree_on_a_collapsed_fit_are_not_approved(cli):
    write_clusters(5)
    assert "Predictions: reliable" in shown(cli, "--chains=2", "--draws=20")
    fit = franchise.load("fit.nc")
    fit.tree["sample_stats"].attrs["gain"] = 0.002
    verdict = str(fit).split("\n\n")[0]
    assert "has collapsed" in " ".join(verdict.split())
    assert not re.search(r"\breliable", verdict)


def test_a_result_that_was_never_compared_with_one_component_is_not_approved():
    fit = franchise.load(Path(__file__).parents[1] / "frozen/1/fits/topics/finished.nc")
    assert "Predictions: reliable" not in str(fit)


@pytest.mark.parametrize("name", ["pdb30", "pdb30-loops", "pdb30-linked"])
def test_a_ready_model_gets_no_advice(name):
    assert "--" not in str(franchise.load(name))
