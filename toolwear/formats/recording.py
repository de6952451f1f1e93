"""A signal file's columns told apart: the channels, the clock and the counters."""

import dataclasses
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolwear.formats.column import Column, probes
from toolwear.text.names import key
from toolwear.text.units import SECONDS, unit_key

_TIME = re.compile(
    r"(?:rel|relative|abs|absolute|elapsed|sample|unix|epoch|system)?"
    r"(?:timestamps?|time|datetime|date|zeit|temps|tiempo|tempo|czas|时间|時間|xvalue|elapsed|(t))(?:in)?/?(?P<unit>.*)"
)
_COUNTER = re.compile(
    r"(?:sample|row|scan|frame|packet|point|record|line)?(?:s|i|n|no|nr|num|number|id|idx|index|count|counter|#)?"
    r"|unnamed0|indexlevel\d|axis1|seq"
)


@dataclass(frozen=True)
class Rate:
    """A sample rate as a time column shows it."""

    hz: float
    tolerance: float
    """The share by which the true rate may differ."""
    unit_known: bool

    def fits(self, sample_rate_hz: float) -> bool:
        """Times with no stated unit may be in seconds, or in any thousandth of them."""
        scales = (1,) if self.unit_known else (1, 1e3, 1e6, 1e9)
        return any(abs(self.hz * scale / sample_rate_hz - 1) <= self.tolerance for scale in scales)


@dataclass(frozen=True)
class Recording:
    channels: list[Column]
    """Those that the file leaves unnamed are ch1, ch2 and so on."""
    clock: Rate | None
    has_clock: bool
    has_names: bool

    @property
    def samples(self) -> int:
        """The channels' usual length. MATLAB, HDF5 and TDMS files may hold several."""
        lengths = Counter(len(column.values) for column in self.channels)
        return max(lengths, key=lambda length: length * lengths[length])

    @property
    def sample_rate_hz(self) -> float | None:
        """The stated rate, unless the time column shows another, as it does in an export of every tenth sample."""
        stated = Counter(column.sample_rate_hz for column in self.channels if column.sample_rate_hz)
        rate_hz = next((each for each, _ in stated.most_common(1)), None)
        if self.clock and not (rate_hz and self.clock.fits(rate_hz)):
            return float(f"{self.clock.hz:.6g}")
        # LabVIEW states a step of 1 s when it knows none.
        return None if not rate_hz or (rate_hz == 1 and self.has_clock and not self.clock) else float(f"{rate_hz:.7g}")

    def summary(self) -> dict[str, Any]:
        """What `inspect` prints. A channel has more keys where it has empty samples, or its own length or rate."""
        channels, rates_hz = [], {column.sample_rate_hz for column in self.channels}
        for column in self.channels:
            with np.errstate(all="ignore"):
                values, mean = column.values, column.values.mean(dtype=float)
                if not math.isfinite(mean):
                    values = values[np.isfinite(values)]
                    mean = values.sum(dtype=float) / np.float64(len(values))
            more = {
                "empty_samples": len(column.values) - len(values),
                "samples": len(column.values) != self.samples and len(column.values),
                "sample_rate_hz": len(rates_hz) > 1 and column.sample_rate_hz,
            }
            usual = {"name": column.name, "unit": column.unit, "mean": float(mean) if math.isfinite(mean) else None}
            channels.append(usual | {name: value for name, value in more.items() if value})
        return {"sample_rate_hz": self.sample_rate_hz, "samples": self.samples, "channels": channels}


def sort_out(columns: list[Column]) -> Recording:
    channels, clocks = [], []
    numbers = [column for column in columns if not column.is_text and not _is_empty(column)]
    for column in numbers:
        if _is_time(column, alone=len(numbers) == 1):
            clocks.append(column)
        elif not _is_counter(column, alone=len(numbers) == 1):
            channels.append(column)
    if not channels and not any(column.name for column in numbers):
        channels, clocks = [column for column in numbers if not column.is_clock], []
    rates = [rate for column in clocks if (rate := _rate_of(column))]
    named = [each if each.name else dataclasses.replace(each, name=f"ch{i}") for i, each in enumerate(channels, 1)]
    best = min(rates, key=lambda rate: rate.tolerance, default=None)
    return Recording(named, best, bool(clocks), any(column.name for column in channels))


