import numpy as np
import pandas as pd
import pytest

import franchise

THEMES = {
    "sea": "wave tide sail harbor anchor reef",
    "farm": "wheat plow barn cattle harvest soil",
    "sky": "cloud comet orbit planet star moon",
    "court": "judge jury verdict appeal lawyer trial",
    "music": "violin chord melody tempo choir drum",
}


@pytest.fixture(scope="session")
def themes():
    return {name: words.split() for name, words in THEMES.items()}


@pytest.fixture(scope="session")
def texts(themes):
    """Each text has 32 words of its theme, and 8 of another."""
    rng, names = np.random.default_rng(0), list(themes) * 30
    words = [
        [*rng.choice(themes[name], 32), *rng.choice(themes[rng.choice(names)], 8)] for name in names
    ]
    ids = [f"{number:03}" for number in range(len(names))]
    return pd.DataFrame({"id": ids, "theme": names, "text": map(" ".join, words)})


@pytest.fixture(scope="session")
def fit(texts):
    return franchise.topics.fit(texts, group="theme", quiet=True)


@pytest.fixture(scope="session")
def result(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("topics") / "topics.nc"
    fit.save(path)
    return path
