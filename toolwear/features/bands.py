"""Where in the spectrum a cut's power lies."""

from functools import lru_cache

import numpy as np

from toolwear.features.cut import Cut, Samples
from toolwear.process import Process

STRETCHES = 16
STRETCH_SAMPLES = 2048
OCTAVES = 5
HARMONICS = 3
"""Of the tooth frequency."""
LEAST_TURN_BINS = 3
"""Harmonics of the spindle that lie closer than this in the spectrum can't be told apart."""
PEAK_BINS = 4
"""A harmonic's power lies within so many bins of it."""


def power_spectrum(samples: Samples) -> Samples:
    """Mean square in each frequency bin, about the mean: Welch's method on a bounded number of stretches."""
    size = min(len(samples) // 2 * 2, STRETCH_SAMPLES)
    starts = np.linspace(0, len(samples) - size, min(STRETCHES, 2 * len(samples) // size - 1)).astype(int)
    stretches = np.array([samples[start : start + size] for start in starts])
    stretches -= stretches.mean(axis=1, keepdims=True)
    stretches *= _window(size)
    parts = np.fft.rfft(stretches).view(np.float64)
    squares = np.einsum("sb,sb->b", parts, parts)
    power = (squares[::2] + squares[1::2]) / len(starts)
    power[1:-1] *= 2
    return power


def band_power(power: Samples, *, sample_rate_hz: float, band_hz: tuple[float, float]) -> float:
    """Mean square of the signal within a band, in the signal's unit squared, from its `power_spectrum`."""
    bin_hz = sample_rate_hz / 2 / (len(power) - 1)
    return float(power[int(np.ceil(band_hz[0] / bin_hz)) : int(band_hz[1] / bin_hz) + 1].sum())


def features(cut: Cut, process: Process) -> dict[str, float]:
    """Power in octaves down from the Nyquist frequency, in the process's bands, and in step with the spindle."""
    values = {}
    for channel, samples in cut.channels.items():
        power = power_spectrum(samples)
        for octave in range(1, OCTAVES + 1):
            band = (0.5**octave if octave < OCTAVES else 0, 0.5 ** (octave - 1))
            values[f"{channel}/octave_{octave}"] = band_power(power, sample_rate_hz=2, band_hz=band)
        if rate_hz := cut.sample_rate_hz:
            for low, high in process.bands_hz:
                values[f"{channel}/{low:g}_{high:g}_hz"] = band_power(
                    power, sample_rate_hz=rate_hz, band_hz=(low, high)
                )
            if cut.spindle_rpm and process.teeth:
                turn_bins = cut.spindle_rpm / 60 / rate_hz * 2 * (len(power) - 1)
                in_step = _in_step(power, turn_bins, process.teeth)
                values |= {f"{channel}/{name}": value for name, value in in_step.items()}
    return values


def _in_step(power: Samples, turn_bins: float, teeth: int) -> dict[str, float]:
    """Equal teeth put power only at multiples of the tooth frequency. Runout and chips put it at the turn's others."""
    return {name: float(power[bins].sum()) for name, bins in _harmonic_bins(len(power), turn_bins, teeth).items()}


@lru_cache(maxsize=64)
def _harmonic_bins(bins: int, turn_bins: float, teeth: int) -> dict[str, np.ndarray]:
    if turn_bins < LEAST_TURN_BINS:
        return {}
    orders = np.arange(1, HARMONICS * teeth + 1)
    orders = orders[orders * turn_bins < bins - 1]
    nearest = np.rint(np.arange(bins) / turn_bins)
    close = np.abs(np.arange(bins) - nearest * turn_bins) <= min(turn_bins / LEAST_TURN_BINS, PEAK_BINS)
    groups = {"per_tooth": orders[orders % teeth == 0], "between_teeth": orders[orders % teeth != 0]}
    return {name: np.flatnonzero(close & np.isin(nearest, group)) for name, group in groups.items() if len(group)}


@lru_cache(maxsize=8)
def _window(size: int) -> Samples:
    hann = np.hanning(size + 1)[:-1]
    return hann / np.sqrt(size * np.sum(hann**2))
