import gzip
import shutil
import subprocess
from pathlib import Path

import cyvcf2
import numpy as np
import pandas as pd
import pytest

import franchise
from tests.workflows.haplotypes.conftest import FLAGS, read_calls, switch_error, write_vcf

HEADER = """##fileformat=VCFv4.2
##source=a lab
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
"""
BODY = """#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT 007 NA 1E10
X 100 rs1 A G 50 PASS AF=0.5 GT:DP 0/1:7 1:8 ./1:9
X 200 rs2 C T,G . . . GT 1/2 2 0/1
X 300 rs3 G A . . . GT:DP 0/1:1 .:2 0/.:3
X 300 rs4 G T . . . GT ./. 0 1/1
""".replace(" ", "\t")


@pytest.fixture
def phase(cli):
    """Fit a file and export it. Return the fit's run, and the records as lists of cells."""

    def run(source, *flags):
        ran = cli("fit", "haplotypes", source, "-o", "fit.nc", "--overwrite", *FLAGS, *flags)
        if ran.status:
            return ran, []
        assert cli("export", "fit.nc", "--format", "vcf", "-o", "out.vcf").status == 0
        return ran, [str(record).split() for record in cyvcf2.VCF("out.vcf")]

    return run


@pytest.mark.slow
def test_the_example_runs_through_every_command(cli, examples):
    source = examples / "genotypes.vcf.gz"
    flags = "--populations", examples / "populations.tsv", *FLAGS
    assert cli("fit", "haplotypes", source, "-o", "fit.nc", *flags).status == 0
    assert "100 samples of 4 populations" in cli("show", "fit.nc").out
    assert -200 < float(cli("score", "fit.nc", source).out) < 0
    assert cli("export", "fit.nc", "--format", "csv", "-o", "tables").status == 0
    assert set(pd.read_csv("tables/founders.csv")["population"]) == {"CEU", "CHS", "PJL", "YRI"}
    assert cli("predict", "fit.nc", source, "-o", "new.bcf").status == 0
    calls = read_calls("new.bcf")
    np.testing.assert_array_equal(calls[..., :2].sum(2), read_calls(source)[..., :2].sum(2))
    assert calls[..., 2].all()


def test_the_output_keeps_all_but_the_phase_and_the_missing_calls(phase):
    Path("in.vcf").write_text(HEADER + BODY)
    ran, rows = phase("in.vcf", "--no-multiallelic")
    given = [line.split() for line in BODY.splitlines()]
    assert "1 record with several ALT alleles" in ran.err
    assert set((HEADER + BODY).splitlines()[:6]) <= set(Path("out.vcf").read_text().splitlines())
    assert [row[:8] for row in rows] == [row[:8] for row in given[1:]]
    assert [cell.split(":")[-1] for cell in rows[0][8:]] == ["FILLED", "0", "0", "1"]
    assert rows[1] == given[2]
    assert [cell.split(":")[1] for cell in rows[0][8:]] == ["DP", "7", "8", "9"]
    calls = [[cell.split(":")[0].split("|") for cell in rows[r][9:]] for r in (0, 2, 3)]
    assert [[len(call) for call in row] for row in calls] == [[2, 1, 2]] * 3
    assert {allele for row in calls for call in row for allele in call} == {"0", "1"}
    assert "1" in calls[0][2]
    assert "0" in calls[1][2]


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools on the PATH")
@pytest.mark.parametrize("name", ["out.vcf.gz", "out.bcf"])
def test_bcftools_indexes_the_output(fit, tmp_path, name):
    fit.export("vcf", tmp_path / name)
    subprocess.run(["bcftools", "index", tmp_path / name], check=True)
    query = ["bcftools", "query", "-r", "1:2000-3000", "-f", "%POS ", tmp_path / name]
    assert subprocess.check_output(query, text=True) == "2000 3000 "


def test_a_region_limits_the_records(phase, unphased, tmp_path):
    source = write_vcf(tmp_path / "in.vcf", unphased[:9, :5], chrom="HLA:1")
    assert [row[1] for row in phase(source, "--region", "HLA:1:2,000-4000")[1]] == [
        "2000",
        "3000",
        "4000",
    ]
    assert phase(source, "--region", "chr2")[0].refused("in.vcf", "chr2", "HLA:1")


def test_populations_are_matched_by_name(phase, unphased, tmp_path):
    source = write_vcf(tmp_path / "in.vcf", unphased[:5, :3])
    Path("p.tsv").write_text("Sample\tPop\t\t\ns2\tB\t\t\nextra\tC\ns0\tA\ns1\tB\n")
    phase(source, "--populations", "p.tsv")
    assert list(franchise.load("fit.nc").tree["constant_data"]["sample_population"]) == list("ABB")
    Path("p.tsv").write_text("s2\tB\ns0\tA\n")
    assert phase(source, "--populations", "p.tsv")[0].refused("p.tsv", "s1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a VCF"),
        ((HEADER + BODY[:-9]).encode(), "cut short"),
        (gzip.compress((HEADER + BODY + BODY[58:] * 9000).encode(), mtime=0)[:-900], "cut short"),
        ((HEADER + BODY.splitlines()[0]).encode(), "no genotypes"),
        ((HEADER + BODY.replace("0/1:7", "0/5:7")).encode(), "sample 007"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused_and_nothing_is_written(phase, content, cause):
    Path("in.vcf").write_bytes(content)
    assert phase("in.vcf")[0].refused("in.vcf", cause)
    assert [path.name for path in Path().iterdir()] == ["in.vcf"]


def test_a_bgzip_file_cut_at_a_block_is_refused(phase, fit):
    fit.export("vcf", "whole.vcf.gz")
    Path("in.vcf.gz").write_bytes(Path("whole.vcf.gz").read_bytes()[:-28])
    assert phase("in.vcf.gz")[0].refused("in.vcf.gz", "cut short")


@pytest.mark.slow
def test_other_spellings_of_a_file_give_the_same_phase(phase, shared_data):
    folder = shared_data / "haplotypes" / "cases"
    clean = phase(folder / "plain.vcf")[1]
    for name in ("crlf.vcf", "no_contig_header.vcf", "plain_gzip.vcf.gz", "bgzip_no_index.vcf.gz"):
        assert phase(folder / name)[1] == clean
    assert sorted(phase(folder / "unsorted.vcf")[1]) == clean


@pytest.mark.slow
def test_every_public_case_keeps_its_records_or_is_refused(phase, shared_data):
    refused = {}
    for path in sorted(shared_data.glob("haplotypes/[ch]*/*.vcf")):
        ran, rows = phase(path)
        if ran.status:
            refused[path.name] = ran.refused("has no genotypes")
        else:
            assert [row[:5] for row in rows] == [str(r).split()[:5] for r in cyvcf2.VCF(str(path))]
    assert refused == {"no_records.vcf": True, "passed_fileformat_header_000.vcf": True}


@pytest.mark.slow
def test_real_genotypes_are_phased_as_well_as_by_beagle_but_not_without_copying(
    shared_data, examples
):
    truth = read_calls(shared_data / "haplotypes/example/truth.vcf.gz")[..., :2].transpose(1, 0, 2)

    def error(**options):
        found = franchise.haplotypes.fit(examples / "genotypes.vcf.gz", quiet=True, **options)
        return switch_error(truth, found.tree["summary"]["haplotype"].to_numpy())

    # Beagle's runs range from 0.0212 to 0.0238, and our seeds differ by about 0.001.
    assert np.mean([error(seed=seed) for seed in (0, 1)]) < 0.022 < error(refine=False, chains=2)
