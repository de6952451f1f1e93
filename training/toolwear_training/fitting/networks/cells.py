"""Recurrent layers, in Keras and as ONNX nodes with the same weights."""

from typing import Any

import keras
import numpy as np

from toolwear.errors import InputError
from toolwear_training.fitting.networks.graphs import OnnxGraph

_LAYERS = {"plain": keras.layers.SimpleRNN, "gru": keras.layers.GRU, "lstm": keras.layers.LSTM}
# Where each of ONNX's gates lies among Keras's.
_GATES = {"plain": [0], "gru": [0, 1, 2], "lstm": [0, 3, 1, 2]}


def recurrent_layer(cell: str, hidden: int, **options: Any) -> keras.Layer:
    if cell not in _LAYERS:
        raise InputError(f"params.yaml: there is no cell {cell!r}. Use one of {', '.join(_LAYERS)}.")
    return _LAYERS[cell](
        hidden,
        kernel_initializer=keras.initializers.GlorotUniform(seed=1),
        recurrent_initializer=keras.initializers.Orthogonal(0.5, seed=2),
        **options,
    )


def add_recurrent(graph: OnnxGraph, cell: str, steps: str, weights: list[np.ndarray], state: list[str]) -> list[str]:
    """Runs `steps`, shape (steps, 1, inputs), from `state`, which may be empty. Returns the last state's parts."""
    kernel, recurrent, *biases = weights
    hidden = len(recurrent)

    def by_gate(matrix: np.ndarray) -> np.ndarray:
        return matrix.T.reshape(-1, hidden, len(matrix))[_GATES[cell]].reshape(1, -1, len(matrix))

    # ONNX has a bias for the input and one for the state. Of Keras's cells only the GRU has both.
    bias = np.vstack([*biases, np.zeros((2, kernel.shape[1]))])[:2]
    inputs: list[Any] = [steps, by_gate(kernel), by_gate(recurrent), by_gate(bias)[0].T.reshape(1, -1), "", *state]
    operator, options = {"plain": ("RNN", {}), "gru": ("GRU", {"linear_before_reset": 1}), "lstm": ("LSTM", {})}[cell]
    return graph.node(operator, inputs, 3 if cell == "lstm" else 2, hidden_size=hidden, **options)[1:]
