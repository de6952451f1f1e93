"""An edge's loads beside its own earlier passes at equal settings: their rise, and sudden changes.

This needs no training. A level is the log of a load, so that a difference is a ratio, or the imbalance of the teeth.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from toolwear.assessment.alarms import LASTING_PASSES, TOLD_ONCE, Alarm, Kind, still_held
from toolwear.features.baseline import Operation, median, running_baseline, take_operation
from toolwear.features.extract import channel_of
from toolwear.models.member import Floats
from toolwear.passes import Pass

BASELINE_PASSES = 3
"""An edge's beginning is the median of its first passes, since the very first may be partial."""
RECENT_PASSES = 8
"""The trend and the noise are taken from so many."""
MOST_RISES = 8
"""That an answer lists."""

STEP_NOISES = 4.0
"""A step exceeds the edge's own trend by this many median deviations of its pass-to-pass changes."""
LEAST_STEP = 0.05
"""However quiet the loads are, a step is at least 5%."""
LEAST_LASTING_STEP = math.log(1.2)
"""Sound edges step by less now and then, as they wear."""
LEAST_FALL = math.log(1.25)
"""Loads dip by less than this often."""
FALL_NOISES = 3.0
"""A fall that is missed makes a worn edge look fresh, so it takes less noise than a step, and more witnesses."""
LEAST_EARLY_STEP = math.log(2.5)
"""Run-in can double a load, so in the first passes a step must be more."""
LEAST_LEAP = math.log(1.5)
"""What an edge that breaks does to most loads."""
LEAST_COLLAPSE = math.log(1.5)
"""Below the edge's own beginning, where no change of tool would take it."""
LEAST_RISE = math.log(1.15)
"""A load that has risen less can't tell a worn edge from a new one."""
UNDONE_SHARE = 2 / 3
"""Of its rise, a load gives up at least this much when the edge is changed."""
UNDONE_CHANGES = 2.0
"""Times the largest recent change, since a load that wanders comes back to its beginning by chance."""
NOISE_A_TREND = 1 / 3
"""Wear comes unevenly, so a steep trend is a noisy one."""
WITNESSES = 1 / 3
"""Some one sensor jumps in many a pass, so more than this share must."""
FALL_WITNESSES = 0.5
"""The same for a fall."""
NEARLY_ALL = 0.75
"""The same where the sign is weak: in the first passes, and for a rise that is undone."""
LEAST_LOAD = 1e-12
"""Stands in for a load of 0, which has no log."""


@dataclass(frozen=True)
class Loads:
    operations: tuple[Operation, ...] = ()
    rise: Mapping[str, float] = field(default_factory=dict)
    """The largest changes from the edge's beginning, in percent."""
    lasting_rise: tuple[str, float] | None = None
    """The load that has stayed farthest above the edge's beginning, and that rise in percent."""
    alarms: tuple[Alarm, ...] = ()


def watch_loads(loads: Loads, names: tuple[str, ...], pass_: Pass, values: Floats) -> Loads:
    """After one more pass. `names` are the loads, and then three features for each channel's `imbalance`."""
    count = next((at for at, name in enumerate(names) if name.startswith("bands/")), len(names))
    level = np.concatenate([np.log(np.abs(values[:count]) + LEAST_LOAD), imbalance(*values[count:].reshape(3, -1))])
    is_load = np.arange(len(level)) < count
    nothing = np.full((BASELINE_PASSES, len(level)), np.nan)
    operation, others = take_operation(loads.operations, Operation(pass_.settings, nothing, nothing[:0]))
    sound = np.where(level > math.log(2 * LEAST_LOAD), level, np.nan)
    (baseline,), first = running_baseline(operation.first, sound[None])
    recent = np.concatenate([operation.recent[1 - RECENT_PASSES :], sound[None]])

    earlier = [alarm for alarm in loads.alarms if alarm.kind not in TOLD_ONCE]
    alarms = still_held(earlier, pass_.settings, level)
    # The return from one change is no second one.
    if len(alarms) == len(earlier) and (change := _change(operation.recent, baseline, level, is_load)):
        alarms += (_alarm(change, names, pass_.number, operation, baseline, level),)
    return Loads(
        (*others, Operation(operation.settings, first, recent)),
        _largest_rises(names, (sound - baseline)[:count]),
        _lasting_rise(names, (recent - baseline)[:, :count]),
        alarms,
    )


def imbalance(between_teeth: Floats, per_tooth: Floats, spread: Floats) -> Floats:
    """From 0 for equal teeth toward 1. NaN for a channel that is not mostly in step with the spindle."""
    in_step = between_teeth + per_tooth
    return np.sqrt(between_teeth / np.where(in_step > spread**2 / 2, in_step, np.nan))


@dataclass(frozen=True)
class _Change:
    kind: Kind
    size: Floats
    """Of each level, in units of its threshold: above 1 for those that took part."""


