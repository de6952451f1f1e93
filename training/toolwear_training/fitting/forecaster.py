"""Fitting forecasters of the lead channel: once, across tools."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toolwear.errors import InputError
from toolwear.models.forecaster import Forecaster, last_window
from toolwear_training.fitting.networks.windows import runs_of, scaled, windows_in
from toolwear_training.fitting.options import Count, Positive, checked
from toolwear_training.fitting.records import successions
from toolwear_training.life import Life

NETWORKS = ("ann", "cnn", "gru", "lstm", "at_once", "repeat")
LEAST_WINDOW, MOST_WINDOW = 16, 1000
VALIDATION_STRIDE = 5
"""A search validates on every fifth tool."""


def fit(
    lives: Sequence[Life],
    *,
    network: str,
    window: int,
    units: Sequence[Count] | None = None,
    rate: Positive | None = None,
    windows: Count = 640,
    epochs: Count = 5,
    search: Mapping[str, Any] | None = None,
) -> Forecaster:
    """Where there is nothing to learn from, it repeats the last window."""
    if network not in NETWORKS:
        raise InputError(f"params.yaml: there is no network {network!r}. Use one of {', '.join(NETWORKS)}.")
    if not LEAST_WINDOW <= window <= MOST_WINDOW:
        raise InputError(
            f"params.yaml: a forecaster's window is {window} samples. Choose from {LEAST_WINDOW} to {MOST_WINDOW}."
        )
    if network == "at_once":
        return _fit_at_once(lives, window)
    if network == "repeat" or not len((examples := _examples(lives, window, windows))[0]):
        return Forecaster("repeat", window)

    # These imports bring TensorFlow, which the default model never needs.
    from toolwear_training.fitting.networks import forecast

    shape, rate = forecast.shape_of(network, window, units), rate or forecast.USUAL_RATES[network]
    if search:
        from toolwear_training.fitting.networks.tuning import tune

        options = checked(tune, search, "search")
        others = [life for index, life in enumerate(lives) if index % VALIDATION_STRIDE]
        training, validation = (_examples(part, window, windows) for part in (others, lives[::VALIDATION_STRIDE]))
        if len(training[0]) and len(validation[0]):
            shape, rate = tune(shape, training, validation, **options)
    start, descend = forecast.trainer(shape)
    return forecast.export(shape, descend(start, runs_of(examples, epochs), rate))


def _fit_at_once(lives: Sequence[Life], window: int) -> Forecaster:
    """The last window again, with the median change of spread and of level from one pass to the next.

    Nothing tells the phase of the next pass's window, so no forecast of single samples could do better.
    """
    pairs = [[last_window(end, window) for end in ends] for life in lives for _, *ends in successions(life)]
    changes = [(after.std() / now.std(), (after.mean() - now.mean()) / now.std()) for now, after in pairs if now.std()]
    if not changes:
        return Forecaster("repeat", window)
    gain, shift = np.median(changes, axis=0).tolist()
    return Forecaster("at_once", window, gain=gain, shift=shift)


def _examples(lives: Sequence[Life], window: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    stretches = [part for life in lives for excerpt in life.excerpts if excerpt is not None for part in excerpt]
    return scaled(*windows_in(stretches, window, count))
