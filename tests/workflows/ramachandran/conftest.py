import pandas as pd
import pytest

import franchise


@pytest.fixture(scope="session")
def angles(examples):
    return pd.read_csv(examples / "angles.csv.gz", dtype={"structure": str})


@pytest.fixture(scope="session")
def fit(angles):
    return franchise.ramachandran.fit(angles[:20_000], chains=2, tune=40, draws=20, quiet=True)


@pytest.fixture(scope="session")
def result(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("ramachandran") / "rama.nc"
    fit.save(path)
    return path
