"""The earlier versions of the states of `hmm`."""

from collections.abc import Callable
from typing import Any

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    # A fit that began without an allowance for rounding goes on without one.
    ("hmm/dishes", 1): lambda fields: fields | {"rounding": None},
    ("hmm/state", 1): lambda fields: fields | {"moves": None, "repeats": 0},
}