def _is_empty(column: Column) -> bool:
    values = column.values
    if not len(values):
        return True
    return values.dtype.kind == "f" and not column.is_clock and math.isnan(values[0]) and bool(np.isnan(values).all())


def _time_unit(column: Column) -> str | None:
    """The unit of a column whose name is that of a time: empty if none is stated, None if it is another name."""
    match = _TIME.fullmatch(key(column.name))
    unit = unit_key(column.unit or (match["unit"] if match else column.name))
    if match and (not match["unit"] or unit_key(match["unit"]) in SECONDS):
        if unit in SECONDS:
            return unit
        return None if match[1] and unit else ""
    return unit if unit in SECONDS and (column.unit or len(column.name) > 1) else None


def _is_time(column: Column, *, alone: bool) -> bool:
    if column.is_clock or column.values.dtype.kind in "Mm":
        return True
    if not column.name and not column.unit:
        return not alone and _is_ramp(column) and not _counts(column)
    if _time_unit(column) is None:
        return "time" in key(column.name) and not alone and _rises(column)
    # T may be a torque or a temperature, and a column in seconds a duration: they have to run like a clock.
    match = _TIME.fullmatch(key(column.name))
    return bool(match and not match[1]) or _rises(column)


def _is_counter(column: Column, *, alone: bool) -> bool:
    return not alone and not column.unit and bool(_COUNTER.fullmatch(key(column.name))) and _counts(column)


def _steps(column: Column) -> np.ndarray:
    """The step from one sample to the next, averaged between probes."""
    at = probes(len(column.values))
    values = column.values[at]
    if values.dtype.kind in "Mm":
        values = (values - values[0]) / np.timedelta64(1, "s")
    with np.errstate(all="ignore"):
        values = values.astype(float)
        known = np.isfinite(values)
        return np.diff(values[known]) / np.diff(at[known])


def _rises(column: Column) -> bool:
    steps = _steps(column)
    return bool(len(steps) and steps.min() >= 0 and np.mean(steps > 0) > 0.5)


def _is_ramp(column: Column) -> bool:
    """Whether an unnamed column rises so evenly that it can only be a clock."""
    head = _head(column)
    if len(head) < 4 or not (head[1:] >= head[:-1]).all() or not _rises(column):
        return False
    steps = _steps(column)
    with np.errstate(all="ignore"):
        return bool(len(column.values) >= 32 or np.ptp(steps) <= 0.05 * steps.mean())


def _counts(column: Column) -> bool:
    head = _head(column)
    with np.errstate(all="ignore"):
        return len(head) > (1 if column.name else 3) and bool(
            np.mean(np.diff(head) == 1) > 0.9 and not (head % 1).any()
        )


def _head(column: Column) -> np.ndarray:
    head = column.values[:256]
    return head[np.isfinite(head)].astype(float)


def _rate_of(column: Column) -> Rate | None:
    """None if the times are too few and uneven to say. Pauses in a recording, and midnight, are left out."""
    steps = _steps(column)
    if not len(steps) or np.mean(steps >= 0) < 0.9:
        return None
    usual = np.sort(steps)[int(0.9 * (len(steps) - 1))]
    steps = steps[(steps >= 0) & (steps <= (10 * usual or np.inf))]
    if not 1e-15 < (step := steps.mean()) < 1e15:
        return None
    spread = steps.std() / step
    error = spread / math.sqrt(len(steps))
    if error > 0.1:
        return None
    unit = "s" if column.is_clock or column.values.dtype.kind in "Mm" else _time_unit(column) or _epoch_unit(column)
    tolerance = 0.01 if spread < 0.05 else max(0.1, 3 * error)
    return Rate(float(1 / (step * SECONDS[unit or "s"])), float(tolerance), unit_known=bool(unit))


def _epoch_unit(column: Column) -> str:
    """The unit in which the first time is a date of this century, counted from 1970."""
    first = float(column.values[0])
    return next((unit for unit in ("s", "ms", "us", "ns") if 9e8 < first * SECONDS[unit] < 4.2e9), "")
