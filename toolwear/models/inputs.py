"""From an edge's passes to the rows that members read. Each row depends only on that pass and earlier ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from toolwear.features.baseline import Operation, carried_forward, running_baseline, runs, take_operation
from toolwear.models.clock import Age, Ages, Clock, count_age
from toolwear.models.curve import Curve
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.member import Floats

YOUNGEST_PASSES = 0.5
"""An edge that has been recorded counts as at least this old, so that an age of zero has a logarithm."""
ODD_GAIN_DOUBT = 1.5
"""An edge whose gain is unlike any of training's has levels that say nothing. Its doubt grows by so many times the life
curve's misfit."""
ODD_GAIN_SIZES = (0.75, 1.25)
"""Between these shares of training's largest gain, a gain goes from ordinary to wholly odd."""
FURTHER_RISE = "further_rise:"
FURTHER_BASELINE_PASSES = 3
"""At most so many first passes show the gain of a further feature, since an explanation reads their signals again."""

Operations = tuple[Operation, ...]


@dataclass(frozen=True)
class Followed:
    """The features that follow wear best within a tool, the best first. Each, on a log scale if `logged`, is taken as

    feature = usual . (1, settings) + the edge's gain + slope * sqrt(wear) + noise
    """

    names: tuple[str, ...]
    logged: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """Values are held between these, so that one wild feature can't outvote the rest."""
    slope: np.ndarray
    """Per root of a µm."""
    usual: np.ndarray
    """Shape (1 + settings, features): the level at no wear, and each setting's effect on it."""
    wear_to_gain_variance: np.ndarray
    """In an edge's first values, the variance due to wear over that due to gain, for each µm worn before them."""
    relevance: np.ndarray
    """Signal over noise, summing to 1."""
    baseline_passes: int
    """How many of an edge's first passes show its gain."""
    largest_gain: np.ndarray | None = None
    """Either way, among the tools of training. Members have never seen a level that holds more."""
    curve_misfit: float = 0.0
    """The life curve's root mean square error in training, in the root of a µm."""

    def implied_root(self, rises: Floats) -> Floats:
        """For each row, the root of the wear that would cause these rises: their mean over their slopes, at least 0."""
        roots = rises / np.where(self.slope == 0, np.inf, self.slope)
        return np.maximum((roots * self.relevance).sum(axis=1), 0)


@dataclass(frozen=True)
class Inputs:
    clock: Clock
    curve: Curve
    followed: Followed
    raw: tuple[str, ...]
    raw_usual: np.ndarray
    """What stands in for a raw feature that a pass lacks."""
    measured_log_ages: np.ndarray | None = None
    """Of the ages at which training had readings, in order."""
    further: Followed | None = None
    """The best features of sets that are not always computed, such as the wavelets. They are among `raw` too."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of `Rows.values`.

        - `age` as the clock counts it, and `log_age`.
        - `prior`: the root of the wear that the life curve expects.
        - `setting:NAME` for a number, and `setting:NAME=WORD`, 0 or 1, for a word.
        - `mean_setting:...`: the same, standardised and averaged over the edge's age.
        - `level:FEATURE` for each followed feature, less its usual value at those settings.
        - `rise:FEATURE`: its level, less the edge's own gain.
        - `further_rise:FEATURE`: the same of each `further` feature.
        - `raw:FEATURE`, as computed.
        """
        settings = [column.column for column in self.clock.settings]
        return (
            "age",
            "prior",
            "log_age",
            *settings,
            *(f"mean_{name}" for name in settings),
            *(f"{kind}:{name}" for kind in ("level", "rise") for name in self.followed.names),
            *(FURTHER_RISE + name for name in (self.further.names if self.further else ())),
            *(f"raw:{name}" for name in self.raw),
        )


class History(Struct, frozen=True):
    """What `rows_of` carries from one call to the next."""

    age: Age
    operations: Operations
    further: Operations = ()


@dataclass(frozen=True)
class Rows:
    values: Floats
    """Shape (passes, `Inputs.columns`), all finite."""
    duty: Floats
    duty_a_pass: Floats
    """What one more pass adds."""
    lost: Floats
    """The share of relevance in features that a pass lacks."""
    strange: Floats
    """The share of relevance in features that are far outside training."""
    unsupported_um: Floats
    """A doubt that held-out errors can't show, since no training tool was like this one. A 90% half-width."""
    level: Floats
    """The factor that the edge's settings put on the life curve's wear."""


