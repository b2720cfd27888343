"""Input that workers read in parts, and output that they write, is that of one table."""

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from franchise._core import fitting
from franchise._formats import divided
from franchise._formats.corpus import corpus
from franchise._formats.tables import partitions
from franchise.hmm import _read
from franchise.pipeline import appending, pieces, stores
from franchise.pipeline.cluster import Cluster

SHORT = {"tune": 6, "draws": 6, "shards": 3, "capacity": 8, "quiet": True}
CASES = {
    "topics": ("topics", {"text_column": "text", "group": "site"}),
    "mixture": ("mixture", {"group": "site"}),
    "steps": ("hmm", {"sequence": "site", "columns": "x,y"}),
    "symbols": ("hmm", {"sequence": "site", "columns": "letter"}),
}
each_case = pytest.mark.parametrize(("job", "options"), CASES.values(), ids=CASES)


@pytest.fixture(scope="module")
def table():
    """Later rows bring words, letters and sites of their own, and two sites take turns."""
    rng, rows = np.random.default_rng(0), np.arange(240)
    kind, late = rows // 10 % 2, rows // 60
    words = 10 * kind[:, None] + rng.integers(8, size=(240, 12)) + late[:, None]
    return pd.DataFrame(
        {
            "site": np.where(rows < 120, np.array(["north", "east"])[rows % 2], late.astype(str)),
            "x": 5 * kind + rng.normal(size=240),
            "y": np.where(rows < 60, np.nan, rng.normal(size=240)),
            "letter": np.array(list("zyxwvu"))[kind + late],
            "text": [" ".join(f"word{w}" for w in own) for own in words],
        }
    )


@pytest.fixture
def folder(table, tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "LEAST_BYTES", 1)
    monkeypatch.setattr(partitions, "LEAST_ROWS", 60)
    (folder := tmp_path / "parts").mkdir()
    table[:60].to_parquet(folder / "part.2.parquet")
    table[60:].to_parquet(folder / "part.10.parquet", row_group_size=60)
    return folder


def same(found, expected):
    for group in expected.tree.children:
        xr.testing.assert_identical(
            found.tree[group].to_dataset(), expected.tree[group].to_dataset()
        )
        for name, variable in expected.tree[group].variables.items():
            assert (
                variable.dtype.kind not in "if" or found.tree[group][name].dtype == variable.dtype
            )
    return True


@pytest.mark.slow_except("topics")
@each_case
def test_workers_read_and_write_their_own_parts(
    job, options, table, folder, client, tmp_path, monkeypatch
):
    fit = getattr(franchise, job).fit
    whole = fit(table, **options, **SHORT)
    monkeypatch.setattr(fitting, "MOST_HELD", 0)
    monkeypatch.setattr(appending, "rows_in_piece", lambda _: 100)
    for module, name in [
        (corpus, "read_counts"),
        (divided, "read_groups"),
        (stores, "add_to_netcdf"),
    ]:
        monkeypatch.setattr(module, name, None)  # here, but not on the workers
    parted = fit(folder, output=tmp_path / "a.zarr", client=client, **options, **SHORT)
    assert same(parted, whole)
    assert len(list(tmp_path.glob("a.zarr/summary/*/c/2"))) >= 2


@pytest.mark.slow_except("mixture")
@each_case
def test_a_dask_frame_with_an_empty_partition_goes_to_netcdf_in_chunks(
    job, options, table, tmp_path, monkeypatch
):
    fit = getattr(franchise, job).fit
    whole = fit(table, output=tmp_path / "whole.nc", **options, **SHORT)
    monkeypatch.setattr(fitting, "MOST_HELD", 0)
    monkeypatch.setattr(appending, "rows_in_piece", lambda _: 100)
    frame = dd.concat([dd.from_pandas(one, 2) for one in (table[:100], table[:0], table[100:])])
    assert same(fit(frame, output=tmp_path / "a.nc", **options, **SHORT), whole)


@pytest.mark.slow_except("steps")
@each_case
def test_small_pieces_change_no_row_and_no_total(job, options, table, monkeypatch):
    fit = getattr(franchise, job).fit
    whole = fit(table, **options, **SHORT).tree["summary"].to_dataset()
    monkeypatch.setattr(pieces, "CELLS", 200)
    monkeypatch.setattr(_read, "STRETCH", 50)
    xr.testing.assert_allclose(fit(table, **options, **SHORT).tree["summary"].to_dataset(), whole)


@pytest.mark.slow
def test_dask_arrays_and_bags_are_taken_on_a_cluster_and_by_any_job(table, client):
    values, texts = table[["x", "y"]].to_numpy(), table["text"].tolist()
    for job, whole, lazy in [
        (franchise.mixture, values, da.from_array(values, (70, 1))),
        (franchise.features, values, da.from_array(values, 70)),
        (franchise.topics, texts, db.from_sequence(texts, 70).map(str)),
    ]:
        expected = job.fit(whole, **SHORT)
        assert same(job.fit(lazy, client=client, **SHORT), expected)
    assert expected.predict(lazy).equals(expected.predict(whole))


