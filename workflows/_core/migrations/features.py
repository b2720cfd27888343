"""The earlier versions of the states of `features`."""

from collections.abc import Callable
from typing import Any

STEPS: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {}
