"""An edge's loads from pass to pass: their rise since its beginning, and the alarms that their steps raise."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from toolwear.assessment.alarms import LASTING_PASSES, TOLD_ONCE, Alarm, still_held
from toolwear.assessment.recent import RECENT_PASSES, batches, median_of, recent_of
from toolwear.assessment.steps import LEAST_STEP, SuddenChange, changes_of
from toolwear.assessment.succession import goes_on
from toolwear.features.baseline import Operation, median, running_baseline, same_operation, take_operation
from toolwear.features.extract import channel_of
from toolwear.models.member import Floats
from toolwear.passes import Pass

BASELINE_PASSES = 3
"""An edge's beginning is the median of its first passes, since the very first may be partial."""
MOST_RISES = 8
"""That an answer lists."""
MOST_NAMED = 3
"""Of the loads that jumped, an alarm's message names so many."""
LEAST_LOAD = 1e-12
"""Stands in for a load of 0, which has no log."""
_LARGEST_LOG_RATIO = 20


class Rise(Struct, frozen=True):
    load: str
    percent: float


class Loads(Struct, frozen=True):
    operations: tuple[Operation, ...] = ()
    risen: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The log of each load over its beginning. NaN for one that is not sound."""
    lasting_rise: Rise | None = None
    """The load that has stayed farthest above the edge's beginning."""
    alarms: tuple[Alarm, ...] = ()
    predecessor: tuple[Operation, ...] = ()
    """Those of the tool's last edge, until this one's first sound pass."""


def watch_loads(loads: Loads, names: tuple[str, ...], passes: Sequence[Pass], values: Floats) -> list[Loads]:
    """After each pass. `names` are the loads, and then three features for each channel's `imbalance`."""
    if not names:
        return [loads] * len(passes)
    count = next((at for at, name in enumerate(names) if name.startswith("bands/")), len(names))
    level = np.log(np.abs(values[:, :count]) + LEAST_LOAD)
    if count < len(names):
        level = np.concatenate([level, imbalance(*np.split(values[:, count:], 3, axis=1))], axis=1)
    after = [loads]
    for batch in batches(passes):
        after += _after_batch(after[-1], names, count, passes[batch], level[batch])
    return after[1:]


def imbalance(between_teeth: Floats, per_tooth: Floats, spread: Floats) -> Floats:
    """From 0 for equal teeth toward 1. NaN for a channel that is not mostly in step with the spindle."""
    in_step = between_teeth + per_tooth
    return np.sqrt(between_teeth / np.where(in_step > spread**2 / 2, in_step, np.nan))


def largest_rises(loads: Loads, names: tuple[str, ...]) -> dict[str, float]:
    """The largest changes from the edge's beginning, in percent."""
    largest = sorted(np.argsort(-np.abs(loads.risen), kind="stable")[:MOST_RISES])
    return {channel_of(names[at]): _percent(loads.risen[at]) for at in largest if math.isfinite(loads.risen[at])}


def _after_batch(
    loads: Loads, names: tuple[str, ...], count: int, passes: Sequence[Pass], level: Floats
) -> list[Loads]:
    """The first `count` levels are loads."""
    nothing = np.full((RECENT_PASSES, level.shape[1]), np.nan)
    blank = Operation(passes[0].settings, nothing[:BASELINE_PASSES], nothing)
    operation, others = take_operation(loads.operations, blank)
    sound = np.where(level > math.log(2 * LEAST_LOAD), level, np.nan)
    baseline, first = running_baseline(operation.first, sound)
    recent = recent_of(operation.recent, sound)
    operations = (*others, Operation(operation.settings, first, recent.including[:, -1]))

    is_load = np.arange(level.shape[1]) < count
    changes = changes_of(recent, baseline, level, is_load)
    risen = (sound - baseline)[:, :count]
    highest_first = (np.fmax.reduce(first) - baseline)[:, :count]
    lasting = _lasting_rises(names, (recent.including - baseline)[:, :, :count], highest_first)
    after, alarms, predecessor = [], loads.alarms, loads.predecessor
    for row, pass_ in enumerate(passes):
        earlier = [alarm for alarm in alarms if alarm.kind not in TOLD_ONCE]
        alarms = still_held(earlier, pass_.settings, level[row])
        # The return from one change is no second one, and neither are loads that stay at 0.
        if row in changes and len(alarms) == len(earlier) and not (earlier and (earlier[-1].last == level[row]).all()):
            alarms += (_alarm(changes[row], names, pass_, recent.before[:, row], baseline[row], level[row]),)
        if predecessor and np.isfinite(sound[row]).any():
            alarms, predecessor = alarms + _unchanged(predecessor, names, pass_, sound[row], is_load), ()
        after.append(Loads(operations, risen[row], lasting[row], alarms, predecessor))
    return after


def _unchanged(
    predecessor: Sequence[Operation], names: tuple[str, ...], pass_: Pass, level: Floats, is_load: np.ndarray
) -> tuple[Alarm, ...]:
    """It is lifted if the loads return to where the last edge began."""
    earlier = next((each for each in predecessor if same_operation(each.settings, pass_.settings)), None)
    if earlier is None or not (stays := goes_on(earlier, level, is_load)).any():
        return ()
    begun = median(earlier.first)
    change = SuddenChange("unchanged", np.where(stays, (level - begun) / LEAST_STEP, 0))
    return (_alarm(change, names, pass_, begun[None], begun, level),)


def _alarm(
    change: SuddenChange, names: tuple[str, ...], pass_: Pass, recent: Floats, baseline: Floats, level: Floats
) -> Alarm:
    before = np.where(np.isnan(recent[-1]), median(recent[-LASTING_PASSES:]), recent[-1])
    jump = np.where(change.size > 1, level - before, np.nan)
    largest = [at for at in np.argsort(-change.size, kind="stable")[:MOST_NAMED] if change.size[at] > 1]
    what = ", ".join(_spoken(names[at], jump[at]) for at in largest)
    trend = np.nan_to_num((before - baseline) / pass_.number).clip(min=0)
    return Alarm(change.kind, pass_.number, what, pass_.settings, before, jump, trend, level)


def _spoken(feature: str, jump: float) -> str:
    if feature.startswith("bands/"):
        return f"the imbalance of the teeth in {channel_of(feature)} ({jump:+.0%})"
    return f"{channel_of(feature)} ({_percent(jump):+.0f}%)"


def _lasting_rises(names: tuple[str, ...], risen: Floats, highest_first: Floats) -> list[Rise | None]:
    """`risen` is shaped as `Recent`. `highest_first` is how far the highest of the first passes lay above their median.

    Scatter is no rise: that of a value such as a skewness, which moves by half its rise in a usual pass; or that of a
    load that is no higher than at its beginning, and has lately fallen by as much.
    """
    lasting, changes = risen[-LASTING_PASSES:].min(axis=0), risen[1:] - risen[:-1]
    swings_back = (lasting <= highest_first) & (-np.fmin.reduce(changes) > lasting / 2)
    steady = np.where((median_of(np.abs(changes)) < lasting / 2) & ~swings_back, lasting, 0)
    farthest = zip(steady.argmax(axis=1).tolist(), steady.max(axis=1).tolist(), strict=True)
    return [Rise(channel_of(names[at]), _percent(rise)) if rise else None for at, rise in farthest]


def _percent(log_ratio: float) -> float:
    return round(100 * math.expm1(min(log_ratio, _LARGEST_LOG_RATIO)), 1) + 0.0  # Never -0.0.
