"""A load over the cutting part of a pass, and the indicators that it gives. Every statistic is weighted by time."""

import functools
import math
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

STATISTICS = ("mean", "median", "rms", "max")
_LEVEL_BITS = 11
"""The median is found among levels of this many bits, so a long pass takes no more memory than a short one.
They hold whole numbers up to 2,048 exactly, and any other within 0.05%."""
_LARGEST = 1e100
"""Anything larger is a marker for no value, and its square could overflow."""


class Spread(Struct):
    """How a load was spread over time."""

    duration_us: int = 0
    integral: float = 0.0
    square_integral: float = 0.0
    peak: float = -_LARGEST
    us_at_level: dict[float, int] = {}

    def hold(self, value: float, duration_us: int) -> None:
        self.duration_us += duration_us
        self.integral += value * duration_us
        self.square_integral += value * value * duration_us
        if value > self.peak:
            self.peak = value
        level = _level(value)
        self.us_at_level[level] = self.us_at_level.get(level, 0) + duration_us

    def merge(self, other: "Spread") -> None:
        self.duration_us += other.duration_us
        self.integral += other.integral
        self.square_integral += other.square_integral
        self.peak = max(self.peak, other.peak)
        for level, duration_us in other.us_at_level.items():
            self.us_at_level[level] = self.us_at_level.get(level, 0) + duration_us

    def statistics(self) -> tuple[float, ...]:
        """In the order of `STATISTICS`. The median is the lowest level that holds half the time at or below it."""
        below_us = 0
        for median in sorted(self.us_at_level):
            below_us += self.us_at_level[median]
            if 2 * below_us >= self.duration_us:
                break
        return self.integral / self.duration_us, median, math.sqrt(self.square_integral / self.duration_us), self.peak


@functools.lru_cache(maxsize=4096)
def _level(value: float) -> float:
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2**_LEVEL_BITS), exponent - _LEVEL_BITS)


def spread_of(samples: np.ndarray, durations_us: np.ndarray) -> Spread | None:
    """What `Spread.hold` gives sample by sample, at NumPy's speed. None if no sample has a value and a duration."""
    values = samples.astype(float)
    known = (np.abs(values) < _LARGEST) & (durations_us > 0)
    if not known.any():
        return None
    values, durations_us = values[known], durations_us[known]
    mantissas, exponents = np.frexp(values)
    levels, at = np.unique(np.ldexp(np.rint(mantissas * 2**_LEVEL_BITS), exponents - _LEVEL_BITS), return_inverse=True)
    return Spread(
        duration_us=int(durations_us.sum()),
        integral=float(values @ durations_us),
        square_integral=float(values**2 @ durations_us),
        peak=float(values.max()),
        us_at_level=dict(zip(levels.tolist(), np.bincount(at, durations_us).astype(int).tolist(), strict=True)),
    )


def as_load(value: object) -> float | None:
    """None for what is no finite number, such as UNAVAILABLE."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    return number if abs(number) < _LARGEST else None


def indicator_names(loads: Iterable[str]) -> list[str]:
    return [f"{load}_{statistic}" for load in loads for statistic in STATISTICS]


def indicators_of(spreads: Mapping[str, Spread], loads: Iterable[str]) -> dict[str, float | None]:
    """Every load's indicators, to six digits. Those of a load that had no value are None."""
    indicators: dict[str, float | None] = dict.fromkeys(indicator_names(loads))
    for load in loads:
        if load in spreads:
            rounded = (float(f"{value:.6g}") for value in spreads[load].statistics())
            indicators.update(zip(indicator_names([load]), rounded, strict=True))
    return indicators
