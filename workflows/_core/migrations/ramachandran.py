"""The earlier versions of the states of `ramachandran`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _scale_view(fields: dict[str, Any]) -> dict[str, Any]:
    """It had every slot, and factors of any size."""
    weights = {}
    for c, own in fields["weights"].items():
        left, right = (np.asarray(side / side.max(0), np.float32) for side in own[1:])
        residue = own.residue * own.left.max(0) * own.right.max(0)
        weights[c] = own._replace(residue=residue, left=left, right=right)
    return fields | {"live": np.arange(len(residue)), "weights": weights}


STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("ramachandran/state", 1): lambda fields: fields | {"tuned": 0.0},
    ("ramachandran/view", 1): _scale_view,
}
