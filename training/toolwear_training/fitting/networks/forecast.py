"""The forecasting networks. Each gives the one sample that follows a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np

from toolwear.errors import InputError
from toolwear.models.convolution import STRIDE
from toolwear.models.forecaster import Forecaster
from toolwear_training.fitting.networks.cells import add_recurrent, recurrent_layer
from toolwear_training.fitting.networks.descent import Descent, Weights, descent
from toolwear_training.fitting.networks.graphs import OnnxGraph

KERNEL_SAMPLES = 12
# The ANN's and the CNN's are the published ones.
USUAL_UNITS = {"ann": (128, 16), "cnn": (256, 480, 448), "gru": (32,), "lstm": (32,)}
USUAL_RATES = {"ann": 1e-4, "cnn": 1e-5, "gru": 1e-3, "lstm": 1e-3}


@dataclass(frozen=True)
class ForecasterShape:
    network: str
    window: int
    units: tuple[int, ...]
    """The width of each hidden layer. The CNN's first is its number of filters."""


def shape_of(network: str, window: int, units: Sequence[int] | None = None) -> ForecasterShape:
    if network == "cnn" and units and len(units) != 3:
        raise InputError("params.yaml: the CNN's `units` are three numbers: its filters and two dense layers.")
    return ForecasterShape(network, window, tuple(units or USUAL_UNITS[network]))


def build(shape: ForecasterShape) -> keras.Model:
    def dense(units: int, seed: int, activation: str | None = "relu") -> keras.Layer:
        return keras.layers.Dense(units, activation, kernel_initializer=keras.initializers.GlorotUniform(seed))

    window = keras.Input((shape.window,))
    value, units = window, list(shape.units)
    if shape.network == "cnn":
        seeded = keras.initializers.GlorotUniform(0)
        filters = keras.layers.Conv1D(
            units.pop(0), KERNEL_SAMPLES, STRIDE, activation="relu", kernel_initializer=seeded
        )
        value = keras.layers.Flatten()(filters(keras.ops.expand_dims(value, -1)))
    elif shape.network in ("gru", "lstm"):
        value = recurrent_layer(shape.network, units.pop(0))(keras.ops.expand_dims(value, -1))
    for seed, width in enumerate(units, 1):
        value = dense(width, seed)(value)
    return keras.Model(window, dense(1, 0, None)(value))


def loss(forecast: Any, real: Any) -> Any:
    return keras.ops.mean(keras.ops.abs(forecast - real))


@lru_cache(maxsize=4)
def trainer(shape: ForecasterShape) -> tuple[Weights, Descent]:
    """Starting weights, and the descent. Its batches are windows and what follows them."""
    model = build(shape)
    return model.get_weights(), descent(model, keras.optimizers.Adam(), loss)


def export(shape: ForecasterShape, weights: Weights) -> Forecaster:
    if shape.network == "cnn":
        names = (f"{kind}_{layer}" for layer in range(4) for kind in ("kernel", "bias"))
        return Forecaster(shape.network, shape.window, arrays=dict(zip(names, weights, strict=True)))
    graph, value = OnnxGraph(), "window"
    if shape.network in ("gru", "lstm"):
        steps = graph.apply("Reshape", value, np.array([-1, 1, 1]))
        state = add_recurrent(graph, shape.network, steps, weights[:3], [])[0]
        value, weights = graph.apply("Reshape", state, np.array([1, -1])), weights[3:]
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        value = graph.apply("Relu", graph.dense(value, kernel, bias))
    value = graph.dense(value, *weights[-2:])
    blob = graph.serialize({"window": (1, shape.window)}, {value: (1, 1)})
    return Forecaster(shape.network, shape.window, blobs={"network": blob})
