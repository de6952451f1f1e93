"""Fitting the screen: how quiet and how loud each channel and indicator may be before it counts as faulty."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.matrix import INDICATOR
from toolwear.models.member import Floats
from toolwear.models.screen import Screen, spread_of
from toolwear.process import Process
from toolwear_training.fitting.records import Record

QUIET_AND_LOUD = (0.1, 0.9)
"""The quantiles of training that the ratios below are taken from. Training's own faults lie beyond them."""
DEAD_RATIO, IDLE_RATIO, ABSURD_RATIO = 10.0, 2.5, 100.0


def fit_screen(process: Process, records: Sequence[Record]) -> Screen:
    spreads = [spread_of(channel) for channel in process.channels]
    names = (*spreads, *(INDICATOR + name for name in process.indicators))
    quiet, loud = quantiles(np.concatenate([record.matrix.select(names) for record in records]), *QUIET_AND_LOUD)
    is_channel = np.arange(len(names)) < len(spreads)
    absurd = ABSURD_RATIO * np.fmax(np.abs(quiet), np.abs(loud))
    absurd[~(absurd > 0)] = np.inf
    low = np.where(is_channel, quiet / DEAD_RATIO, -absurd)
    return Screen(names, low, absurd, idle=np.where(is_channel, quiet / IDLE_RATIO, np.nan))


def quantiles(values: Floats, *shares: float) -> list[Floats]:
    """Of each column, NaN aside. `np.nanquantile` loops over the columns, and warns of an empty one."""
    ordered, last = np.sort(values, axis=0), (np.isfinite(values).sum(axis=0) - 1).clip(0)
    return [ordered[np.rint(share * last).astype(int), np.arange(values.shape[1])] for share in shares]
