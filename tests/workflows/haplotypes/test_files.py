"""VCFs, panels and maps as they come."""

from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import franchise
from franchise.haplotypes import _vcf
from franchise.haplotypes._map import centimorgans
from franchise.haplotypes._matching import match_markers
from franchise.haplotypes._writing import _bgzip
from tests.workflows.haplotypes.conftest import read_calls, switch_error, write_vcf

TINY = {"chains": 1, "tune": 6, "draws": 2, "quiet": True}
pytestmark = pytest.mark.usefixtures("cli")  # for its folder


def edited(calls, change, declared="", mark="/", name="in.vcf"):
    """`change` alters the cells of each record, given its number."""
    version, columns, *lines = write_vcf(Path(name), calls, mark).read_text().splitlines()
    rows = [line.split("\t") for line in lines]
    for number, row in enumerate(rows):
        change(number, row)
    Path(name).write_text(
        "\n".join([version, *declared.split("|"), columns, *map("\t".join, rows)])
    )
    return name


def exported(fit):
    fit.export("vcf", "out.vcf")
    return [r.split("\t") for r in Path("out.vcf").read_text().splitlines() if r[0] != "#"]


def test_what_is_left_in_a_record_agrees_with_its_new_calls(unphased):
    def change(number, row):
        row[5], row[8], row[9] = "1234.56789", "GT:PS:DP", "./."
        row[10:] = [f"{call}:{number // 5}:0{i}" for i, call in enumerate(row[10:])]
        alts = unphased[number, 1:20].sum()
        row[7] = f"AC={alts};AN=38;AF={alts / 38:.3f};MAF=0.1;X=0.123456789"

    fit = franchise.haplotypes.fit(edited(unphased[:, :20], change), **TINY)
    with pytest.warns(franchise.InputWarning, match="dropped PS in 40 records"):
        rows = exported(fit)
    for row in rows:
        alts = sum(cell[:3].count("1") for cell in row[9:])
        assert row[7] == f"AC={alts};AN=40;AF={alts / 40};X=0.123456789"
        assert (row[5], row[8]) == ("1234.56789", "GT:DP:PHC:FILLED")
        assert [cell.split(":")[1::2] for cell in row[9:11]] == [[".", "2"], ["00", "0"]]


def test_several_alts_are_phased_and_two_at_one_position_stay_apart(planted, unphased):
    copied = (planted[1][:, :, None] == planted[0].T[:, :, None]).all(1).argmax(1)

    def change(number, row):
        if number == 20:
            row[4], row[9:] = "G,T,C", [f"{min(pair)}/{max(pair)}" for pair in copied]
        if number in (30, 31):  # no one else has either, so only the rule parts them
            row[1], row[4], row[9:] = "31000", "GT"[number % 2], ["0/1", *["0/0"] * 79]

    rows = exported(franchise.haplotypes.fit(edited(unphased, change), **TINY))
    calls = np.array([[cell[:3].split("|") for cell in row[9:]] for row in rows], int)
    found = np.delete(calls, [20, 30, 31], 0).transpose(1, 0, 2)
    np.testing.assert_array_equal(found, np.delete(planted[0], [20, 30, 31], 1)[calls[20]].mT)
    assert (calls[30, 0] + calls[31, 0]).tolist() == [1, 1]


def test_a_file_read_in_parts_gives_the_result_of_a_clean_one(unphased, monkeypatch):
    text = write_vcf(Path("clean.vcf"), unphased[:, :12], "|").read_text()
    clean = franchise.haplotypes.fit("clean.vcf", **TINY).tree["summary"].to_dataset()
    odd = text.replace("\t0|", "\t|0|").replace("\n", " \r\n\r\n").encode("utf-8-sig")
    Path("odd.vcf").write_bytes(odd)
    monkeypatch.setattr("franchise.haplotypes._writing.BLOCK", 333)
    Path("odd.vcf.gz").write_bytes(b"".join(_bgzip([odd])))
    monkeypatch.setattr(_vcf, "PART_BYTES", 50)
    for name in ("odd.vcf", "odd.vcf.gz"):
        assert len(_vcf.divide(Path(name))) > 5
        found = franchise.haplotypes.fit(name, region="chr1", **TINY).tree["summary"]
        xr.testing.assert_identical(found.to_dataset(), clean)


@pytest.mark.slow
def test_stretches_are_joined_in_phase_and_written_by_workers(planted, client, monkeypatch):
    truth = np.tile(planted[1], (1, 5, 1))
    source = write_vcf(Path("in.vcf").absolute(), np.sort(truth, 2).transpose(1, 0, 2))
    monkeypatch.setattr("franchise.haplotypes._windows.LONGEST_STRETCH", 70)
    monkeypatch.setattr("franchise.haplotypes._windows.STRETCH_MARGIN", 10)
    monkeypatch.setattr("franchise._core.fitting.MOST_HELD", 100)
    options = TINY | {"window_markers": 36, "shards": 2, "tune": 20}
    fit = franchise.haplotypes.fit(source, output="a.zarr", client=client, **options)
    assert switch_error(truth, fit.tree["summary"]["haplotype"].to_numpy()) == 0
    alone = franchise.haplotypes.fit(source, output="a.nc", workers=3, **options)
    xr.testing.assert_identical(fit.tree, alone.tree)
    fit.write_predictions(source, "new.vcf.gz", client=client)
    assert switch_error(truth, read_calls("new.vcf.gz")[..., :2].transpose(1, 0, 2)) == 0


