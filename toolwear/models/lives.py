"""The model of lives: how long an edge lasts, learned from when edges ended. docs/lives.md has the formulae."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from toolwear.features.baseline import Operation, Settings, running_baseline, runs, same_operation, take_operation
from toolwear.models.clock import Clock
from toolwear.models.member import Floats

Rule = Literal["wear", "lives", "count"]
"""What can be learned to advise by: the model of wear, that of lives, or a plain count for each set of settings."""
RULES: tuple[Rule, ...] = get_args(Rule)

RISKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999)
"""The risks at which training tries each rule. Between them it is interpolated."""

LEAST_PRESENT = 0.5
"""A pass that lacks more of the index's weight than this says nothing of the edge."""
NOISE_WHEN_NEW = 0.5
"""The index's error on a new edge, as a share of that at the end of life."""
NOISE_TAILS = 2.0
"""The degrees of freedom of that error. Heavy tails keep a sensor that has gone wrong from overruling the age."""
MOST_OF_LONGEST = 3.0
"""No edge is expected to last more than so many times the greatest age that any has been seen to reach."""

# Lives are held at chances that are evenly spaced as logits, which reaches far into both tails with few points.
LOGITS = np.linspace(-9, 9, 73)
LOG_PRIOR = np.log((LOGITS[1] - LOGITS[0]) / (2 * np.cosh(LOGITS / 2)) ** 2)
_CHANCES = 1 / (1 + np.exp(-LOGITS))
_FARTHEST_LOG_RATIO = 20.0
"""Keeps the powers of the farthest lives finite."""


@dataclass(frozen=True)
class Regression:
    """A log-logistic accelerated-failure-time model: `log(life) = coefficients . (1, settings) + scale * z`.

    Life is an age on the model's clock, and `z` is standard logistic. The settings are standardised, with positive
    ones as logs, so this is Taylor's tool-life equation with scatter.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    """Of the coefficients. For a new edge their variance adds to that of the scatter."""
    scale: float
    tail: float
    """Few lives leave the scale in doubt, which fattens the tails: for a new edge `z` becomes `sinh(tail z) / tail`."""

    def lives(self, settings: Floats, survived_age: float = 0.0) -> Floats:
        """The lives that stand at `LOGITS`, among those that are longer than `survived_age`.

        If that age has the logit `a`, the life with the logit `z` in what remains has, in the whole, the logit
        `log(exp(a) + exp(z) + exp(a + z))`.
        """
        row = np.concatenate([[1.0], settings])
        location = float(row @ self.coefficients)
        scale = math.sqrt(self.scale**2 + float(row @ self.covariance @ row) * 3 / math.pi**2)
        logits = LOGITS
        if survived_age > 0:
            passed = math.asinh(self.tail * (math.log(survived_age) - location) / scale) / self.tail
            logits = np.logaddexp(passed, LOGITS + np.logaddexp(0, passed))
        log_ratio = scale * np.sinh(self.tail * logits) / self.tail
        return np.exp(location + np.minimum(np.maximum(log_ratio, -_FARTHEST_LOG_RATIO), _FARTHEST_LOG_RATIO))


@dataclass(frozen=True)
class Gauge:
    """A health index: a weighted mean of features' rises, each over its slope. It reads about 1 at the end of life."""

    names: tuple[str, ...]
    slopes: np.ndarray
    """Each feature's rise over a whole life."""
    weights: np.ndarray
    """They sum to 1."""
    power: float
    """The index grows as this power of the share of life that is used."""
    noise: float
    """The scale of the index's error at the end of life."""
    window_passes: int
    """The baseline is the median of so many first passes, and the index that of so many latest ones."""

    def index(self, risen: Floats) -> Floats:
        """For each row of rises. NaN if too few are present."""
        present = np.isfinite(risen)
        weight = present @ self.weights
        total = np.where(present, risen, 0) @ (self.weights / self.slopes)
        return total / np.where(weight >= LEAST_PRESENT, weight, np.nan)

    def log_likelihood(self, sensed: Floats, life: Floats) -> Floats:
        """Of `sensed` (an index, its age and its baseline's age) for each life: Student's t, less a constant."""
        index, age, baseline_age = sensed
        expected = expected_index(self.power, age, baseline_age, life)
        noise = self.noise * relative_noise(expected)
        return -np.log(noise) - (NOISE_TAILS + 1) / 2 * np.log1p(((index - expected) / noise) ** 2 / NOISE_TAILS)


@dataclass(frozen=True)
class Count:
    """The age at which to change, for each of `RISKS`."""

    settings: Settings
    """Empty for the count that holds at any other settings."""
    ages: np.ndarray


@dataclass(frozen=True)
class LifeModel:
    clock: Clock
    regression: Regression
    ended: int
    """How many training edges did."""
    longest_age: float
    """That a training edge reached within its life."""
    gauge: Gauge | None
    counts: tuple[Count, ...]
    """The model's plain rival. The last holds at any settings."""

    def posterior(self, settings: Floats, survived_age: float, sensed: Floats | None) -> tuple[Floats, Floats]:
        """Ascending lives, and the chance that an edge's own is shorter than each: Bayes' rule on a grid."""
        lives, chances = self.regression.lives(settings, survived_age), _CHANCES
        if self.gauge and sensed is not None:
            log_density = LOG_PRIOR + self.gauge.log_likelihood(sensed, lives)
            density = np.exp(log_density - log_density.max())
            chances = (density.cumsum() - density / 2) / density.sum()
        return np.minimum(lives, MOST_OF_LONGEST * max(self.longest_age, survived_age)), chances

    def count_at(self, settings: Settings) -> int:
        """Its place among `counts`."""
        return next(
            place
            for place, count in enumerate(self.counts)
            if same_operation(count.settings, {name: settings.get(name, "") for name in count.settings})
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
    """The limit at which readings ended lives."""
    highest_um: float = 0.0
    """The highest reading. No limit above it ends a life."""


def expected_index(power: float, age: Floats, baseline_age: Floats, life: Floats | float) -> Floats:
    """An edge that is first seen late has used some of its life before its baseline, and shows only the rest."""
    return np.maximum(age**power - baseline_age**power, 0) / life**power


def relative_noise(expected: Floats) -> Floats:
    return NOISE_WHEN_NEW + (1 - NOISE_WHEN_NEW) * expected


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
