"""The model of lives: how long an edge lasts, learned from when edges ended. docs/lives.md has the formulae."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtri

from toolwear.features.baseline import Settings, same_operation
from toolwear.models.clock import Clock
from toolwear.models.damage import Damage, Pool
from toolwear.models.health_index import HealthIndex, Signs
from toolwear.models.member import Floats
from toolwear.passes import Pass

Rule = Literal["wear", "lives", "count"]
"""What can be learned to advise by: the model of wear, that of lives, or a plain count for each set of settings."""
RULES: tuple[Rule, ...] = get_args(Rule)

RISKS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.999)
"""The risks at which training tries each rule. Between them it is interpolated."""

FARTHEST_BELOW = 2.0
"""A start so many standard deviations below all of training's is more likely a changed sensor than a long life."""
CAPPED_CHANCES, MOST_OF_LONGEST = (0.0, 0.5, 0.95), (1.0, 3.0, 10.0)
"""Each of these quantiles of life is at most so many times the greatest age that any edge has been seen to reach.
Beyond that age the settings' effects are a guess, and one cap for all quantiles would leave the interval no width."""

# Lives are held at chances that are evenly spaced as logits, which reaches far into both tails with few points.
LOGITS = np.linspace(-9, 9, 73)
LOG_PRIOR = np.log((LOGITS[1] - LOGITS[0]) / (2 * np.cosh(LOGITS / 2)) ** 2)
_CHANCES = 1 / (1 + np.exp(-LOGITS))
_FARTHEST_LOG_RATIO = 20.0
"""Keeps the powers of the farthest lives finite."""


