"""The recurrent wear network, in the published form and in the one that is served by default."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np

from toolwear_training.fitting.networks.cells import add_recurrent, recurrent_layer
from toolwear_training.fitting.networks.descent import Descent, Weights, descent
from toolwear_training.fitting.networks.graphs import OnnxGraph


@dataclass(frozen=True)
class WearShape:
    cell: str
    inputs: int
    hidden: int
    outputs: int
    published: bool
    """No biases, and no linear path from the input to the output."""


def build(shape: WearShape) -> keras.Model:
    """From shape (lives, passes, inputs) to (lives, passes, outputs)."""
    passes = keras.Input((None, shape.inputs))
    state = recurrent_layer(shape.cell, shape.hidden, return_sequences=True, use_bias=not shape.published)(passes)
    read = state if shape.published else keras.ops.concatenate([state, passes], axis=-1)
    wear = keras.layers.Dense(shape.outputs, use_bias=not shape.published, kernel_initializer="zeros")(read)
    return keras.Model(passes, wear)


@lru_cache(maxsize=8)
def trainer(shape: WearShape, decay: float = 0.0) -> tuple[Weights, Descent]:
    """Starting weights, and the descent. Its batches are inputs, targets, and each target's share of the loss."""
    model = build(shape)

    def loss(outputs: Any, targets: Any, shares: Any) -> Any:
        squared = keras.ops.sum(shares * keras.ops.square(outputs - targets))
        return (squared + decay * sum(keras.ops.sum(keras.ops.square(weight)) for weight in model.weights)) / 2

    optimizer = keras.optimizers.SGD() if shape.published else keras.optimizers.Adam()
    return model.get_weights(), descent(model, optimizer, loss)


def export(shape: WearShape, weights: Weights, columns: int) -> bytes:
    """One step of the network on its first `columns` inputs. The others are padding, and always zero."""
    if shape.published:
        (kernel, *cell, readout), bias = weights, np.zeros(shape.outputs)
        readout = np.vstack([readout, np.zeros((columns, shape.outputs))])
    else:
        kernel, *cell, readout, bias = weights
    parts = 2 if shape.cell == "lstm" else 1
    graph = OnnxGraph()
    before = graph.node("Split", ["memory"], parts, axis=-1, num_outputs=parts)
    after = add_recurrent(graph, shape.cell, "row", [kernel[:columns], *cell], before)
    wear = graph.dense(graph.apply("Concat", after[0], "row", axis=-1), readout[: shape.hidden + columns], bias)
    memory = (1, 1, parts * shape.hidden)
    return graph.serialize(
        {"row": (1, 1, columns), "memory": memory},
        {wear: (1, 1, shape.outputs), graph.apply("Concat", *after, axis=-1): memory},
    )
