"""Fits whose chains start with a given number of components."""

import pytest

import franchise
from franchise.models.gaussian.starting import first_seats

STARTS = {"mixture": "franchise.models.mixture.model", "hmm": "franchise.models.hmm.emissions"}


def fit_from(job, first, data, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            f"{STARTS[job]}.first_seats",
            lambda rng, values, usual: first_seats(rng, values, first if usual > 1 else 1),
        )
        return getattr(franchise, job).fit(data, quiet=True, **options)
