"""A record as a whole: how long it is, and how each channel's load runs along it."""

from collections.abc import Sequence

import numpy as np

from toolwear.features.cut import Cut
from toolwear.passes import Signals
from toolwear.process import Process

POSITIONS = 24
SAMPLES = "record/all/samples"
CUT_S = "record/all/cut_s"
"""How long the steady cut lasts, where the process has a sample rate."""


def profile_names(channels: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"profile/{channel}/{position}" for channel in channels for position in range(POSITIONS))


def describe_record(signals: Signals, cut: Cut, process: Process) -> dict[str, float]:
    """A profile is the RMS of each of `POSITIONS` equal stretches, air cuts included. Bad channels have none."""
    values = {SAMPLES: float(signals.shape[1])}
    if cut.channels and process.sample_rate_hz:
        values[CUT_S] = len(next(iter(cut.channels.values()))) / process.sample_rate_hz
    size = signals.shape[1] // POSITIONS
    for channel, samples in zip(process.channels, signals, strict=True):
        if channel in cut.channels:
            stretches = samples[: POSITIONS * size].reshape(POSITIONS, size)
            rms = np.sqrt(np.einsum("ij,ij->i", stretches, stretches) / size)
            values |= zip(profile_names([channel]), rms.tolist(), strict=True)
    return values
