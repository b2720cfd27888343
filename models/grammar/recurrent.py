"""A bidirectional LSTM layer (Hochreiter and Schmidhuber 1997), and its gradients.

Sentences lie side by side as (token, sentence, unit) arrays, padded at their ends. Inside the layer
a first axis has the two directions, and the second direction has each sentence reversed.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.jit import float32, kernel


class Layer(NamedTuple):
    """The last axis has the candidate cell, and then the input, forget and output gates."""

    inputs: np.ndarray  # (direction, input, 4 × unit)
    loops: np.ndarray  # (direction, unit, 4 × unit)
    biases: np.ndarray  # (direction, 1, 4 × unit)


class Activations(NamedTuple):
    """What `backward` needs, by direction. States and cells begin with a step of zeros."""

    lengths: np.ndarray
    inputs: np.ndarray
    gates: np.ndarray
    cells: np.ndarray
    states: np.ndarray


def forward(layer: Layer, x: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Activations]:
    """Each token's states: from the left, and then from the right."""
    (steps, size, width), units = x.shape, layer.loops.shape[1]
    inputs = np.stack([x, _reversed(x, lengths)]).reshape(2, -1, width)
    gates = (inputs @ layer.inputs).reshape(2, steps, size, -1)
    cells, states = np.zeros((2, 2, steps + 1, size, units), np.float32)
    # A gate is (1 + tanh) / 2, so that one call of NumPy's vectorized tanh serves all four parts.
    scale = np.repeat(np.array([1, 0.5, 0.5, 0.5], np.float32), units)
    new, enter, keep, show = np.split(gates, 4, axis=-1)
    for t in range(steps):
        now = gates[:, t]
        now[:] = np.tanh(now + states[:, t] @ layer.loops + layer.biases) * scale + (1 - scale)
        cells[:, t + 1] = new[:, t] * enter[:, t] + cells[:, t] * keep[:, t]
        states[:, t + 1] = np.tanh(cells[:, t + 1]) * show[:, t]
    both = np.concatenate([states[0, 1:], _reversed(states[1, 1:], lengths)], axis=2)
    return both, Activations(lengths, inputs, gates, cells, states)


def backward(layer: Layer, seen: Activations, slopes: np.ndarray) -> tuple[np.ndarray, Layer]:
    """From the gradient of `forward`'s states, those of its input and of its weights."""
    (steps, size, _), units = slopes.shape, layer.loops.shape[1]
    given = np.stack([slopes[..., :units], _reversed(slopes[..., units:], seen.lengths)])
    of_state, of_cell = np.zeros((2, 2, size, units), np.float32)
    of_gates, squashed = np.empty_like(seen.gates), np.tanh(seen.cells)
    loops = layer.loops.swapaxes(1, 2).copy()
    for t in reversed(range(steps)):
        _step_back(t, seen.gates, seen.cells, squashed, of_state + given[:, t], of_cell, of_gates)
        of_state = of_gates[:, t] @ loops
    of_gates = of_gates.reshape(2, steps * size, -1)
    of_inputs = (of_gates @ layer.inputs.swapaxes(1, 2)).reshape(2, steps, size, -1)
    return of_inputs[0] + _reversed(of_inputs[1], seen.lengths), Layer(
        seen.inputs.swapaxes(1, 2) @ of_gates,
        seen.states[:, :-1].reshape(2, -1, units).swapaxes(1, 2) @ of_gates,
        of_gates.sum(1, keepdims=True),
    )


def _reversed(x: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each sentence backward, with its padding still last."""
    step = np.arange(len(x))[:, None]
    return x[np.where(step < lengths, lengths - 1 - step, step), np.arange(len(lengths))]


@kernel
def _step_back(
    t: int,
    gates: np.ndarray,
    cells: np.ndarray,
    squashed: np.ndarray,
    of_state: np.ndarray,
    of_cell: np.ndarray,
    of_gates: np.ndarray,
) -> None:
    """Fill in step t of `of_gates`, and move `of_cell` to the step before."""
    one, two, n = float32(1), float32(2), np.uint64(of_state.shape[2])
    for d in range(2):
        for s in range(of_state.shape[1]):
            own, out = gates[d, t, s], of_gates[d, t, s]
            for k in range(n):
                new, enter, keep, show = own[k], own[n + k], own[n + n + k], own[n + n + n + k]
                y, state = squashed[d, t + 1, s, k], of_state[d, s, k]
                cell = of_cell[d, s, k] + state * show * (one - y * y)
                out[k] = cell * enter * (one - new * new)
                out[n + k] = two * cell * new * enter * (one - enter)
                out[n + n + k] = two * cell * cells[d, t, s, k] * keep * (one - keep)
                out[n + n + n + k] = two * state * y * show * (one - show)
                of_cell[d, s, k] = cell * keep
