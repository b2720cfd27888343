import json
import signal
import socket

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import franchise
from franchise._clusters import starting
from franchise._core import progress
from franchise._formats.tables import partitions
from franchise.pipeline import sampling
from franchise.pipeline.cluster import Cluster, ClusterShare
from franchise.ramachandran import _shards
from tests.trials import identical

QUICK = "--tune", 4, "--chains", 2, "--capacity", 16


@pytest.fixture
def fit(cli, examples):
    def run(*flags, output="a.nc"):
        return cli("fit", "ramachandran", examples / "angles.csv.gz", "-o", output, *QUICK, *flags)

    return run


@pytest.fixture
def interrupted(fit, monkeypatch):
    def press_ctrl_c(self, stream, status):
        if (stream.chain, status.sweeps) == (0, 6):
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(sampling, "BLOCK_SECONDS", 0)
        patch.setattr(progress._Display, "__call__", press_ctrl_c)
        assert fit("--draws", 20, "--workers", 1).status == 130


def test_more_draws_extend_a_finished_fit_on_other_workers(fit, client):
    fit("--draws", 3)
    assert "at sweep 7" in fit("--draws", 9, "--cluster", client.scheduler.address).err
    fit("--draws", 9, output="b.nc")
    assert identical("a.nc", "b.nc")


def test_a_finished_fit_is_left_alone_unless_overwritten(fit, tmp_path):
    fit("--draws", 3)
    written = (tmp_path / "a.nc").stat().st_mtime_ns
    assert "Fitting" not in fit("--draws", 3).err
    assert (tmp_path / "a.nc").stat().st_mtime_ns == written
    assert "residues." in fit("--draws", 3, "--overwrite").err


@pytest.mark.usefixtures("interrupted")
def test_unfinished_work_is_not_thrown_away_unasked(fit):
    assert fit("--seed", 1).refused("a.nc.checkpoint", "seed = 0, not 1", "--overwrite")
    assert fit("--draws", 1).refused("2 draws already")
    assert "at sweep 6" in fit("--draws", 5, "--overwrite").err


@pytest.mark.usefixtures("interrupted")
def test_a_checkpoint_of_a_newer_format_is_refused(fit, tmp_path):
    label = tmp_path / "a.nc.checkpoint" / "fit.json"
    label.write_text(json.dumps(json.loads(label.read_text()) | {"format_version": 99}))
    assert fit().refused("newer franchise")


def test_bad_input_leaves_no_checkpoint(cli, tmp_path):
    assert cli("fit", "ramachandran", "none.csv", "-o", "a.nc").refused("none.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_workers_read_partitions_and_the_result_is_that_of_one_table(
    client, examples, tmp_path, monkeypatch
):
    table = pd.read_csv(examples / "angles.csv.gz", keep_default_na=False)
    (folder := tmp_path / "parts").mkdir()
    (folder / "_SUCCESS").touch()
    table[:5000].to_csv(folder / "part.2.csv", index=False)
    table[5000:].to_parquet(folder / "part.10.parquet", row_group_size=4000)
    options = {"tune": 2, "draws": 2, "shards": 4, "quiet": True}
    whole = franchise.ramachandran.fit(table, **options).tree
    monkeypatch.setattr(partitions, "LEAST_ROWS", 7000)
    monkeypatch.setattr(_shards, "read_rows", None)  # here, but not on the workers
    parted = franchise.ramachandran.fit(folder, client=client, **options).tree
    assert len(partitions.partition(partitions.list_sources(folder))) == 4
    assert parted.equals(whole)
    assert parted.attrs["data_checksum"] == whole.attrs["data_checksum"]


def test_a_fault_in_a_partition_is_named_by_its_row(client, examples, tmp_path, monkeypatch):
    table = pd.read_csv(examples / "angles.csv.gz")
    table.loc[20_000, "phi"] = 999
    table.to_parquet(path := tmp_path / "a.parquet", row_group_size=4000)
    monkeypatch.setattr(partitions, "LEAST_ROWS", 4000)
    with pytest.raises(franchise.InputError, match=r"a\.parquet, row 20001: phi is 999"):
        franchise.ramachandran.fit(path, client=client)


def test_a_cluster_with_no_workers_is_given_up_after_the_stated_wait(fit):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        ran = fit("--cluster", empty.scheduler_address, "--wait-seconds", 0.5)
    assert (ran.status, ran.err) == (1, "Error: the cluster has had no workers for 0.5 s\n")


def test_an_unreachable_scheduler_fails_within_the_stated_time(fit, monkeypatch):
    monkeypatch.setattr(starting, "CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert fit("--cluster", address).refused(address, "within 1 s")
    assert fit("--cluster", "slrum").refused("did you mean 'slurm'")


def test_a_worker_with_another_version_is_refused_by_name(client, monkeypatch):
    monkeypatch.setattr(franchise, "__version__", "9.9")
    with pytest.raises(franchise.InputError, match=r"worker at tcp://127.* has franchise 0.*9\.9"):
        Cluster(ClusterShare(client), 10).refresh()


def test_a_closed_client_is_refused(client, examples):
    (closed := Client(client.scheduler.address, set_as_default=False)).close()
    with pytest.raises(franchise.InputError, match="that is open"):
        franchise.ramachandran.fit(examples / "angles.csv.gz", client=closed)
