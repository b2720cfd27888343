import itertools

import numpy as np
import pytest
import xarray as xr

import franchise
from tests.workflows.haplotypes.conftest import QUICK, switch_error, write_vcf


def phase_of(fit):
    return fit.tree["summary"]["haplotype"].to_numpy()


def test_planted_founders_are_found_with_their_frequencies_and_sharing(fit, planted):
    founders, truth = planted
    assert switch_error(truth, phase_of(fit)) == 0
    spelled = ["".join("RA"[allele] for allele in founder) for founder in founders]
    table = fit.founders().query("frequency > 0.05")
    found = {(spelled.index(r.alleles), r.population): r for r in table.itertuples()}
    assert found.keys() == {(0, "A"), (0, "B"), (1, "A"), (1, "B"), (2, "A"), (3, "B")}
    for (k, population), row in found.items():
        members = truth[:40] if population == "A" else truth[40:]
        share = (members == founders[k][:, None]).all(1).mean()
        assert row.frequency_low < share < row.frequency_high
        assert (row.shared > 0.5) == (k < 2)
        assert row.support > 0.9


@pytest.mark.parametrize(
    "options",
    [{"recombination": False, "founders_on": "genotypes"}, {"window_markers": 16, "refine": False}],
)
def test_each_model_phases_alone_and_across_windows(planted, unphased, options):
    found = franchise.haplotypes.fit(unphased, **options, **QUICK)
    assert switch_error(planted[1], phase_of(found)) < 0.01
    assert found.settings.items() >= options.items()


def test_a_large_cohort_is_phased_from_a_random_start_with_its_rare_alleles(planted, monkeypatch):
    monkeypatch.setattr("franchise.haplotypes._phasing.FEW", 0)
    truth = np.concatenate([planted[1], np.zeros((80, 2, 2), np.int8)], 1)
    for marker, founder in enumerate(planted[0][2:], 40):  # on two copies of a private founder
        copies = (planted[1] == founder[:, None]).all(1)
        sample, side = np.nonzero(copies & ~copies[:, ::-1])
        truth[sample[:2], marker, side[:2]] = 1
    populations = {str(sample): "AB"[sample // 40] for sample in range(80)}
    calls = np.sort(truth, 2).transpose(1, 0, 2)
    found = franchise.haplotypes.fit(calls, populations=populations, shards=3, **QUICK)
    assert switch_error(truth, phase_of(found)) < 0.002
    weights = found.tree["summary"]["copy_weight"].to_numpy()
    assert weights.diagonal().min() > 1 > weights[::-1].diagonal().max()


def test_hidden_calls_are_filled(planted, unphased):
    hidden = np.random.default_rng(0).random(unphased.shape[:2]) < 0.05
    found = franchise.haplotypes.fit(np.where(hidden[..., None], -1, unphased), **QUICK)
    np.testing.assert_array_equal(phase_of(found).sum(2), planted[1].sum(2))


def test_a_reference_phases_a_lone_sample(planted, tmp_path):
    truth = np.stack(planted[0][:2], 1)[None]
    own = write_vcf(tmp_path / "own.vcf", np.sort(truth, 2).transpose(1, 0, 2))
    panel = planted[1].transpose(1, 0, 2)
    found = franchise.haplotypes.fit(
        own, reference=write_vcf(tmp_path / "r.vcf", panel, "|"), **QUICK
    )
    assert switch_error(truth, phase_of(found)) == 0
    with pytest.raises(franchise.InputError, match="must be phased"):
        franchise.haplotypes.fit(own, reference=write_vcf(tmp_path / "r.vcf", panel), **QUICK)


def test_a_new_sample_is_phased_alike_alone_and_in_a_batch(fit, planted, unphased):
    batch, alone = fit.predict(unphased[:, :9]), fit.predict(unphased[:, 4:5])
    assert switch_error(planted[1][:9], batch["haplotype"].to_numpy()) == 0
    for name in ("haplotype", "confidence"):
        np.testing.assert_array_equal(batch[name][4], alone[name][0])


def test_the_chances_of_all_genotypes_add_to_one(unphased):
    found = franchise.haplotypes.fit(unphased[:2], **QUICK)
    every = itertools.product([[[0, 0]], [[0, 1]], [[1, 1]]], repeat=2)
    assert sum(np.exp(found.score(np.array(one))) for one in every) == pytest.approx(1)


def test_threads_and_a_cluster_give_one_result(unphased, client):
    options = {"window_markers": 24, "shards": 3, **QUICK, "chains": 1}
    alone = franchise.haplotypes.fit(unphased, workers=1, **options).tree
    xr.testing.assert_identical(
        franchise.haplotypes.fit(unphased, workers=5, **options).tree, alone
    )
    xr.testing.assert_identical(
        franchise.haplotypes.fit(unphased, client=client, **options).tree, alone
    )


@pytest.mark.parametrize("name", ["fit.nc", "fit.zarr"])
def test_a_saved_fit_predicts_the_same(fit, unphased, tmp_path, name):
    fit.save(tmp_path / name)
    loaded = franchise.load(tmp_path / name)
    xr.testing.assert_identical(loaded.predict(unphased[:, :3]), fit.predict(unphased[:, :3]))
    assert str(loaded) == str(fit)


MAPS = {
    "plink.map": "1 . 0 1000\n1 . 2 21000\n",
    "hapmap.txt": "Chr\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\nchr1\t1000\t9\t0\nchr1\t21000\t0\t2\n",
    "shapeit.gmap": "pos\tchr\tcM\n1000\t1\t0\n21000\t1\t2\n",
    "eagle.txt": "chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n1 1000 9 0\n1 21000 0 2\n",
}


@pytest.mark.parametrize("name", MAPS)
def test_each_form_of_map_gives_the_same_places(unphased, tmp_path, name):
    (tmp_path / name).write_text(MAPS[name])
    found = franchise.haplotypes.fit(unphased[:22, :4], map=tmp_path / name, **QUICK)
    places = found.tree["constant_data"]["centimorgans"]
    np.testing.assert_allclose(places[[0, 10, 20, 21]], [0, 1, 2, 2.001])


def test_too_many_calls_and_an_alpha_without_populations_are_refused(monkeypatch):
    calls = np.zeros((5, 2, 2), int)
    with pytest.raises(franchise.InputError, match="needs --populations"):
        franchise.haplotypes.fit(calls, alpha=1.0)
    monkeypatch.setattr("franchise.haplotypes._genotypes.MOST_CALLS", 9)
    with pytest.raises(franchise.InputError, match="over 9 calls; take a --region"):
        franchise.haplotypes.fit(calls)
