"""An edge under the model of lives: its state, and the passes that it has left. docs/lives.md has the formulae."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from toolwear.assessment.outlook import HIGH, LOW, MEDIAN, MOST_PASSES, Outlook
from toolwear.assessment.say import current_lives, say_of
from toolwear.features.baseline import Operation, median
from toolwear.models.clock import Age, count_age
from toolwear.models.lives import RISKS, LifeModel, Rule, Signs, rises_of
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.passes import Pass

QUARTILES = (0.25, 0.75)
LIVES_TO_MATCH_WEAR = 4.0
"""With so many ended lives beyond the first, the model of lives weighs as much as an equally sure outlook of wear.
Every reading teaches the model of wear, so with fewer it is the better informed."""

_NORMAL = NormalDist()
_QUARTILES_APART = 2 * _NORMAL.inv_cdf(0.75)


@dataclass(frozen=True)
class LifeState:
    age: Age
    count: int
    """The place in `LifeModel.counts` of the edge's first settings."""
    next_cut: float
    """The age that the next pass adds."""
    survived_age: float
    """The age at which it was last seen within its life."""
    operations: tuple[Operation, ...]
    window: np.ndarray
    """A row of `Signs` for each of the latest passes that had a health index, NaN while there are fewer."""
    lives: np.ndarray
    chances: np.ndarray
    """`LifeModel.posterior` of all the above. It is read several times for each answer."""


@dataclass(frozen=True)
class ByAge:
    """An outlook from a distribution of the age at which the life ends."""

    state: LifeState
    lives: Floats
    """Ascending."""
    chances: Floats
    """That the life is shorter than each."""

    def passes_left(self, share: float) -> int | None:
        """That quantile of the passes that can still be cut within life. None if it is over a million."""
        return _whole(self.passes_to_end(share))

    def chance_ended(self, passes: int) -> float:
        """That the edge is past its life after so many more passes."""
        age = self.state.age.age
        if passes:
            age += self.state.next_cut + (passes - 1) * self.state.age.age_a_pass
        return float(np.interp(age, self.lives, self.chances, left=0.0, right=1.0))

    def passes_to_end(self, share: float) -> float:
        """With its fraction, and negative once that quantile of the life lies in the past."""
        after_next = float(np.interp(share, self.chances, self.lives)) - self.state.age.age - self.state.next_cut
        return 1 + after_next / max(self.state.age.age_a_pass, 1e-9)

    def estimate(self) -> int | None:
        return self.passes_left(self.best_share)

    @property
    def best_share(self) -> float:
        """The quantile with the least expected error as a share of the life: the median under weights of 1 / life.

        For a log-normal life that is Φ(-spread). So it is near the median where the life is well known, and errs on the
        short side where it is not.
        """
        return max(_NORMAL.cdf(-self.spread), LOW)

    @cached_property
    def spread(self) -> float:
        """The standard deviation of the log of the life, as its quartiles imply."""
        short, long = np.interp(QUARTILES, self.chances, self.lives)
        return math.log(long / short) / _QUARTILES_APART


@dataclass(frozen=True)
class ByWear:
    """Wear alone says whether the edge ends within the horizon. Further ahead, the model of lives is its partner.

    Each quantile of the life is then a geometric mean of theirs, weighted by the inverse of their variances.
    """

    wear: Outlook
    limit_um: float
    horizon_passes: int
    partner: ByAge | None
    ended_lives: int
    """That the partner learned from."""

    def passes_left(self, share: float) -> int | None:
        return self._blended(share, share)

    def chance_ended(self, passes: int) -> float:
        """By wear alone."""
        return 1 - self.wear.chance_within(self.limit_um, passes)

    def estimate(self) -> int | None:
        return self._blended(MEDIAN, self.partner.best_share if self.partner else MEDIAN)

    def _blended(self, wear_share: float, partner_share: float) -> int | None:
        by_wear = self.wear.passes_within(self.limit_um, 1 - wear_share)
        if not self.partner or (by_wear is not None and by_wear < self.horizon_passes):
            return by_wear
        cut, weight = self.partner.state.age.number, self._wear_weight
        by_lives = cut + max(self.partner.passes_to_end(partner_share), 0)
        left = _whole(_life(cut, by_wear) ** weight * by_lives ** (1 - weight) - cut)
        return left if left is None else max(left, self.horizon_passes)

    @cached_property
    def _wear_weight(self) -> float:
        assert self.partner
        cut = self.partner.state.age.number
        short, long = (_life(cut, self.wear.passes_within(self.limit_um, 1 - share)) for share in QUARTILES)
        spread = math.log((long + 0.25) / (short - 0.25)) / _QUARTILES_APART  # Each quartile is known only to a pass.
        inexperience = max(LIVES_TO_MATCH_WEAR / (self.ended_lives - 1), 1)
        odds = (inexperience * self.partner.spread / spread) ** 2
        return odds / (1 + odds)


