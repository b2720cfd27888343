"""Workers that have just started have imported nothing of a job, unlike those of `client`."""

import pytest

from tests.trials import EXAMPLES, identical

WEATHER = "seattle_weather.csv --columns=temp_max,wind"
FITS = [
    "ramachandran 1A8O.cif.gz --neighbors=left",
    "ramachandran 1A8O.cif.gz --linked",
    "ramachandran 1A8O.cif.gz --from=pdb30 --group=chain",
    "topics speeches.csv.gz --capacity=8 --group=party",
    "topics speeches.csv.gz --capacity=8 --time=date --epoch=year",
    "haplotypes genotypes.vcf.gz",
    "mixture penguins.csv --group=island",
    "images pictures",
    f"timeline {WEATHER} --time=date --epoch=year",
    "timeline speeches.csv.gz --text-column=text --time=date --epoch=year",
    f"hmm {WEATHER} --emission=state-space",
    "hmm seattle_weather.csv --columns=weather --emission=categorical",
    "grammar trees.txt.gz --no-word-context",
    "features digits.csv",
    "classes speeches.csv.gz --label=president",
]


@pytest.mark.slow
@pytest.mark.parametrize("command", FITS)
def test_a_fit_goes_on_with_new_workers_as_it_would_on_threads(cli, command):
    job, data, *flags = command.split()

    def fit(output, *more):
        ran = cli(
            "fit", job, EXAMPLES / data, *flags, "--tune=2", "--chains=2", "-o", output, *more
        )
        assert ran.status == 0, ran.err
        return ran.err

    fit("extended.nc", "--draws=2")
    assert "at sweep" in fit("extended.nc", "--draws=4", "--cluster=local", "--workers=2")
    fit("whole.nc", "--draws=4")
    assert identical("extended.nc", "whole.nc")
