"""The earlier versions of the states of `mixture`."""

from collections.abc import Callable
from typing import Any

import numpy as np

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("mixture/state", 1): lambda fields: fields | {"jump": None},
    # Until these versions, every column was of numbers.
    ("mixture/state", 2): lambda fields: (
        fields
        | {
            "totals": np.zeros((len(fields["moments"]), 0)),
            "concentration": np.zeros(0),
            "dispersion": np.zeros(0),
        }
    ),
    ("mixture/menu", 1): lambda fields: (
        fields | {"logs": np.zeros((1, 0), np.float32), "dispersion": np.zeros(0)}
    ),
}
