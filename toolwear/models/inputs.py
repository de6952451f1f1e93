"""From an edge's passes to the rows that members read. Each row depends only on that pass and earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolwear.features.baseline import Operation, carried_forward, running_baseline, runs, take_operation
from toolwear.models.curve import Curve
from toolwear.models.member import Floats
from toolwear.models.readings import Readings
from toolwear.models.settings import SettingColumn, encode, standardised
from toolwear.passes import Pass


@dataclass(frozen=True)
class Clock:
    """How a process counts age, and its settings."""

    in_seconds: bool
    age_a_pass: float
    settings: tuple[SettingColumn, ...]


@dataclass(frozen=True)
class Age:
    """How far an edge has come."""

    number: int
    age: float
    age_a_pass: float
    settings_by_age: np.ndarray
    """The standardised settings, integrated over the age; then that age itself."""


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


def scaled(values: Floats, logged: np.ndarray, low: Floats, high: Floats) -> Floats:
    held = values.clip(low, high)
    return np.log(held, out=held, where=logged)


def aged(clock: Clock, since: Age | None, passes: Sequence[Pass]) -> tuple[Floats, Floats, Floats, Floats, Age]:
    """For each pass its age, the age that the next will add, its encoded settings, and the edge's mean settings so far.

    An edge that is first seen late has its true age, and is taken to have cut at its first settings all along.
    """
    since = since or Age(0, 0.0, clock.age_a_pass, np.zeros(len(clock.settings) + 1))
    number, age, age_a_pass = since.number, since.age, since.age_a_pass
    counted = []
    for pass_ in passes:
        gap = max(pass_.number - number, 1)
        given = pass_.tool_age_s if clock.in_seconds else pass_.number
        now = age + gap * age_a_pass if given is None else given
        added = max(now - age, 1e-9)
        age_a_pass += (1 - 0.5**gap) * (added / gap - age_a_pass)
        number, age = pass_.number, now
        counted.append((age, age_a_pass, added))
    ages, steps, weights = np.array(counted, float).T
    encoded = np.empty((len(passes), len(clock.settings)))
    for run in runs([pass_.settings for pass_ in passes]):
        encoded[run] = encode(clock.settings, passes[run.start].settings)
    weighted = np.column_stack([standardised(clock.settings, encoded), np.ones(len(passes))]) * weights[:, None]
    total = np.concatenate([since.settings_by_age[None], weighted]).cumsum(axis=0)[1:]
    return ages, steps, encoded, total[:, :-1] / total[:, -1:], Age(number, age, age_a_pass, total[-1])


def rows_of(inputs: Inputs, history: History | None, readings: Readings) -> tuple[Rows, History]:
    """Sensors enter as departures from the life curve.

    So a feature that is missing goes on as the curve does, and the baseline of an edge that is first seen late, or that
    turns to another operation, is set at the wear that its age implies rather than at none.
    """
    followed, curve = inputs.followed, inputs.curve
    age, age_a_pass, encoded, mean_settings, now = aged(inputs.clock, history.age if history else None, readings.passes)
    settings = standardised(inputs.clock.settings, encoded)
    duty, duty_a_pass = curve.duty(age, mean_settings), curve.duty(age_a_pass, settings)
    prior = np.sqrt(curve.wear_um(duty))
    seen = readings.select(followed.names)
    expected = prior[:, None] * followed.slope
    usual = followed.usual[0] + (settings[:, :, None] * followed.usual[1:]).sum(axis=1)
    departure = scaled(seen, followed.logged, followed.low, followed.high) - usual - expected
    # A late baseline holds the sensor's gain, but also how far this edge is ahead or behind. Only the gain must go.
    numbers = np.array([pass_.number for pass_ in readings.passes])
    unseen_um = curve.wear_um(duty * np.maximum(1 - followed.baseline_passes / numbers, 0)) - curve.start_um
    gain = departure / (1 + followed.ambiguity * unseen_um[:, None])

    level, rise = np.empty_like(seen), np.empty_like(seen)
    operations = history.operations if history else ()
    nothing = np.full((followed.baseline_passes, len(followed.names)), np.nan)
    for run in runs([pass_.settings for pass_ in readings.passes]):
        operation, others = take_operation(
            operations, Operation(readings.passes[run.start].settings, nothing, nothing[:1])
        )
        baseline, first = running_baseline(operation.first, gain[run])
        level[run] = carried_forward(operation.recent, departure[run])
        rise[run] = level[run] - baseline
        operations = (*others, Operation(operation.settings, first, level[run][-1:].copy()))

    raw = readings.select(inputs.raw)
    sensed = [np.where(np.isnan(each), 0, each) + expected for each in (level, rise)]
    rows = Rows(
        np.column_stack([age, prior, encoded, *sensed, np.where(np.isnan(raw), inputs.raw_usual, raw)]),
        duty,
        duty_a_pass,
        (np.isnan(seen) * followed.relevance).sum(axis=1),
        (((seen < followed.low) | (seen > followed.high)) * followed.relevance).sum(axis=1),
    )
    return rows, History(now, operations)
