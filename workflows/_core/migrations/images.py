"""The earlier versions of the states of `images`."""

from collections.abc import Callable
from typing import Any

import numpy as np

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("images/state", 1): lambda fields: (
        fields | dict.fromkeys(["word_logs", "word_counts"], np.zeros((len(fields["moments"]), 0)))
    ),
}
