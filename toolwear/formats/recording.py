"""Classifies a signal file's columns as channels, times and counters."""

import dataclasses
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolwear.formats.clocks import Rate, is_counter, is_time, read_clock
from toolwear.formats.column import Column
from toolwear.text.names import listing

_MOST_TYPED_NUMBERS = 8
"""A mostly empty column with at most this many numbers holds results that somebody typed beside the samples."""


@dataclass(frozen=True)
class Recording:
    channels: list[Column]
    """Channels that the file leaves unnamed are ch1, ch2 and so on."""
    rates: list[Rate]
    """What the time columns show, the most exact first."""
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

    @property
    def full_channels(self) -> list[Column]:
        """The channels that have the usual length."""
        samples = self.samples
        return [column for column in self.channels if len(column.values) == samples]

    def rate_shown(self, samples: int) -> Rate | None:
        """The rate that a time column of this length shows."""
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
        stated = Counter(each.sample_rate_hz for each in self.full_channels)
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
            channel = {"name": column.name, "unit": column.unit, "mean": float(mean) if math.isfinite(mean) else None}
            if len(values) < len(column.values):
                channel["empty_samples"] = len(column.values) - len(values)
            if len(column.values) != self.samples:
                channel["samples"] = len(column.values)
            if len(rates_hz) > 1 and column.sample_rate_hz:
                channel["sample_rate_hz"] = column.sample_rate_hz
            channels.append(channel)
        return {"sample_rate_hz": self.sample_rate_hz, "samples": self.samples, "channels": channels}


def classify_columns(columns: list[Column]) -> Recording:
    """Separates the channels from times, counters and columns that hold no samples."""
    channels, clocks = [], []
    holds = [column.holds or _sparse_content(column) for column in columns]
    numbers = [column for column, other in zip(columns, holds, strict=True) if not other]
    for column in numbers:
        if is_time(column, alone=len(numbers) == 1):
            clocks.append(column)
        elif len(numbers) == 1 or not is_counter(column):
            channels.append(column)
    if not channels and not any(column.name for column in numbers):
        channels, clocks = [column for column in numbers if not column.is_clock], []
    shown = [read_clock(clock) for clock in clocks]
    rates = sorted((rate for rate, _ in shown if rate), key=lambda rate: rate.tolerance)
    named = [each if each.name else dataclasses.replace(each, name=f"ch{i}") for i, each in enumerate(channels, 1)]
    left_out = {
        column.name or f"column {i}": other
        for i, (column, other) in enumerate(zip(columns, holds, strict=True), 1)
        if other and (other != "nothing" or column.name not in ("", "Comment", "X_Value"))  # LabVIEW's are often empty.
    }
    note = next((note for _, note in shown if note), None)
    return Recording(named, rates, bool(clocks), any(column.name for column in channels), left_out, note)


def _sparse_content(column: Column) -> str | None:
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
