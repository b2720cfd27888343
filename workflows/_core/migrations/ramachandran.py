"""The earlier versions of the states of `ramachandran`."""

from collections.abc import Callable
from typing import Any

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("ramachandran/state", 1): lambda fields: fields | {"tuned": 0.0},
}
