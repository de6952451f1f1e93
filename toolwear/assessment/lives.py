"""An edge under the model of lives: its state, and the passes that it has left."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from toolwear.assessment.outlook import MOST_PASSES, Outlook
from toolwear.assessment.say import current_lives, say_of
from toolwear.features.baseline import Operation, median
from toolwear.models.clock import Age, count_age
from toolwear.models.lives import RISKS, Gauge, LifeModel, Rule, rises
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.passes import Pass

LEAST_PRESENT = 0.5
"""A pass that lacks more of the index's weight than this says nothing of the edge."""
NOISE_WHEN_NEW = 0.5
"""The index's error on a new edge, as a share of that at the end of life."""
NOISE_TAILS = 4.0
"""The degrees of freedom of that error. Heavy tails keep a sensor that has gone wrong from overruling the age."""

# The posterior is held at lives whose prior chances are evenly spaced as logits, so it reaches far into both tails.
_LOGITS = np.linspace(-12, 12, 121)
_LOG_PRIOR = -np.logaddexp(0, _LOGITS) - np.logaddexp(0, -_LOGITS)


@dataclass(frozen=True)
class LifeState:
    age: Age
    count: int
    """The place in `LifeModel.counts` of the edge's first settings."""
    next_cut: float
    """The age that the next pass adds."""
    survived_age: float = 0.0
    """The age at which it was last seen within its life."""
    operations: tuple[Operation, ...] = ()
    indices: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """For each of the latest sensed passes: the health index, the age, and the age of its baseline."""


class LifeOutlook(Protocol):
    def passes_left(self, share: float) -> int | None:
        """That quantile of the passes that can still be cut within life. None if it is over a million."""

    def chance_ended(self, passes: int) -> float:
        """That the edge is past its life after so many more passes."""


def feature_names(lives: LifeModel | None) -> tuple[str, ...]:
    return lives.gauge.names if lives and lives.gauge else ()


def lived(lives: LifeModel, state: LifeState | None, pass_: Pass, values: Floats) -> LifeState:
    """After one more pass, whose `values` are those of `feature_names`, NaN where missing."""
    ages = count_age(lives.clock, state.age if state else None, [pass_])
    next_cut = (pass_.next_cut_s if lives.clock.in_seconds else None) or ages.last.age_a_pass
    state = state or LifeState(ages.last, lives.count_at(pass_.settings), next_cut)
    operations, indices = state.operations, state.indices
    if gauge := lives.gauge:
        risen, baseline_age, operations = rises(
            operations, gauge.window_passes, [pass_.settings], ages.age, values[None]
        )
        index = float(health_index(gauge, risen)[0])
        if math.isfinite(index):
            indices = np.concatenate([indices, [[index, ages.last.age, baseline_age[0]]]])[-gauge.window_passes :]
    return LifeState(ages.last, state.count, next_cut, state.survived_age, operations, indices)


def survived(lives: LifeModel, state: LifeState) -> LifeState:
    """After a judgement of `good`, or a reading within the limit."""
    return replace(state, survived_age=state.age.age)


def life_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The best that is known of the passes left, whichever rule advises. None if nothing has been learned."""
    return outlook_by("wear" if wear else "lives", model, state, wear)


def advising_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The outlook of the learned rule that did best on held-out tools. Advice and its shadow are read from this."""
    rule = say_of(model).rule
    return outlook_by(rule, model, state, wear) if rule else None


def outlook_by(rule: Rule, model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    lives, process = current_lives(model), model.process
    if rule == "wear":
        partner = outlook_by("lives", model, state, None)
        return wear and _ByWear(wear, process.limit_um, process.horizon_passes, partner)
    if not (lives and state):
        return None
    if rule == "count":
        return _ByAge(state, lives.counts[state.count].ages, np.array(RISKS))
    weighted = state.age.settings_by_age
    location, scale = lives.regression.log_life(weighted[:-1] / weighted[-1])
    sensed = median(state.indices) if len(state.indices) else None
    return _ByAge(state, *posterior(location, scale, state.survived_age, lives.gauge, sensed))


def health_index(gauge: Gauge, risen: Floats) -> Floats:
    """For each row of rises, the weighted mean of each over its slope. NaN if too few are present."""
    present = np.isfinite(risen)
    weight = present @ gauge.weights
    total = np.where(present, risen, 0) @ (gauge.weights / gauge.slopes)
    return total / np.where(weight >= LEAST_PRESENT, weight, np.nan)


def index_log_likelihood(gauge: Gauge, sensed: Floats, life: Floats) -> Floats:
    """Of `sensed` (a health index, its age and its baseline's age) for each life: Student's t, less a constant."""
    index, age, baseline_age = sensed
    expected = expected_index(gauge.power, age, baseline_age, life)
    noise = gauge.noise * (NOISE_WHEN_NEW + (1 - NOISE_WHEN_NEW) * expected)
    return -np.log(noise) - (NOISE_TAILS + 1) / 2 * np.log1p(((index - expected) / noise) ** 2 / NOISE_TAILS)


def expected_index(power: float, age: Floats, baseline_age: Floats, life: Floats) -> Floats:
    return np.maximum(age**power - baseline_age**power, 0) / life**power


def posterior(
    location: float, scale: float, survived_age: float, gauge: Gauge | None, sensed: Floats | None
) -> tuple[Floats, Floats]:
    """Ascending lives, and the chance that the edge's own is shorter than each. This is Bayes' rule on a grid.

    The prior is log-logistic, cut off below `survived_age`: if that has the logit `a`, the life with the logit `z` in
    what remains has the logit `log(exp(a) + exp(z) + exp(a + z))` in the whole.
    """
    logits = _LOGITS
    if survived_age > 0:
        passed = (math.log(survived_age) - location) / scale
        logits = np.logaddexp(passed, logits + np.logaddexp(0, passed))
    life = np.exp(location + scale * logits)
    if gauge is None or sensed is None:
        return life, expit(_LOGITS)
    log_density = _LOG_PRIOR + index_log_likelihood(gauge, sensed, life)
    density = np.exp(log_density - log_density.max())
    return life, (density.cumsum() - density / 2) / density.sum()


@dataclass(frozen=True)
class _ByAge:
    state: LifeState
    lives: Floats
    chances: Floats

    def passes_left(self, share: float) -> int | None:
        spare = float(np.interp(share, self.chances, self.lives)) - self.state.age.age - self.state.next_cut
        if spare < 0:
            return 0
        passes = 1 + spare / max(self.state.age.age_a_pass, 1e-9)
        return int(passes) if passes <= MOST_PASSES else None

    def chance_ended(self, passes: int) -> float:
        age = self.state.age.age
        if passes:
            age += self.state.next_cut + (passes - 1) * self.state.age.age_a_pass
        return float(np.interp(age, self.lives, self.chances, left=0.0, right=1.0))


@dataclass(frozen=True)
class _ByWear:
    """Wear alone says whether the edge ends within the horizon. Further ahead, the model of lives is its partner."""

    wear: Outlook
    limit_um: float
    horizon_passes: int
    partner: LifeOutlook | None

    def passes_left(self, share: float) -> int | None:
        return self.wear.passes_within(self.limit_um, 1 - share)

    def chance_ended(self, passes: int) -> float:
        return 1 - self.wear.chance_within(self.limit_um, passes)
