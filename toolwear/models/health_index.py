"""The health index: what the sensors say of the share of life that is used. docs/lives.md has the formulae."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolwear.features.baseline import Operation, Settings, running_baseline, runs, take_operation
from toolwear.models.member import Floats

LEAST_PRESENT = 0.5
"""A pass that lacks more of the index's weight than this says nothing of the edge."""
NOISE_TAILS = 2.0
"""The degrees of freedom of the index's error. Heavy tails keep a faulty sensor from overruling the age."""


class Signs(NamedTuple):
    """What the sensors say of an edge. Each field is a column, with a row a pass."""

    health: Floats
    """The health index."""
    age: Floats
    baseline_age: Floats
    start: Floats
    """The index of the edge's baseline against training's usual one. Above 0, it began with loads nearer the end's."""


@dataclass(frozen=True)
class Rises:
    """A row a pass."""

    risen: Floats
    """Each feature's `relative_rise` over its baseline."""
    baseline: Floats
    """Each feature's value when the edge began that pass's operation."""
    baseline_age: Floats
    operations: tuple[Operation, ...]
    """What the next call needs."""


@dataclass(frozen=True)
class HealthIndex:
    """A health index: a weighted mean of features' rises, each over its slope. It reads about 1 at the end of life."""

    names: tuple[str, ...]
    slopes: np.ndarray
    """Each feature's rise over a whole life."""
    weights: np.ndarray
    """They sum to 1."""
    power: float
    """The index grows as this power of the share of life that is used."""
    usual_baseline: np.ndarray
    """The median of training's edges."""
    noise: float
    """The scale of the index's error at the end of life."""
    noise_when_new: float
    """That on a new edge, as a share of it."""
    window_passes: int
    """The baseline is the median of so many first passes, and the index that of so many latest ones."""

    def index(self, risen: Floats) -> Floats:
        """For each row of rises. NaN if too few are present."""
        present = np.isfinite(risen)
        weight = present @ self.weights
        total = np.where(present, risen, 0) @ (self.weights / self.slopes)
        return total / np.where(weight >= LEAST_PRESENT, weight, np.nan)

    def read(self, rises: Rises, age: Floats) -> Signs:
        start = self.index(relative_rise(rises.baseline, self.usual_baseline))
        return Signs(*(each[:, None] for each in (self.index(rises.risen), age, rises.baseline_age, start)))

    def relative_noise(self, expected: Floats) -> Floats:
        return self.noise_when_new + (1 - self.noise_when_new) * expected

    def log_likelihood(self, signs: Signs, life: Floats) -> Floats:
        """Of the health index, for each life: Student's t about `expected_index`, less a constant."""
        expected = expected_index(self.power, signs.age, signs.baseline_age, life)
        scale = self.noise * self.relative_noise(expected)
        error = (signs.health - expected) / scale
        return -np.log(scale) - (NOISE_TAILS + 1) / 2 * np.log1p(error**2 / NOISE_TAILS)


def expected_index(power: float, age: Floats, baseline_age: Floats, life: Floats | float) -> Floats:
    """An edge that is first seen late has used some of its life before its baseline, and shows only the rest."""
    return np.maximum(age**power - baseline_age**power, 0) / life**power


def relative_rise(value: Floats, baseline: Floats) -> Floats:
    """`2 (x - b) / (|x| + |b|)`. Like `log(x / b)`, which it equals for small changes, it is free of the sensor's gain.

    Unlike it, it is bounded, and defined for features of either sign.
    """
    return 2 * (value - baseline) / (np.abs(value) + np.abs(baseline) + np.finfo(float).tiny)


def rises_of(
    operations: Sequence[Operation], window_passes: int, settings: Sequence[Settings], ages: Floats, values: Floats
) -> Rises:
    """For consecutive passes of an edge that has cut these `operations` before."""
    # A pass with no value at all must not date the baseline.
    seen = np.concatenate([values, np.where(np.isfinite(values).any(axis=1), ages, np.nan)[:, None]], axis=1)
    baseline, nothing = np.empty_like(seen), np.full((window_passes, seen.shape[1]), np.nan)
    for run in runs(settings):
        operation, others = take_operation(operations, Operation(settings[run.start], nothing, nothing[:0]))
        baseline[run], first = running_baseline(operation.first, seen[run])
        operations = (*others, Operation(operation.settings, first, operation.recent))
    return Rises(relative_rise(values, baseline[:, :-1]), baseline[:, :-1], baseline[:, -1], tuple(operations))
