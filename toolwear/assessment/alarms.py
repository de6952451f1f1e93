"""A sudden change in an edge's signals, which is held against it for as long as the new level stays."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from toolwear.features.baseline import Settings, same_operation

Kind = Literal["overload", "underload", "breakage", "fall", "unchanged", "envelope"]
MOST_ALARMS = 8
LASTING_PASSES = 3
"""A level that this many passes show is no accident of one of them."""


class Alarm(Struct, frozen=True):
    kind: Kind
    since: int
    """The pass that raised it."""
    what: str
    """What changed, in words."""
    settings: Settings
    before: np.ndarray
    jump: np.ndarray
    """From `before` to the level of that pass. NaN for the values that took no part."""
    trend: np.ndarray
    """What wear had been adding to the level in a pass."""
    last: np.ndarray
    passes: int = 1
    """How many passes have shown the new level."""
    may_follow_air: bool = False
    """An overload in an operation's first passes. If the next pass bears it out, those before it cut air."""


def still_held(alarms: Iterable[Alarm], settings: Settings, level: np.ndarray) -> tuple[Alarm, ...]:
    """The alarms that one more pass leaves. Only a pass of the same operation can lift one."""
    held = []
    for alarm in alarms:
        if not same_operation(alarm.settings, settings):
            held.append(alarm)
        elif not _has_returned(alarm, level):
            held.append(replace(alarm, last=np.where(np.isnan(level), alarm.last, level), passes=alarm.passes + 1))
    return tuple(held[-MOST_ALARMS:])


def _has_returned(alarm: Alarm, level: np.ndarray) -> bool:
    """Whether most of the values that jumped have jumped back, or are where they would have been. A missing one is not.

    Wear alone brings a load that fell back up in time, and that is no return.
    """
    half_jump = np.abs(alarm.jump) / 2
    jumped_back = np.abs(level - (alarm.last - alarm.jump)) < half_jump
    expected = alarm.before + np.where(alarm.jump < 0, (alarm.passes + 1) * alarm.trend, 0)
    is_back = np.abs(level - expected) < half_jump
    if alarm.passes >= LASTING_PASSES:
        is_back &= alarm.jump > 0
    return bool((jumped_back | is_back).sum() > np.isfinite(alarm.jump).sum() / 2)
