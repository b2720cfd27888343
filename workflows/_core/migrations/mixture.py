"""The earlier versions of the states of `mixture`."""

from collections.abc import Callable
from typing import Any

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("mixture/state", 1): lambda fields: fields | {"jump": None},
}