@pytest.mark.slow_except("topics")
@each_case
def test_a_folder_of_predictions_has_the_rows_of_one_table(
    job, options, table, folder, client, tmp_path
):
    fit = getattr(franchise, job).fit(table[120:], **options, **SHORT)  # "north" is new to it
    expected = fit.predict(folder)
    for data in (folder, dd.from_pandas(table, 4)):
        fit.write_predictions(data, tmp_path / "out", client=client)
        assert len(list(tmp_path.glob("out/*"))) == (4 if job == "topics" else 3)
        found = pd.read_parquet(tmp_path / "out")
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-3)


@pytest.mark.slow
def test_files_of_counts_and_of_text_are_numbered_and_named_as_one_corpus(
    cli, tmp_path, monkeypatch
):
    for name in ("counts", "texts"):
        (tmp_path / name).mkdir()
    for i in range(3):
        (tmp_path / "counts" / f"{i}.ldac").write_text(f"2 0:3 {i + 1}:2\n1 {i}:4\n")
        (tmp_path / "texts" / f"{i}.txt").write_text(f"alpha beta word{i}\nbeta\n")
    for name, flags in (("counts", ()), ("texts", ("--lines",))):
        fit = "fit", "topics", name, *flags, "--tune=2", "--draws=2", "--overwrite", "-o"
        assert cli(*fit, "whole.nc").status == 0
        with monkeypatch.context() as patch:
            patch.setattr(partitions, "LEAST_BYTES", 1)
            assert (
                cli(*fit, "parts.nc").status
                == cli("predict", "parts.nc", name, "-o", "out").status
                == 0
            )
        assert same(franchise.load("parts.nc"), whole := franchise.load("whole.nc"))
        assert len(list(tmp_path.glob("out/*"))) == 3
        assert (
            pd.read_parquet("out")["document"].tolist() == whole.predict(name)["document"].tolist()
        )


def test_a_bad_file_is_named_with_its_worker_and_nothing_is_replaced(
    table, folder, client, tmp_path
):
    result, out = tmp_path / "a.zarr", tmp_path / "out"
    fit = franchise.mixture.fit(folder, output=result, **SHORT)
    fit.write_predictions(folder, out)
    before = pd.read_parquet(out)
    (folder / "part.11.csv").write_text("x,y\n1,2\n3,4\nfive,6\n")
    message = r"part\.11\.csv, line 4, column 'x': 'five' .* \(on the worker at tcp://127"
    with pytest.raises(franchise.InputError, match=message):
        franchise.mixture.fit(folder, output=result, client=client, overwrite=True, **SHORT)
    with pytest.raises(franchise.InputError, match=message):
        fit.write_predictions(folder, out, client=client)
    assert same(franchise.load(result), fit)
    assert pd.read_parquet(out).equals(before)


def test_a_fault_in_a_dask_frame_is_named_by_its_partition(table):
    frame = dd.from_pandas(table.assign(x=table["x"].mask(table.index == 130, np.inf)), 4)
    with pytest.raises(
        franchise.InputError, match=r"partition 2: the DataFrame, row 11, column 'x'"
    ):
        franchise.mixture.fit(frame, **SHORT)


def test_the_driver_reads_what_a_worker_cannot_see_and_says_so(
    table, folder, client, monkeypatch, caplog
):
    def elsewhere(self, function, *arguments, on_each=Cluster._on_each):
        found = on_each(self, function, *arguments)
        return {k: [False] * len(v) for k, v in found.items()} if arguments else found

    monkeypatch.setattr(Cluster, "_on_each", elsewhere)
    found = franchise.mixture.fit(folder, client=client, **SHORT)
    assert same(found, franchise.mixture.fit(table, **SHORT))
    [message] = [record.message for record in caplog.records if record.name == "franchise"]
    assert "worker at tcp://127" in message
    assert "part.2.parquet" in message


def test_predictions_replace_no_folder_that_holds_anything_else(table, folder, cli):
    franchise.mixture.fit(table, output="a.nc", **SHORT)
    assert cli("predict", "a.nc", folder, "-o", folder).refused(
        "part.10.parquet", "not be replaced"
    )
    assert cli("predict", "a.nc", folder, "-o", "out").status == 0
    assert cli("predict", "a.nc", "out", "-o", "out").refused("part-000000.parquet", "an input")


@pytest.mark.slow_except("a.zarr")
@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_a_huge_variable_is_read_only_when_it_is_used(name, table, tmp_path, monkeypatch):
    whole = franchise.topics.fit(table, output=tmp_path / name, text_column="text", **SHORT)
    monkeypatch.setattr(stores, "MOST_LOADED", 240 * 4 - 1)
    lazy = franchise.load(tmp_path / name)
    assert not lazy.tree["summary"]["document_topic"].variable._in_memory
    assert str(lazy) == str(whole)
    lazy.save(tmp_path / name)
    assert same(franchise.load(tmp_path / name), whole)
