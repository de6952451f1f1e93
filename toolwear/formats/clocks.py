"""Which columns of a file are times or counters, and the sample rate that times show."""

import functools
import math
import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from toolwear.formats.column import Column, clock_positions
from toolwear.text.names import key
from toolwear.text.times import SPREADSHEET_DAYS, epoch_unit
from toolwear.text.units import SECONDS, is_unit, unit_key, unit_of

_TIME = re.compile(
    r"(?:rel|relative|abs|absolute|elapsed|sample|unix|epoch|system|up)?"
    r"(?:timestamps?|time|datetime|date|zeit|temps|tiempo|tempo|czas|时间|時間|xvalue|tijd|время|tout|elapsed|ticks?|(t))(?:in)?/?(?P<unit>.*)"
)
_MENTIONS_TIME = re.compile("time|zeit|clock")
_COUNTER = re.compile(
    r"(?:sample|row|scan|frame|packet|point|record|line|cycle)?(?:s|i|n|no|nr|num|number|id|idx|index|count|counter|#)?"
    r"|unnamed0|indexlevel\d|axis1|seq(?:uence)?"
)
RATE_TOLERANCE = 0.01
"""The share by which two sample rates may differ and be the same."""
_UNEVEN_TOLERANCE = 0.1
"""That share where times are uneven. If the mean step itself is less certain than this, they show no rate."""
_EVEN_SPREAD = 0.05
"""The largest standard deviation of even steps, as a share of their mean."""
_REGULAR_SHARE = 0.9
"""The share of a clock's steps that must be regular. The rest may be pauses, or midnight."""
_FEWEST_UNEVEN = 32
"""An unnamed column of fewer samples is a clock only if it rises evenly."""
_JITTER_STEPS = 3
_LONGEST_STEP_S = 1.5
"""Times with no unit are taken for dates only if their steps are shorter than this."""
_PAUSE_STEPS = 10
"""A step that is so many times the usual one is a pause."""
_RISING_SHARE = 0.4
"""The share of a clock's steps that must rise. Coarsely rounded times stand still in between."""
_TICKS_PER_SECOND = (1, 1e3, 1e6, 1e7, 1e9, 1 / 86_400)
"""What clocks count. Windows counts in 100 ns, and spreadsheets and MATLAB in days."""
_DAY_NUMBERS = (SPREADSHEET_DAYS, (730_486, 767_010))
"""The years 2000 to 2100, as spreadsheets and as MATLAB count days."""


@dataclass(frozen=True)
class Rate:
    """A sample rate as a time column shows it."""

    hz: float
    """Times with no unit are taken as seconds for this."""
    tolerance: float
    """The share by which the true rate may differ."""
    unit_known: bool
    in_ticks: bool
    """The times state no known unit, and may as well be ms or µs as seconds. Whole numbers are like that."""
    samples: int

    def fits(self, sample_rate_hz: float) -> bool:
        scales = (1,) if self.unit_known else _TICKS_PER_SECOND
        return any(abs(self.hz * scale / sample_rate_hz - 1) <= self.tolerance for scale in scales)


def read_clock(clock: Column) -> tuple[Rate | None, str | None]:
    """The rate that a time column shows, and what is wrong with its times."""
    if clock.problem:
        return None, f"its times are left out: {clock.problem}"
    steps, note = _steps(clock), None
    if not clock.is_clock and len(steps) and steps.min() < -_JITTER_STEPS * max(steps.max(), 0):
        note = "its times run backwards or begin anew. If it holds several passes, export each by itself."
    return _rate_of(clock, steps), note


@functools.lru_cache(maxsize=1024)
def _time_unit(name: str, unit: str | None) -> str | None:
    """The unit of a column whose name is that of a time: empty if none is stated, None if it is another name."""
    if key(name) == "ts" and name.isalpha() and not unit:  # A time stamp, and not t in s.
        return ""
    match = _TIME.fullmatch(key(name))
    stated = unit_key(unit or (match["unit"] if match else unit_of(name) or name))
    if match and (not match["unit"] or unit_key(match["unit"]) in SECONDS):
        if stated in SECONDS:
            return stated
        return None if match[1] and stated else ""
    return stated if stated in SECONDS and (unit or len(name) > 1) else None


