"""Tables of numbers, categories and counts."""

import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari

import franchise
from franchise._formats.mixed import open_table, read_mixed
from franchise.pipeline.errors import collected_warnings
from franchise.pipeline.staging import Readers
from tests.planted import latent_classes

QUICK = {"chains": 1, "tune": 5, "draws": 3, "quiet": True}


def kinds_of(table, **flags):
    """Each column's kind, and the warnings."""
    options = dict.fromkeys(["columns", "categorical", "counts"]) | flags
    with collected_warnings() as said:
        opened = open_table(table, options, None, Readers())
        kinds = read_mixed(opened, options, not options["columns"], lambda *given: given).kinds
    return {name: kinds.kind_of(name) for name in kinds.order}, "\n".join(said)


@pytest.fixture(scope="module")
def survey():
    rng, rows = np.random.default_rng(0), 300
    return pd.DataFrame(
        {
            "record": np.arange(rows) + 1000,
            "PatientId": rng.integers(10**6, size=rows),
            "name": [f"person {i}" for i in range(rows)],
            "height": rng.normal(170, 10, rows).round(),
            "age": rng.integers(0, 90, rows),
            "visits": rng.negative_binomial(1, 0.2, rows),
            "rating": rng.integers(1, 6, rows),
            "smokes": rng.random(rows) < 0.3,
            "insured": rng.integers(2, size=rows),
            "blood": rng.choice(["A", "B", "O", "None", "NA"], rows),
            "country": "Peru",
            "notes": None,
        }
    )


def test_each_column_gets_a_kind_or_a_reason(survey):
    kinds, said = kinds_of(survey)
    assert kinds == {
        **dict.fromkeys(["height", "age"], "number"),
        "visits": "count",
        **dict.fromkeys(["rating", "blood"], "category"),
        **dict.fromkeys(["smokes", "insured"], "yes or no"),
    }
    for name in ("record", "PatientId", "name"):
        assert "identifiers" in said.split(f"left out the column '{name}'")[1].splitlines()[0]
    assert "'country', which is constant" in said
    assert "'notes', which is empty" in said
    assert "'NA' in the column 'blood' is taken for an empty cell" in said


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda x: x, "count", ""),
        (lambda x: x.where(x.index != 7, -99), "number", "because it has -99"),
        (lambda x: 100 * x + x.index % 97 * (x > 0), "number", ""),  # readings, cut off at 0
        (lambda x: (12 - x).clip(0) + x.index % 4, "category", ""),  # its tail is toward 0
    ],
)
def test_counts_are_small_never_negative_and_tail_off(survey, change, kind, words):
    kinds, said = kinds_of(change(survey["visits"]).to_frame("visits"))
    assert kinds == {"visits": kind}
    assert words in said if words else not said


def test_categories_that_look_the_same_are_one_and_those_that_differ_in_case_are_named():
    towns = ["São Paulo", "Sa\u0303o\xa0Paulo", "Lima", ""] * 5
    kinds, said = kinds_of(pd.DataFrame({"town": towns, "answer": ["no", "yes", "Yes", ""] * 5}))
    assert kinds == {"town": "yes or no", "answer": "category"}
    assert "'Yes', 'yes' in the column 'answer' are different categories" in said


def test_flags_override_a_kind_and_few_values_are_no_gaussian_in_silence(survey):
    kinds = kinds_of(survey, counts="Age,rating", categorical="visits")[0]
    assert [kinds[n] for n in ("age", "rating", "visits", "height")] == [
        *["count", "count"],
        *["category", "number"],
    ]
    kinds, said = kinds_of(survey, columns="height,rating", categorical="blood")
    assert kinds == {"height": "number", "rating": "number", "blood": "category"}
    assert "few distinct values are fitted as Gaussian in 'rating';" in said


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--counts", "change"], ["line 4", "'change'", "-1 is negative"]),
        (["--counts", "x"], ["line 3", "'x'", "0.5 is not a whole number"]),
        (["--categorical", "name"], ["'name'", "identifiers"]),
        (["--columns", "x,name"], ["line 2", "'name'"]),
        (["--counts", "x", "--categorical", "X"], ["both --categorical and --counts"]),
        (["--counts", "x", "--group", "x"], ["both --counts"]),
        (["--counts", "absent"], ["no column named 'absent'"]),
    ],
)
def test_a_column_that_is_not_of_its_kind_is_named(cli, flags, words):
    table = pd.DataFrame({"x": np.arange(30) / 2, "change": [0, 1, -1] * 10})
    table.assign(name=[f"n{i}" for i in range(30)]).to_csv("t.csv", index=False)
    assert cli("fit", "mixture", "t.csv", *flags, "-o", "fit.nc").refused(*words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "options"), [(800, {"chains": 2, "tune": 30, "draws": 60}), (20_000, {"chains": 1})]
)
def test_classes_that_only_categories_and_counts_part_are_found(rows, options):
    table, truth, best = latent_classes(rows)
    found = franchise.mixture.fit(table, quiet=True, **options).tree["summary"]["row_cluster"]
    assert ari(truth, found) > ari(truth, best) - 0.04


@pytest.mark.slow
def test_workers_that_read_their_own_parts_give_the_same_result(client):
    table = latent_classes(300, groups=50)[0].astype({"c2": object})
    table.loc[290:, "c2"] = "only late"
    table["scale"] = np.where(table.index < 280, table.index % 2, 7)
    options = QUICK | {"group": "group", "shards": 3}
    whole = franchise.mixture.fit(table, **options)
    parts = franchise.mixture.fit(dd.from_pandas(table, 4), client=client, **options)
    assert all(parts.tree[name].identical(whole.tree[name]) for name in whole.tree.children)
    assert parts.predict(table, fill=True, client=client).equals(whole.predict(table, fill=True))


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "suffix"), [(["c2", "c3"], ".nc"), (["n8"], ".zarr")])
def test_a_table_without_numbers_is_stored_shown_and_extended(columns, suffix, tmp_path):
    table, path = latent_classes(100)[0][columns], tmp_path / f"fit{suffix}"
    fit = franchise.mixture.fit(table, output=path, **QUICK)
    assert franchise.load(path).predict(table).equals(fit.predict(table))
    assert str(franchise.load(path)) == str(fit)
    longer = franchise.mixture.fit(table, output=path, **QUICK | {"draws": 6})
    assert longer.score(table) == franchise.mixture.fit(table, **QUICK | {"draws": 6}).score(table)


@pytest.mark.slow
def test_a_stored_fit_that_named_no_columns_goes_on_with_its_numbers(cli):
    """The released command left the labels out, and fitted the zeros and ones as numbers."""
    shutil.copytree(Path(__file__).parents[2] / "frozen" / "1" / "unnamed", ".", dirs_exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / "frozen" / "input" / "table.csv", ".")
    before, command = franchise.load("fit.nc"), ["fit", "mixture", "table.csv", "--chains=1"]
    ran = cli(*command, "--tune=4", "--draws=9", "-o", "fit.nc")
    assert "from a checkpoint at sweep 8" in ran.err
    assert "infer_kinds = False" in ran.err
    assert str(franchise.load("fit.nc")._kinds) == str(before._kinds) == "time, x, y, wet, firm"
    assert "from a checkpoint" in cli(*command, "--tune=4", "--draws=12", "-o", "fit.nc").err
    assert "wet, firm as yes or no" in cli(*command, "--tune=4", "--draws=2", "-o", "new.nc").err
