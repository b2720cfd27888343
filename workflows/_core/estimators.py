"""What the scikit-learn estimators share."""

from typing import Any

import numpy as np

from franchise.pipeline.errors import extra

with extra("sklearn"):
    from sklearn.utils import check_random_state


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
