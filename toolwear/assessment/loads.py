"""An edge's loads from pass to pass: their rise since its beginning, and the alarms that their steps raise."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from toolwear.assessment.alarms import LASTING_PASSES, Alarm, still_held
from toolwear.assessment.load_limits import is_control_load
from toolwear.assessment.recent import RECENT_PASSES, batches, recent_of
from toolwear.assessment.steps import LEAST_STEP, SuddenChange, changes_of, within_rounding
from toolwear.assessment.succession import goes_on
from toolwear.features.baseline import (
    MOST_OPERATIONS,
    Operation,
    Settings,
    median,
    running_baseline,
    same_operation,
    settings_of,
    take_operation,
)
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
    """That of the last pass comes last."""
    risen: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The log of each load over its beginning. NaN for one that is not sound."""
    alarms: tuple[Alarm, ...] = ()
    predecessor: tuple[Operation, ...] = ()
    """Those of the tool's last edge, until this one's first sound pass."""
    after_air: tuple[Settings, ...] = ()
    """The operations whose first passes cut air. Their beginning is what came after those."""


def watch_loads(loads: Loads, names: tuple[str, ...], passes: Sequence[Pass], values: Floats) -> list[Loads]:
    """After each pass. `names` are the loads, and then three features for each channel's `imbalance`."""
    if not names:
        return [loads] * len(passes)
    count = _columns(names).loads
    level = np.log(np.abs(values[:, :count]) + LEAST_LOAD)
    if count < len(names):
        level = np.concatenate([level, imbalance(*np.split(values[:, count:], 3, axis=1))], axis=1)
    after = [loads]
    for batch in batches(passes):
        after += _after_batch(after[-1], names, passes[batch], level[batch])
    return after[1:]


def imbalance(between_teeth: Floats, per_tooth: Floats, spread: Floats) -> Floats:
    """From 0 for equal teeth toward 1. NaN for a channel that is not mostly in step with the spindle."""
    in_step = between_teeth + per_tooth
    return np.sqrt(between_teeth / np.where(in_step > spread**2 / 2, in_step, np.nan))


def largest_rises(loads: Loads, names: tuple[str, ...]) -> dict[str, float]:
    """The largest changes from the edge's beginning, in percent."""
    largest = sorted(np.argsort(-np.abs(loads.risen), kind="stable")[:MOST_RISES])
    return {channel_of(names[at]): _percent(loads.risen[at]) for at in largest if math.isfinite(loads.risen[at])}


def lasting_rise_of(loads: Loads, names: tuple[str, ...], least_percent: float) -> Rise | None:
    """The load that has stayed farthest above the edge's beginning. It may be None if that is under `least_percent`.

    Scatter is no rise: that of a value such as a skewness, which moves by half its rise in a usual pass; or that of a
    load that is no higher than at its beginning, and has lately fallen by as much.
    """
    if not (loads.risen > math.log1p(least_percent / 100)).any():
        return None
    first, recent = loads.operations[-1].first, loads.operations[-1].recent
    begun, level, changes = median(first), recent[-LASTING_PASSES:].min(axis=0), np.diff(recent, axis=0)
    lasting = level - begun
    swings_back = (level <= np.fmax.reduce(first)) & (-np.fmin.reduce(changes) > lasting / 2)
    is_steady = (median(np.abs(changes)) < lasting / 2) & ~swings_back & ~within_rounding(level, begun)
    steady = np.where(is_steady & _columns(names).is_load, lasting, 0)
    return Rise(channel_of(names[steady.argmax()]), _percent(steady.max())) if steady.any() else None


class _Columns(NamedTuple):
    loads: int
    """So many levels are loads. The imbalances follow."""
    is_load: np.ndarray
    """False for the indicators of a control's loads, which `load_limits` watches: their peaks are not cuts."""
    is_imbalance: np.ndarray
    nothing: Floats
    """The recent levels of an operation that has had no pass."""


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> _Columns:
    count = next((at for at, name in enumerate(names) if name.startswith("bands/")), len(names))
    is_imbalance = np.arange(count + (len(names) - count) // 3) >= count
    is_control = np.array([is_control_load(name) for name in names[: len(is_imbalance)]])
    nothing = np.full((RECENT_PASSES, len(is_imbalance)), np.nan)
    return _Columns(count, ~is_imbalance & ~is_control, is_imbalance, nothing)


def _after_batch(loads: Loads, names: tuple[str, ...], passes: Sequence[Pass], level: Floats) -> list[Loads]:
    (count, is_load, is_imbalance, nothing), settings = _columns(names), settings_of(passes[0])
    operation, others = take_operation(loads.operations, Operation(settings, nothing[:BASELINE_PASSES], nothing))
    sound = np.where(level > math.log(2 * LEAST_LOAD), level, np.nan)
    baseline, first = running_baseline(operation.first, sound)
    recent = recent_of(operation.recent, sound)
    changes, risen = changes_of(recent, baseline, level, is_load, is_imbalance), (sound - baseline)[:, :count]

    after, alarms, predecessor = list[Loads](), loads.alarms, loads.predecessor
    for row, pass_ in enumerate(passes):
        earlier, alarms = alarms, still_held(alarms, settings, level[row])
        if any(alarm.may_follow_air and alarm.passes > 1 for alarm in alarms):
            held = tuple(alarm for alarm in earlier if not alarm.may_follow_air)
            anew = Loads(others, alarms=held, after_air=(*loads.after_air, settings)[-MOST_OPERATIONS:])
            return after + _after_batch(anew, names, passes[row:], level[row:])
        # The return from one change is no second one, and neither are loads that stay at 0.
        if row in changes and len(alarms) == len(earlier) and not (earlier and (earlier[-1].last == level[row]).all()):
            alarms += (_alarm(changes[row], names, pass_, recent.before[:, row], baseline[row], level[row]),)
        if predecessor and np.isfinite(sound[row]).any():
            alarms, predecessor = alarms + _unchanged(predecessor, names, pass_, sound[row], is_load), ()
        operations = (*others, Operation(operation.settings, first, recent.including[:, row]))
        after.append(Loads(operations, risen[row], alarms, predecessor, loads.after_air))
    return after


def _unchanged(
    predecessor: Sequence[Operation], names: tuple[str, ...], pass_: Pass, level: Floats, is_load: np.ndarray
) -> tuple[Alarm, ...]:
    """An alarm if the loads go on where the last edge's ended. It is lifted if they return to where that began."""
    earlier = next((each for each in predecessor if same_operation(each.settings, settings_of(pass_))), None)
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
    after_air = change.is_early and change.kind == "overload"
    return Alarm(change.kind, pass_.number, what, settings_of(pass_), before, jump, trend, level, 1, after_air)


def _spoken(feature: str, jump: float) -> str:
    if feature.startswith("bands/"):
        return f"the imbalance of the teeth in {channel_of(feature)} ({jump:+.0%})"
    return f"{channel_of(feature)} ({_percent(jump):+.0f}%)"


def _percent(log_ratio: float) -> float:
    return round(100 * math.expm1(min(log_ratio, _LARGEST_LOG_RATIO)), 1) + 0.0  # Never -0.0.