def is_time(column: Column, *, alone: bool) -> bool:
    """`alone` says that the file has no other column of numbers."""
    if column.has_time_type:
        return True
    if not column.name and not column.unit:
        return not alone and _is_ramp(column) and not _rises_by_one(column)
    name = key(column.name)
    if _time_unit(column.name, column.unit) is None:
        return bool(_MENTIONS_TIME.search(name)) and not alone and _rises(column)
    # T may be a torque or a temperature, and a column in seconds a duration: they have to run like a clock.
    match = _TIME.fullmatch(name)
    return bool(match and not match[1]) or _rises(column)


def is_counter(column: Column) -> bool:
    is_named_so = any(_COUNTER.fullmatch(key(text)) for text in (column.unit or column.name, column.name or "?"))
    return is_named_so and not is_unit(column.unit or "") and _rises_by_one(column)


def _steps(column: Column) -> np.ndarray:
    """The step from one sample to the next, averaged between the `clock_positions`."""
    at = clock_positions(len(column.values))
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
    if _often_falls(column):
        return False
    head = _head(column)
    if len(head) < 4 or not (head[1:] >= head[:-1]).all() or not _rises(column):
        return False
    steps = _steps(column)
    with np.errstate(all="ignore"):
        return bool(len(column.values) >= _FEWEST_UNEVEN or np.ptp(steps) <= _EVEN_SPREAD * steps.mean())


def _often_falls(column: Column) -> bool:
    """Whether the first values fall several times. This quickly rules out most channels as clocks or counters."""
    return sum(one > other for one, other in pairwise(column.values[:16].tolist())) > 2


def _rises_by_one(column: Column) -> bool:
    if _often_falls(column):
        return False
    head = _head(column)
    with np.errstate(all="ignore"):
        is_long_enough = len(head) > (1 if column.name else 3)
        return bool(is_long_enough and np.mean(np.diff(head) == 1) > _REGULAR_SHARE and not (head % 1).any())


def _head(column: Column) -> np.ndarray:
    head = column.values[:256]
    return head[np.isfinite(head)].astype(float)


def _rate_of(column: Column, steps: np.ndarray) -> Rate | None:
    """The mean rate, without pauses and midnight. None if the times are too few and uneven to say."""
    if not len(steps) or np.count_nonzero(steps >= 0) < _REGULAR_SHARE * len(steps):
        return None
    usual = np.sort(steps)[int(_REGULAR_SHARE * (len(steps) - 1))]
    steps = steps[(steps >= 0) & (steps <= (_PAUSE_STEPS * usual or np.inf))]
    if not 1e-15 < (step := steps.mean()) < 1e15:
        return None
    spread = steps.std() / step
    error = spread / math.sqrt(len(steps))
    if error > _UNEVEN_TOLERANCE:
        return None
    unit = "s" if column.has_time_type else _time_unit(column.name, column.unit) or _epoch_unit(column, step)
    tolerance = RATE_TOLERANCE if spread < _EVEN_SPREAD else max(_UNEVEN_TOLERANCE, 3 * error)
    in_ticks = not unit and not _may_be_seconds(column, step)
    return Rate(float(1 / (step * SECONDS[unit or "s"])), float(tolerance), bool(unit), in_ticks, len(column.values))


def _may_be_seconds(column: Column, step: float) -> bool:
    """Whether times may be seconds: they have fractions, and are not in an unknown unit or a spreadsheet's days."""
    is_days = step * 86_400 < _LONGEST_STEP_S and any(first < column.values[0] < last for first, last in _DAY_NUMBERS)
    has_other_unit = bool(re.search(r"\d|^(d|days?|ticks?|cycles?)$", unit_key(column.unit or "")))
    has_other_unit |= bool(re.search(r"\(.*\d.*s\)", column.name))
    return bool(step <= 0.9 and (_head(column) % 1).any()) and not is_days and not has_other_unit


def _epoch_unit(column: Column, step: float) -> str:
    """The unit in which the times are dates counted from 1970, if a step is then about a second or less."""
    unit = epoch_unit(float(column.values[0]))
    return unit if unit and step * SECONDS[unit] < _LONGEST_STEP_S else ""