def _change(recent: Floats, baseline: Floats, level: Floats, is_load: np.ndarray) -> _Change | None:
    """The gravest kind of sudden change that the level shows.

    It is set against the range of the last passes, each moved on by the trend, so that coming back from a dip or a
    spike is no change.
    """
    if not len(recent):
        return None
    last = recent[-LASTING_PASSES:]
    known = np.isfinite(level) & np.isfinite(last).any(axis=0)
    loads, teeth = is_load & known, ~is_load & known
    if len(recent) < BASELINE_PASSES:
        return _early_change(last, level, loads)

    changes = np.diff(recent, axis=0)
    trend = median(changes)
    # A few changes tell little of their spread.
    noise = np.hypot(median(np.abs(changes - trend)), NOISE_A_TREND * trend) * (1 + 1 / len(changes))
    threshold = np.maximum(STEP_NOISES * noise, LEAST_STEP)
    up = level - np.fmax.reduce(last) - np.maximum(trend, 0)
    down = np.fmin.reduce(last + trend * np.arange(len(last), 0, -1)[:, None]) - level

    leapt = up / np.maximum(threshold, LEAST_LEAP)
    if _share(leapt > 1, loads) >= 0.5 and (leapt[loads] > 1).sum() > 1:
        return _Change("leap", leapt)
    fallen = down / np.maximum(FALL_NOISES * noise, LEAST_FALL)
    if _share((fallen > 1) & (level < baseline - LEAST_COLLAPSE), loads) > FALL_WITNESSES:
        return _Change("collapse", fallen)
    if _share(fallen > 1, loads) > FALL_WITNESSES:
        return _Change("fall", fallen)
    undone = _undone(median(last) - baseline, down, changes, loads)
    if _share(undone > 1, loads) > WITNESSES:
        return _Change("fall", undone)
    # A chip may also even out a runout, so the teeth may step down.
    stepped = np.where(is_load, up, np.maximum(up, np.fmin.reduce(last) - level + np.minimum(trend, 0))) / threshold
    lasting = (stepped > 1) & (level - recent[-1] - trend > LEAST_LASTING_STEP)
    if max(_share(lasting, loads), _share(stepped > 1, teeth)) > WITNESSES:
        return _Change("step", stepped)
    return _Change("small_step", stepped) if _share(stepped > 1, loads) > WITNESSES else None


def _undone(risen: Floats, down: Floats, changes: Floats, loads: np.ndarray) -> Floats:
    """A new edge gives up what the old one had risen by. The size of that in each load, or 0 unless nearly all do."""
    wildest = np.fmax.reduce(np.abs(changes))
    has_risen = loads & (risen > LEAST_RISE)
    undone = down / np.fmax(UNDONE_CHANGES * wildest, np.maximum(UNDONE_SHARE * risen, LEAST_RISE))
    return np.where(has_risen, undone, 0) if _share(undone > 1, has_risen) > NEARLY_ALL else np.zeros_like(down)


def _early_change(last: Floats, level: Floats, loads: np.ndarray) -> _Change | None:
    """In the first passes, whose noise is not known. Loads rise steeply in those, but they don't fall together."""
    fallen, stepped = (np.fmin.reduce(last) - level) / LEAST_FALL, (level - np.fmax.reduce(last)) / LEAST_EARLY_STEP
    if _share(fallen > 1, loads) > NEARLY_ALL:
        return _Change("fall", fallen)
    return _Change("early_step", stepped) if _share(stepped > 1, loads) > NEARLY_ALL else None


def _share(flagged: np.ndarray, among: np.ndarray) -> float:
    return int(np.count_nonzero(flagged & among)) / max(int(np.count_nonzero(among)), 1)


def _alarm(
    change: _Change, names: tuple[str, ...], number: int, operation: Operation, baseline: Floats, level: Floats
) -> Alarm:
    before = median(operation.recent[-LASTING_PASSES:])
    before = np.where(np.isnan(operation.recent[-1]), before, operation.recent[-1])
    jump = np.where(change.size > 1, level - before, np.nan)
    largest = [at for at in np.argsort(-change.size, kind="stable")[:3] if change.size[at] > 1]
    what = ", ".join(_spoken(names[at], jump[at]) for at in largest)
    trend = np.nan_to_num((before - baseline) / number).clip(min=0)
    return Alarm(change.kind, number, what, operation.settings, before, jump, trend, level)


def _spoken(feature: str, jump: float) -> str:
    if feature.startswith("bands/"):
        return f"the imbalance of the teeth in {channel_of(feature)} ({jump:+.0%})"
    return f"{channel_of(feature)} ({_percent(jump):+.0f}%)"


def _largest_rises(names: tuple[str, ...], risen: Floats) -> dict[str, float]:
    largest = sorted(np.argsort(-np.abs(risen), kind="stable")[:MOST_RISES])
    return {channel_of(names[at]): _percent(risen[at]) for at in largest if math.isfinite(risen[at])}


def _lasting_rise(names: tuple[str, ...], risen: Floats) -> tuple[str, float] | None:
    """`risen` has a row for each recent pass. A value that scatters as widely as it has risen, such as a skewness
    near 0, is no load.
    """
    lasting = risen[-LASTING_PASSES:].min(axis=0)
    if len(risen) < LASTING_PASSES or not (lasting > 0).any():
        return None
    steady = lasting > 2 * median(np.abs(np.diff(risen, axis=0)))
    at = int(np.where(steady, lasting, 0).argmax())
    return (channel_of(names[at]), _percent(lasting[at])) if steady[at] else None


def _percent(log_ratio: float) -> float:
    return round(100 * math.expm1(min(log_ratio, 20)), 1) + 0.0