@pytest.mark.slow
def test_a_panels_other_markers_are_imputed_or_counted(planted):
    calls = planted[1].transpose(1, 0, 2)
    panel = write_vcf(Path("panel.vcf"), calls[:, 10:], "|")
    lines = write_vcf(Path("own.vcf"), np.sort(calls[:, :10], 2)).read_text().splitlines(True)
    Path("own.vcf").write_text("".join(lines[:2] + lines[3::3]))
    with pytest.warns(franchise.InputWarning, match="left 27 markers unused.*--impute"):
        franchise.haplotypes.fit("own.vcf", reference=panel, **TINY)
    fit = franchise.haplotypes.fit("own.vcf", reference=panel, impute=True, **TINY)
    fit.export("vcf", "out.bcf")
    records = list(cyvcf2.VCF("out.bcf"))
    assert [r.POS for r in records] == list(range(1000, 40_001, 1000))
    assert [bool(r.INFO.get("IMP")) for r in records] == [m % 3 != 1 for m in range(40)]
    dosages = [r.format("DS")[:, 0] for r in records]
    np.testing.assert_allclose(dosages, calls[:, :10].sum(2), atol=0.05)
    assert switch_error(planted[1][:10], read_calls("out.bcf")[..., :2].transpose(1, 0, 2)) == 0
    assert "Imputed 27 more markers" in str(fit)


@pytest.mark.slow
def test_ancestry_is_traced_to_the_populations_that_are_not_mixed(planted, unphased, cli):
    truth = np.concatenate([planted[1], planted[0][[2, 3]].T[None]])
    names = dict(zip(map(str, range(81)), ["A"] * 40 + ["B"] * 40 + ["Admixed"], strict=True))
    calls = np.sort(truth, 2).transpose(1, 0, 2)
    fit = franchise.haplotypes.fit(calls, populations=names, output="a.nc", **TINY)
    assert cli("export", "a.nc", "--format", "ancestry", "-o", "a.csv").status == 0
    table = pd.read_csv("a.csv").query("sample == 80")
    from_a = (planted[0][2] == fit.tree["summary"]["haplotype"][80].to_numpy().T).all(1)
    np.testing.assert_allclose(table[["A", "B"]], np.c_[from_a, ~from_a], atol=0.02)
    assert cli("export", "a.nc", "--format", "ancestry", "-o", "a.svg").status == 0
    assert cli("export", "a.nc", "--format=ancestry", "--sources=A,C", "-o", "a.csv").refused("'C'")


def test_a_panel_that_is_phased_in_blocks_is_refused(planted, unphased):
    def change(number, row):
        row[8], row[9:] = "GT:PS", [f"{call}:{1 + number // 20}" for call in row[9:]]

    declared = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'
    panel = edited(planted[1].transpose(1, 0, 2), change, declared, "|")
    with pytest.raises(franchise.InputError, match="only within the blocks"):
        franchise.haplotypes.fit(write_vcf(Path("own.vcf"), unphased), reference=panel, **TINY)


def test_swapped_and_turned_alleles_are_matched_unless_they_could_be_either():
    def markers(chrom, alleles):
        rows = [(chrom, i, *pair, False) for i, pair in enumerate(alleles.split())]
        return pd.DataFrame(rows, columns=["chrom", "position", "ref", "alt", "split"])

    with pytest.warns(franchise.InputWarning, match="other strand.*alleles of 2 markers"):
        row, swapped = match_markers(
            markers("23", "AG AG AG AG AT AT AG"), markers("chrX", "ag GA TC CT AT TA AC"), "panel"
        )
    assert (row.tolist(), np.flatnonzero(swapped).tolist()) == ([0, 1, 2, 3, 4, -1, -1], [1, 3])


@pytest.mark.filterwarnings("ignore:.*read as morgans")
@pytest.mark.parametrize(
    "text",
    [
        "pposition rrate gposition\n0 2 0\n10000000 0 20\n",
        "chr,Genetic position (cM),Physical position\nX,0,0\nX,20,10000000\n",
        "chrom\tpos\tMorgans\nchrX\t0\t0\nchrX\t10000000\t0.2\n",
        "23 a 0 0\n23 b 0.2 10000000\n",
    ],
    ids=range(4),
)
def test_maps_in_other_units_and_names_give_centimorgans(text):
    Path("map.txt").write_text(text)
    markers = pd.DataFrame({"chrom": "23", "position": [1_000_000, 4_000_000]})
    np.testing.assert_allclose(centimorgans(markers, Path("map.txt")), [2, 8])