def rows_of(inputs: Inputs, history: History | None, matrix: FeatureMatrix) -> tuple[Rows, History]:
    """Sensors enter as departures from the life curve.

    So a feature that is missing goes on as the curve does, and the baseline of an edge that is first seen late, or that
    turns to another operation, is set at the wear that its age implies rather than at none.
    """
    followed, curve = inputs.followed, inputs.curve
    ages = count_age(inputs.clock, history.age if history else None, matrix.passes)
    duty, curve_level = curve.duty(ages.age, ages.mean_settings), curve.level(ages.mean_settings)
    prior = np.sqrt(curve.expected_um(ages.age, ages.mean_settings))

    numbers = np.array([pass_.number for pass_ in matrix.passes])

    def course_of(features: Followed, operations: Operations) -> tuple[Floats, Floats, Operations]:
        """Each feature's level with the edge's gain still in it; that gain; and what to remember."""
        values = scaled(matrix.select(features.names), features.logged, features.low, features.high)
        expected = prior[:, None] * features.slope
        usual = features.usual[0] + (ages.settings[:, :, None] * features.usual[1:]).sum(axis=1)
        departure = values - usual - expected
        # A late baseline holds the sensor's gain, but also how far this edge is ahead or behind. Only the gain must go.
        duty_before_baseline = duty * np.maximum(1 - features.baseline_passes / numbers, 0)
        unseen_um = curve_level * (curve.wear_um(duty_before_baseline) - curve.start_um)
        seeming_gain = departure / (1 + features.wear_to_gain_variance * unseen_um[:, None])
        departure, gain, operations = _by_operation(features, operations, matrix, departure, seeming_gain)
        return expected + departure, gain, operations

    history = history or History(ages.last, ())
    course, gain, operations = course_of(followed, history.operations)
    excess_gain, odd_gain = _unusual_gain(followed, gain)
    level, rise, further = course - excess_gain, course - gain, history.further
    if inputs.further:
        course, gain, further = course_of(inputs.further, further)
        rise = np.concatenate([rise, course - gain], axis=1)

    seen = matrix.select(followed.names)
    raw = matrix.select(inputs.raw)
    logged_age = log_age(inputs.clock, ages.age)
    columns = [ages.age[:, None], prior[:, None], logged_age[:, None], ages.encoded, ages.mean_settings, level, rise]
    # 2 * prior turns a misfit in the root into µm.
    odd_gain_um = ODD_GAIN_DOUBT * odd_gain * 2 * prior * followed.curve_misfit
    doubts_um = _unmeasured_um(inputs, logged_age, ages), _worn_start_um(inputs, excess_gain), odd_gain_um
    rows = Rows(
        values=np.concatenate([*columns, np.where(np.isnan(raw), inputs.raw_usual, raw)], axis=1),
        duty=duty,
        # Where operations take turns, a light one doesn't mean that the next will be light.
        duty_a_pass=np.maximum(
            curve.duty(ages.age_a_pass, ages.settings), curve.duty(ages.age_a_pass, ages.mean_settings)
        ),
        lost=(np.isnan(seen) * followed.relevance).sum(axis=1),
        strange=(((seen < followed.low) | (seen > followed.high)) * followed.relevance).sum(axis=1),
        unsupported_um=np.sqrt(sum(each**2 for each in doubts_um)),
        level=curve_level,
    )
    return rows, History(ages.last, operations, further)


def log_age(clock: Clock, age: Floats) -> Floats:
    return np.log(np.maximum(age, YOUNGEST_PASSES * clock.age_a_pass))


def scaled(values: Floats, logged: np.ndarray, low: Floats, high: Floats) -> Floats:
    """Held within their range, and as logarithms where `logged`."""
    held = np.minimum(np.maximum(values, low), high)
    return np.log(held, out=held, where=logged)


def _by_operation(
    followed: Followed, operations: Operations, matrix: FeatureMatrix, departure: Floats, seeming_gain: Floats
) -> tuple[Floats, Floats, Operations]:
    """The departures with their gaps filled from earlier passes; the edge's gains; and what to remember of both.

    A gain is the median of its first seeming values. Each operation has its own. Both are 0 until a feature is seen.
    """
    filled, gain = np.empty_like(departure), np.empty_like(departure)
    nothing = np.full((followed.baseline_passes, len(followed.names)), np.nan)
    for run in runs([pass_.settings for pass_ in matrix.passes]):
        blank = Operation(matrix.passes[run.start].settings, nothing, nothing[:1])
        operation, others = take_operation(operations, blank)
        gain[run], first = running_baseline(operation.first, seeming_gain[run])
        filled[run] = carried_forward(operation.recent, departure[run])
        operations = (*others, Operation(operation.settings, first, filled[run][-1:].copy()))
    return np.where(np.isnan(filled), 0, filled), np.where(np.isnan(gain), 0, gain), operations


def _unusual_gain(followed: Followed, gain: Floats) -> tuple[Floats, Floats]:
    """What to take out of each level, lest it be read as wear for life; and the share of relevance in odd gains.

    In the direction of wear a gain counts up to training's largest, since the edge may have begun worn. The other way
    it can only be the sensor's, and would make a worn edge look good: it counts ever less, and not at twice that.
    """
    if followed.largest_gain is None:
        return np.zeros_like(gain), np.zeros(len(gain))
    size = np.abs(gain) / (followed.largest_gain + 1e-12)
    kept = np.minimum(size, np.where(gain * followed.slope > 0, 1, np.maximum(2 - size, 0)))
    odd = np.interp(size, ODD_GAIN_SIZES, (0, 1))
    return gain - np.sign(gain) * kept * followed.largest_gain, (odd * followed.relevance).sum(axis=1)


def _unmeasured_um(inputs: Inputs, logged_age: Floats, ages: Ages) -> Floats:
    """The doubt at an age far from any that was measured, where the curve's shape is only assumed.

    It is `1 - smaller age / larger age` of the wear at the nearest measured age: all that a straight line would change.
    """
    measured = inputs.measured_log_ages
    if measured is None:
        return np.zeros(len(logged_age))
    midpoints = (measured[1:] + measured[:-1]) / 2
    nearest = measured[midpoints.searchsorted(logged_age)]
    distance = -np.expm1(-np.abs(logged_age - nearest))
    return distance * inputs.curve.expected_um(np.exp(nearest), ages.mean_settings)


def _worn_start_um(inputs: Inputs, excess_gain: Floats) -> Floats:
    """What was taken for an unusual gain may be an edge that began worn: by so much, and at most a mid-life's wear."""
    start_um = inputs.curve.start_um
    worn_um = (np.sqrt(start_um) + inputs.followed.implied_root(excess_gain)) ** 2
    return np.minimum(worn_um - start_um, inputs.curve.wear_um(1.0)).clip(0)