@dataclass(frozen=True)
class Regression:
    """A log-logistic accelerated-failure-time model: `log(life) = coefficients . (1, terms) + scale * z`.

    Life is an age on the model's clock, and `z` is standard logistic. The first terms are the settings,
    standardised and with positive ones as logs, so this is Taylor's tool-life equation with scatter. Those of the
    machine and the operation follow.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    """Of the coefficients. For a new edge their variance adds to that of the scatter."""
    scale: float
    tail: float
    """For a new edge a `z` below 0 becomes `sinh(tail z) / tail`: lives may be skewed, and the scale is in doubt.

    Above 0 it stays: real edges fail far earlier than expected much more often than they last far longer.
    """

    @property
    def scatter(self) -> float:
        """The standard deviation of the log of life."""
        return self.scale * math.pi / math.sqrt(3)

    def lives(self, terms: Floats, survived_age: Floats | float = 0.0) -> Floats:
        """For each row of terms, the lives that stand at `LOGITS` among those that are longer than `survived_age`.

        If that age has the logit `a`, the life with the logit `z` in what remains has, in the whole, the logit
        `log(exp(a) + exp(z) + exp(a + z))`.
        """
        design = np.concatenate([np.ones((len(terms), 1)), terms], axis=1)
        location = design @ self.coefficients[:, None]
        doubt = (design @ self.covariance * design).sum(axis=1, keepdims=True)
        scale = np.sqrt(self.scale**2 + doubt * 3 / math.pi**2)
        logits = LOGITS
        if np.any(survived_age):
            z = (np.log(survived_age) - location) / scale
            passed = np.maximum(np.arcsinh(self.tail * z) / self.tail, z)
            logits = np.logaddexp(passed, LOGITS + np.logaddexp(0, passed))
        log_ratio = scale * (np.sinh(self.tail * np.minimum(logits, 0)) / self.tail + np.maximum(logits, 0))
        return np.exp(location + np.minimum(np.maximum(log_ratio, -_FARTHEST_LOG_RATIO), _FARTHEST_LOG_RATIO))


@dataclass(frozen=True)
class ByStart:
    """The regression with one more term, `Signs.start` over `scale`.

    An edge that is worn when it is put in, or meets harder stock, cuts with higher loads from its first pass on.
    """

    regression: Regression
    scale: float
    low: float
    high: float
    """The range of that term in training. No effect is extrapolated beyond it."""

    def believes(self, start: Floats) -> np.ndarray:
        return start / self.scale >= self.low - FARTHEST_BELOW

    def lives(self, terms: Floats, survived_age: Floats | float, start: Floats) -> Floats:
        term = np.minimum(np.maximum(start / self.scale, self.low), self.high)
        return self.regression.lives(np.concatenate([terms, term], axis=1), survived_age)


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
    gauge: HealthIndex | None
    """The health index, under the name that stored bundles have for it."""
    by_start: ByStart | None
    counts: tuple[Count, ...]
    """The model's plain baseline. The last holds at any settings."""
    pools: tuple[Pool, ...] = ()
    prior_passes: np.ndarray | None = None
    """For each term: how many of an edge's own passes training's mean is worth, in the work that is still to come.

    It is 0 for what each edge keeps to, and high where all edges do the same round of operations.
    """
    rate_doubt: float = 0.0
    """The standard deviation of the log of the rate to come, from how edges differ in work that they don't keep to."""

    def terms(self, settings: Floats, passes: Sequence[Pass]) -> Floats:
        """A row a pass. `settings` are standardised."""
        return np.concatenate([settings, *(pool.terms(passes) for pool in self.pools)], axis=1)

    def lives_after(self, damage: Damage, numbers: Floats, survived: float, signs: Signs) -> tuple[Floats, Floats]:
        """`posterior` after these passes, as ages on the edge's clock. It was seen sound at the damage `survived`."""
        effects, so_far, rate = self.regression.coefficients[1:], damage.mean_terms, damage.mean_rate[:, None]
        expected = so_far * numbers / (numbers + (0 if self.prior_passes is None else self.prior_passes))
        stretch = np.exp(-expected @ effects[:, None]) / rate
        lives, chances = self.posterior(expected, survived / rate, signs, stretch)
        # Those lives hold if the work goes on as it has been. What is left of them is used at the rate that is to come.
        ahead = damage.recent_rate[:, None] * np.exp((so_far - expected) @ effects[:, None])
        if self.rate_doubt:
            ahead = ahead * np.exp(-self.rate_doubt * ndtri(chances.clip(RISKS[0], RISKS[-1])))
        return lives + np.maximum(lives - damage.totals[:, -1:], 0) * (rate / ahead - 1), chances

    def posterior(
        self, terms: Floats, survived_age: Floats | float, signs: Signs, stretch: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        """For each pass: ascending lives, and the chance that the edge's own is shorter. Bayes' rule on a grid.

        `signs` are NaN for a pass of which the sensors say nothing. The regression's lives are multiplied by `stretch`.
        """
        survived = survived_age / stretch
        if self.by_start and (believed := self.by_start.believes(signs.start)).any():
            lives = self.by_start.lives(terms, survived, signs.start)
            if not believed.all():
                lives = np.where(believed, lives, self.regression.lives(terms, survived))
        else:
            lives = self.regression.lives(terms, survived)
        lives, chances = lives * stretch, np.broadcast_to(_CHANCES, lives.shape)
        if self.gauge:
            log_density = LOG_PRIOR + self.gauge.log_likelihood(signs, lives)
            density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
            below = density.cumsum(axis=1)
            chances = np.where(np.isfinite(signs.health), (below - density / 2) / below[:, -1:], chances)
        longest = np.interp(chances, CAPPED_CHANCES, MOST_OF_LONGEST) * np.maximum(self.longest_age, survived_age)
        return np.minimum(lives, longest), chances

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
    operations: Mapping[str, tuple[int, float]] = field(default_factory=dict)
    """The passes and seconds that it cut in each operation."""


@dataclass(frozen=True)
class Evidence:
    """What decides which rule advises."""

    edges: tuple[TriedEdge, ...] = ()
    limit_um: float | None = None
    """The limit at which readings ended lives."""
    highest_um: float = 0.0
    """The highest reading. No limit above it ends a life."""
