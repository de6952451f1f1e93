"""The model of lives, as data: how long an edge lasts, learned from when edges ended."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from toolwear.features.baseline import (
    Operation,
    Settings,
    running_baseline,
    runs,
    same_operation,
    take_operation,
)
from toolwear.models.clock import Clock
from toolwear.models.member import Floats

Rule = Literal["wear", "lives", "count"]
"""What can be learned to advise by: the model of wear, that of lives, or a plain count for each set of settings."""

RISKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999)
"""The risks at which training tries each rule. Between them it is interpolated."""


@dataclass(frozen=True)
class Regression:
    """A log-logistic accelerated-failure-time model: `log(life) = coefficients . (1, settings) + scale * logistic`.

    Life is an age on the model's clock. The settings are standardised, with positive ones as logs, so this is
    Taylor's tool-life equation with scatter.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    """Of the coefficients."""
    scale: float

    def log_life(self, settings: Floats) -> tuple[float, float]:
        """The location and scale for a new edge. The variance of the coefficients adds to that of the scatter."""
        row = np.concatenate([[1.0], settings])
        doubt = float(row @ self.covariance @ row) * 3 / math.pi**2
        return float(row @ self.coefficients), math.sqrt(self.scale**2 + doubt)


@dataclass(frozen=True)
class Gauge:
    """A health index: `weights . rises` reads about `(age / life) ** power`, less what that was at the baseline."""

    names: tuple[str, ...]
    slopes: np.ndarray
    """Each feature's rise over a whole life."""
    weights: np.ndarray
    """Each feature's share in the index. They sum to 1."""
    power: float
    noise: float
    """The scale of the index's error at the end of a life."""
    window_passes: int
    """The baseline is the median of so many first passes, and the index that of so many latest ones."""


@dataclass(frozen=True)
class Count:
    """The age at which to change, for each of `RISKS`."""

    settings: Settings | None
    """None for the count that holds at any other settings."""
    ages: np.ndarray


@dataclass(frozen=True)
class LifeModel:
    clock: Clock
    regression: Regression
    gauge: Gauge | None
    counts: tuple[Count, ...]
    """The last holds at any settings."""

    def count_at(self, settings: Settings) -> int:
        """Its place among `counts`."""
        return next(
            place
            for place, count in enumerate(self.counts)
            if count.settings is None or same_operation(count.settings, settings)
        )


@dataclass(frozen=True)
class TriedEdge:
    """How a training edge ended, and what models that never saw it said of it."""

    tool: str
    passes: int
    """Its life if it ended. Otherwise the passes that it is known to have lasted."""
    ended: bool
    seen_good: bool
    """It was retired, and a judgement or a reading found it within its life."""
    cut_s: float | None
    """The mean seconds of a pass."""
    stops: Mapping[Rule, tuple[int, ...]]
    """For each of `RISKS`, the pass after which the rule called for a change, with a horizon of one pass."""
    remaining_error: float | None = None
    """The mean of |passes left as told - true| / life. Of a retired edge, only telling too few is an error."""


@dataclass(frozen=True)
class Evidence:
    """What decides which rule advises."""

    edges: tuple[TriedEdge, ...] = ()
    limit_um: float | None = None
    """The limit at which readings ended lives. None if no edge had a reading."""


def rises(
    operations: Sequence[Operation], window_passes: int, settings: Sequence[Settings], ages: Floats, values: Floats
) -> tuple[Floats, Floats, tuple[Operation, ...]]:
    """For consecutive passes: each feature's rise since the edge began that operation, and the age of that baseline.

    A rise is `2 (x - b) / (|x| + |b|)`. Like `log(x / b)`, which it equals for small changes, it is free of the
    sensor's gain. Unlike it, it is bounded, and defined for features of either sign.
    """
    # A pass with no value at all must not date the baseline.
    seen = np.concatenate([values, np.where(np.isfinite(values).any(axis=1), ages, np.nan)[:, None]], axis=1)
    baseline, nothing = np.empty_like(seen), np.full((window_passes, seen.shape[1]), np.nan)
    for run in runs(settings):
        operation, others = take_operation(operations, Operation(settings[run.start], nothing, nothing[:0]))
        baseline[run], first = running_baseline(operation.first, seen[run])
        operations = (*others, Operation(operation.settings, first, operation.recent))
    size = np.abs(values) + np.abs(baseline[:, :-1]) + np.finfo(float).tiny
    return 2 * (values - baseline[:, :-1]) / size, baseline[:, -1], tuple(operations)
