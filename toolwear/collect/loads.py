"""A pass's loads: while the machine feeds, and as indicators of all its running time. All are weighted by time."""

import functools
import math
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct

from toolwear.collect.values import SECOND_US

STATISTICS = ("mean", "median", "rms", "max")
_LEVEL_BITS = 11
"""The median is found among levels of this many bits, so a long pass takes no more memory than a short one.
They hold whole numbers up to 2,048 exactly, and any other within 0.05%."""
_LARGEST = 1e100
"""Anything larger is a marker for no value, and its square could overflow."""
FEEDING_QUANTILE = 0.6
"""Above the approach, which feeds through air, and below the peaks of entering the cut."""
LEAST_FEEDING_US = 2 * SECOND_US
"""A single reading of a control may be anything."""
RAPID_TO_FEED = 100
"""With no timer of feed, time counts by the root of how much slower it is than the visit's fastest move, up to so many
times slower. That leaves rapids little weight, in any unit."""
STEADY_SPEED = 0.05
"""A spindle whose speed changes by a larger share spends its load on that change, for the next second."""
SLOWEST_READING_US = 5 * SECOND_US
"""A load that was read during that change stands until the next reading, which comes within this time."""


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

    def quantile(self, share: float) -> float:
        """The lowest level that holds this share of the time at or below it."""
        below_us = 0
        for level in sorted(self.us_at_level):
            below_us += self.us_at_level[level]
            if below_us >= share * self.duration_us:
                break
        return level

    def statistics(self) -> tuple[float, ...]:
        """In the order of `STATISTICS`."""
        rms = math.sqrt(self.square_integral / self.duration_us)
        return self.integral / self.duration_us, self.quantile(0.5), rms, self.peak

    def unsigned(self) -> "Spread":
        """Of the load's size. Some controls give a load the sign of the direction of motion."""
        if min(self.us_at_level) >= 0:
            return self
        sizes = Spread()
        for level, duration_us in self.us_at_level.items():
            sizes.hold(abs(level), duration_us)
        return sizes


class Feeding(Struct):
    """A visit's loads while the machine feeds with a steady spindle: without rapids, dwells and spindle starts."""

    spreads: dict[str, Spread] = {}
    fed_us: int = 0
    cut_timer: float | None = None
    fastest: float = 0.0
    speeds: dict[str, float] = {}
    """Of each spindle, at its last change."""
    unsteady_us: int = 0
    """How much longer that change lasts."""

    def hold(self, loads: Mapping[str, float | Spread | None], signals: Mapping[str, str | None], step_us: int) -> None:
        """Takes one step of running time, with the loads and the words of the roles that were held during it."""
        steady_us, feed = self._steady_us(signals, step_us), as_load(signals.get("feed"))
        before, self.cut_timer = self.cut_timer, as_load(signals.get("cut_timer"))
        if self.cut_timer is not None:
            # The timer runs only in feed. Each reading in which it moved counts as a second, however often we read.
            has_fed = before is not None and self.cut_timer > before and steady_us == step_us
            fed_us, weight = SECOND_US if has_fed else 0, 1.0
        else:
            self.fastest = max(self.fastest, abs(feed or 0))
            fed_us, weight = steady_us, math.sqrt(min(self.fastest / abs(feed), RAPID_TO_FEED)) if feed else 1.0
        if feed == 0 or not fed_us:
            return
        self.fed_us += fed_us
        for name, value in loads.items():
            if value is not None:
                level = value.unsigned().quantile(FEEDING_QUANTILE) if isinstance(value, Spread) else abs(value)
                self._spread(name).hold(level, math.ceil(fed_us * weight))

    def merge(self, other: "Feeding") -> None:
        self.fed_us += other.fed_us
        for name, spread in other.spreads.items():
            self._spread(name).merge(spread)

    def reduced(self) -> dict[str, float]:
        """One value for each load. Empty if the machine fed too briefly to tell."""
        if self.fed_us < LEAST_FEEDING_US:
            return {}
        return {name: float(f"{spread.quantile(FEEDING_QUANTILE):.4g}") for name, spread in self.spreads.items()}

    def _spread(self, name: str) -> Spread:
        return self.spreads.get(name) or self.spreads.setdefault(name, Spread())

    def _steady_us(self, signals: Mapping[str, str | None], step_us: int) -> int:
        """The part of the step in which no spindle changes its speed."""
        for role, word in signals.items():
            speed = as_load(word) if role.startswith("speed") else None
            if speed is not None and not math.isclose(speed, self.speeds.get(role, 0), rel_tol=STEADY_SPEED):
                self.speeds[role], self.unsteady_us = speed, SECOND_US
        skipped_us = min(SLOWEST_READING_US, step_us) if self.unsteady_us else 0
        self.unsteady_us = max(self.unsteady_us - step_us, 0)
        return step_us - skipped_us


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
    """None for what is no finite number, such as UNAVAILABLE. Text may have a decimal comma, and end in `%`."""
    if isinstance(value, str):
        value = value.replace(",", ".").rstrip("% ")
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    return number if abs(number) < _LARGEST else None


def indicator_names(loads: Iterable[str]) -> list[str]:
    return [f"{load}_{statistic}" for load in loads for statistic in STATISTICS]


def indicators_of(spreads: Mapping[str, Spread], loads: Mapping[str, str]) -> dict[str, float | None]:
    """Every load's indicators, to six digits. Those of a load that had no value are None.

    `loads` has each load's item. A control's load loses its sign. A sensor, such as a force, keeps it.
    """
    indicators: dict[str, float | None] = dict.fromkeys(indicator_names(loads))
    for load, item in loads.items():
        if load in spreads:
            spread = spreads[load].unsigned() if "load" in f"{load} {item}".casefold() else spreads[load]
            rounded = (float(f"{value:.6g}") for value in spread.statistics())
            indicators.update(zip(indicator_names([load]), rounded, strict=True))
    return indicators
