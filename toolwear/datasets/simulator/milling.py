"""Dry end milling of tungsten with a 12 mm, two-flute cutter, as a sensory holder that turns with it feels it."""

import numpy as np

from toolwear.datasets.simulator.wear import LIMIT_UM, Cutting
from toolwear.passes import Signals
from toolwear.process import Process

PROCESS = Process(
    severe_above_um=LIMIT_UM,
    medium_above_um=100.0,
    sample_rate_hz=2500.0,
    channels=("bending_x", "bending_y"),
    resultants={"bending": ("bending_x", "bending_y")},
    settings=("rake_deg", "spindle_rpm"),
    spindle_rpm=1061.0,
    teeth=2,
    bands_hz=((25.0, 120.0), (550.0, 750.0)),
    units={"bending_x": "Nm", "bending_y": "Nm"},
    simulated=True,
)
MACHINE, TOOLS, PASSES, SAMPLES = "mill", 8, 18, 94_000

_RATE_HZ, _FEED_MM, _DEPTH_MM, _LEVER_M, _MODE_HZ = 2500.0, 0.03, 3.0, 0.06, 650.0
_SLOW_RPM, _FAST_RPM = 1061.0, 1592.0  # 40 and 60 m/min.
_ENGAGED_RAD = np.pi / 3  # A width of cut of a quarter of the diameter.
_HELIX_LAG_RAD = 0.29
_GRID = np.linspace(0, 2 * np.pi, 1024, endpoint=False)


def settings_of(index: int) -> dict[str, float]:
    """Eight tools in a row cover every rake at both speeds."""
    return {"rake_deg": 8.0 + 2 * (index // 2 % 4), "spindle_rpm": (_SLOW_RPM, _FAST_RPM)[index % 2]}


def relative_life(settings: dict[str, float]) -> float:
    """Speed shortens life. The sharpest rake cuts most lightly, yet its weak edge does not last longest."""
    return 1.2 * (_SLOW_RPM / settings["spindle_rpm"]) ** 0.7 * (1 - 0.015 * (settings["rake_deg"] - 11) ** 2)


def pass_s(settings: dict[str, float], passes: float) -> float:
    """The time that 40 mm take."""
    return 40 / (2 * _FEED_MM * settings["spindle_rpm"] / 60)


def record(cutting: Cutting, mounting: np.random.Generator, random: np.random.Generator, samples: int) -> Signals:
    """Bending moments in Nm, air cuts included. `mounting` draws the same for every pass of a tool."""
    gain, gain_y = mounting.lognormal(0, 0.06), mounting.lognormal(0, 0.02)
    revolution = _revolution(cutting, runout_mm=mounting.uniform(-0.003, 0.003), rubbing=mounting.lognormal(0, 0.1))
    revolution *= gain * np.exp(1j * mounting.uniform(0, 2 * np.pi))

    rpm = cutting.settings["spindle_rpm"]
    length = round(samples * _SLOW_RPM / rpm)
    along = np.linspace(0, 1, length)
    turns = random.random() + np.arange(length) * (rpm / 60 / _RATE_HZ) * random.normal(1, 0.0005)
    turns += np.interp(along, np.linspace(0, 1, 8), random.normal(0, 0.01, 8))
    enter, leave = random.uniform(0.04, 0.09), random.uniform(0.91, 0.96)
    engaged = np.interp(along, [enter, enter + 0.04, leave - 0.04, leave], [0, 1, 1, 0])
    grain = np.interp(along, np.linspace(0, 1, 24), random.normal(1, 0.02, 24))

    # Chips break irregularly, and more so from a worn edge.
    roughness = 0.04 + 0.05 * min(cutting.wear_um / LIMIT_UM, 2) ** 2
    noise = random.standard_normal((3, length))
    moment = revolution[(turns % 1 * len(_GRID)).astype(int)] * (engaged * grain * (1 + roughness * noise[2]))
    return np.array([moment.real, gain_y * moment.imag]) + 0.15 * noise[:2] + random.normal(0, 0.08, (2, 1))


def _revolution(cutting: Cutting, *, runout_mm: float, rubbing: float) -> np.ndarray:
    """The bending moment over one turn, as x + iy: Kienzle's cutting force plus friction on the wear land."""
    # What one flute leaves standing, by runout or by a chip, the next one has to take.
    uneven_mm = np.clip(runout_mm - 0.00006 * cutting.chip_um, -0.9 * _FEED_MM, 0.9 * _FEED_MM)
    sharpness = 1 - 0.015 * (cutting.settings["rake_deg"] - 8)
    force_n = np.zeros(len(_GRID), complex)
    for flute, sign in enumerate((1, -1)):
        angle = (_GRID - flute * np.pi) % (2 * np.pi)
        inside = angle < _ENGAGED_RAD
        chip_mm = (_FEED_MM + sign * uneven_mm) * np.sin(np.clip(_ENGAGED_RAD - angle, 0, None))
        land_mm = (cutting.flank_um[flute] + (cutting.chip_um if flute == 0 else 0)) / 1000
        shear = 1900 * sharpness * chip_mm**0.75 * (1 + 0.45j)
        friction = (8 + 330 * rubbing * land_mm) * (0.6 + 1j)
        force_n += sign * inside * (shear + friction) * _DEPTH_MM * cutting.depth * cutting.hardness

    harmonic = np.fft.fftfreq(len(_GRID), 1 / len(_GRID))
    frequency_hz = harmonic * cutting.settings["spindle_rpm"] / 60
    helix = np.sinc(harmonic * _HELIX_LAG_RAD / (2 * np.pi))
    holder = 1 / (1 - (frequency_hz / _MODE_HZ) ** 2 + 0.16j * frequency_hz / _MODE_HZ)
    return _LEVER_M * np.fft.ifft(np.fft.fft(force_n) * helix * holder * (abs(frequency_hz) < 0.45 * _RATE_HZ))
