"""Columns of samples as values. A load comes as its spread between two changes of the control, not sample by sample."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from toolwear.collect.controls.items import Item, Items
from toolwear.collect.loads import spread_of
from toolwear.collect.recordings.recording import MachineRecording
from toolwear.collect.values import SECOND_US, Value
from toolwear.errors import InputError
from toolwear.formats.column import Column
from toolwear.formats.recording import classify_columns
from toolwear.formats.signal_files import read_columns
from toolwear.text.names import key
from toolwear.text.times import SPREADSHEET_DAYS, epoch_unit
from toolwear.text.units import SECONDS, split_heading, unit_key

_STRETCH_US = 30 * SECOND_US
"""The clock moves on at least this often, so that only a hole in the recording looks like silence."""
_FAST_STEP_US = SECOND_US // 20
_EVEN_SHARE = 0.9
"""With so many steps near the usual one, a file is evenly sampled, and a longer step is a hole and not a held value."""
_SPREADSHEET_DAY_OF_1970 = 25_569
_TIME_NAME = re.compile(r"time(stamp|string)?|date(time)?|zeit|ts?|elapsed|(rel|unix)time|epoch")


def read_signal_file(data: bytes, name: str, rate_hz: float | None) -> MachineRecording:
    columns = read_columns(data, name)
    found = classify_columns(columns)
    channels = found.full_channels
    clocks = (each for each in columns if len(each.values) == found.samples and not each.is_clock)
    clock = next((each for each in clocks if each.values.dtype.kind in "Mm" or is_time_heading(each.name)), None)
    if clock and clock.values.dtype.kind in "Mm":
        times_us = clock.values.astype(f"{clock.values.dtype.kind}8[us]").astype(np.int64)
        return sampled_recording(channels, times_us, dated=clock.values.dtype.kind == "M")
    if clock and not rate_hz and (timed := times_of(clock.values, clock.unit or time_unit(clock.name))):
        return sampled_recording([each for each in channels if each.name != clock.name], timed[0], dated=timed[1])
    return sampled_recording(channels, even_times(found.samples, rate_hz or found.sample_rate_hz), dated=False)


def is_time_heading(heading: str) -> bool:
    name = key(split_heading(heading)[0])
    return any(_TIME_NAME.fullmatch(name.removesuffix(suffix)) for suffix in ("", "utc", *SECONDS, "sec", "seconds"))


def time_unit(heading: str) -> str | None:
    stated = split_heading(heading)[1] or heading.replace(" ", "_").partition("_")[2]
    return stated if unit_key(stated) in SECONDS else None


def times_of(numbers: np.ndarray, unit: str | None) -> tuple[np.ndarray, bool] | None:
    """Numbers as microseconds, and whether they are dates. None for whole numbers with no unit, which may be any."""
    times = numbers.astype(float)
    if not (np.abs(times) < 1e19).all():
        raise InputError("its time column has an empty cell. Give every row its time.")
    if not unit and are_spreadsheet_days(times):
        return np.rint((times - _SPREADSHEET_DAY_OF_1970) * 86_400_000).astype(np.int64) * 1000, True
    unit_as_date = epoch_unit(times[0])
    if not unit and not unit_as_date and not (times % 1).any():
        return None
    step_s = SECONDS.get(unit_key(unit or ""), SECONDS[unit_as_date or "s"])
    if np.abs(times).max() * step_s > 1e11:
        raise InputError("its times are too large to be seconds. Put their unit in the heading, as in `time [ms]`.")
    return np.rint(times * (step_s * SECOND_US)).astype(np.int64), unit_as_date is not None


def are_spreadsheet_days(times: np.ndarray) -> bool:
    """As seconds of the day, so short a recording could hold no pass."""
    return bool(SPREADSHEET_DAYS[0] <= times[0] <= SPREADSHEET_DAYS[1] and np.ptp(times) < 2)


def even_times(samples: int, rate_hz: float | None) -> np.ndarray:
    if not rate_hz:
        raise InputError(
            "it states no sample rate, and no times with a unit as in `time [ms]`. "
            "Give --rate-hz, or rate_hz in machines.yaml."
        )
    return np.rint(np.arange(samples) * (SECOND_US / rate_hz)).astype(np.int64)


def sampled_recording(columns: Sequence[Column], times_us: np.ndarray, *, dated: bool) -> MachineRecording:
    """A column holds numbers, with NaN for an empty cell, or words and numbers, with None."""
    offered = [Item(each.name, each.other_names, is_number=_is_mostly_numbers(each.values)) for each in columns]
    values = functools.partial(_values, {column.name: column for column in columns}, times_us)
    is_fast = len(times_us) > 1 and np.median(np.diff(times_us[:1000])) < _FAST_STEP_US
    return MachineRecording(offered, len(times_us), values, dated, sampled=True, is_fast=bool(is_fast))


def _is_mostly_numbers(values: np.ndarray) -> bool:
    return values.dtype != object or sum(isinstance(each, float) - isinstance(each, str) for each in values) > 0


def _values(columns: Mapping[str, Column], times_us: np.ndarray, items: Items, first: int) -> Iterator[Value]:
    if first >= len(times_us):
        return
    for name in items.names:
        if columns[name].problem:
            raise InputError(str(columns[name].problem))
    steps_us = np.diff(times_us)
    usual_us = int(np.median(steps_us)) if len(steps_us) else 0
    is_even = np.sum(np.abs(steps_us - usual_us) <= usual_us / 2) >= _EVEN_SHARE * len(steps_us)
    # A sample's weight: the time until the next, unless a hole follows.
    weights_us = np.append(steps_us, usual_us if is_even else 0)
    if is_even:
        weights_us[(weights_us > 2 * usual_us) | (weights_us < 0)] = usual_us
    signals = {name: _signal(role, columns[name]) for path in items.paths for role, name in path.roles.items()}
    loads = {name: _held(_numbers(columns[name])) for path in items.paths for name in path.loads.values()}

    begins = np.diff(times_us // _STRETCH_US) != 0
    begins[:-1] |= begins[1:] & (steps_us[1:] > _STRETCH_US)  # The last sample before a hole stands alone.
    for signal in signals.values():
        begins |= (signal[1:] != signal[:-1]) & _is_filled(signal[1:])
    starts = (np.flatnonzero(begins[first:]) + first + 1).tolist()
    for start, stop in itertools.pairwise([first, *starts, len(times_us)]):
        time_us = int(times_us[start])
        for name, signal in signals.items():
            yield Value(time_us, name, signal[start : start + 1].tolist()[0])
        for name, samples in loads.items():
            if name not in signals:
                yield Value(time_us, name, spread_of(samples[start:stop], weights_us[start:stop]))
    for path in items.paths:
        yield Value(int(times_us[-1] + weights_us[-1]), path.roles["tool"], "")


def _signal(role: str, column: Column) -> np.ndarray:
    """A control's column, with each value held until the next."""
    values = _held(column.values)
    if values.dtype == object:
        return values
    if role == "cutting":
        return np.nan_to_num(values) != 0
    if role == "tool" and values.dtype.kind == "f" and (np.nan_to_num(values, posinf=0, neginf=0) % 1).any():
        raise InputError(f"{column.name} holds fractions, so it is no tool number. Name another as the tool.")
    return values


def _numbers(column: Column) -> np.ndarray:
    """A word among the numbers is a load that was unavailable."""
    if column.values.dtype != object:
        return column.values
    if not _is_mostly_numbers(column.values):
        raise InputError(f"{column.name} holds text, so it is no load. Name another.")
    return np.array([np.inf if isinstance(each, str) else each for each in column.values], dtype=float)


def _held(values: np.ndarray) -> np.ndarray:
    filled = _is_filled(values)
    return values if filled.all() else values[np.maximum.accumulate(np.where(filled, np.arange(len(values)), 0))]


def _is_filled(values: np.ndarray) -> np.ndarray:
    return np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)
