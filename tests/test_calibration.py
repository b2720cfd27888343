"""The calibration benchmark runs, and can fail. `make bench JOBS=calibration` is the whole."""

import numpy as np
import pytest

from benchmarks.calibration import calibrate
from benchmarks.toys import TOYS


@pytest.mark.parametrize("name", TOYS)
def test_each_toy_has_a_finite_truth_and_a_bug_to_plant(name, monkeypatch):
    toy = TOYS[name](np.random.default_rng(0), 2, monkeypatch)
    toy.plant_bug(monkeypatch)
    assert np.isfinite(toy.truth).all()


@pytest.mark.slow
def test_calibration_fails_without_the_autoregressive_likelihood():
    assert calibrate("`hmm`, autoregressive", 2, "likelihood", 30)[1] < 0.01
