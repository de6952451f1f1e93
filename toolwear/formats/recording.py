"""A signal file's columns told apart: the channels, the clock and the counters."""

import dataclasses
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from toolwear.formats.column import Column, probes
from toolwear.text.names import key, listing
from toolwear.text.units import SECONDS, is_unit, unit_key

_TIME = re.compile(
    r"(?:rel|relative|abs|absolute|elapsed|sample|unix|epoch|system)?"
    r"(?:timestamps?|time|datetime|date|zeit|temps|tiempo|tempo|czas|时间|時間|xvalue|elapsed|ticks?|(t))(?:in)?/?(?P<unit>.*)"
)
_COUNTER = re.compile(
    r"(?:sample|row|scan|frame|packet|point|record|line|cycle)?(?:s|i|n|no|nr|num|number|id|idx|index|count|counter|#)?"
    r"|unnamed0|indexlevel\d|axis1|seq(?:uence)?"
)
_MOST_TYPED_NUMBERS = 8
"""A column with no more, and eight times as many rows, holds results that somebody typed beside the samples."""
_JITTER_STEPS = 3
_RISING_SHARE = 0.4
"""Of a clock's steps. The others stand still where its times are coarsely rounded."""
_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e7, 1e9, 1 / 86_400)
"""What clocks count. Windows counts in 100 ns, and spreadsheets and MATLAB in days."""
_DAY_NUMBERS = ((36_526, 73_050), (730_486, 767_010))
"""The years 2000 to 2100, as spreadsheets and as MATLAB count days."""


@dataclass(frozen=True)
class Rate:
    """A sample rate as a time column shows it."""

    hz: float
    """If the times are in seconds, where they state no unit."""
    tolerance: float
    """The share by which the true rate may differ."""
    unit_known: bool
    in_ticks: bool
    """The times state no known unit, and seconds are no likelier than another, as they aren't for whole numbers."""
    samples: int

    def fits(self, sample_rate_hz: float) -> bool:
        scales = (1,) if self.unit_known else _TICKS_PER_SECOND
        return any(abs(self.hz * scale / sample_rate_hz - 1) <= self.tolerance for scale in scales)


@dataclass(frozen=True)
class Recording:
    channels: list[Column]
    """Those that the file leaves unnamed are ch1, ch2 and so on."""
    rates: list[Rate]
    """Of the time columns that show one, the most exact first."""
    has_clock: bool
    has_names: bool
    left_out: dict[str, str]
    """What each column holds that is neither a channel nor a clock or counter."""
    clock_note: str | None = None
    """What is wrong with its times."""

    @property
    def samples(self) -> int:
        """The channels' usual length. MATLAB, HDF5 and TDMS files may hold several."""
        lengths = Counter(len(column.values) for column in self.channels)
        return max(lengths, key=lambda length: length * lengths[length], default=0)

    def rate_shown(self, samples: int) -> Rate | None:
        """By a time column of this length."""
        return next((rate for rate in self.rates if rate.samples == samples), None)

    @property
    def sample_rate_hz(self) -> float | None:
        """The stated rate, unless the time column shows another, as it does in an export of every tenth sample."""
        stated_hz, shown = self._stated_hz, self.rate_shown(self.samples)
        if shown and not shown.in_ticks and not (stated_hz and shown.fits(stated_hz)):
            return float(f"{shown.hz:.6g}")
        # LabVIEW states a step of 1 s when it knows none.
        return None if not stated_hz or (stated_hz == 1 and self.has_clock and not shown) else float(f"{stated_hz:.7g}")

    @property
    def _stated_hz(self) -> float | None:
        samples = self.samples
        stated = Counter(each.sample_rate_hz for each in self.channels if len(each.values) == samples)
        return next((rate_hz for rate_hz, _ in stated.most_common() if rate_hz), None)

    @property
    def notes(self) -> list[str]:
        """What was assumed or left out. Each continues the file's name."""
        notes = list(dict.fromkeys(column.note for column in self.channels if column.note))
        if self.left_out:
            notes.append(f"left out: {listing(f'{name} ({holds})' for name, holds in self.left_out.items())}.")
        if self.clock_note:
            notes.append(self.clock_note)
        shown = self.rate_shown(self.samples)
        if shown and not shown.unit_known and not self._stated_hz:
            remedy = "Set sample_rate_hz in process.yaml"
            if shown.in_ticks:
                ways = f"{shown.hz:g} Hz in s, {shown.hz * 1e3:.7g} Hz in ms and {shown.hz * 1e6:.7g} Hz in µs"
                notes.append(f"its times state no known unit, so the rate is unknown. It would be {ways}. {remedy}.")
            else:
                notes.append(f"its times state no unit, and were taken as seconds. {remedy} if they are not.")
        return notes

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
    holds = [column.holds or _lack(column) for column in columns]
    numbers = [column for column, other in zip(columns, holds, strict=True) if not other]
    for column in numbers:
        if _is_time(column, alone=len(numbers) == 1):
            clocks.append(column)
        elif len(numbers) == 1 or not _is_counter(column):
            channels.append(column)
    if not channels and not any(column.name for column in numbers):
        channels, clocks = [column for column in numbers if not column.is_clock], []
    rates = sorted(filter(None, map(_rate_of, clocks)), key=lambda rate: rate.tolerance)
    named = [each if each.name else dataclasses.replace(each, name=f"ch{i}") for i, each in enumerate(channels, 1)]
    left_out = {
        column.name or f"column {i}": other
        for i, (column, other) in enumerate(zip(columns, holds, strict=True), 1)
        if other and (other != "nothing" or column.name not in ("", "Comment", "X_Value"))  # LabVIEW's are often empty.
    }
    note = next(filter(None, map(_clock_note, clocks)), None)
    return Recording(named, rates, bool(clocks), any(column.name for column in channels), left_out, note)


