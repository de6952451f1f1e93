"""From an edge's passes to the rows that members read. Each row depends only on that pass and earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolwear.features.baseline import Operation, carried_forward, running_baseline, runs, take_operation
from toolwear.models.clock import Age, Clock, count_age
from toolwear.models.curve import Curve
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.member import Floats


@dataclass(frozen=True)
class Followed:
    """The features that follow wear best within a tool, the best first."""

    names: tuple[str, ...]
    logged: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """Values are held between these, so that one wild feature can't outvote the rest."""
    slope: np.ndarray
    """Per root of a µm."""
    usual: np.ndarray
    """Shape (1 + settings, features): the level at no wear, and each setting's effect on it."""
    ambiguity: np.ndarray
    """In a first reading, the variance due to wear over that due to gain, for each µm worn before it."""
    relevance: np.ndarray
    """Signal over noise, summing to 1."""
    baseline_passes: int


@dataclass(frozen=True)
class Inputs:
    clock: Clock
    curve: Curve
    followed: Followed
    raw: tuple[str, ...]
    raw_usual: np.ndarray
    """What stands in for a raw feature that a pass lacks."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (
            "age",
            "prior",
            *(column.column for column in self.clock.settings),
            *(f"{kind}:{name}" for kind in ("level", "rise") for name in self.followed.names),
            *(f"raw:{name}" for name in self.raw),
        )


@dataclass(frozen=True)
class History:
    age: Age
    operations: tuple[Operation, ...]


@dataclass(frozen=True)
class Rows:
    values: Floats
    """Shape (passes, `Inputs.columns`), all finite."""
    duty: Floats
    duty_a_pass: Floats
    """What one more pass at the same settings adds."""
    lost: Floats
    """The share of relevance in features that a pass lacks."""
    strange: Floats
    """The share of relevance in features that are far outside training."""
    age: Floats
    age_a_pass: Floats
    """Both as the clock counts: in seconds, or in passes."""
    unsupported_um: Floats
    """A doubt that held-out errors can't show, since no training tool was like this one. A 90% half-width."""
    level: Floats
    """The factor that the edge's settings put on the life curve's wear."""


def scaled(values: Floats, logged: np.ndarray, low: Floats, high: Floats) -> Floats:
    held = values.clip(low, high)
    return np.log(held, out=held, where=logged)


def rows_of(inputs: Inputs, history: History | None, matrix: FeatureMatrix) -> tuple[Rows, History]:
    """Sensors enter as departures from the life curve.

    So a feature that is missing goes on as the curve does, and the baseline of an edge that is first seen late, or that
    turns to another operation, is set at the wear that its age implies rather than at none.
    """
    followed, curve = inputs.followed, inputs.curve
    ages = count_age(inputs.clock, history.age if history else None, matrix.passes)
    settings = ages.settings
    duty, duty_a_pass = curve.duty(ages.age, ages.mean_settings), curve.duty(ages.age_a_pass, settings)
    prior = np.sqrt(curve.wear_um(duty))
    seen = matrix.select(followed.names)
    expected = prior[:, None] * followed.slope
    usual = followed.usual[0] + (settings[:, :, None] * followed.usual[1:]).sum(axis=1)
    departure = scaled(seen, followed.logged, followed.low, followed.high) - usual - expected
    # A late baseline holds the sensor's gain, but also how far this edge is ahead or behind. Only the gain must go.
    numbers = np.array([pass_.number for pass_ in matrix.passes])
    unseen_um = curve.wear_um(duty * np.maximum(1 - followed.baseline_passes / numbers, 0)) - curve.start_um
    gain = departure / (1 + followed.ambiguity * unseen_um[:, None])

    level, rise = np.empty_like(seen), np.empty_like(seen)
    operations = history.operations if history else ()
    nothing = np.full((followed.baseline_passes, len(followed.names)), np.nan)
    for run in runs([pass_.settings for pass_ in matrix.passes]):
        operation, others = take_operation(
            operations, Operation(matrix.passes[run.start].settings, nothing, nothing[:1])
        )
        baseline, first = running_baseline(operation.first, gain[run])
        level[run] = carried_forward(operation.recent, departure[run])
        rise[run] = level[run] - baseline
        operations = (*others, Operation(operation.settings, first, level[run][-1:].copy()))

    raw = matrix.select(inputs.raw)
    sensed = [np.where(np.isnan(each), 0, each) + expected for each in (level, rise)]
    rows = Rows(
        np.column_stack([ages.age, prior, ages.encoded, *sensed, np.where(np.isnan(raw), inputs.raw_usual, raw)]),
        duty,
        duty_a_pass,
        (np.isnan(seen) * followed.relevance).sum(axis=1),
        (((seen < followed.low) | (seen > followed.high)) * followed.relevance).sum(axis=1),
        ages.age,
        ages.age_a_pass,
        np.zeros(len(duty)),
        np.ones(len(duty)),
    )
    return rows, History(ages.last, operations)