LifeOutlook = ByAge | ByWear


def feature_names(lives: LifeModel | None) -> tuple[str, ...]:
    return lives.gauge.names if lives and lives.gauge else ()


def lived(lives: LifeModel, state: LifeState | None, pass_: Pass, values: Floats) -> LifeState:
    return lived_through(lives, state, [pass_], values[None])[0]


def lived_through(lives: LifeModel, state: LifeState | None, passes: Sequence[Pass], values: Floats) -> list[LifeState]:
    """The state after each of these passes, with no look at the edge between them. Only the last can be advanced.

    `values` has a row a pass and a column for each of `feature_names`, NaN where missing.
    """
    ages = count_age(lives.clock, state.age if state else None, passes)
    count, survived_age = (state.count, state.survived_age) if state else (lives.count_at(passes[0].settings), 0.0)
    operations, window = (state.operations, state.window) if state else ((), _no_signs(lives))
    smooth = np.full((len(passes), len(Signs._fields)), np.nan)
    if gauge := lives.gauge:
        rises = rises_of(operations, gauge.window_passes, [each.settings for each in passes], ages.age, values)
        operations = rises.operations
        smooth, window = _smoothed(window, np.concatenate(gauge.read(rises, ages.age), axis=1))
    ends, chances = lives.posterior(ages.mean_settings, survived_age, Signs(*smooth.T[:, :, None]))

    states = []
    for at, (pass_, age, pace) in enumerate(zip(passes, ages.age.tolist(), ages.age_a_pass.tolist(), strict=True)):
        next_cut = (pass_.next_cut_s if lives.clock.in_seconds else None) or pace
        now = Age(pass_.number, age, pace, ages.last.settings_by_age)
        states.append(LifeState(now, count, next_cut, survived_age, operations, window, ends[at], chances[at]))
    return states


def survived(lives: LifeModel, state: LifeState) -> LifeState:
    """After a judgement of `good`, or a reading within the limit."""
    age = state.age
    mean_settings = age.settings_by_age[None, :-1] / age.settings_by_age[-1]
    ends, chances = lives.posterior(mean_settings, age.age, Signs(*median(state.window)[:, None, None]))
    return replace(state, survived_age=age.age, lives=ends[0], chances=chances[0])


def life_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The best that is known of the passes left, whichever rule advises. None if nothing has been learned."""
    return outlook_by("wear" if wear else "lives", model, state, wear)


def advising_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The outlook of the learned rule that did best on held-out tools. Advice and its shadow are read from this."""
    rule = say_of(model).rule
    return outlook_by(rule, model, state, wear) if rule else None


def outlook_by(rule: Rule, model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    lives = current_lives(model)
    if rule == "count":
        return lives and state and ByAge(state, lives.counts[state.count].ages, np.array(RISKS))
    by_lives = lives and state and ByAge(state, state.lives, state.chances)
    if rule == "lives":
        return by_lives
    return wear and ByWear(
        wear, model.process.limit_um, model.process.horizon_passes, by_lives, lives.ended if lives else 0
    )


def remaining_passes(outlook: LifeOutlook) -> dict[str, int | None]:
    """The estimate and its 90% interval."""
    return {"estimate": outlook.estimate(), "low": outlook.passes_left(LOW), "high": outlook.passes_left(HIGH)}


def _no_signs(lives: LifeModel) -> Floats:
    return np.full((lives.gauge.window_passes if lives.gauge else 1, len(Signs._fields)), np.nan)


def _smoothed(window: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """For each pass, the median of a window of the latest signs that have a health index; and the last such window."""
    has_index = np.isfinite(signs[:, 0])
    series = np.concatenate([window, signs[has_index]])
    windows = series[np.arange(len(window))[:, None] + has_index.cumsum()]
    return median(windows.reshape(len(window), -1)).reshape(signs.shape), windows[:, -1]


def _life(cut: int, passes_left: int | None) -> float:
    """In passes. It ends some way into the first pass that is not within it."""
    return cut + (MOST_PASSES if passes_left is None else passes_left) + 0.5


def _whole(passes: float) -> int | None:
    return max(int(passes), 0) if passes <= MOST_PASSES else None
