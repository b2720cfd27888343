"""What a chain remembers: traces, thinned draws and running means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from franchise.pipeline.protocol import Averaging, Plan, Sampler


@dataclass
class Record:
    traces: dict[str, list[float]] = field(default_factory=dict)
    draws: dict[int, Mapping[str, Any]] = field(default_factory=dict)  # by draw number
    sums: dict[str, Any] = field(default_factory=dict)
    age: np.ndarray | None = None  # (component,): the terms in its sums
    lasted: np.ndarray | None = None  # (component,): never empty since the last term

    def observe(self, model: Sampler, shared: Any, draw: int, plan: Plan) -> None:
        """Take note of the state after a full sweep. Draws count from 0."""
        occupied = model.sizes(shared) > 0
        for name, value in {"n_components": int(occupied.sum()), **model.trace(shared)}.items():
            self.traces.setdefault(name, []).append(np.asarray(value).item())
        self.lasted = occupied if self.lasted is None else self.lasted & occupied
        if draw % plan.thin == 0 and isinstance(model, Averaging):
            self._average(model.describe(shared), self.lasted, occupied)
        stride = _stride(draw, plan)
        if draw % stride == 0:
            self.draws = {at: kept for at, kept in self.draws.items() if at % stride == 0}
            self.draws[draw] = model.draw(shared)

    def _average(self, values: Mapping[str, Any], lasted: np.ndarray, occupied: np.ndarray) -> None:
        """A slot that has been empty holds a new component, so its sums start again."""
        for name, value in values.items():
            self.sums[name] = (
                _scale(self.sums[name], lasted) + value if name in self.sums else value
            )
        self.age = occupied * (1 if self.age is None else self.age * lasted + 1)
        self.lasted = occupied

    def saved(self) -> dict[str, Any]:
        return vars(self) | {"traces": {name: np.array(v) for name, v in self.traces.items()}}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Record":
        return replace(cls(**saved), traces={k: v.tolist() for k, v in saved["traces"].items()})

    def means(self) -> tuple[np.ndarray, dict[str, Any]]:
        """The slots occupied when last summarized, and every slot's means since its birth."""
        assert self.age is not None, "no draw has been made"
        share = 1 / np.maximum(self.age, 1)
        return np.flatnonzero(self.age), {k: _scale(v, share) for k, v in self.sums.items()}


def _stride(draw: int, plan: Plan) -> int:
    """Doubles whenever too many draws are kept, so that a longer run needs none that was let go."""
    return plan.thin * 2 ** (draw // (plan.thin * plan.keep)).bit_length()


def _scale(array: Any, by_component: np.ndarray) -> Any:
    if (by_component == 1).all():
        return array
    return array * by_component.reshape(-1, *[1] * (array.ndim - 1))
