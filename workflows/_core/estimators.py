"""What the scikit-learn estimators share."""

from typing import Any

import numpy as np

from franchise._core.fitting import run_fit
from franchise._core.jobs import find_job
from franchise.pipeline.errors import extra

with extra("sklearn"):
    from sklearn.utils import check_random_state


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def fit_quietly(job: str, data: Any, random_state: Any, **options: Any) -> Any:
    options |= {"seed": seed_of(random_state), "quiet": True}
    return run_fit(find_job(job), data, None, None, options)
