"""The earlier versions of the states of `topics`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _hand_out_blocks(fields: dict[str, Any]) -> dict[str, Any]:
    """The shared state held the blocks, which the shards now keep."""
    blocks = fields["blocks"]
    tally = np.unique(np.concatenate([block.counts for block in blocks]), return_counts=True)
    kept = {name: value for name, value in fields.items() if name != "turn"}
    sizes = np.sum([block.total for block in blocks], 0)
    return kept | {"handed": True, "sizes": sizes, "tally": np.array(tally, np.int64)}


STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("topics/schedule", 1): lambda fields: fields | {"splits": None},
    ("topics/documents", 1): lambda fields: fields | {"block": None},
    ("topics/state", 1): _hand_out_blocks,
    ("topics/state", 2): lambda fields: fields | {"groups": None},
}
