"""The phase of each tooth: how far its peak load lies from even spacing, in degrees of the spindle's turn."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from toolwear.features.cut import Cut, Samples
from toolwear.features.window import samples_in
from toolwear.process import Process

STRETCHES = 16
# Few enough that a spindle speed a little off its nominal value doesn't smear the peaks.
TURNS_A_STRETCH = 4
HARMONICS_A_TOOTH = 4
_ANGLES_A_TOOTH = 180


def features(cut: Cut, process: Process, *, variant: str = "") -> dict[str, float]:
    """For each part of the lead resultant, or the lead channel itself. `variant` limits it to a window of samples."""
    if not (cut.sample_rate_hz and cut.spindle_rpm and process.teeth and process.teeth > 1):
        return {}
    window = slice(-samples_in("teeth", variant) if variant else None, None)
    turn_samples = cut.sample_rate_hz * 60 / cut.spindle_rpm
    return {
        f"{channel}/phase_{tooth}_deg": float(phase)
        for channel in process.resultants.get(cut.lead, [cut.lead])
        if channel in cut.channels
        for tooth, phase in enumerate(tooth_phases(cut.channels[channel][window], turn_samples, process.teeth), 1)
    }


def tooth_phases(samples: Samples, turn_samples: float, teeth: int) -> Samples:
    """Positive is late. Tooth 1 is the latest, so the order doesn't depend on where the record starts.

    Empty where there is less than one turn, or fewer than two samples a tooth.
    """
    turns = min(TURNS_A_STRETCH, int(len(samples) / turn_samples))
    harmonics = np.arange(1, min(HARMONICS_A_TOOTH * teeth + 1, np.ceil(turn_samples / 2)), dtype=int)
    if not turns or len(harmonics) < teeth:
        return np.empty(0)
    size = round(turns * turn_samples)
    starts = np.linspace(0, len(samples) - size, min(STRETCHES, len(samples) // size)).astype(int)
    load = abs(sliding_window_view(samples, size)[starts])
    waves = np.exp(-2j * np.pi / turn_samples * np.outer(np.arange(size), harmonics))
    series = (load - load.mean(axis=1, keepdims=True)) @ waves

    # Turn each stretch until its teeth sit mid-sector, then draw its average turn.
    shift = (np.pi + np.angle(series[:, [teeth - 1]])) / teeth
    turn = np.fft.irfft(np.pad(series * np.exp(-1j * harmonics * shift), ((0, 0), (1, 0))), teeth * _ANGLES_A_TOOTH)
    peaks_deg = turn.reshape(len(load), teeth, -1).argmax(axis=2) * 360 / (teeth * _ANGLES_A_TOOTH)
    late_deg = peaks_deg - peaks_deg.mean(axis=1, keepdims=True)
    order = (late_deg.argmax(axis=1, keepdims=True) + np.arange(teeth)) % teeth
    return np.median(np.take_along_axis(late_deg, order, axis=1), axis=0)
