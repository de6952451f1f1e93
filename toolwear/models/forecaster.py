"""Forecasting the next pass's window from this one's: the last samples of the lead channel's steady cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from toolwear.features.cut import Samples
from toolwear.models.convolution import continuing
from toolwear.models.member import open_network

# A network that is fed its own output can run away. In units of the last window's spread.
FARTHEST = 100.0


@dataclass(frozen=True)
class Forecaster:
    network: str
    window: int
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The CNN's weights."""
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """Any other network, in ONNX."""
    gain: float = 1.0
    shift: float = 0.0
    """With no network, the last window is repeated: its spread times `gain`, its level raised by `shift` spreads."""


def forecasting(forecaster: Forecaster) -> Callable[[Samples], Samples]:
    """A function from the end of a cut to `window` samples. Networks see it in units of its own level and spread."""
    proceed = _proceeding(forecaster)

    def forecast(tail: Samples) -> Samples:
        last = last_window(tail, forecaster.window)
        level, spread = last.mean(), last.std()
        if not spread:
            return last
        return level + spread * proceed(((last - level) / spread).astype(np.float32)).astype(np.float64)

    return forecast


def last_window(tail: Samples, window: int) -> Samples:
    """A cut that is shorter than the window is repeated to fill it."""
    return np.resize(np.asarray(tail, np.float64)[::-1], window)[::-1]


def _proceeding(forecaster: Forecaster) -> Callable[[np.ndarray], np.ndarray]:
    if forecaster.arrays:
        return continuing(forecaster.arrays, FARTHEST)
    if not forecaster.blobs:
        return lambda last: forecaster.gain * last + forecaster.shift
    network, window = open_network(forecaster.blobs["network"]), forecaster.window
    emitted = network.get_outputs()[0].shape[-1]

    def proceed(last: np.ndarray) -> np.ndarray:
        samples = np.concatenate([last, np.empty_like(last)])
        for at in range(0, window, emitted):
            (following,) = network.run(None, {"window": samples[None, at : at + window]})
            samples[window + at : window + at + emitted] = following[0].clip(-FARTHEST, FARTHEST)
        return samples[window:]

    return proceed
