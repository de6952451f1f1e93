"""Turning mild steel at 350 m/min, 0.25 mm a turn and 1 mm deep. A pass is a short snapshot taken in mid-cut."""

import numpy as np

from toolwear.datasets.simulator.wear import LIMIT_UM, Cutting
from toolwear.passes import Signals
from toolwear.process import Process

PROCESS = Process(
    severe_above_um=LIMIT_UM,
    medium_above_um=100.0,
    sample_rate_hz=20_000.0,
    channels=("feed_force", "tangential_force", "sound", "vibration"),
    bands_hz=((2200.0, 2400.0), (4400.0, 4600.0)),
    units={"feed_force": "N", "tangential_force": "N", "sound": "Pa", "vibration": "m/s^2"},
    simulated=True,
)
MACHINE, TOOLS, PASSES, SAMPLES = "lathe", 6, 7.5, 512

_RATE_HZ, _LIFE_S, _SPINDLE_HZ = 20_000.0, 900.0, 25.0


def settings_of(index: int) -> dict[str, float]:
    return {}


def relative_life(settings: dict[str, float]) -> float:
    return 1.0


def pass_s(settings: dict[str, float], passes: float) -> float:
    """More passes a life mean more frequent snapshots of the same quarter of an hour."""
    return _LIFE_S / passes


def record(cutting: Cutting, mounting: np.random.Generator, random: np.random.Generator, samples: int) -> Signals:
    """Forces, sound and vibration. `mounting` draws the same for every pass of a tool."""
    gain = mounting.lognormal(0, [0.04, 0.04, 0.15, 0.12])
    rubbing, mode_hz = mounting.lognormal(0, 0.1), mounting.normal(2300, 25)
    worn = rubbing * (cutting.wear_um + 0.5 * cutting.chip_um) / LIMIT_UM  # A broken edge rubs more than a worn one.
    load = cutting.depth * cutting.hardness

    # Friction on the wear land excites the holder's first two modes.
    frequency_hz = np.fft.rfftfreq(samples, 1 / _RATE_HZ)
    modes = sum(
        strength / (1 + 1j * (frequency_hz - centre_hz) / 70)
        for centre_hz, strength in ((mode_hz, 2 + 5 * worn), (mode_hz * 1.957, 1 + 4 * worn**2))
    )
    ringing = np.fft.irfft(np.fft.rfft(random.standard_normal(samples)) * modes, samples)
    swing = np.sin(2 * np.pi * (_SPINDLE_HZ * np.arange(samples) / _RATE_HZ + random.random()))
    bursts = random.standard_normal(samples) * (random.random(samples) < 0.01) * (1 + 2 * worn)
    noise = random.standard_normal((4, samples))
    signals = [
        (230 + 150 * worn) * (1 + 0.02 * swing) + 6 * ringing + 7 * noise[0],
        (560 + 110 * worn) * (1 + 0.02 * swing) + 8 * ringing + 12 * noise[1],
        0.3 * ringing + 0.2 * bursts + random.lognormal(-1.2, 0.25) * noise[2],
        9 * ringing + 6 * bursts + 4 * noise[3],
    ]
    return np.array(signals) * (load * gain)[:, None]
