"""An edge beside its own earlier passes at equal settings: its rise, and sudden steps. This needs no training."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from toolwear.features.baseline import Operation, Settings, median, running_baseline, take_operation
from toolwear.features.extract import channel_of
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.models.readings import INDICATOR

BASELINE_PASSES = 3
RECENT_PASSES = 8
MOST_RISES = 8

STEP_NOISES = 4.0
"""A step exceeds the edge's own trend by this many median deviations of its pass-to-pass changes."""
LEAST_STEP = 0.05
"""In the log of a load, or in the imbalance of the teeth."""
LEAST_BREAKAGE = math.log(1.5)
LEAST_COLLAPSE = math.log(2)
"""Loads dip now and then, but one that halves may have lost its edge."""


@dataclass(frozen=True)
class Watch:
    operations: tuple[Operation, ...] = ()
    rise: Mapping[str, float] = field(default_factory=dict)
    """The largest changes from the edge's beginning, in percent."""
    steps: Mapping[str, float] = field(default_factory=dict)
    """The features that stepped most in the last pass, with their change in percent."""
    broken: bool = False


@lru_cache(maxsize=16)
def watched_names(model: Model) -> tuple[str, ...]:
    """The loads, which are each channel's RMS and the indicators; then three features for each channel's imbalance."""
    process = model.process
    channels = [*process.channels, *process.resultants]
    indicators = [INDICATOR + name for name in process.indicators]
    if estimator := model.bundle.estimator:
        indicators = [name for name in estimator.inputs.followed.names if name in indicators][:MOST_RISES] or indicators
    parts = ("bands/{}/between_teeth", "bands/{}/per_tooth", "statistics/{}/std") if process.teeth else ()
    teeth = [part.format(channel) for part in parts for channel in channels]
    return (*(f"statistics/{channel}/rms" for channel in channels), *indicators, *teeth)


def watched(names: tuple[str, ...], watch: Watch, settings: Settings, values: Floats) -> Watch:
    """After one more pass, whose `values` are those of `names`."""
    loads = next((at for at, name in enumerate(names) if name.startswith("bands/")), len(names))
    size = np.abs(values[:loads])
    level = np.concatenate([np.log(np.where(size > 0, size, np.nan)), imbalance(*values[loads:].reshape(3, -1))])
    teeth = np.arange(len(level)) >= loads
    nothing = np.full((BASELINE_PASSES, len(level)), np.nan)
    operation, others = take_operation(watch.operations, Operation(settings, nothing, nothing[:0]))
    baseline, first = running_baseline(operation.first, level[None])
    risen = np.where(teeth, np.nan, level - baseline[0])
    largest = sorted(np.argsort(-np.abs(risen), kind="stable")[:MOST_RISES])
    rise = {channel_of(names[at]): _percent(risen[at]) for at in largest if math.isfinite(risen[at])}
    steps, broken = _steps(operation.recent, level, teeth) if len(operation.recent) >= BASELINE_PASSES else ({}, False)
    recent = np.concatenate([operation.recent[1 - RECENT_PASSES :], level[None]])
    operations = (*others, Operation(operation.settings, first, recent))
    return Watch(operations, rise, {names[at]: percent for at, percent in steps.items()}, broken)


def imbalance(between_teeth: Floats, per_tooth: Floats, spread: Floats) -> Floats:
    """From 0 for equal teeth toward 1. NaN for a channel that is not mostly in step with the spindle."""
    in_step = between_teeth + per_tooth
    return np.sqrt(between_teeth / np.where(in_step > spread**2 / 2, in_step, np.nan))


def _steps(recent: Floats, level: Floats, teeth: np.ndarray) -> tuple[dict[int, float], bool]:
    changes = np.diff(recent, axis=0)
    trend = median(changes)
    # Coming back from a dip is no step. A chip may also even out a runout, so the teeth may step down.
    up = level - np.fmax.reduce(recent[-3:]) - np.maximum(trend, 0)
    down = np.fmin.reduce(recent[-3:]) - level + np.minimum(trend, 0)
    # Wear comes unevenly, so a steep trend is a noisy one; and a few changes tell little of their spread.
    noise = np.hypot(median(np.abs(changes - trend)), trend / 3) * (1 + 1 / len(changes))
    size = np.where(teeth | (down > LEAST_COLLAPSE), np.maximum(up, down), up) / np.maximum(
        STEP_NOISES * noise, LEAST_STEP
    )
    stepped, known = size > 1, np.isfinite(size)
    # Some one sensor jumps in many a pass, so it takes more than a third of the loads, or of the teeth's witnesses.
    if not any((stepped & group).sum() > (known & group).sum() / 3 for group in (teeth, ~teeth)):
        return {}, False
    leapt = (stepped & ~teeth & (up > LEAST_BREAKAGE)).sum()
    most = [int(at) for at in np.argsort(-size, kind="stable")[:3] if stepped[at]]
    change = level - np.where(np.isnan(recent[-1]), median(recent), recent[-1])
    percent = np.where(teeth, 100 * change, 100 * np.expm1(change.clip(max=20)))
    return {at: round(float(percent[at]), 1) for at in most}, bool(leapt > 1 and leapt >= (known & ~teeth).sum() / 2)


def _percent(log_ratio: float) -> float:
    return round(100 * math.expm1(min(log_ratio, 20)), 1) + 0.0