def _clock_note(clock: Column) -> str | None:
    if clock.problem:
        return f"its times are left out: {clock.problem}"
    if not clock.is_clock and _runs_back(clock):
        return "its times run backwards or begin anew. If it holds several passes, export each by itself."
    return None


def _runs_back(clock: Column) -> bool:
    """By more than jitter would."""
    steps = _steps(clock)
    return bool(len(steps) and steps.min() < -_JITTER_STEPS * max(steps.max(), 0))


def _lack(column: Column) -> str | None:
    """What a column of numbers holds, if it is too empty to be a channel."""
    values = column.values
    if not len(values):
        return "nothing"
    if values.dtype.kind != "f" or column.is_clock or not (math.isnan(values[0]) or math.isnan(values[-1])):
        return None
    filled = np.count_nonzero(~np.isnan(values))
    if filled > min(_MOST_TYPED_NUMBERS, len(values) / _MOST_TYPED_NUMBERS):
        return None
    return "a few numbers" if filled else "nothing"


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


def _is_counter(column: Column) -> bool:
    is_named_so = any(_COUNTER.fullmatch(key(text)) for text in (column.unit or column.name, column.name or "?"))
    return is_named_so and not is_unit(column.unit or "") and _counts(column)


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
    return bool(len(steps) and steps.min() >= 0 and np.mean(steps > 0) > _RISING_SHARE)


def _is_ramp(column: Column) -> bool:
    """Whether an unnamed column rises so evenly that it can only be a clock."""
    if _wavers(column):
        return False
    head = _head(column)
    if len(head) < 4 or not (head[1:] >= head[:-1]).all() or not _rises(column):
        return False
    steps = _steps(column)
    with np.errstate(all="ignore"):
        return bool(len(column.values) >= 32 or np.ptp(steps) <= 0.05 * steps.mean())


def _wavers(column: Column) -> bool:
    """A quick look, which shows of most channels that they are neither clock nor counter."""
    return sum(one > other for one, other in pairwise(column.values[:16].tolist())) > 2


def _counts(column: Column) -> bool:
    if _wavers(column):
        return False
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
    if column.problem or not len(steps) or np.mean(steps >= 0) < 0.9:
        return None
    usual = np.sort(steps)[int(0.9 * (len(steps) - 1))]
    steps = steps[(steps >= 0) & (steps <= (10 * usual or np.inf))]
    if not 1e-15 < (step := steps.mean()) < 1e15:
        return None
    spread = steps.std() / step
    error = spread / math.sqrt(len(steps))
    if error > 0.1:
        return None
    is_dated = column.is_clock or column.values.dtype.kind in "Mm"
    unit = "s" if is_dated else _time_unit(column) or _epoch_unit(column, step)
    tolerance = 0.01 if spread < 0.05 else max(0.1, 3 * error)
    in_ticks = not unit and not _may_be_seconds(column, step)
    return Rate(float(1 / (step * SECONDS[unit or "s"])), float(tolerance), bool(unit), in_ticks, len(column.values))


def _may_be_seconds(column: Column, step: float) -> bool:
    """Not whole numbers or a whole one apart, not below an unknown unit, and not the days of a spreadsheet."""
    is_days = step * 86_400 < 1.5 and any(first < column.values[0] < last for first, last in _DAY_NUMBERS)
    has_other_unit = bool(re.search(r"\d|^(d|days?|ticks?|cycles?)$", unit_key(column.unit or "")))
    return bool(step <= 0.9 and (_head(column) % 1).any()) and not is_days and not has_other_unit


def _epoch_unit(column: Column, step: float) -> str:
    """The unit in which the first time is a date of this century, counted from 1970, and a step a second or less."""
    first = float(column.values[0])
    units = (unit for unit in ("s", "ms", "us", "ns") if 9e8 < first * SECONDS[unit] < 4.2e9)
    return next((unit for unit in units if step * SECONDS[unit] < 1.5), "")
