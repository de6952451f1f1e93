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

STEP_NOISES = 6.0
SMALLEST_STEP = 0.15
"""A step is this many times the edge's own pass-to-pass noise, and at least this much on a log scale."""
BREAKAGE = 4.0
"""So many steps at once, upward and on most of the sensors."""


@dataclass(frozen=True)
class Watch:
    operations: tuple[Operation, ...] = ()
    rise: Mapping[str, float] = field(default_factory=dict)
    """The largest changes from the edge's beginning, in percent."""
    steps: Mapping[str, float] = field(default_factory=dict)
    """The features that stepped in the last pass, with their change in percent."""
    broken: bool = False


@lru_cache(maxsize=64)
def watched_names(model: Model) -> tuple[str, ...]:
    process = model.process
    channels = [*process.channels, *process.resultants]
    indicators = [INDICATOR + name for name in process.indicators]
    if estimator := model.bundle.estimator:
        indicators = [name for name in estimator.inputs.followed.names if name in indicators][:MOST_RISES] or indicators
    return (
        *(f"statistics/{channel}/rms" for channel in channels),
        *indicators,
        *(f"bands/{channel}/{band}" for channel in channels for band in ("between_teeth",) if process.teeth),
    )


def watched(names: tuple[str, ...], watch: Watch, settings: Settings, values: Floats) -> Watch:
    """After one more pass, whose `values` are those of `names`."""
    power = np.array([name.startswith("bands/") for name in names], bool)
    level = np.log(np.abs(values), out=np.full(len(names), np.nan), where=np.abs(values) > 0) / (1 + power)
    nothing = np.full((BASELINE_PASSES, len(names)), np.nan)
    operation, others = take_operation(watch.operations, Operation(settings, nothing, nothing[:0]))
    baseline, first = running_baseline(operation.first, level[None])
    risen = np.where(power, np.nan, level - baseline[0])
    largest = sorted(np.argsort(-np.abs(risen), kind="stable")[:MOST_RISES])
    rise = {channel_of(names[at]): _percent(risen[at]) for at in largest if math.isfinite(risen[at])}

    steps, broken = {}, False
    if len(operation.recent) >= BASELINE_PASSES:
        changes = np.diff(operation.recent, axis=0)
        jump = level - operation.recent[-1] - median(changes)
        # Coming back from a dip is no step.
        jump = np.minimum(jump, level - np.fmax.reduce(operation.recent[-3:]))
        size = jump / np.fmax(STEP_NOISES * median(np.abs(changes - median(changes))), SMALLEST_STEP * (1 + power))
        known = np.isfinite(size) & ~power
        stepped = size > 1
        # Among many indicators, one or two jump in every pass.
        if stepped.sum() > known.sum() / 4 or (stepped & power).any():
            steps = {names[at]: _percent(jump[at]) for at in np.argsort(-size)[:3] if stepped[at]}
            broken = bool(known.sum() > 1 and (size[known] > BREAKAGE).mean() > 0.5)
    recent = np.concatenate([operation.recent[1 - RECENT_PASSES :], level[None]])
    return Watch((*others, Operation(operation.settings, first, recent)), rise, steps, broken)


def _percent(log_ratio: float) -> float:
    return round(100 * math.expm1(min(log_ratio, 20)), 1) + 0.0
