"""The earlier versions of the states of `topics`."""

from collections.abc import Callable
from typing import Any

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("topics/schedule", 1): lambda fields: fields | {"splits": None},
}
