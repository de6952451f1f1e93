"""Gradient descent for many folds of one small network.

Keras's `fit` spends far longer between updates than in them. Here XLA compiles a run of updates once and every fold
calls it, from fresh weights and a fresh optimiser: no fold can reach another, and each costs only its arithmetic.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

# It takes the compiling of several different networks for needless retracing of one.
tf.get_logger().setLevel("ERROR")

Weights = list[np.ndarray]
Batches = Sequence[np.ndarray]
"""The inputs, then what the loss takes besides the outputs. The first axis of each counts updates."""

Descent = Callable[[Weights, Iterable[Batches], float], Weights]


def descent(model: keras.Model, optimizer: keras.Optimizer, loss: Callable[..., Any]) -> Descent:
    """A function of starting weights, runs of batches and a learning rate, which returns the trained weights."""
    weights = model.trainable_variables
    optimizer.build(weights)
    lock = threading.Lock()

    @tf.function(jit_compile=True, autograph=False)
    def updates(batches: list[Any]) -> None:
        def update(step: Any) -> Any:
            inputs, *targets = (batch[step] for batch in batches)
            with tf.GradientTape() as tape:
                cost = loss(model(inputs), *targets)
            optimizer.apply(tape.gradient(cost, weights), weights)
            return (step + 1,)

        tf.while_loop(lambda step: step < batches[0].shape[0], update, (0,), parallel_iterations=1)

    def descend(start: Weights, runs: Iterable[Batches], rate: float) -> Weights:
        with lock:
            model.set_weights(start)
            optimizer.set_weights([np.zeros(variable.shape, variable.dtype) for variable in optimizer.variables])
            optimizer.learning_rate = rate
            for batches in runs:
                updates([tf.constant(batch, tf.float32) for batch in batches])
            return model.get_weights()

    return descend
