"""KerasTuner's search over a forecaster's layer widths and learning rate."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace

import keras
import keras_tuner
import numpy as np

from toolwear_training.fitting.networks import forecast
from toolwear_training.fitting.options import Count, Positive


def tune(
    shape: forecast.ForecasterShape,
    training: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    *,
    trials: Count = 10,
    epochs: Count = 10,
    units: Sequence[Count] = (16, 32, 64, 128, 256, 448, 480),
    rates: Sequence[Positive] = (1e-3, 1e-4, 1e-5),
) -> tuple[forecast.ForecasterShape, float]:
    """The shape and rate, of `trials` drawn at random, with the least MAE on `validation`."""

    def chosen(choices: keras_tuner.HyperParameters) -> tuple[forecast.ForecasterShape, float]:
        widths = tuple(choices.Choice(f"units_{layer}", list(units)) for layer in range(len(shape.units)))
        return replace(shape, units=widths), choices.Choice("rate", list(rates))

    def compiled(choices: keras_tuner.HyperParameters) -> keras.Model:
        trial, rate = chosen(choices)
        model = forecast.build(trial)
        model.compile(keras.optimizers.Adam(rate), forecast.loss, steps_per_execution=20)
        return model

    with tempfile.TemporaryDirectory() as folder:
        tuner = keras_tuner.RandomSearch(compiled, "val_loss", max_trials=trials, seed=1, directory=folder)
        tuner.search(*training, validation_data=validation, epochs=epochs, shuffle=False, verbose=0)
        return chosen(tuner.get_best_hyperparameters()[0])
